"""What the blocks of a nest share while it is read: values, arrays and the loops that are open."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import affine, scf
from pyopt.ir import (
    AffineMap,
    IndexedAccess,
    Mixed,
    Operation,
    StoreLike,
    Value,
    constant_int,
)
from pyopt.loops.ir import (
    ZERO,
    Access,
    Affine,
    Array,
    Expr,
    Loop,
    Position,
    Variable,
    greatest,
    least,
)
from pyopt.loops.reading.indices import read_map
from pyopt.loops.reading.outside import Outside, UnsupportedError

DEEPEST_NEST = 12


class Context:
    def __init__(self, ops: Sequence[Operation]) -> None:
        self.ops = {nested for op in ops for nested in op.walk()}
        self.outside = Outside()
        self.values: dict[Value, Expr] = {}
        self.buffers: dict[Value, Array] = {}
        self.origins: dict[Variable, Operation] = {}
        self.num_statements = 0
        self.open_indices: list[str] = []

    def expr(self, value: Value) -> Expr:
        return self.values.get(value) or self.outside.value(value)

    def index(self, value: Mixed, user: Operation) -> Affine:
        if isinstance(value, int):
            return Affine.of(value)
        if not isinstance(expr := self.expr(value), Position):
            raise UnsupportedError(user, "has a bound or index that is not affine")
        return expr.affine

    def apply(self, map_: AffineMap, operands: Sequence[Value], user: Operation) -> list[Affine]:
        results = read_map(map_, [self.index(operand, user) for operand in operands])
        if results is None:
            raise UnsupportedError(user, "has a map that is not affine")
        return results

    def access(self, op: IndexedAccess) -> Access:
        array = self.buffers.get(op.accessed_memref) or self.outside.array(op.accessed_memref, op)
        map_, operands = op.access
        if map_.is_identity and not map_.num_symbols:
            return array[map(self.expr, operands)]
        return array[self.apply(map_, operands, op)]

    def written_by(self, op: Operation) -> set[Array]:
        stores = [nested for nested in op.walk() if isinstance(nested, StoreLike)]
        return {
            self.buffers.get(store.accessed_memref)
            or self.outside.array(store.accessed_memref, store)
            for store in stores
            if not op.defines_inside(store.accessed_memref)
        }

    def ranges(self, op: Operation) -> list[tuple[Affine, Affine, int | None]]:
        """The lower bound, upper bound and constant step of each dimension of a loop."""
        if isinstance(op, scf.ParallelOp | scf.ForallOp | scf.ForOp):
            if isinstance(op, scf.ForOp) and op.unsigned_cmp:
                raise UnsupportedError(op, "compares without sign")
            ranges = [op.operands[:3]] if isinstance(op, scf.ForOp) else op.ranges
            return [(self.index(a, op), self.index(b, op), constant_int(s)) for a, b, s in ranges]
        if isinstance(op, affine.ForOp):
            bounds = [(op.lower_bound, op.upper_bound, op.step)]
        else:
            assert isinstance(op, affine.ParallelOp)
            bounds = list(zip(op.lower_bounds, op.upper_bounds, op.steps, strict=True))
        return [
            (greatest(self.apply(*lower, op)), least(self.apply(*upper, op)), step)
            for lower, upper, step in bounds
        ]

    def open_loop(self, op: Operation, variable: Value, number: int) -> Loop:
        """The header for one dimension of `op`, with a unit step and a name that no outer has."""
        lower, upper, step = self.ranges(op)[number]
        if step is None or step <= 0 or len(self.open_indices) == DEEPEST_NEST:
            raise UnsupportedError(op, "has a step that is not constant, or lies too deep")
        name = variable.name or ""
        if not name[:1].isalpha() or name.startswith("arg") or name in self.open_indices:
            name = f"i{len(self.open_indices)}"
        while name in self.open_indices:
            name += "_"
        self.open_indices.append(name)
        index = Variable(name)
        self.origins[index] = op
        position = Affine.of(index)
        if step > 1:
            position, lower, upper = lower + position * step, ZERO, (upper - lower).ceildiv(step)
        self.values[variable] = Position(position)
        return Loop(index, (), (), loc=op.loc).between([lower], [upper])

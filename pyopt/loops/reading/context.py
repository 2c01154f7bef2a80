"""What the blocks of a nest share while it is read: values, arrays and the loops that are open."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pyopt.analysis.index import ZERO, Index, Leaf, Variable, evaluate_map, is_modest
from pyopt.analysis.index.assumptions import NestReader
from pyopt.build.indices import IndexEmitter
from pyopt.dialects import affine, arith
from pyopt.ir import INDEX, IndexedAccess, LoopLike, Mixed, Operation, StoreLike, Value, number_attr
from pyopt.ir.declarations.structured import IfLike
from pyopt.loops.ir import Access, Array, Constant, Expr, Loop, Operator, Position
from pyopt.loops.reading.outside import Outside, UnsupportedError

DEEPEST_NEST = 12


class Surroundings(IndexEmitter[Expr]):
    def __init__(self, ops: Sequence[Operation], may_assume: bool) -> None:
        self.ops = {nested for op in ops for nested in op.walk()}
        self.reader = NestReader(self.ops, may_assume)
        self.outside = Outside(self.reader)
        self.values: dict[Value, Expr] = {}
        self.buffers: dict[Value, Array] = {}
        self.origins: dict[Variable, Operation] = {}
        self.assumptions: dict[Index, None] = {}
        self.num_statements = 0
        self.open_indices: list[str] = []
        self._counters: dict[Leaf, Index] = {}

    def expr(self, value: Value) -> Expr:
        return self.values.get(value) or self.outside.value(value)

    def affine(
        self, read: Callable[[], Sequence[Index] | None], may_assume: bool = True
    ) -> list[Index] | None:
        """What `read` gives, in indices and symbols, if it is affine. Its assumptions are kept."""
        with self.reader.collecting() as tests:
            indices = read()
        if indices is None or not all(map(self._is_affine, indices)):
            return None
        if not may_assume and not tests.keys() <= self.assumptions.keys():
            return None
        self.assumptions |= tests
        return [self.outside.in_symbols(index, self._counters) for index in indices]

    def _is_affine(self, index: Index) -> bool:
        varies = self.reader.varies
        is_counted = all(leaf in self._counters for leaf in index.leaves() if varies(leaf))
        return is_counted and is_modest(index) and index.is_affine_in(varies)

    def position(self, value: Mixed, may_assume: bool = True) -> Position | None:
        found = self.affine(lambda: [self.reader.read(value)], may_assume)
        return Position(found[0]) if found else None

    def computed(self, index: Index, user: Operation) -> Expr:
        """The expression for `index`, whose leaves are operands of `user`."""

        def read() -> list[Index] | None:
            inputs = {value: self.reader.read(value) for value in index.values}
            safe = self.reader.without_traps(index.substitute(inputs), user)
            return [safe] if safe else None

        found = self.affine(read)
        return Position(found[0]) if found else self.index(index)

    def index_constant(self, number: int) -> Expr:
        is_small = is_modest(Index(number))
        return Position(Index(number)) if is_small else Constant(number_attr(INDEX, number))

    def leaf(self, leaf: Leaf) -> Expr:
        assert isinstance(leaf, Value)
        return self.expr(leaf)

    def binary(self, op: type[arith.IntegerBinaryOp], lhs: Expr, rhs: Expr) -> Expr:
        return Operator(op, INDEX, may_trap=issubclass(op, arith.Division))(lhs, rhs)

    def access(self, op: IndexedAccess) -> Access:
        array = self.buffers.get(op.accessed_memref) or self.outside.array(op.accessed_memref, op)
        map_, operands = op.access
        subscripts = evaluate_map(map_, list(map(Index.of, operands)))
        return array[[self.computed(subscript, op) for subscript in subscripts]]

    def written_by(self, op: Operation) -> set[Array]:
        stores = [nested for nested in op.walk() if isinstance(nested, StoreLike)]
        return {
            self.buffers.get(store.accessed_memref)
            or self.outside.array(store.accessed_memref, store)
            for store in stores
            if not op.defines_inside(store.accessed_memref)
        }

    def conditions(self, op: IfLike) -> list[Index] | None:
        """Indices that are all natural just when the first branch is taken."""

        def read() -> list[Index] | None:
            rows = self.reader.branch_conditions(op) or ()
            safe = [row for row in (self.reader.without_traps(r, op) for r in rows) if row]
            # A comparison is right for any two numbers, but their difference must not wrap.
            fit = (self.reader.is_within(row, -(2**63) + 1, 2**63 - 1, op) for row in safe)
            is_exact = isinstance(op, affine.IfOp) or (rows and all(fit))
            return safe if is_exact and len(safe) == len(rows) else None

        return self.affine(read)

    def open_loop(self, op: LoopLike, number: int) -> Loop:
        """The header for one dimension of `op`, with a unit step and a name that no outer has."""

        def read() -> list[Index] | None:
            axis = self.reader.axes(op)[number]
            safe = [self.reader.without_traps(end, op) for end in (axis.first, axis.end, axis.step)]
            return list(filter(None, safe)) if axis.is_exact and all(safe) else None

        if (found := self.affine(read)) is None:
            raise UnsupportedError(op, "has a bound that is not affine")
        lower, upper, step = found[0], found[1], found[2].static
        if step is None or step <= 0 or len(self.open_indices) == DEEPEST_NEST:
            raise UnsupportedError(op, "has a step that is not constant, or lies too deep")
        counter = op.induction_vars[number]
        name = counter.name or ""
        if not name[:1].isalpha() or name.startswith("arg") or name in self.open_indices:
            name = f"i{len(self.open_indices)}"
        while name in self.open_indices:
            name += "_"
        self.open_indices.append(name)
        index = Variable(name)
        self.origins[index] = op
        position = Index.of(index)
        if step > 1:
            position, lower, upper = lower + position * step, ZERO, (upper - lower).ceildiv(step)
        self._counters[counter] = position
        self.values[counter] = Position(position)
        if counter.type is not INDEX:
            self.values[counter] = Operator(arith.IndexCastOp, counter.type)(Position(position))
        return Loop(index, (), (), loc=op.loc).between([lower], [upper])

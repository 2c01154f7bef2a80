"""Turns a run of ops into statements.

An SSA value becomes an expression, which its users repeat. It gets a scalar of its own only where
that would be wrong, since what it reads is overwritten first, or wasteful, inside a deeper loop.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from pyopt.dialects import affine, arith, memref, scf
from pyopt.ir import (
    I1,
    INDEX,
    TRUE,
    AffineMap,
    Block,
    Elementwise,
    FloatType,
    IndexedAccess,
    LoadLike,
    MemRefType,
    Mixed,
    NoEffect,
    Operation,
    StoreLike,
    Value,
    constant_int,
    number_attr,
)
from pyopt.loops.ir import (
    ZERO,
    Access,
    Affine,
    Apply,
    Array,
    Constant,
    Expr,
    Guard,
    Loop,
    Node,
    Operator,
    Position,
    Statement,
    Variable,
    greatest,
    least,
    reduction_of,
    scope,
    stack,
)
from pyopt.loops.reading.indices import read_arithmetic, read_map
from pyopt.loops.reading.outside import Outside, UnsupportedError, is_scalar

LOOP_OPS = (affine.ForOp, scf.ForOp, affine.ParallelOp, scf.ParallelOp, scf.ForallOp)
_DEEPEST_EXPRESSION = 40
_DEEPEST_NEST = 12


class Nest(NamedTuple):
    """The Loop IR of a run of ops."""

    root: Guard
    results: dict[Value, Access]  # the scalars that hold the values which later ops use
    origins: dict[Variable, Operation]  # the op that each index comes from


def read_nest(ops: Sequence[Operation]) -> Nest:
    """Reads consecutive ops of one block, or raises UnsupportedError. It changes nothing."""
    reader = _Reader(ops)
    body = _Body(reader, ops, depth=0)
    body.read(ops)
    results: dict[Value, Access] = {}
    for value in [value for value, last in body.last_use.items() if last == math.inf]:
        if not is_scalar(value.type):
            raise UnsupportedError(value.defining_op or ops[0], "makes a memref for later ops")
        results[value] = Array(reader.outside.name(value, "result"), value.type)[()]
        body.assign(results[value], reader.values[value], ops[-1])
    return Nest(body.finished(), results, reader.origins)


def is_private_buffer(op: Operation, is_inside: Collection[Operation]) -> bool:
    """Whether `op` allocates a plain buffer, whose elements only the ops `is_inside` ever see."""
    if not isinstance(op, memref.AllocOp | memref.AllocaOp):
        return False
    type_ = op.result.type_as(MemRefType)
    plain_users = (affine.LoadOp, affine.StoreOp, memref.LoadOp, memref.StoreOp, memref.DeallocOp)
    is_plain = is_scalar(type_.element) and type_.layout is None and type_.memory_space is None
    return is_plain and all(
        isinstance(user, plain_users) and user in is_inside for user in op.result.users
    )


class _Reader:
    """What all blocks of the nest share."""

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
            is_single = isinstance(op, scf.ForOp)
            ranges = [op.operands[:3]] if is_single else op.ranges  # type: ignore[union-attr]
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
        if step is None or step <= 0 or len(self.open_indices) == _DEEPEST_NEST:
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


class _Body:
    """The statements of one block, as they are found."""

    def __init__(self, reader: _Reader, ops: Sequence[Operation], depth: int) -> None:
        self.reader = reader
        self.nodes: list[Node] = []
        self.locals: list[Array] = []
        self.owned: set[Array] = set()  # the scalars that this block is free to overwrite
        self.carried: list[Access] = []  # where the terminator's operands go
        self._block = ops[0].block
        self._depth = depth
        self._positions = {op: position for position, op in enumerate(ops)}
        self._now = -1
        self.last_use: dict[Value, float] = {}

    def finished(self) -> Guard:
        return scope(self.nodes, self.locals)

    def define(self, value: Value, expr: Expr) -> None:
        self.reader.values[value] = expr
        users = (self._block.ancestor_of(user) for user in value.users)
        positions = (self._positions.get(user, math.inf) if user else math.inf for user in users)
        self.last_use[value] = max(positions, default=-1)
        if expr.depth > _DEEPEST_EXPRESSION:
            self._spill(value)

    def _live(self, including_now: bool = False) -> list[Value]:
        self.last_use = {v: last for v, last in self.last_use.items() if last >= self._now}
        return [v for v, last in self.last_use.items() if including_now or last > self._now]

    def _scalar(self, like: Value) -> Access:
        array = Array(self.reader.outside.name(like, "t"), like.type)
        self.locals.append(array)
        self.owned.add(array)
        return array[()]

    def _spill(self, value: Value) -> None:
        scalar = self._scalar(value)
        self.assign(scalar, self.reader.values[value], value)
        self.reader.values[value] = scalar

    def _preserve(self, values: Iterable[Value], written: Collection[Array]) -> None:
        for value in values:
            if any(read.array in written for read in self.reader.values[value].reads):
                self._spill(value)

    def assign(self, target: Access, value: Expr, origin: Operation | Value) -> None:
        if value is target:
            return
        statement = Statement(f"S{self.reader.num_statements}", target, value, origin.loc)
        self.reader.num_statements += 1
        if not isinstance(target.type, FloatType) and (reduction := reduction_of(statement)):
            # In another order, a sum that was marked not to overflow might.
            value = reduction.operator(target, reduction.contribution)
            statement = Statement(statement.name, target, value, origin.loc)
        self.nodes.append(statement)

    def read(self, ops: Sequence[Operation]) -> None:
        for op in ops:
            self._now = self._positions[op]
            if not all(is_scalar(t) for t in op.result_types) and not self._allocates(op):
                raise UnsupportedError(op, "has a result that is no scalar")
            if isinstance(op, LOOP_OPS):
                self._loop(op)
            elif isinstance(op, scf.IfOp | affine.IfOp):
                self._conditional(op)
            elif isinstance(op, LoadLike):
                self.define(op.result, self.reader.access(op))
            elif isinstance(op, StoreLike) and is_scalar(op.stored_value.type):
                self._preserve(self._live(), [self.reader.access(op).array])
                self.assign(self.reader.access(op), self.reader.expr(op.stored_value), op)
            elif isinstance(op, NoEffect) and len(op.results) == 1 and not op.regions:
                self.define(op.result, self._computed(op))
            elif not self._manages_buffer(op):
                raise UnsupportedError(op, "has effects that the Loop IR does not describe")

    def _allocates(self, op: Operation) -> bool:
        if not isinstance(op, memref.AllocLikeOp) or not is_private_buffer(op, self.reader.ops):
            return False
        type_, sizes = op.result.type_as(MemRefType), iter(op.dynamic_sizes)
        shape = tuple(self.reader.index(next(sizes) if n is None else n, op) for n in type_.shape)
        if any(variable.kind != "symbol" for size in shape for variable in size.variables):
            return False
        array = Array(self.reader.outside.name(op.result, "buffer"), type_.element, shape)
        self.reader.buffers[op.result] = array
        self.locals.append(array)
        return True

    def _manages_buffer(self, op: Operation) -> bool:
        if isinstance(op, memref.DeallocOp):
            return op.memref in self.reader.buffers
        return isinstance(op, memref.AllocLikeOp)

    def _computed(self, op: Operation) -> Expr:
        outside = self.reader.outside
        if isinstance(op, arith.ConstantOp) or constant_int(op.result) is not None:
            number = constant_int(op.result) if op.result.type is INDEX else None
            if number is None:
                return outside.value(op.result)
            index = read_map(AffineMap.constant(number), ())
            return Position(index[0]) if index else Constant(number_attr(INDEX, number))
        if isinstance(op, memref.DimOp) and (size := outside.dimension(op)):
            return Position(size)
        if not all(map(is_scalar, op.operand_types)):
            raise UnsupportedError(op, "has an operand that is no scalar")
        operands = [self.reader.expr(operand) for operand in op.operands]
        indices = [operand.affine for operand in operands if isinstance(operand, Position)]
        if len(indices) == len(operands) and (result := read_arithmetic(op, indices)):
            return Position(result)
        if not isinstance(op, Elementwise):
            raise UnsupportedError(op, "is not elementwise")
        return Operator.of(op)(*operands)

    def _loop(self, op: Operation) -> None:
        reader, block = self.reader, op.regions[0].entry
        ranges = reader.ranges(op)
        combiners = _parallel_combiners(op)
        if isinstance(op, affine.ParallelOp):
            inits: list[Expr] = [_identity(combiner) for combiner in combiners]
        else:
            inits = [reader.expr(v) for v in op.operands[len(op.operands) - len(op.results) :]]
        used_inside = {operand for nested in op.walk()[1:] for operand in nested.operands}
        needed = [v for v in self._live(True) if v in used_inside or self.last_use[v] > self._now]
        scalars: list[Access] = []
        for result, init in zip(op.results, inits, strict=True):
            scalars.append(self._home_of(result, init, inits, scalars))
        for value in needed:
            expr = reader.values[value]
            if value in used_inside and isinstance(expr, Apply) and expr.reads:
                self._spill(value)
        self._preserve(needed, reader.written_by(op) | {scalar.array for scalar in scalars})
        self._assign_together(scalars, inits, op)

        variables = block.arguments[: len(ranges)]
        headers = [reader.open_loop(op, v, number) for number, v in enumerate(variables)]
        body = _Body(reader, block.ops, self._depth + 1)
        if not combiners:
            body.carried = scalars
            body.owned.update(scalar.array for scalar in scalars)
            for argument, scalar in zip(block.arguments[len(ranges) :], scalars, strict=True):
                body.define(argument, scalar)
        body.read(block.ops[:-1])
        yielded = [reader.expr(value) for value in block.terminator.operands]
        if combiners:
            yielded = [f(s, e) for f, s, e in zip(combiners, scalars, yielded, strict=True)]
        body._assign_together(scalars, yielded, block.terminator)
        del reader.open_indices[len(reader.open_indices) - len(headers) :]
        self.nodes.append(stack(headers, body.nodes, body.locals))
        for result, scalar in zip(op.results, scalars, strict=True):
            self.define(result, scalar)

    def _home_of(
        self, result: Value, init: Expr, inits: Sequence[Expr], taken: Sequence[Access]
    ) -> Access:
        """The scalar for a carried value. It shares that of a value which it continues."""
        choices = [init] if isinstance(init, Access) and init.array in self.owned else []
        yielded = self._block.terminator.operands if self.carried else ()
        for scalar, value in zip(self.carried, yielded, strict=True):
            if value is result and scalar in init.reads:
                choices.append(scalar)
        free = [scalar for scalar in choices if scalar not in taken]
        return free[0] if free else self._scalar(result)

    def _assign_together(
        self, scalars: Sequence[Access], values: Sequence[Expr], op: Operation
    ) -> None:
        """Assigns as if all values were read first."""
        pending = {s: value for s, value in zip(scalars, values, strict=True) if value is not s}
        while pending:
            unread = (
                scalar
                for scalar in pending
                if not any(scalar in v.reads for s, v in pending.items() if s is not scalar)
            )
            if scalar := next(unread, None):
                self.assign(scalar, pending.pop(scalar), op)
                continue
            for scalar, value in pending.items():  # a cycle
                self.locals.append(Array(self.reader.outside.name(None, "t"), value.type))
                pending[scalar] = saved = self.locals[-1][()]
                self.assign(saved, value, op)

    def _conditional(self, op: scf.IfOp | affine.IfOp) -> None:
        if self._depth == _DEEPEST_NEST:
            raise UnsupportedError(op, "lies too deep")
        self._preserve(self._live(True), self.reader.written_by(op))
        scalars = [self._scalar(result) for result in op.results]
        if isinstance(op, affine.IfOp):
            then, otherwise = self._affine_cases(op)
        else:
            test = self._scalar(op.condition)
            self.assign(test, self.reader.expr(op.condition), op)
            then = Guard(predicate=test)
            otherwise = [Guard(predicate=Operator(arith.XOrIOp, I1)(test, Constant(TRUE)))]
        self._branch(then, op.then_block, scalars)
        for guard in otherwise if op.else_block else ():
            self._branch(guard, op.else_region.entry, scalars)
        for result, scalar in zip(op.results, scalars, strict=True):
            self.define(result, scalar)

    def _affine_cases(self, op: affine.IfOp) -> tuple[Guard, list[Guard]]:
        """The guard of the first branch, and disjoint ones that together cover the second."""
        set_ = op.condition
        rows = AffineMap(set_.num_dims, set_.num_symbols, set_.constraints)
        conditions: list[Affine] = []
        for row, is_equality in zip(
            self.reader.apply(rows, op.operands, op), set_.is_equality, strict=True
        ):
            conditions += [row, -row] if is_equality else [row]
        if op.else_block and len(conditions) > 1 and any(n.regions for n in op.else_block.ops):
            raise UnsupportedError(op, "would have its nested ops repeated too often")
        failing = [Guard((*conditions[:i], -row - 1)) for i, row in enumerate(conditions)]
        return Guard(tuple(conditions)), failing

    def _branch(self, guard: Guard, block: Block, scalars: Sequence[Access]) -> None:
        body = _Body(self.reader, block.ops, self._depth + 1)
        body.read(block.ops[:-1])
        for scalar, value in zip(scalars, block.terminator.operands, strict=True):
            body.assign(scalar, self.reader.expr(value), block.terminator)
        self.nodes.append(guard.with_body(body.nodes, body.locals))


def _identity(combiner: Operator) -> Constant:
    identity = arith.identity_of(combiner.op, combiner.type)
    assert identity is not None
    return Constant(identity)


def _parallel_combiners(op: Operation) -> list[Operator]:
    """The operators by which a parallel loop reduces, marked as free to reassociate."""
    classes: list[type[Operation] | None] = []
    if isinstance(op, affine.ParallelOp):
        classes = [arith.RMW_OPS[kind] for kind in op.reductions]
    elif isinstance(op, scf.ParallelOp):
        for block in (region.entry for region in op.reduce_op.regions):
            first, returned = block.ops[0], block.terminator.operands
            is_plain = set(first.operands) == set(block.arguments) and first.results == returned
            classes.append(type(first) if is_plain else None)
    elif isinstance(op, scf.ForallOp) and op.mapping:
        raise UnsupportedError(op, "is mapped to a device")
    combiners = []
    for cls, type_ in zip(classes, op.result_types, strict=False):
        if cls is None or cls not in arith.RMW_OPS.values():
            raise UnsupportedError(op, "reduces by an unknown operator")
        flags = (("fastmath", arith.FastMathAttr(frozenset({"reassoc"}))),)
        combiners.append(Operator(cls, type_, flags if isinstance(type_, FloatType) else ()))
    return combiners

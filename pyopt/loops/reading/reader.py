"""Turns a run of ops into statements.

An SSA value becomes an expression, which its users repeat. It gets a scalar of its own only where
that would be wrong, since what it reads is overwritten first, or wasteful, inside a deeper loop.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from pyopt.analysis.index import Index, Variable
from pyopt.analysis.index.operations import affine_result, arith_class
from pyopt.dialects import affine, arith, memref, scf
from pyopt.ir import (
    I1,
    INDEX,
    TRUE,
    Block,
    Elementwise,
    LoadLike,
    LoopLike,
    MemRefType,
    NoEffect,
    Operation,
    OpResult,
    StoreLike,
    TypedAttr,
    Value,
    constant_value,
    join_mixed,
)
from pyopt.ir.declarations.loops import is_counted
from pyopt.ir.declarations.structured import IfLike
from pyopt.loops.ir import (
    Access,
    Apply,
    Array,
    Constant,
    Expr,
    Guard,
    Node,
    Operator,
    Statement,
    reduction_of,
    scope,
    stack,
)
from pyopt.loops.reading.combiners import parallel_combiners
from pyopt.loops.reading.context import DEEPEST_NEST, Surroundings
from pyopt.loops.reading.outside import UnsupportedError, is_scalar

_DEEPEST_EXPRESSION = 40


class Nest(NamedTuple):
    """The Loop IR of a run of ops."""

    root: Guard
    results: dict[Value, Access]  # the scalars that hold the values which later ops use
    origins: dict[Variable, Operation]  # the op that each index comes from
    assumptions: tuple[Index, ...] = ()  # `root` is right only if none of these is negative


def read_nest(ops: Sequence[Operation], may_assume: bool = False) -> Nest:
    """Reads consecutive ops of one block, or raises UnsupportedError. It changes nothing.

    With `may_assume`, more is affine, on assumptions that `replace_nest` tests at run time.
    """
    context = Surroundings(ops, may_assume)
    body = _Body(context, ops, depth=0)
    body.read(ops)
    results: dict[Value, Access] = {}
    for value in [value for value, last in body.last_use.items() if last == math.inf]:
        if not is_scalar(value.type):
            raise UnsupportedError(value.defining_op or ops[0], "makes a memref for later ops")
        results[value] = Array(context.outside.name(value, "result"), value.type)[()]
        body.assign(results[value], context.values[value], ops[-1])
    assumptions = tuple(map(context.outside.in_symbols, context.assumptions))
    return Nest(body.finished(), results, context.origins, assumptions)


def is_private_buffer(op: Operation, is_inside: Collection[Operation]) -> bool:
    """Whether `op` allocates a plain buffer, whose elements only the ops `is_inside` ever see."""
    if not isinstance(op, memref.AllocLikeOp):
        return False
    type_ = op.result.type_as(MemRefType)
    plain_users = (affine.LoadOp, affine.StoreOp, memref.LoadOp, memref.StoreOp, memref.DeallocOp)
    is_plain = is_scalar(type_.element) and type_.layout is None and type_.memory_space is None
    return is_plain and all(
        isinstance(user, plain_users) and user in is_inside for user in op.result.users
    )


class _Body:
    """The statements of one block, as they are found."""

    def __init__(self, context: Surroundings, ops: Sequence[Operation], depth: int) -> None:
        self.context = context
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
        self.context.values[value] = expr
        users = (self._block.ancestor_of(user) for user in value.users)
        positions = (self._positions.get(user, math.inf) if user else math.inf for user in users)
        self.last_use[value] = max(positions, default=-1)
        if expr.depth > _DEEPEST_EXPRESSION:
            self._spill(value)

    def _live(self, including_now: bool = False) -> list[Value]:
        self.last_use = {v: last for v, last in self.last_use.items() if last >= self._now}
        return [v for v, last in self.last_use.items() if including_now or last > self._now]

    def _scalar(self, like: Value) -> Access:
        array = Array(self.context.outside.name(like, "t"), like.type)
        self.locals.append(array)
        self.owned.add(array)
        return array[()]

    def _spill(self, value: Value) -> None:
        scalar = self._scalar(value)
        self.assign(scalar, self.context.values[value], value)
        self.context.values[value] = scalar

    def _preserve(self, values: Iterable[Value], written: Collection[Array]) -> None:
        for value in values:
            if any(read.array in written for read in self.context.values[value].reads):
                self._spill(value)

    def assign(self, target: Access, value: Expr, origin: Operation | Value) -> None:
        if value is target:
            return
        statement = Statement(f"S{self.context.num_statements}", target, value, origin.loc)
        self.context.num_statements += 1
        if (reduction := reduction_of(statement)) and not reduction.rounds:
            # Flags that rule out overflow or NaN fail in another order, or from the identity.
            value = reduction.operator(target, reduction.contribution)
            statement = Statement(statement.name, target, value, origin.loc)
        self.nodes.append(statement)

    def read(self, ops: Sequence[Operation]) -> None:
        for op in ops:
            self._now = self._positions[op]
            if not all(is_scalar(t) for t in op.result_types) and not self._allocates(op):
                raise UnsupportedError(op, "has a result that is no scalar")
            if is_counted(op):
                self._loop(op)
            elif isinstance(op, IfLike):
                self._conditional(op)
            elif isinstance(op, LoadLike):
                self.define(op.result, self.context.access(op))
            elif isinstance(op, StoreLike) and is_scalar(op.stored_value.type):
                self._preserve(self._live(), [self.context.access(op).array])
                self.assign(self.context.access(op), self.context.expr(op.stored_value), op)
            elif isinstance(op, NoEffect) and op.results and not op.regions:
                computed = [self._computed(result) for result in op.results]
                for result, expr in zip(op.results, computed, strict=True):
                    self.define(result, expr)
            elif not self._manages_buffer(op):
                raise UnsupportedError(op, "has effects that the Loop IR does not describe")

    def _allocates(self, op: Operation) -> bool:
        if not isinstance(op, memref.AllocLikeOp) or not is_private_buffer(op, self.context.ops):
            return False
        type_ = op.result.type_as(MemRefType)
        mixed = join_mixed(type_.shape, op.dynamic_sizes)
        shape = self.context.affine(lambda: list(map(self.context.reader.read, mixed)))
        if shape is None or any(
            variable.kind != "symbol" for size in shape for variable in size.variables
        ):
            return False
        array = Array(self.context.outside.name(op.result, "buffer"), type_.element, tuple(shape))
        self.context.buffers[op.result] = array
        self.locals.append(array)
        return True

    def _manages_buffer(self, op: Operation) -> bool:
        if isinstance(op, memref.DeallocOp):
            return op.memref in self.context.buffers
        return isinstance(op, memref.AllocLikeOp)

    def _computed(self, result: OpResult) -> Expr:
        context, op = self.context, result.defining_op
        if result.type is INDEX and (position := context.position(result, may_assume=False)):
            return position
        if (value := constant_value(result)) is not None and isinstance(value, TypedAttr):
            return Constant(value)
        if not all(map(is_scalar, op.operand_types)):
            raise UnsupportedError(op, "has an operand that is no scalar")
        if index := affine_result(result, Index.of):
            return context.index(index)
        if not issubclass(arith_class(op), Elementwise) or len(op.results) > 1:
            raise UnsupportedError(op, "is not elementwise")
        return Operator.of(op)(*map(context.expr, op.operands))

    def _loop(self, op: LoopLike) -> None:
        context, block, rank = self.context, op.body, len(op.induction_vars)
        combiners = parallel_combiners(op)
        if isinstance(op, affine.ParallelOp):
            inits: list[Expr] = [Constant(combiner.identity) for combiner in combiners]
        else:
            inits = [context.expr(v) for v in op.operands[len(op.operands) - len(op.results) :]]
        used_inside = {operand for nested in op.walk()[1:] for operand in nested.operands}
        needed = [v for v in self._live(True) if v in used_inside or self.last_use[v] > self._now]
        scalars: list[Access] = []
        for result, init in zip(op.results, inits, strict=True):
            scalars.append(self._home_of(result, init, inits, scalars))
        for value in needed:
            expr = context.values[value]
            if value in used_inside and isinstance(expr, Apply) and expr.reads:
                self._spill(value)
        self._preserve(needed, context.written_by(op) | {scalar.array for scalar in scalars})
        self._assign_together(scalars, inits, op)

        headers = [context.open_loop(op, number) for number in range(rank)]
        body = _Body(context, block.ops, self._depth + 1)
        if not combiners:
            body.carried = scalars
            body.owned.update(scalar.array for scalar in scalars)
            for argument, scalar in zip(block.arguments[rank:], scalars, strict=True):
                body.define(argument, scalar)
        body.read(block.ops[:-1])
        yielded = [context.expr(value) for value in block.terminator.operands]
        if combiners:
            yielded = [f(s, e) for f, s, e in zip(combiners, scalars, yielded, strict=True)]
        body._assign_together(scalars, yielded, block.terminator)
        del context.open_indices[len(context.open_indices) - len(headers) :]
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
                self.locals.append(Array(self.context.outside.name(None, "t"), value.type))
                pending[scalar] = saved = self.locals[-1][()]
                self.assign(saved, value, op)

    def _conditional(self, op: IfLike) -> None:
        if self._depth == DEEPEST_NEST:
            raise UnsupportedError(op, "lies too deep")
        self._preserve(self._live(True), self.context.written_by(op))
        scalars = [self._scalar(result) for result in op.results]
        if cases := self._affine_cases(op):
            then, *otherwise = cases
        elif not isinstance(op, scf.IfOp):
            raise UnsupportedError(op, "is not affine, or would repeat its nested ops too often")
        else:
            test = self._scalar(op.condition)
            self.assign(test, self.context.expr(op.condition), op)
            then = Guard(predicate=test)
            otherwise = [Guard(predicate=Operator(arith.XOrIOp, I1)(test, Constant(TRUE)))]
        self._branch(then, op.then_block, scalars)
        for guard in otherwise if op.else_block else ():
            self._branch(guard, op.else_region.entry, scalars)
        for result, scalar in zip(op.results, scalars, strict=True):
            self.define(result, scalar)

    def _affine_cases(self, op: IfLike) -> list[Guard]:
        """The guard of the first branch, and disjoint ones that together cover the second."""
        if (rows := self.context.conditions(op)) is None:
            return []
        is_repeated = op.else_block is not None and len(rows) > 1
        if isinstance(op, scf.IfOp):
            if is_repeated:
                return []
            # A stored schedule numbers the statements as if the condition were one.
            self.context.num_statements += 1
        elif is_repeated and any(nested.regions for nested in op.else_region.entry.ops):
            return []
        return [Guard(tuple(rows)), *(Guard((*rows[:i], -row - 1)) for i, row in enumerate(rows))]

    def _branch(self, guard: Guard, block: Block, scalars: Sequence[Access]) -> None:
        body = _Body(self.context, block.ops, self._depth + 1)
        body.read(block.ops[:-1])
        for scalar, value in zip(scalars, block.terminator.operands, strict=True):
            body.assign(scalar, self.context.expr(value), block.terminator)
        self.nodes.append(guard.with_body(body.nodes, body.locals))

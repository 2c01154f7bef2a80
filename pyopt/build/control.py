"""Writes loops and branches. Each is complete at once, and gives a builder for its inside."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Generic, TypeVar

from pyopt.build.indices import IndexLike, emit_value
from pyopt.dialects import affine, arith, scf
from pyopt.ir import INDEX, UNIT, AffineMap, Bound, Builder, LoopLike, Mixed, Operation, Type, Value
from pyopt.ir.bounds import LoopRange

B = TypeVar("B", bound=Builder)
# What one side of a branch gives: values at hand, or those that a function writes there.
Arm = Sequence[Value] | Callable[[B], Sequence[Value]]


class ForNest(Generic[B]):
    """A sequential loop for each range: `affine.for` if it has a `Bound`, and else `scf.for`.

    `b` writes into the innermost. The carried values pass through unchanged until `carry_on`.
    """

    def __init__(
        self,
        b: B,
        ranges: Iterable[LoopRange],
        inits: Sequence[Value] = (),
        is_unsigned: bool = False,
    ) -> None:
        constant = cache(lambda type_, number: arith.constant(b, type_, number))
        settled = [_with_values(range_, constant) for range_ in ranges]
        self.b, self.carried, self.results = b, inits, inits
        self.ops: list[LoopLike] = []
        for range_ in settled:
            loop = _insert_loop(self.b, range_, self.carried, is_unsigned)
            self.carry_on(loop.results)
            self.ops.append(loop)
            self.b, self.carried = b.at_op(loop.body.terminator), loop.iter_args

    @property
    def counters(self) -> list[Value]:
        return [loop.induction_var for loop in self.ops]

    @property
    def counter(self) -> Value:
        """That of the innermost loop."""
        return self.ops[-1].induction_var

    def carry_on(self, values: Sequence[Value]) -> Sequence[Value]:
        """Hands `values` to the next iteration, and gives the results of the nest."""
        if self.ops:
            self.ops[-1].body.terminator.set_operands(values)
        else:
            self.results = values
        return self.results


def _with_values(range_: LoopRange, constant: Callable[[Type, int], Value]) -> LoopRange:
    """Gives the numbers in the range of an `scf.for` their ops, which go before the whole nest."""
    if any(isinstance(bound, Bound) for bound in range_):
        return range_
    type_ = next((bound.type for bound in range_ if isinstance(bound, Value)), INDEX)
    lower, upper, step = range_
    return (
        constant(type_, lower) if isinstance(lower, int) else lower,
        constant(type_, upper) if isinstance(upper, int) else upper,
        constant(type_, step) if isinstance(step, int) else step,
    )


def _insert_loop(
    b: Builder, range_: LoopRange, inits: Sequence[Value], is_unsigned: bool
) -> LoopLike:
    loop: LoopLike
    match range_:
        case Value() as lower, Value() as upper, Value() as step:
            loop = b.insert(scf.ForOp(lower, upper, step, inits, is_unsigned))
            b.at(loop.body).insert(scf.YieldOp(loop.iter_args))
        case first, end, stride:
            assert isinstance(stride, int), "an affine loop has a constant step"
            loop = b.insert(affine.ForOp(first, end, stride, inits))
            b.at(loop.body).insert(affine.YieldOp(loop.iter_args))
    return loop


def expand_ranges(b: Builder, loop: LoopLike) -> list[tuple[Value, Value, Value]]:
    """The ranges of `loop` as values, which is how scf takes them."""

    def value_of(bound: Mixed | Bound, counter: Value, is_lower: bool = False) -> Value:
        if isinstance(bound, Bound):
            return (affine.expand_max if is_lower else affine.expand_min)(b, *bound)
        return arith.constant(b, counter.type, bound) if isinstance(bound, int) else bound

    return [
        (value_of(lower, counter, is_lower=True), value_of(upper, counter), value_of(step, counter))
        for counter, (lower, upper, step) in zip(loop.induction_vars, loop.ranges, strict=True)
    ]


def for_range(
    b: B, lower: Mixed, upper: Mixed, step: Mixed = 1, inits: Sequence[Value] = ()
) -> ForNest[B]:
    """One `scf.for`."""
    return ForNest(b, [(lower, upper, step)], inits)


def for_each(b: B, sizes: Iterable[IndexLike], inits: Sequence[Value] = ()) -> ForNest[B]:
    """Affine loops over a box. `legalize_affine` lowers any that is invalid where it ends up."""
    ends = [Bound(AffineMap.identity(1), [emit_value(b, size)]) for size in sizes]
    return ForNest(b, [(0, end, 1) for end in ends], inits)


def parallel_loop(b: B, ranges: Sequence[tuple[Value, Value, Value]]) -> B:
    """A builder in a new `scf.parallel` without reductions. Its block's arguments count."""
    lower, upper, step = zip(*ranges, strict=True)
    loop = b.insert(scf.ParallelOp(lower, upper, step))
    return b.at_op(b.at(loop.body).insert(scf.ReduceOp()))


def if_then(b: B, condition: Value) -> B:
    """A builder in a new branch without results."""
    branch = b.insert(scf.IfOp(condition))
    return b.at_op(b.at(branch.then_block).insert(scf.YieldOp()))


def if_else(b: B, condition: Value, then: Arm[B], otherwise: Arm[B]) -> Sequence[Value]:
    """The values of the arm that `condition` chooses. Only that one runs."""
    branch = b.insert(scf.IfOp(condition, with_else=True))
    for region, arm in zip(branch.regions, (then, otherwise), strict=True):
        inner = b.at_op(end := b.at(region.entry).insert(scf.YieldOp()))
        end.set_operands(arm(inner) if callable(arm) else arm)
    if not end.operands and end.prev is None:
        branch.else_region.take()
    return [branch.add_result(type_) for type_ in end.operand_types]


def in_two_versions(ops: Sequence[Operation], condition: Value) -> None:
    """Moves consecutive `ops` into a branch on `condition`, with a copy as its fall-back."""
    inside = {nested for op in ops for nested in op.walk()}
    leaving = [v for op in ops for v in op.results if not inside.issuperset(v.users)]
    b = Builder.before(ops[0])
    branch = b.insert(scf.IfOp(condition, [value.type for value in leaving], with_else=True))
    for old, new in zip(leaving, branch.results, strict=True):
        for user in [user for user in old.users if user not in inside]:
            user.replace_operand(old, new)
    then, otherwise = (b.at(region.entry) for region in branch.regions)
    copies: dict[Value, Value] = {}
    for op in ops:
        otherwise.clone(then.insert(op.detach()), copies)
    then.insert(scf.YieldOp(leaving))
    otherwise.insert(scf.YieldOp([copies[value] for value in leaving]))
    branch.attributes[scf.FALLBACK] = UNIT

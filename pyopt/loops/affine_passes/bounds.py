"""Arithmetic on the bounds of affine loops."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pyopt.analysis.index import IndexReader
from pyopt.analysis.index.magnitudes import is_small
from pyopt.dialects import affine, arith, scf
from pyopt.ir import AffineDim, AffineExpr, AffineMap, AffineSymbol, Block, Builder, Value
from pyopt.ir.bounds import join_bounds, trip_count
from pyopt.loops.analysis.ranges import ScheduleError

_LARGEST_STRIDE = 2**52


def offset_from(index: Value, distance: int) -> affine.Bound:
    return affine.Bound(AffineMap.of(1, 0, [AffineDim(0) + distance]), [index])


def derived(
    bounds: Sequence[affine.Bound], results: Callable[..., Sequence[AffineExpr]]
) -> affine.Bound:
    """The bound that `results` makes from the results of all `bounds`."""
    map_, operands = join_bounds(bounds)
    return affine.compose_map(map_.with_results(results(*map_.results)), operands)


def unrollable_trips(loop: affine.ForOp) -> int | None:
    """The constant trip count of a loop with one lower bound, from which copies can count."""
    if len(loop.lower_bound_map.results) > 1:
        return None
    lower, upper = (affine.compose_map(*bound) for bound in (loop.lower_bound, loop.upper_bound))
    return trip_count(lower, upper, loop.step)


def is_small_bound(bound: affine.Bound) -> bool:
    """Whether its results are all far from the ends of `index`."""
    reader = IndexReader()
    return all(is_small(result, reader) for result in reader.apply(*bound))


def check_step(loop: affine.ForOp, factor: int) -> None:
    if loop.step * factor > _LARGEST_STRIDE:
        raise ScheduleError(f"{factor} of its steps could leave the range of index")


def count_from_zero(loop: affine.ForOp, builder: Builder, body: Block) -> None:
    """Makes the counter the distance from the lower bound.

    `builder` stands before a perfect nest with `loop` in it, and `body` is the innermost one.
    """
    first = builder.value(affine.MaxOp(*loop.lower_bound))
    end = builder.value(arith.MaxSIOp(builder.value(affine.MinOp(*loop.upper_bound)), first))
    span = builder.value(arith.SubIOp(end, first))
    loop.lower_bound = affine.Bound.of(0)
    loop.upper_bound = _symbol(span)
    counter, users = loop.induction_var, list(loop.induction_var.users)
    sum_ = AffineMap.of(1, 1, [AffineDim(0) + AffineSymbol(0)])
    index = builder.at(body, body.first).value(affine.ApplyOp(sum_, [counter, first]))
    for user in users:
        user.replace_operand(counter, index)


def keep_span_in_range(loop: affine.ForOp) -> None:
    """Sees to it that the upper bound less the lower does not wrap where the loop is empty."""
    lower, upper = loop.lower_bound, loop.upper_bound
    if lower.map.constant_results == (0,) or (is_small_bound(lower) and is_small_bound(upper)):
        return
    builder = Builder.before(loop)
    if all(map(affine.is_valid_symbol, (*lower.operands, *upper.operands))):
        loop.upper_bound = _symbol(builder.value(affine.MaxOp(*join_bounds([lower, upper]))))
        return
    first, end = (builder.value(affine.ApplyOp(*bound)) for bound in (lower, upper))
    runs = builder.value(arith.CmpIOp("slt", first, end))
    guard = builder.insert(scf.IfOp(runs, loop.result_types, with_else=bool(loop.results)))
    for old, new in zip(loop.results, guard.results, strict=True):
        old.replace_uses_with(new)
    builder.at(guard.then_block).insert(loop.detach())
    builder.at(guard.then_block).insert(scf.YieldOp(loop.results))
    if guard.else_block:
        builder.at(guard.else_block).insert(scf.YieldOp(loop.inits))


def _symbol(value: Value) -> affine.Bound:
    return affine.Bound(AffineMap.of(0, 1, [AffineSymbol(0)]), [value])

"""Arithmetic on the bounds of affine loops."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pyopt.dialects import affine
from pyopt.ir import AffineDim, AffineExpr, AffineMap, Value
from pyopt.ir.bounds import join_bounds, trip_count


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

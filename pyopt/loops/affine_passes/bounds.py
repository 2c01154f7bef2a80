"""Arithmetic on the bounds of affine loops."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pyopt.dialects import affine
from pyopt.ir import AffineDim, AffineExpr, AffineMap, Value
from pyopt.ir.bounds import join_bounds


def offset_from(index: Value, distance: int) -> affine.Bound:
    return affine.Bound(AffineMap.of(1, 0, [AffineDim(0) + distance]), [index])


def derived(
    bounds: Sequence[affine.Bound], results: Callable[..., Sequence[AffineExpr]]
) -> affine.Bound:
    """The bound that `results` makes from the results of all `bounds`."""
    map_, operands = join_bounds(bounds)
    return affine.compose_map(map_.with_results(results(*map_.results)), operands)


def trip_count(loop: affine.ForOp) -> int | None:
    """It may be constant though the bounds are not, as in a tile."""
    if len(loop.lower_bound_map.results) > 1:
        return None
    bounds = [loop.lower_bound, loop.upper_bound]
    spans = derived(bounds, lambda first, *ends: [end - first for end in ends]).map.constant_results
    return None if spans is None else max(0, -(-min(spans) // loop.step))

"""The bounds of loops: numbers, values, or the extremum of the results of an affine map."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyopt.ir.affine import AffineDim, AffineSymbol
from pyopt.ir.affine_map import AffineMap
from pyopt.ir.affine_simplify import simplify_expr
from pyopt.ir.attributes.builtin import IntegerAttr
from pyopt.ir.declarations.traits import constant_value
from pyopt.ir.graph import Value
from pyopt.ir.mixed import Mixed


class Bound(NamedTuple):
    """A map with its operands. A lower bound is the greatest result, an upper one the least."""

    map: AffineMap
    operands: Sequence[Value] = ()

    @staticmethod
    def of(bound: BoundLike) -> Bound:
        """A value becomes a symbol; give a map to make it a dimension."""
        if isinstance(bound, Bound):
            return bound
        if isinstance(bound, int):
            return Bound(AffineMap.constant(bound))
        if isinstance(bound, Value):
            return Bound(AffineMap.of(0, 1, [AffineSymbol(0)]), (bound,))
        return Bound(*bound)

    @property
    def constant(self) -> int | None:
        values = self.map.constant_results
        return values[0] if values is not None and len(values) == 1 else None


BoundLike = Mixed | tuple[AffineMap, Sequence[Value]]
# A counter starts at the first, stays below the second, and goes up by the third.
LoopRange = tuple[Mixed | Bound, Mixed | Bound, Mixed]


def join_bounds(bounds: Sequence[Bound]) -> Bound:
    """One map with the results of all, over their distinct operands."""
    dims = list(dict.fromkeys(v for m, values in bounds for v in values[: m.num_dims]))
    symbols = list(dict.fromkeys(v for m, values in bounds for v in values[m.num_dims :]))
    results = [
        result
        for map_, values in bounds
        for result in map_.apply(
            [
                AffineDim(dims.index(v)) if i < map_.num_dims else AffineSymbol(symbols.index(v))
                for i, v in enumerate(values)
            ]
        )
    ]
    return Bound(AffineMap.of(len(dims), len(symbols), results), dims + symbols)


def trip_count(
    lower: Mixed | Bound, upper: Mixed | Bound, step: Mixed, is_unsigned: bool = False
) -> int | None:
    """How often a loop runs. That may be known though the bounds are not, as in a tile."""

    def number(entry: Mixed) -> int | None:
        if isinstance(entry, int):
            return entry
        if not isinstance(known := constant_value(entry), IntegerAttr):
            return None
        return known.unsigned if is_unsigned else known.signed

    if isinstance(lower, Bound) or isinstance(upper, Bound):
        span = _constant_span(Bound.of(lower), Bound.of(upper))
    elif (first := number(lower)) is not None and (end := number(upper)) is not None:
        span = end - first
    else:
        span = 0 if lower is upper else None
    if span is None:
        return None
    if span <= 0:
        return 0
    stride = number(step)
    return -(-span // stride) if stride is not None and stride > 0 else None


def _constant_span(lower: Bound, upper: Bound) -> int | None:
    if (start := lower.constant) is not None and (stop := upper.constant) is not None:
        return stop - start
    map_, count = join_bounds([lower, upper]).map, len(lower.map.results)
    gaps = (end - first for first in map_.results[:count] for end in map_.results[count:])
    spans = map_.with_results(map(simplify_expr, gaps)).constant_results
    return None if spans is None else min(spans)

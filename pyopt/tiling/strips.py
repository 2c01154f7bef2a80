"""Stands in for tile sizes that are known only at run time, which isl cannot multiply by.

A loop often cuts one dimension into consecutive *strips*, and plays no other part in its nest. Two
points are then in the same strip or in strips that come in their order. Lengths of 1 and 2 show
both, so what holds for those two holds for any length.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import permutations, product
from typing import NamedTuple

from pyopt.analysis.index import Index, Leaf, Nonlinear, is_natural, minimum
from pyopt.ir import Operation, Value
from pyopt.tiling.interface import Span, Tile

# The lower bound, upper bound and step of a counter.
Range = tuple[Index, Index, Index]


class Sweep(NamedTuple):
    """The counters of a nest, outermost first, and the tile that each iteration selects."""

    ranges: Mapping[Value, Range]
    tile: Tile


def with_constant_lengths(sweep: Sweep, outermost: Operation) -> Iterator[Sweep]:
    """Sweeps that are disjoint, complete or in order only if `sweep` is."""
    strips = list(_strips(sweep, outermost))
    for lengths in product((1, 2), repeat=len(strips)):
        ranges, tile = dict(sweep.ranges), list(sweep.tile)
        for (counter, dim, (start, extent)), length in zip(strips, lengths, strict=True):
            taken = Index.of(counter)
            ranges[counter] = (Index(0), extent, Index(length))
            tile[dim] = Span(start + taken, minimum(length, extent - taken))
        yield Sweep(ranges, tuple(tile))


def _strips(sweep: Sweep, outermost: Operation) -> Iterator[tuple[Value, int, Span]]:
    """Each counter that cuts strips, with the dimension and the span that they add up to."""
    bounds = [index for range_ in sweep.ranges.values() for index in range_]
    for counter, range_ in sweep.ranges.items():
        dims = [dim for dim, span in enumerate(sweep.tile) if counter in _leaves(*span)]
        if len(dims) != 1 or counter in _leaves(*bounds):
            continue
        span = sweep.tile[dims[0]]
        values = (value for index in (*span, *range_) for value in index.values)
        if any(map(outermost.defines_inside, (x for x in values if x is not counter))):
            continue
        cuts = _by_step if range_[2].static is None else _by_number
        total = cuts(Index.of(counter), range_, span)
        if total is not None and counter not in _leaves(*total):
            yield counter, dims[0], total


def _leaves(*indices: Index) -> set[Leaf]:
    return {leaf for index in indices for leaf in index.leaves()}


def _operands(index: Index, operator: str) -> set[Index]:
    term = index.sole_term
    if isinstance(term, Nonlinear) and term.operator == operator:
        return set(term.operands)
    return {index}


def _by_step(counter: Index, range_: Range, span: Span) -> Span | None:
    """`for i = lower to upper step s`, with the strip `[i : +min(s, upper - i)]`."""
    lower, upper, step = range_
    if _operands(span.size, "min") - {upper - counter} != _operands(step, "min"):
        return None
    return Span(span.offset - counter + lower, upper - lower)


def _by_number(counter: Index, range_: Range, span: Span) -> Span | None:
    """`for k = 0 to count`, with the strip `[k * s : +max(min(s, n - k * s), 0)]`."""
    lower, count, step = range_
    sizes = _operands(span.size, "max") - {Index(0)}
    if lower != 0 or step != 1 or len(sizes) != 1:
        return None
    limits = _operands(sizes.pop(), "min")
    for length, rest in permutations(limits) if len(limits) == 2 else ():
        taken = counter * length
        extent = rest + taken
        is_enough = (is_natural(length) and count == extent.ceildiv(length)) or (
            is_natural(count) and length == extent.ceildiv(count)
        )
        if is_enough and length.static is None:
            return Span(span.offset - taken, extent)
    return None

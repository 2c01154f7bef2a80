"""Predicts the cycles for which a group waits on caches, from the footprints of its loops."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from math import inf, prod
from typing import NamedTuple

from pyopt.analysis.index import Variable
from pyopt.loops.ir import Access, Array
from pyopt.loops.modeling.groups import Touch
from pyopt.loops.modeling.levels import Level
from pyopt.target.machines import Cache, Target

_USABLE_SHARE = 0.7  # of a cache, before conflicts evict what is still needed
_WRITE_BACK = 1.5
_SCALAR_RUN_BYTES = 256  # scalars down a column waste their lines, which the footprint counts
# A run this long is fetched at half the rate of an endless one, into each cache in turn.
_STREAM_BYTES = (256, 256, 512)


class Refill(NamedTuple):
    """The fetching of one stream into one cache, which the loop at `depth` repeats."""

    array: Array
    cache: Cache
    depth: int
    cycles: float


def refills(touches: Iterable[Touch], levels: Sequence[Level], target: Target) -> Iterator[Refill]:
    """Each cache is refilled with the footprint of the largest loop whose body fits in it."""
    streams = list({touch.stream: touch for touch in touches}.values())
    tables = [_footprints(touch, levels, target.line_bytes) for touch in streams]
    runs = [_run_bytes(touch.access, levels) for touch in streams]
    totals = [sum(column) for column in zip(*tables, strict=True)]
    for cache, stream_bytes in zip(target.caches if streams else (), _STREAM_BYTES, strict=False):
        fitting = (depth for depth, size in enumerate(totals) if size <= _USABLE_SHARE * cache.size)
        if (depth := next(fitting, len(levels)) - 1) < 0:
            break
        repeats = max(prod(level.trip / level.size for level in levels[:depth]), 1)
        for touch, table, run in zip(streams, tables, runs, strict=True):
            weight = (_WRITE_BACK if touch.is_write else 1) * (1 + stream_bytes / run)
            yield Refill(
                touch.access.array, cache, depth, repeats * table[depth] * weight / cache.refill
            )


def _footprints(touch: Touch, levels: Sequence[Level], line_bytes: int) -> list[float]:
    """For each depth, the bytes that the loops from there inwards touch."""
    extents: dict[Variable, float] = {level.index: level.size for level in levels}
    copies = prod(extents[index] for index in touch.private_to)
    element_bytes = touch.access.array.element_bytes

    def footprint() -> float:
        spans = [
            (1 + sum([extents[i] - 1 for i in added])) * prod([extents[t] for t in tiles])
            for added, tiles in touch.dimensions
        ]
        return copies * max(spans[-1] * element_bytes, line_bytes) * prod(spans[:-1])

    moving = {index for dimension in touch.dimensions for part in dimension for index in part}
    sizes = [footprint()]
    for level in reversed(levels):
        extents[level.index] = level.trip
        sizes.append(footprint() if level.index in moving else sizes[-1])
    return sizes[::-1]


def _run_bytes(access: Access, levels: Sequence[Level]) -> float:
    """How far the access goes on in memory before it jumps, as far as that slows it."""
    column, shape = access.indices[-1], access.array.shape
    moving = [level for level in levels if level.index in access.variables]
    if column is None or not moving:
        return inf
    along = [level for level in moving if level.index in column.variables]
    if along and shape[-1].static == along[-1].size:
        return inf  # a packed panel
    is_by_rows = bool(along) and along[-1] is moving[-1]
    length = along[-1].trip if is_by_rows else prod(level.size for level in along)
    if not is_by_rows and all(level.lanes == 1 for level in along):
        return _SCALAR_RUN_BYTES
    return max(length * access.array.element_bytes, 96)

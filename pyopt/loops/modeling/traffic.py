"""Predicts the cycles for which a block waits on caches, from the footprints of its loops."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import prod

from pyopt.loops.ir import Access, Variable
from pyopt.loops.modeling.blocks import Touch
from pyopt.loops.modeling.levels import Level
from pyopt.loops.modeling.target import Target

_USABLE_SHARE = 0.7  # of a cache, before conflicts evict what is still needed
_WRITE_BACK = 1.5
_STREAM_BYTES = 256  # a run this long is fetched at half the rate of an endless one


def traffic_cycles(touches: Iterable[Touch], levels: Sequence[Level], target: Target) -> float:
    """Each cache is refilled with the footprint of the largest loop whose body fits in it."""
    streams = list({touch.stream: touch for touch in touches}.values())
    tables = [_footprints(touch, levels, target.line_bytes) for touch in streams]
    weights = [(_WRITE_BACK if t.is_write else 1) * _waste(t.access, levels) for t in streams]
    totals = [sum(column) for column in zip(*tables, strict=True)]
    cycles = 0.0
    for cache in target.caches if streams else ():
        fitting = (depth for depth, size in enumerate(totals) if size <= _USABLE_SHARE * cache.size)
        if (loop := next(fitting, len(levels)) - 1) < 0:
            break
        runs = max(prod(level.trip / level.size for level in levels[:loop]), 1)
        moved = sum(table[loop] * weight for table, weight in zip(tables, weights, strict=True))
        cycles += runs * moved / cache.refill
    return cycles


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


def _waste(access: Access, levels: Sequence[Level]) -> float:
    """How much slower than a steady stream the access is, for jumping between short runs."""
    column, run = access.indices[-1], float(access.array.element_bytes)
    moving = [level for level in levels if level.index in access.variables]
    if column is None or not moving:
        return 1
    along = [level for level in moving if level.index in column.variables]
    if along and along[-1] is moving[-1]:
        is_panel = access.array.source is None and access.array.shape[-1].as_int is not None
        run *= along[-1].trip * (16 if is_panel else 1)
    else:
        run *= prod(level.size for level in along)
    return 1 + _STREAM_BYTES / max(run, 64)

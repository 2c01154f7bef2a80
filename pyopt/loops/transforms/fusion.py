"""Runs successive loops a tile at a time, so that each finds in cache what the last has left."""

from __future__ import annotations

from collections.abc import Iterator

from pyopt.loops.analysis.dependences import Reference, may_meet, references
from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.loops.ir import (
    Affine,
    Loop,
    Node,
    Path,
    Variable,
    constraints_of,
    greatest,
    least,
)
from pyopt.loops.transforms.tiling import tile_name

_LONGEST_DISTANCE = 8
_ALIGNED_SHIFT = 16  # keeps the vectors of an innermost loop where they were


def fuse(loop: Loop, outer: Path, size: int) -> Loop:
    """Fuses the loops in the body of `loop`, each shifted as far as its dependences ask.

    Other statements go before or after them.

    for t:                                for t: for i.t:
      for i: b[i] = a[i - 1] + a[i + 1]     for i in [4 * i.t, 4 * i.t + 4): b[i] = ...
      for i: a[i] = b[i]              ->    for i in [4 * i.t - 1, 4 * i.t + 3): a[i] = b[i]
    """
    if size < 1 or sum(isinstance(child, Loop) for child in loop.body) < 2:
        raise ScheduleError("it takes two loops, and a tile of at least one iteration")
    known = constraints_of((*outer, loop))
    before: list[Node] = []
    after: list[Node] = []
    shifts: dict[Loop, int] = {}
    for child in loop.body:
        if not isinstance(child, Loop):
            is_tied = any(any(_conflicts(other, child, known)) for other in (*shifts, *after))
            (after if is_tied else before).append(child)
            continue
        for first, second in (pair for other in after for pair in _conflicts(other, child, known)):
            raise ScheduleError(f"it would reverse {_spelled(first, second)}")
        shift = max((lag + _distance(o, child, known) for o, lag in shifts.items()), default=0)
        shifts[child] = shift if child.inner_loops else -(-shift // _ALIGNED_SHIFT) * _ALIGNED_SHIFT

    tiles = Variable(tile_name(next(iter(shifts)), (*outer, loop, *loop.inner_loops)), "tile")
    start = Affine.of(tiles) * size
    parts = [
        part.between([start - shift, *part.lowers], [start - shift + size, *part.uppers])
        for part, shift in shifts.items()
    ]
    around = Loop(tiles, (), (), loc=loop.loc).between(
        [least(part.lower + shift for part, shift in shifts.items()) // size],
        [greatest(part.upper + shift for part, shift in shifts.items()).ceildiv(size)],
    )
    return loop.with_body([*before, around.with_body(parts), *after])


def _conflicts(
    earlier: Node, later: Node, known: tuple[Affine, ...]
) -> Iterator[tuple[Reference, Reference]]:
    for first in references(earlier):
        for second in references(later):
            is_free = first.combiner is not None and first.combiner is second.combiner
            is_ordered = (first.is_write or second.is_write) and not is_free
            if is_ordered and may_meet(first, second, known):
                yield first, second


def _distance(earlier: Loop, later: Loop, known: tuple[Affine, ...]) -> int:
    """How far ahead of an iteration of `later` those of `earlier` are that must precede it."""
    distance = 0
    for first, second in _conflicts(earlier, later, known):
        while may_meet(first, second, known, ahead=distance + 1):
            if (distance := distance + 1) > _LONGEST_DISTANCE:
                raise ScheduleError(f"no shift keeps {_spelled(first, second)}")
    return distance


def _spelled(first: Reference, second: Reference) -> str:
    ends = (f"{reference.access} in {reference.statement.name}" for reference in (first, second))
    return "the dependence from {} to {}".format(*ends)

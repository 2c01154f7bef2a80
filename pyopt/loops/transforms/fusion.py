"""Runs successive loops together, so that each finds at hand what the last has left."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations, product

from pyopt.analysis.index import Index, Variable, maximum, minimum
from pyopt.loops.analysis.dependences import Reference, may_meet, references
from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.loops.ir import Guard, Loop, Node, Path, Rewrite, constraints_of, loops_of
from pyopt.loops.transforms.tiling import tile_name

Facts = tuple[Index, ...]
Conflict = tuple[Reference, Reference]

_LONGEST_DISTANCE = 8
_ALIGNED_SHIFT = 16  # keeps the vectors of an innermost loop where they were


def fuse(loop: Loop, outer: Path, size: int) -> Loop:
    """Fuses the loops in the body of `loop`, each shifted as far as its dependences ask.

    Other statements go before or after them.

    for t:                                for t: for i.t:
      for i: b[i] = a[i - 1] + a[i + 1]     for i in [4 * i.t, 4 * i.t + 4): b[i] = ...
      for i: a[i] = b[i]              ->    for i in [4 * i.t - 1, 4 * i.t + 3): a[i] = b[i]
    """
    if size < 1:
        raise ScheduleError("a tile holds at least one iteration")
    loops = [child for child in loop.body if isinstance(child, Loop)]
    known = constraints_of((*outer, loop))
    before, after = set_aside(loop, loops, known)
    shifts: dict[Loop, int] = {}
    for part in loops:
        lags = (lag + _distance(_conflicts(o, part, known), known, 0) for o, lag in shifts.items())
        shift = max(lags, default=0)
        shifts[part] = shift if part.inner_loops else -(-shift // _ALIGNED_SHIFT) * _ALIGNED_SHIFT
    tiles = Variable(tile_name(next(iter(shifts)), (*outer, loop, *loop.inner_loops)), "tile")
    start = Index.of(tiles) * size
    parts = [
        part.between([start - shift, *part.lowers], [start - shift + size, *part.uppers])
        for part, shift in shifts.items()
    ]
    lower, upper = _span(shifts)
    around = Loop(tiles, (), (), loc=loop.loc).between([lower // size], [upper.ceildiv(size)])
    return loop.with_body([*before, around.with_body(parts), *after])


def merge(loop: Loop, outer: Path) -> Loop:
    """Makes one of the innermost loops in the body of `loop`, each shifted as far as it must be.

    for t:                                    for t: for i in [1, n + 1):
      for i in [1, n): b[i] = a[i - 1]   ->     if i < n: b[i] = a[i - 1]
      for i in [1, n): a[i] = b[i]              if i > 1: a[i - 1] = b[i - 1]
    """
    loops = [child for child in loop.body if isinstance(child, Loop) and not child.inner_loops]
    known = constraints_of((*outer, loop))
    before, after = set_aside(loop, loops, known)
    shifts = _tight_shifts(loops, known)
    lower, upper = _span(shifts)
    whole = loops[0].between([lower], [upper])
    parts = []
    for part, shift in shifts.items():
        rewrite = Rewrite({part.index: Index.of(whole.index) - shift})
        conditions = [c for c in rewrite.affines(part.constraints) if c not in whole.constraints]
        body = (node.rewritten(rewrite) for node in part.body)
        parts.append(Guard(tuple(conditions)).with_body(body, part.locals))
    return loop.with_body([*before, whole.with_body(parts, ()), *after])


def _span(shifts: dict[Loop, int]) -> tuple[Index, Index]:
    """The range that covers all the shifted loops."""
    lower = minimum(*(part.lower + shift for part, shift in shifts.items()))
    return lower, maximum(*(part.upper + shift for part, shift in shifts.items()))


def _tight_shifts(loops: Sequence[Loop], known: Facts) -> dict[Loop, int]:
    """Each loop follows as closely as it can, so that most values are used in their iteration.

    One that follows no other runs as late as it can.
    """
    distances = {
        (earlier, later): _distance(conflicts, known, -_LONGEST_DISTANCE)
        for earlier, later in combinations(loops, 2)
        if (conflicts := _conflicts(earlier, later, known, keeps_row_sums=True))
    }
    shifts: dict[Loop, int] = {}
    for loop in (loop for loop in loops if any(later is loop for _, later in distances)):
        lags = (shifts[o] + distances[o, loop] for o in shifts if (o, loop) in distances)
        shifts[loop] = max(lags, default=0)
    for loop in (loop for loop in loops if loop not in shifts):
        leads = (shifts[o] - distances[loop, o] for o in shifts if (loop, o) in distances)
        shifts[loop] = min(leads, default=0)
    return {loop: shifts[loop] - min(shifts.values()) for loop in loops}


def set_aside(
    parent: Loop | Guard, loops: Sequence[Loop], known: Facts
) -> tuple[list[Node], list[Node]]:
    """The other nodes of the body: those that can run before the `loops`, and those after."""
    if len(loops) < 2:
        raise ScheduleError("it takes two loops")
    before: list[Node] = []
    after: list[Node] = []
    for place, child in enumerate(parent.body):
        if child not in loops:
            earlier = (other for other in parent.body[:place] if other not in before)
            (after if any(_conflicts(o, child, known) for o in earlier) else before).append(child)
            continue
        for first, second in (pair for other in after for pair in _conflicts(other, child, known)):
            raise ScheduleError(f"it would reverse {_spelled(first, second)}")
    return before, after


def _conflicts(
    earlier: Node, later: Node, known: Facts, keeps_row_sums: bool = False
) -> list[Conflict]:
    """Sums may run in any order, but those along a row pass in registers only in their own."""

    def is_ordered(first: Reference, second: Reference) -> bool:
        if first.combiner is None or first.combiner is not second.combiner:
            return first.is_write or second.is_write
        return keeps_row_sums and all(_is_along_row(r) for r in (first, second))

    pairs = product(references(earlier), references(later))
    return [pair for pair in pairs if is_ordered(*pair) and may_meet(*pair, known)]


def _is_along_row(reference: Reference) -> bool:
    return reference.access.stride(loops_of(reference.path)[-1].index) == 1


def _distance(conflicts: Sequence[Conflict], known: Facts, distance: int) -> int:
    """How far ahead of a later iteration those are that must precede it; `distance` at least."""
    for first, second in conflicts:
        while may_meet(first, second, known, ahead=distance + 1):
            if (distance := distance + 1) > _LONGEST_DISTANCE:
                raise ScheduleError(f"no shift keeps {_spelled(first, second)}")
    return distance


def _spelled(first: Reference, second: Reference) -> str:
    ends = (f"{reference.access} in {reference.statement.name}" for reference in (first, second))
    return "the dependence from {} to {}".format(*ends)

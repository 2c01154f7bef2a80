"""Turns updates that scatter to neighbouring elements into one that gathers from its neighbours."""

from __future__ import annotations

from pyopt.analysis.index import Index
from pyopt.loops.analysis.dependences import dependences
from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.loops.ir import (
    Guard,
    Loop,
    Path,
    Rewrite,
    Statement,
    band_of,
    constraints_of,
    scope,
    stack,
)


def gather(loop: Loop, outer: Path) -> Guard:
    """Shifts each statement so that all store at the index itself, and peels both ends.

    for j in [1, n):            b[0] += a[1]; ...
      b[j - 1] += a[j]    ->    for j in [2, n - 1): b[j] += a[j + 1]; b[j] += a[j - 1]
      b[j + 1] += a[j]          ...; b[n] += a[n - 1]
    """
    band = band_of(loop)
    if band[-1].body != loop.statements or loop.all_locals:
        raise ScheduleError("the loop holds more than plain statements")
    if any(loop.index in c.variables for c in constraints_of(band[1:])):
        raise ScheduleError("the range of a loop inside moves with it")
    for dependence in dependences(loop, constraints_of(outer)):
        if not dependence.is_reduction:
            raise ScheduleError(f"it could reverse {dependence}")
    by_offset: dict[int, list[Statement]] = {}
    for statement in loop.statements:
        by_offset.setdefault(_offset(statement, loop), []).append(statement)
    if len(by_offset) == 1:
        raise ScheduleError("the statements store at one offset already")

    def shifted(statements: list[Statement], suffix: str = "") -> list[Statement]:
        index = Index.of(loop.index)
        return [
            s.rewritten(Rewrite({loop.index: index - _offset(s, loop)}), suffix) for s in statements
        ]

    start, stop = loop.lower + max(by_offset), loop.upper + min(by_offset)
    heads, tails = [], []
    level = f".{loop.index}" if loop.inner_loops else ""  # so that each gather gives new names
    for offset, statements in by_offset.items():
        head = loop.between([loop.lower + offset], [start, loop.upper + offset])
        tail = loop.between([stop, start], [loop.upper + offset])
        heads.append((head, shifted(statements, f"{level}.first")))
        tails.append((tail, shifted(statements, f"{level}.last")))
    # Updates of one element stand together, so that only the last of them is stored.
    moved = shifted(list(loop.statements))
    targets = list(dict.fromkeys(statement.target for statement in moved))
    moved.sort(key=lambda statement: targets.index(statement.target))
    parts = [*heads, (loop.between([start], [stop]), moved), *tails]
    return scope(stack([part, *band[1:]], body) for part, body in parts if part.most_trips > 0)


def _offset(statement: Statement, loop: Loop) -> int:
    along = (i for i in reversed(statement.target.indices) if i and i.terms == {loop.index: 1})
    return next((index.constant for index in along), 0)

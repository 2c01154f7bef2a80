"""Turns updates that scatter to neighbouring elements into one that gathers from its neighbours."""

from __future__ import annotations

from pyopt.loops.analysis.dependences import dependences
from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.loops.ir import Affine, Guard, Loop, Path, Rewrite, Statement, constraints_of, scope


def gather(loop: Loop, outer: Path) -> Guard:
    """Shifts each statement so that all store at the index itself, and peels both ends.

    for j in [1, n):            b[0] += a[1]; ...
      b[j - 1] += a[j]    ->    for j in [2, n - 1): b[j] += a[j + 1]; b[j] += a[j - 1]
      b[j + 1] += a[j]          ...; b[n] += a[n - 1]
    """
    if loop.body != loop.statements or loop.locals:
        raise ScheduleError("the loop holds more than plain statements")
    for dependence in dependences(loop, constraints_of(outer)):
        if not dependence.is_reduction:
            raise ScheduleError(f"it could reverse {dependence}")
    offsets = {statement: _offset(statement, loop) for statement in loop.statements}
    first, last = min(offsets.values()), max(offsets.values())
    if first == last:
        raise ScheduleError("the statements store at one offset already")
    start, stop = loop.lower + last, loop.upper + first
    moved, heads, tails = [], [], []
    for statement, offset in offsets.items():
        rewrite = Rewrite({loop.index: Affine.of(loop.index) - offset})
        moved.append(statement.rewritten(rewrite))
        head = loop.between([loop.lower + offset], [start, loop.upper + offset])
        tail = loop.between([stop, start], [loop.upper + offset])
        heads.append(head.with_body([statement.rewritten(rewrite, ".first")]))
        tails.append(tail.with_body([statement.rewritten(rewrite, ".last")]))
    # Updates of one element stand together, so that only the last of them is stored.
    targets = list(dict.fromkeys(statement.target for statement in moved))
    moved.sort(key=lambda statement: targets.index(statement.target))
    parts = [*heads, loop.between([start], [stop]).with_body(moved), *tails]
    return scope(part for part in parts if part.most_trips > 0)


def _offset(statement: Statement, loop: Loop) -> int:
    column = statement.target.indices[-1] if statement.target.indices else None
    return column.constant if column and column.terms == {loop.index: 1} else 0

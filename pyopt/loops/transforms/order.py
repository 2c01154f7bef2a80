"""Steps that change the order in which the loops of one band run."""

from __future__ import annotations

from dataclasses import replace

from pyopt.analysis.index import Index
from pyopt.loops.analysis.dependences import opposite
from pyopt.loops.analysis.legality import check_arrangement, check_order
from pyopt.loops.analysis.ranges import ScheduleError, scan
from pyopt.loops.ir import Guard, Loop, Node, Path, Rewrite, band_of, constraints_of, scope, stack


def reorder(loop: Loop, outer: Path, *names: str) -> Node:
    """Puts the outermost loops of a perfect nest in the order of `names`.

    for i in [0, n):            for j in [0, n):
      for j in [0, i + 1):  ->    for i in [j, n):
    """
    band = band_of(loop)[: len(names)]
    by_name = {header.index.name: header for header in band}
    if sorted(names) != sorted(by_name):
        raise ScheduleError(f"the loops {', '.join(names)} are not perfectly nested")
    headers = [by_name[name] for name in names]
    check_arrangement(loop, outer, headers)
    indices = {header.index for header in band}
    conditions: list[Index] = []
    if any(len(indices & c.variables) > 1 for c in constraints_of(band)):
        headers, conditions = scan(headers, constraints_of(band), constraints_of(outer))
    nest = stack(headers, band[-1].body, band[-1].locals)
    return Guard().with_body([]) if any(c.static is not None for c in conditions) else nest


def reverse(loop: Loop, outer: Path) -> Node:
    """Runs the iterations from the last to the first, by negating the index.

    for i in [-n + 1, 1): a[-i]  ->  for i in [0, n): a[i]
    """
    check_order(loop, constraints_of(outer), lambda d: (opposite(d.signs[0]), *d.signs[1:]))
    negated = loop.rewritten(Rewrite({loop.index: -Index.of(loop.index)}))
    return negated.between([-end + 1 for end in loop.uppers], [-end + 1 for end in loop.lowers])


def skew(loop: Loop, outer: Path, factor: int) -> Node:
    """Adds a multiple of the index to those of the loops in its body, so that they can be jammed.

    Around a single loop the iterations then share their locals, so that the two can also swap.

    for t: for i in [0, n): S(i)  ->  for t: for i in [2 * t, n + 2 * t): S(i - 2 * t)
    """
    if not any(isinstance(node, Loop) for node in loop.body):
        raise ScheduleError("its body has no loop")
    distance = Index.of(loop.index) * factor
    moved = [shifted(node, distance) if isinstance(node, Loop) else node for node in loop.body]
    if len(moved) > 1:
        return loop.with_body(moved)
    return scope([loop.with_body(moved, ())], loop.locals)


def shifted(loop: Loop, distance: Index) -> Loop:
    """The same iterations in the same order, with an index that is greater by `distance`."""
    moved = loop.rewritten(Rewrite({loop.index: -distance + loop.index}))
    lowers, uppers = (tuple(end + distance for end in ends) for ends in (loop.lowers, loop.uppers))
    return replace(moved, lowers=lowers, uppers=uppers)

"""Brings a nest to the form that schedules start from, whichever way it was written."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress

from pyopt.analysis.index import Index
from pyopt.loops.analysis.dependences import references
from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.loops.ir import Guard, Loop, Node, Path, Statement, scope
from pyopt.loops.transforms.distribution import select
from pyopt.loops.transforms.forwarding import forward_copies
from pyopt.loops.transforms.order import reverse, shifted
from pyopt.loops.transforms.privatization import privatize
from pyopt.loops.transforms.reciprocals import share_reciprocals
from pyopt.loops.transforms.resets import privatize_reset_buffers, without_idle_fills
from pyopt.loops.transforms.subscripts import with_settled_subscripts, without_running_subscripts


def normalize(root: Guard) -> Guard:
    """Privatizes scratch arrays, drops dead statements, and lets subscripts rise with indices."""
    private = privatize(without_idle_fills(privatize_reset_buffers(root)))
    simple = share_reciprocals(_without_dead_statements(forward_copies(private)))
    return with_settled_subscripts(scope([_forwards(without_running_subscripts(simple), ())]))


def _without_dead_statements(node: Node) -> Node:
    while not isinstance(node, Statement):
        reads = (reference for reference in references(node) if not reference.is_write)
        read = {r.access.array for r in reads if r.access.array is not r.statement.target.array}
        if not (dead := set(node.all_locals) - read):
            break
        node = select(node, {s for s in node.statements if s.target.array not in dead})
    return node


def _forwards(node: Node, outer: Path) -> Node:
    """Turns a loop that visits `n - 1 - i` into one over that index, or else over its negation."""
    if isinstance(node, Statement):
        return node
    if isinstance(node, Loop) and (distance := _mirror_of(node)) is not None:
        node = shifted(node, -distance)
        with suppress(ScheduleError):
            node = reverse(node, outer)
    assert not isinstance(node, Statement)
    return node.with_body(_forwards(child, (*outer, node)) for child in node.body)


def _mirror_of(loop: Loop) -> Index | None:
    """The `m` such that most subscripts with the index are `m - index`, if most do fall with it."""
    inner = {other.index for other in loop.inner_loops}
    mirrors: Counter[Index] = Counter()
    rising = 0
    for statement in loop.statements:
        for access in (statement.target, *statement.reads):
            for index in access.indices:
                slope = index.coefficient(loop.index) if index else 0
                rising += slope == 1
                if index and slope == -1 and inner.isdisjoint(index.variables):
                    mirrors[index + loop.index] += 1
    if mirrors.total() <= rising:
        return None
    return max(mirrors, key=lambda mirror: (mirrors[mirror], -len(mirror.terms)))

"""Fills the time in which a recurrence waits: with other lines, or by moving work out of it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from pyopt.loops.analysis.legality import check_execution
from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.loops.analysis.recurrences import recurrences_in
from pyopt.loops.ir import Loop, scope
from pyopt.loops.search.plan import Plan, deepest
from pyopt.loops.transforms.tiling import tile_range

_LINES = (2, 4)
_VECTORS_OF_LINES = (1, 2)
_STEEPEST_SKEW = 3
_MOST_STATEMENTS = 96  # in all copies
_STRIP = 256  # iterations, whose intermediate values stay in the first cache


def with_carries(start: Plan) -> Plan:
    """Each recurrence in the nest in registers."""
    plan = start
    for leaf in filter(recurrences_in, scope([start.node]).inner_loops):
        plan = plan.then(leaf.statements[0], "carry", leaf.index)
    if plan is start:
        raise ScheduleError("it has no recurrence")
    return plan


def in_lines(start: Plan, lanes: int) -> Iterator[Plan]:
    """Several iterations of a loop around recurrences at once, as scalars or in lanes.

    Where a line needs the one before, it follows some iterations behind, as in a wavefront.
    """
    loop = start.node
    assert isinstance(loop, Loop)
    leaves = loop.inner_loops
    if any(leaf.inner_loops for leaf in leaves) or not any(map(recurrences_in, leaves)):
        return
    about = deepest(loop)
    pending = [(1, copies) for copies in _LINES] + [(lanes, n) for n in _VECTORS_OF_LINES]
    pending = [
        (width, copies)
        for width, copies in pending
        if copies * len(loop.statements) <= _MOST_STATEMENTS and width * copies <= loop.most_trips
    ]
    for factor in range(_STEEPEST_SKEW + 1):
        for width, copies in pending[:]:
            with suppress(ScheduleError):
                plan = with_carries(
                    start.then(about, "skew", loop.index, factor) if factor else start
                )
                if width > 1:
                    plan = plan.then(about, "vectorize", loop.index, width)
                if copies > 1:
                    plan = plan.then(about, "unroll", loop.index, copies)
                check_execution(plan.node, plan.outer)
                pending.remove((width, copies))
                yield plan


def isolated(start: Plan) -> Plan:
    """A strip at a time, the recurrences of an innermost loop apart from its other work."""
    loop = start.node
    assert isinstance(loop, Loop)
    if not recurrences_in(loop) or tile_range(loop):
        raise ScheduleError("it has no recurrence, or is a strip already")
    about = deepest(loop)
    strips = start.then(about, "tile", loop.index, _STRIP) if loop.most_trips > _STRIP else start
    return strips.then(about, "isolate", loop.index)

"""Steps for an innermost loop whose iterations wait for one another."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.loops.analysis.recurrences import Handover, recurrences_in
from pyopt.loops.ir import (
    Access,
    Apply,
    Array,
    Expr,
    Guard,
    Loop,
    Node,
    Path,
    Rewrite,
    Statement,
    subexpressions,
    with_statements,
)
from pyopt.loops.transforms.critical_path import with_late_reads_last
from pyopt.loops.transforms.distribution import distribute_around

_OPERATIONS_WORTH_A_LOOP = 4


def carry(loop: Loop, outer: Path) -> Loop:
    """Passes what later iterations read to them in registers, and has them use it last."""
    return replace(_shortened(loop), is_carrying=True)


def isolate(loop: Loop, outer: Path) -> Guard:
    """Distributes the loop so that its recurrences stand alone, and the rest can take vectors.

    for i:                          for i: t[i] = exp(x[i])
      h = b * h + exp(x[i])   ->    for i: h = b * h + t[i]; u[i] = h
      s += log(h)                   for i: s += log(u[i])
    """
    loop = _shortened(loop)
    handovers = recurrences_in(loop)
    late: dict[Node, set[Access]] = {}
    for handover in handovers:
        late.setdefault(handover.sink, set()).add(handover.read)
    states = {h.read for h in handovers if h.distance and loop.index not in h.read.variables}
    body: list[Node] = []
    waiting: set[Node] = set()
    at_hand: dict[Expr, Access] = {}
    added: list[Array] = []
    for node in loop.body:
        rest = node
        if isinstance(node, Statement):
            # Work leaves a recurrence through a scalar, and so does a copy of its state.
            copied = (read for read in node.value.reads if read in states)
            parts = list(_costly_parts(node.value, late[node]) if node in late else copied)
            for number, part in enumerate(part for part in parts if part not in at_hand):
                added.append(Array(f"{node.name}.{number}", part.type))
                at_hand[part] = scalar = added[-1][()]
                body.append(replace(node, name=scalar.array.name, target=scalar, value=part))
                waiting.update([] if node in late else body[-1:])
            rewrite = Rewrite(expressions={part: at_hand[part] for part in parts})
            rest = replace(node, value=rewrite(node.value))
        body.append(rest)
        waiting.update(rest.statements if any(s in late for s in node.statements) else ())
        at_hand = {part: s for part, s in at_hand.items() if not _reads(part, node.written)}
    return distribute_around(loop.with_body(body, [*loop.locals, *added]), outer, waiting)


def _shortened(loop: Loop) -> Loop:
    if not (handovers := recurrences_in(loop)):
        raise ScheduleError("it is no innermost loop with a recurrence")
    into: dict[Statement, list[Handover]] = {}
    for handover in handovers:
        into.setdefault(handover.sink, []).append(handover)
    shorter = {}
    for statement, own in into.items():
        nearest = max(min(handover.distance for handover in own), 1)
        late = {handover.read for handover in own if handover.distance <= nearest}
        shorter[statement] = replace(statement, value=with_late_reads_last(statement.value, late))
    return with_statements(loop, shorter)


def _reads(expr: Expr, arrays: Collection[Array]) -> bool:
    return any(read.array in arrays for read in expr.reads)


def _costly_parts(value: Expr, late: Collection[Access]) -> Iterator[Expr]:
    """The largest parts that need no `late` read, if they are worth computing apart."""
    waiting = [e for e in subexpressions([value]) if any(read in late for read in e.reads)]
    for part in (
        o for e in waiting if isinstance(e, Apply) for o in e.operands if o not in waiting
    ):
        works = [
            e.operator.work for e in subexpressions([part]) if isinstance(e, Apply) and e.reads
        ]
        is_slow = any(work.divisions or work.calls for work in works)
        if is_slow or sum(work.operations for work in works) >= _OPERATIONS_WORTH_A_LOOP:
            yield part

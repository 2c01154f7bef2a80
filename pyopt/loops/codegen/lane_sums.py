"""Gives each lane of an outer loop its own copy of the sums that an inner loop adds to a row.

The lanes are then added up once, and not in each iteration of the inner loop.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from pyopt.analysis.index import Index, Variable
from pyopt.loops.analysis.dependences import references_to
from pyopt.loops.ir import (
    Access,
    Array,
    Guard,
    Loop,
    Node,
    ReduceLanes,
    Statement,
    reduction_of,
    scope,
)

_FEWEST_TRIPS = 256  # that pay for clearing the copies and adding them up


def shared_sums(loop: Loop, inner: Loop) -> list[Statement]:
    """The statements of `inner` that add to the same row in each iteration of `loop`."""
    ends = inner.lower.variables | inner.upper.variables
    if loop.most_trips < _FEWEST_TRIPS or any(variable.kind != "symbol" for variable in ends):
        return []
    return [
        statement
        for statement in inner.body
        if isinstance(statement, Statement) and reduction_of(statement)
        for target in [statement.target]
        if target.variables & {loop.index, inner.index} == {inner.index}
        and None not in target.indices
        and target.array not in loop.all_locals
        and len({r.combiner for r in references_to(target.array, loop)}) == 1
    ]


class LaneSums:
    """For the whole blocks of a loop that is vectorized and unrolled; a short run has none.

    for i step 4:                         for j: p[j, 0:4] = 0
      for j:                         ->   for i step 4: for j: p[j, 0:4] += a[i : i + 4, j]
        s[j] += sum(a[i : i + 4, j])      for j: s[j] += sum(p[j, 0:4])
    """

    def __init__(self, loop: Loop, lane: Variable) -> None:
        self._loop = loop
        self._starts: list[Loop] = []
        self._totals: list[Loop] = []
        self.parts: dict[Statement, Access] = {}
        for inner in loop.body if min(loop.lanes, loop.unroll) > 1 else ():
            if isinstance(inner, Loop) and (sums := shared_sums(loop, inner)):
                self._add(inner, sums, lane)

    def _add(self, inner: Loop, sums: list[Statement], lane: Variable) -> None:
        starts, totals = [], []
        for statement in sums:
            reduction, target = reduction_of(statement), statement.target
            assert reduction is not None
            shape = (inner.upper - inner.lower, Index.of(lane.lanes))
            array = Array(f"{target.array}.lanes", target.type, shape)
            self.parts[statement] = part = array[-inner.lower + inner.index, Index.of(lane)]
            total = reduction.operator(target, ReduceLanes(reduction.operator, part, lane.lanes))
            starts.append(replace(statement, target=part, value=reduction.identity))
            totals.append(replace(statement, value=total))
        header = Loop(inner.index, inner.lowers, inner.uppers, loc=inner.loc)
        self._starts.append(header.with_body(starts))
        self._totals.append(header.with_body(totals))

    def around(self, nodes: Iterable[Node]) -> Guard:
        has_blocks = Guard((self._loop.upper - self._loop.lower - self._loop.block_size,))
        start, total = has_blocks.with_body(self._starts), has_blocks.with_body(self._totals)
        arrays = [part.array for part in self.parts.values()]
        return scope([start, *nodes, total], arrays)

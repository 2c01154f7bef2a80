"""Where a value can come from and go to, through branches, regions and selects."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyopt.ir import (
    Block,
    ForwardsValues,
    Operation,
    Region,
    Terminator,
    Value,
    predecessors,
)


class _Edges(NamedTuple):
    sources: dict[Value, list[Value]]
    targets: dict[Value, list[Value]]


class Flows:
    """Indexes each op's flows when first asked, so it goes stale if those change afterwards."""

    def __init__(self) -> None:
        self._edges: dict[Operation | None, _Edges] = {}
        self._predecessors: dict[Region, dict[Block, list[Block]]] = {}

    def sources(self, value: Value) -> Sequence[Value] | None:
        """The values that `value` is a copy of; None if it may be something else."""
        block, region = value.block, value.block.parent
        if value.defining_op is not None or region is None or block is region.entry:
            owner = value.defining_op or block.parent_op
            # A terminator's regions may be fed by the op that it ends, as a reduction's are.
            if isinstance(owner, Terminator) and not isinstance(owner, ForwardsValues):
                owner = owner.parent_op
            return self._edges_of(owner).sources.get(value)
        if region not in self._predecessors:
            self._predecessors[region] = predecessors(region)
        found: list[Value] = []
        for predecessor in self._predecessors[region][block]:
            if (passed := self._edges_of(predecessor.last).sources.get(value)) is None:
                return None
            found += passed
        return found

    def targets(self, value: Value, user: Operation) -> Sequence[Value]:
        """The values that become copies of `value` by its use in `user`."""
        owner: Operation | None = user
        while isinstance(owner, Terminator) and not isinstance(owner, ForwardsValues):
            owner = owner.parent_op
        return self._edges_of(owner).targets.get(value, ())

    def _edges_of(self, op: Operation | None) -> _Edges:
        if op not in self._edges:
            edges = self._edges[op] = _Edges({}, {})
            for source, target in op.flows() if isinstance(op, ForwardsValues) else ():
                edges.sources.setdefault(target, []).append(source)
                edges.targets.setdefault(source, []).append(target)
        return self._edges[op]

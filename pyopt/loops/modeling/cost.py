"""Predicts the cycles that a nest takes."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from math import prod

from pyopt.loops.ir import Access, Loop, Node, Path
from pyopt.loops.modeling.blocks import Block, blocks_of
from pyopt.loops.modeling.levels import Level
from pyopt.loops.modeling.pipeline import Body, overlapped
from pyopt.loops.modeling.sizes import Sizes
from pyopt.loops.modeling.target import Target
from pyopt.loops.modeling.traffic import traffic_cycles

# Unrolling costs compile time. Each instruction must save this share of the unscheduled time.
_PRICE_OF_CODE = 6e-6


class CostModel:
    """A model for the parts and the schedules of one nest."""

    def __init__(self, target: Target, nest: Node) -> None:
        self.target = target
        self.sizes = Sizes(nest)
        self._instruction_cycles = 0.0
        self._instruction_cycles = _PRICE_OF_CODE * self.cycles(nest)

    def levels(self, loops: Sequence[Loop]) -> list[Level]:
        return [
            Level(loop.index, trip, _is_exact(loop), loop.lanes, loop.unroll)
            for loop, trip in zip(loops, self.sizes.trips(loops), strict=True)
        ]

    def cycles(self, node: Node, outer: Path = ()) -> float:
        """For all runs of `node` within the loops of `outer`."""
        return sum(self.of_block(b, self.levels(b.loops)) for b in blocks_of(node, outer))

    def of_block(
        self,
        block: Block,
        levels: Sequence[Level],
        packed: Collection[Access] = (),
        with_caches: bool = True,
    ) -> float:
        """With its loops arranged as `levels`, and as if the `packed` reads were in order."""
        cycles = Body(block, levels, self.target).total_cycles(packed)
        if with_caches:
            touches = (t for t in block.touches if t.dimensions and t.access not in packed)
            cycles = overlapped(cycles, traffic_cycles(touches, levels, self.target))
        added = block.size * (prod([level.unroll for level in levels]) - 1)
        return cycles + added * self._instruction_cycles


def _is_exact(loop: Loop) -> bool:
    """Whether the trip count is a constant, or that of a full tile."""
    return (loop.uppers[0] - loop.lowers[0]).as_int is not None

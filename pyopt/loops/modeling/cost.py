"""Predicts the cycles that a nest takes."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from math import prod

from pyopt.loops.codegen.remainders import can_mask
from pyopt.loops.ir import Access, Loop, Node, Path
from pyopt.loops.modeling.groups import StatementGroup, groups_of
from pyopt.loops.modeling.levels import Level
from pyopt.loops.modeling.pipeline import Body, overlapped
from pyopt.loops.modeling.sizes import Sizes
from pyopt.loops.modeling.traffic import refills
from pyopt.target.machines import Target

# Unrolling costs compile time. Each instruction must save this share of the unscheduled time.
_PRICE_OF_CODE = 6e-6
# A short pass over arrays of known size is one of a network's many. There it must also save this
# share of the pass, within these limits in cycles. A partial vector repeats the code.
_PRICE_IN_A_PASS, _LEAST_PRICE, _HIGHEST_PRICE = 6e-3, 6, 600
_NEGLIGIBLE_SHARE = 1e-3
_SHARE_OF_WAITING = 0.35  # computing and fetching hide only the rest of each other


class CostModel:
    """A model for the parts and the schedules of one nest."""

    def __init__(self, target: Target, nest: Node) -> None:
        self.target = target
        self.sizes = Sizes(nest)
        self._unscheduled = 0.0
        self._unscheduled = self.cycles(nest)

    def is_negligible(self, cycles: float) -> bool:
        """Whether a part that takes so long is not worth a longer search."""
        return cycles < _NEGLIGIBLE_SHARE * self._unscheduled

    def levels(self, loops: Sequence[Loop]) -> list[Level]:
        levels = []
        for loop, trip in zip(loops, self.sizes.trips(loops), strict=True):
            level = Level(loop.index, trip, is_exact=trip == loop.most_trips)
            if loop.block_size > 1:
                level = level.marked(loop.lanes, loop.unroll, loop.lanes == 1 or can_mask(loop))
            levels.append(level)
        return levels

    def cycles(self, node: Node, outer: Path = ()) -> float:
        """For all runs of `node` within the loops of `outer`."""
        fetched: set[Hashable] = set()
        groups = groups_of(node, outer)
        return sum(self.of_block(b, self.levels(b.loops), fetched=fetched) for b in groups)

    def of_block(
        self,
        group: StatementGroup,
        levels: Sequence[Level],
        packed: Collection[Access] = (),
        with_caches: bool = True,
        fetched: set[Hashable] | None = None,
    ) -> float:
        """With its loops arranged as `levels`, and as if the `packed` reads were in order.

        `fetched` records the refills that are paid for, which groups in the same loop then share.
        """
        body = Body(group, levels, self.target)
        cycles = body.total_cycles(packed)
        if with_caches:
            touches = (t for t in body.touches if t.dimensions and t.access not in packed)
            waiting = dict.fromkeys(self.target.caches, 0.0)
            found = {
                refill: (group.loops[refill.depth], refill.cache, refill.array)
                for refill in refills(touches, levels, self.target)
            }
            for refill, key in found.items():
                waiting[refill.cache] += 0 if key in (fetched or ()) else refill.cycles
            if fetched is not None:
                fetched.update(found.values())
            cycles = overlapped(cycles, overlapped(*waiting.values()), share=_SHARE_OF_WAITING)
        added = group.size * (prod([level.unroll for level in levels]) - 1)
        price = added * _PRICE_OF_CODE * self._unscheduled
        if group.is_one_pass and all(level.is_exact for level in levels):
            added += body.moves_by_lane()
            added *= 1 + any(level.lanes > 1 and level.trip % level.lanes for level in levels)
            price += added * min(_LEAST_PRICE + _PRICE_IN_A_PASS * cycles, _HIGHEST_PRICE)
        return cycles + price

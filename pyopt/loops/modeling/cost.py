"""Predicts the cycles of a nest from throughput, latency, registers and cache footprint."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from math import ceil, prod

from pyopt.loops.ir import Access, Loop, Node, Path, Variable
from pyopt.loops.modeling.blocks import Block, Indices, Touch, blocks_of
from pyopt.loops.modeling.sizes import Sizes
from pyopt.loops.modeling.target import Target

_CALL_CYCLES = 25
_STALL_CYCLES = 12
_ENTRY_CYCLES = 8  # to set up an inner loop, and to leave it
_LANE_SUM_OPERATIONS = 5
_STREAM_BYTES = 256  # a run this long is fetched at half the rate of an endless one
_SHARE_OF_IDLE_UNITS = 0.15  # of the work beside the bottleneck, this much is not hidden by it
_COST_OF_CODE = 1e-4  # the slowdown at which one instruction less is still preferred


@dataclass(slots=True)
class Level:
    """A loop as the model sees it."""

    index: Variable
    trip: float
    is_exact: bool  # whether the trip count is known
    lanes: int = 1
    unroll: int = 1

    @property
    def iterations(self) -> float:
        """Of the unrolled body. One of the remainder counts as part of one."""
        size = self.lanes * self.unroll
        if size == 1:
            return self.trip
        weight = min(1, 2 / self.unroll)
        if not self.is_exact:
            waste = (self.unroll * weight - 1) / 2 + (weight / 2 if self.lanes > 1 else 0)
            return self.trip / size + max(waste, 0.05)
        whole, rest = divmod(self.trip, size)
        return whole + ceil(rest / self.lanes) * weight


class CostModel:
    def __init__(self, target: Target, sizes: Sizes) -> None:
        self.target = target
        self.sizes = sizes

    def levels(self, loops: Sequence[Loop]) -> list[Level]:
        return [
            Level(loop.index, trip, not (loop.upper - loop.lower).terms, loop.lanes, loop.unroll)
            for loop, trip in zip(loops, self.sizes.trips(loops), strict=True)
        ]

    def cycles(self, node: Node, outer: Path = ()) -> float:
        """For all runs of `node` within the loops of `outer`."""
        return sum(
            self.of_block(block, self.levels(block.loops)) for block in blocks_of(node, outer)
        )

    def of_block(
        self, block: Block, levels: Sequence[Level], packed: Collection[Access] = ()
    ) -> float:
        """With its loops arranged as `levels`, and as if the `packed` reads were in order."""
        compute = self._compute(block, levels, packed)
        touches = [touch for touch in block.touches if touch.access.array.shape]
        memory = self._memory([t for t in touches if t.access not in packed], levels)
        code = block.size * prod(level.unroll for level in levels)
        return _overlapped((compute, memory)) * (1 + _COST_OF_CODE * code)

    def _compute(self, block: Block, levels: Sequence[Level], packed: Collection[Access]) -> float:
        target, inner = self.target, levels[-1]
        vector = next((level for level in levels if level.lanes > 1), None)
        place = levels.index(vector) if vector else 0
        jammed = [level for level in levels if level.unroll > 1]
        counts = [level.iterations for level in levels]

        def copies(indices: Indices) -> int:
            return prod(level.unroll for level in jammed if level.index in indices)

        def rate(indices: Indices) -> float:
            """How often, in one iteration, something that varies only with `indices` is done."""
            share = float(copies(indices))
            for level, count in zip(reversed(levels), reversed(counts), strict=True):
                if level.index in indices:
                    break
                share /= max(count, 1)
            return share

        def lanes(indices: Indices) -> int:
            return vector.lanes if vector and vector.index in indices else 1

        operations = sum(work.operations * rate(indices) for indices, work in block.work.items())
        divisions = sum(work.divisions * rate(indices) for indices, work in block.work.items())
        calls = sum(work.calls * rate(i) * lanes(i) for i, work in block.work.items())
        loads = stores = 0.0
        held, streamed = 0, []
        for touch in block.touches:
            access, indices = touch.access, touch.varies_with
            share, pieces = rate(indices), 1.0
            if vector and vector.index in indices:
                if vector.index not in touch.private_to and access not in packed:
                    pieces = _pieces(access, vector)
                    operations += share * (pieces - 1) * (pieces > 2)
            elif vector and touch.is_write:
                sums = rate(indices | {levels[max(place - 1, 0)].index})
                is_kept = indices.isdisjoint(o.index for o in levels[place:])
                operations += _LANE_SUM_OPERATIONS * (sums if is_kept else share)
            if inner.index not in indices:
                held += copies(indices | {inner.index}) if touch.is_write else 0
            elif not touch.is_write and not access.array.is_register:
                streamed.append(copies(indices))
            if access.array.is_register:
                continue
            if touch.is_write:
                stores += share * pieces
            else:
                loads += share * pieces

        shared = [count for count in streamed if count < copies(frozenset(o.index for o in jammed))]
        needed = held + 1 + (min(shared) if len(shared) > 1 else 1)
        if (spilled := needed - target.registers) > 0 and block.is_leaf:
            loads, stores = loads + 2 * spilled, stores + 2 * spilled
        throughput = _overlapped(
            (
                operations / target.operations_per_cycle,
                loads / target.loads_per_cycle,
                stores / target.stores_per_cycle,
                divisions * target.division_cycles,
            )
        )
        latency = 0.0
        for recurrence in block.recurrences if block.is_leaf else ():
            if inner.index not in recurrence.varies_with:
                in_turn = (o.unroll for o in jammed if o.index not in recurrence.varies_with)
                chain = 1 if recurrence.is_reduction else prod(in_turn)
                latency = max(latency, chain * recurrence.latency * target.float_latency)
        cycles = _overlapped((throughput, latency)) + calls * _CALL_CYCLES + 0.25
        if vector is inner:
            cycles += block.stalls * _STALL_CYCLES
        return prod(counts[:-1]) * (counts[-1] * cycles + _ENTRY_CYCLES)

    def _memory(self, touches: Iterable[Touch], levels: Sequence[Level]) -> float:
        """Each cache is refilled with the footprint of the largest loop whose body fits in it."""
        streams = {
            (t.access.array, *(i and tuple(i.terms) for i in t.access.indices)): t for t in touches
        }
        tables = [self._footprints(touch, levels) for touch in streams.values()]
        totals = [sum(column) for column in zip(*tables, strict=True)]
        cycles = 0.0
        for cache in self.target.caches if tables else ():
            fits = next(
                (d for d, size in enumerate(totals) if size <= 0.7 * cache.size), len(levels)
            )
            if fits == 0:
                break
            runs = prod(level.trip / (level.lanes * level.unroll) for level in levels[: fits - 1])
            for touch, table in zip(streams.values(), tables, strict=True):
                weight = (1.5 if touch.is_write else 1) * _waste(touch.access, levels)
                cycles += max(runs, 1) * table[fits - 1] * weight / cache.refill
        return cycles

    def _footprints(self, touch: Touch, levels: Sequence[Level]) -> list[float]:
        """For each depth, the bytes touched by the loops from there inwards."""
        access, line = touch.access, self.target.line_bytes
        extents = {level.index: float(level.lanes * level.unroll) for level in levels}
        private = prod(extents[index] for index in touch.private_to if index in extents)
        tiled = {i.name.rpartition(".")[0]: i for i in extents if i.kind == "tile"}
        dims = []
        for index in access.indices:
            used = touch.varies_with if index is None else index.variables & extents.keys()
            points = [variable for variable in used if variable.kind != "tile"]
            outer = [tiled[v.name] for v in points if v.name in tiled and tiled[v.name] not in used]
            dims.append((points or used, outer))
        sizes = []
        for level in (None, *reversed(levels)):
            if level:
                extents[level.index] = level.trip
            spans = [
                (1 + sum(extents[v] - 1 for v in points)) * prod(extents[t] for t in outer)
                for points, outer in dims
            ]
            row = max(spans[-1] * access.array.element_bytes, line)
            sizes.append(private * row * prod(spans[:-1]))
        return sizes[::-1]


def _overlapped(demands: Sequence[float]) -> float:
    return max(demands) + _SHARE_OF_IDLE_UNITS * (sum(demands) - max(demands))


def _pieces(access: Access, vector: Level) -> float:
    """How many memory operations move one vector."""
    stride = access.stride(vector.index)
    if stride == 1:
        return 1 if access.array.source is None else 1.2  # some straddle two cache lines
    return 2 if stride == -1 else 1.25 * vector.lanes


def _waste(access: Access, levels: Sequence[Level]) -> float:
    """How much slower than a steady stream the access is, for jumping between short runs."""
    column, run = access.indices[-1], float(access.array.element_bytes)
    moving = [level for level in levels if level.index in access.variables]
    if column is None or not moving:
        return 1
    along = [level for level in moving if level.index in column.variables]
    if along and along[-1] is moving[-1]:
        run *= along[-1].trip * (16 if access.array.source is None else 1)
    else:
        run *= prod(level.lanes * level.unroll for level in along)
    return 1 + _STREAM_BYTES / max(run, 64)

"""Predicts the cycles that a group keeps a core busy: by throughput, latency and registers."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from math import log2, prod

from pyopt.loops.codegen.regrouping import MOST_FIELDS, square_widths
from pyopt.loops.ir import Access
from pyopt.loops.modeling.groups import Indices, Sliding, StatementGroup, Touch
from pyopt.loops.modeling.levels import Level
from pyopt.target.machines import Target

_CALL_CYCLES = 25
_STALL_CYCLES = 12
_BRANCH_CYCLES = 0.25
_ENTRY_CYCLES = 8
_LANE_SUM_OPERATIONS = 8
_SHUFFLE_OPERATIONS = 1.5  # one that crosses the halves of a vector may take two
_EXTRACTION = 4  # operations to take an integer out of a lane, and its share of computing it there
_UNALIGNED = 1.4  # memory operations for a vector, since some straddle two cache lines
_RISK_OF_SHORT_LOOPS = 8  # scalar code beside them is weighed as if they were so much shorter
_CHAINS_IN_FLIGHT = 2.5  # long ones of successive iterations, which the core runs side by side
_WAIT_IN_A_LONG_CHAIN = 0.2  # the share of its time that copies beside it can fill
_SHARE_OF_IDLE_UNITS = 0.15  # of the work beside the bottleneck, this much is not hidden by it


def overlapped(*demands: float, share: float = _SHARE_OF_IDLE_UNITS) -> float:
    """The time for demands on different units."""
    return max(demands) + share * (sum(demands) - max(demands))


class Body:
    """One iteration of the innermost loop of a group, with all its unrolled copies."""

    def __init__(self, group: StatementGroup, levels: Sequence[Level], target: Target) -> None:
        self.group = group
        self.levels = levels
        self.target = target
        self.inner = levels[-1]
        self.vector = next((level for level in levels if level.lanes > 1), None)
        self.unrolled = [level for level in levels if level.unroll > 1]
        self.all_copies = prod([level.unroll for level in self.unrolled])
        slides = self.vector is self.inner and self.all_copies == 1
        fits = group.sliding.reach <= self.inner.lanes
        self.sliding = group.sliding if slides and fits else Sliding()
        self.touches = group.touches
        if spared := self.sliding.spared:
            self.touches = [t for t in group.touches if (t.access, t.is_write) not in spared]

    def total_cycles(self, packed: Collection[Access]) -> float:
        """For all iterations, as if the `packed` reads were in order."""
        cycles = overlapped(self._throughput(packed), self._latency()) + _BRANCH_CYCLES
        if self.vector is self.inner:
            stalls = sum(read.array not in self.sliding.arrays for read in self.group.stalls)
            cycles += stalls * self.all_copies * _STALL_CYCLES
            if self.group.has_long_chains:
                cycles *= 1 - _WAIT_IN_A_LONG_CHAIN * (1 - 1 / self.all_copies)
        if self.vector is None and self.group.is_costly_beside_unknown_loops:
            cycles *= _RISK_OF_SHORT_LOOPS
        entries = prod([level.iterations for level in self.levels[:-1]])
        return entries * (self.inner.iterations * cycles + self._entry_cycles())

    def moves_by_lane(self) -> float:
        """The instructions in the body that gather or scatter."""
        if (vector := self.vector) is None:
            return 0
        moving = (t for t in self.touches if vector.index in t.varies_with - t.private_to)
        counts = ((self._moves(t, vector)[0], self._copies(t.varies_with)) for t in moving)
        return sum(pieces * copies for pieces, copies in counts if pieces >= vector.lanes)

    def _entry_cycles(self) -> float:
        """To set up the innermost loop and to leave it, its remainder and its sums included."""
        jammed = [level for level in self.unrolled if level.lanes == 1]
        pointers = sum(
            prod([level.unroll for level in jammed if level.index in touch.varies_with])
            for touch in self.group.touches
            if touch.dimensions and self.inner.index in touch.varies_with
        )
        if self.vector is not self.inner:
            return _ENTRY_CYCLES + pointers
        sums = any(self.inner.index not in chain.varies_with for chain in self.group.recurrences)
        return pointers + _ENTRY_CYCLES * (1 + (not self.inner.is_exact) + 3 * sums)

    def _copies(self, indices: Indices) -> int:
        return prod([level.unroll for level in self.unrolled if level.index in indices])

    def _rate(self, indices: Indices) -> float:
        """How often, in one iteration, something that varies only with `indices` is done."""
        share = float(self._copies(indices))
        for level in reversed(self.levels):
            if level.index in indices:
                break
            share /= max(level.iterations, 1)
        return share

    def _throughput(self, packed: Collection[Access]) -> float:
        target, vector = self.target, self.vector
        operations = _SHUFFLE_OPERATIONS * self.sliding.shuffles
        divisions = calls = streamed = 0.0
        for indices, work in self.group.work.items():
            rate = self._rate(indices)
            operations += rate * work.operations
            divisions += rate * work.divisions
            calls += rate * work.calls * (vector.lanes if vector and vector.index in indices else 1)
        loads = stores = 2.0 * self._spills()
        for touch in self.touches:
            rate, pieces = self._rate(touch.varies_with), 1.0
            if vector and vector.index not in touch.varies_with:
                operations += _LANE_SUM_OPERATIONS * rate * touch.is_write
            elif vector and vector.index not in touch.private_to and touch.access not in packed:
                pieces, shuffles = self._moves(touch, vector)
                operations += rate * shuffles
            if touch.access in packed:
                streamed += rate * target.vector_bytes
            if touch.access.array.is_register:
                continue
            if touch.is_write:
                stores += rate * pieces
            else:
                loads += rate * pieces
        return calls * _CALL_CYCLES + overlapped(
            operations / target.operations_per_cycle,
            loads / target.loads_per_cycle,
            stores / target.stores_per_cycle,
            streamed / target.caches[0].refill,
            divisions * target.division_cycles,
        )

    def _spills(self) -> int:
        """The registers that are lacking for accumulators, invariants and shared operands."""
        if not self.group.is_leaf:
            return 0
        held: dict[Access, int] = {}
        shared = []
        for touch in self.group.touches:
            copies = self._copies(touch.varies_with)
            if self.inner.index not in touch.varies_with:
                held[touch.access] = copies * (self.inner.unroll if touch.is_write else 1)
            elif not touch.is_write and copies < self.all_copies:
                shared.append(copies)
        needed = sum(held.values()) + 1 + (min(shared) if len(shared) > 1 else 1)
        needed += self.sliding.registers
        return max(needed - self.target.registers, 0)

    def _latency(self) -> float:
        """Of the longest chain, from one iteration to the next or through the copies of one."""
        longest = self.group.delays.get(self.inner.index, 0) * self.inner.unroll
        for varies_with, latency, is_reduction in self.group.recurrences:
            in_turn = self.all_copies // self._copies(varies_with)
            if self.inner.index in varies_with:
                lanes_only = self.vector and self.vector.index not in varies_with
                longest = max(longest, (1 if lanes_only else in_turn) * latency / _CHAINS_IN_FLIGHT)
            elif self.group.is_leaf:
                longest = max(longest, (1 if is_reduction else in_turn) * latency)
        return longest * self.target.float_latency

    def _moves(self, touch: Touch, vector: Level) -> tuple[float, float]:
        """How many memory operations and how many shuffles move one vector."""
        access, lanes = touch.access, vector.lanes
        stride = access.stride(vector.index)
        if stride == 1:
            row = access.array.shape[-1].static if access.array.source is None else None
            return 1 if row and row % lanes == 0 else _UNALIGNED, 0
        if stride == -1:
            return 2, 0
        if stride and 1 < stride <= MOST_FIELDS:
            alike = (t for t in self.touches if t.is_write == touch.is_write)
            if sum(other.stream == touch.stream for other in alike) >= stride:
                return _UNALIGNED, _SHUFFLE_OPERATIONS * (stride - 1)
        along_rows = [level for level in self.unrolled if access.stride(level.index) == 1]
        for width in square_widths(lanes) if stride is None else ():
            if any(level.unroll % width == 0 for level in along_rows):
                return _UNALIGNED * lanes / width, log2(lanes)
        # A subscript that is computed in a vector has to be taken out of it again.
        computed = (s for s in access.operands if s.reads and vector.index in s.variables)
        return 1.25 * lanes, (1.25 + _EXTRACTION * sum(1 for _ in computed)) * lanes - 1

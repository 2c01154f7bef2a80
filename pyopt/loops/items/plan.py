"""How the items of a loop would run in lanes, and what that would cost."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable
from math import prod

from pyopt.analysis.index import Index, Leaf, axes_of, maximum, minimum, most_trips
from pyopt.analysis.index.limits import Limits, upper_limit
from pyopt.dialects import arith, memref, scf
from pyopt.ir import (
    Block,
    FloatType,
    IndexedAccess,
    LoopLike,
    MemRefType,
    Operation,
    StoreLike,
    Value,
    bit_width,
    is_speculatable,
)
from pyopt.ir.declarations.structured import IfLike
from pyopt.ir.nesting import nested_ops
from pyopt.loops.items.divergence import Divergence, Spread
from pyopt.loops.items.independence import Items, own_dimension
from pyopt.target.costs import cost_of, work_of_op
from pyopt.target.machines import Target

# Guesses at the trips of a loop: one that a test has found short, a `while`, and any other.
_FEW_TRIPS, _WHILE_TRIPS, _MANY_TRIPS = 5, 8, 48
_REGISTERS = (
    2  # for each value: one fills the waits of the other, and they share loops and constants
)
_WAITING = 1.7  # how much longer the slowest lane takes than the average one
_MOVE = 1.25  # for one lane's element; loads have units of their own, shuffles do not
_LEAST_PASSES = 3  # over a slice, that pay for copying it
_MOST_UNROLLED_TRIPS, _MOST_UNROLLED_OPS = 4, 200
_MOST_WASTED_WORK = 40  # in an arm that no lane takes; a branch is mispredicted for as much
_MOST_PRIVATE_ELEMENTS = 1 << 21  # in all lanes together
_LARGEST_SLICE = 256


def is_unrolled(loop: LoopLike) -> bool:
    trips = loop.constant_trip_count
    is_short = trips is not None and trips <= _MOST_UNROLLED_TRIPS
    return is_short and (trips or 0) * len(loop.walk()) <= _MOST_UNROLLED_OPS


def runs_both_ways(arm: Block) -> bool:
    """Whether an arm is best run without a look at its condition."""
    ops = arm.ops[:-1]
    is_harmless = all(is_speculatable(op) and not op.regions for op in ops)
    return is_harmless and sum(map(cost_of, ops)) <= _MOST_WASTED_WORK


class Frequencies(dict[Operation, float]):
    """About how often each op in `loop` runs for one item."""

    def __init__(self, loop: LoopLike, short: Collection[Index] = ()) -> None:
        """`short` has the trip counts that a test finds to be small."""
        self._loop, self._short = loop, short
        self._visit(loop, 1)

    def _visit(self, owner: Operation, count: float) -> None:
        for op in nested_ops(owner):
            self[op] = count
            if op.regions:
                self._visit(op, count * self.trips(op))

    def trips(self, op: Operation) -> float:
        is_short = (
            self._short and isinstance(op, LoopLike) and trip_limit(op, self._loop) in self._short
        )
        return _FEW_TRIPS if is_short else guessed_trips(op)

    def guess(self, count: Index) -> float:
        if not count.terms:
            return count.constant
        return _FEW_TRIPS if maximum(count, 0) in self._short else _MANY_TRIPS

    def work(self, ops: Iterable[Operation]) -> float:
        return sum(self[op] * cost_of(op) for op in ops)


def guessed_trips(op: Operation) -> float:
    """How often a region of `op` runs."""
    if isinstance(op, LoopLike):
        return _MANY_TRIPS if op.constant_trip_count is None else op.constant_trip_count
    if isinstance(op, IfLike):
        is_growth = any(isinstance(type_, MemRefType) for type_ in op.result_types)
        return 0 if is_growth else 0.5
    return _WHILE_TRIPS if isinstance(op, scf.WhileOp) else 1


def trip_limit(inner: LoopLike, loop: LoopLike) -> Index | None:
    """One that is known before `loop` runs."""
    return most_trips(axes_of(inner)[0], loop)


class LanePlan:
    def __init__(self, items: Items, target: Target, short: Collection[Index] = ()) -> None:
        self.items, self.divergence = items, Divergence(items)
        self.frequencies = Frequencies(items.loop, short)
        self._register_lanes = target.vector_bytes * 8 // self._widest_element()
        self.lanes = self._register_lanes * _REGISTERS
        self.is_versioned = bool(short)
        self.tests = [-trips + 3 * self._register_lanes for trips in short]  # none may be negative
        sizes = self.divergence.reader.size
        self.shapes = {  # of the buffers that each lane has to itself
            buffer: [sizes(buffer, dim) for dim in range(buffer.type_as(MemRefType).rank)]
            for buffer in items.scratch
        }
        # For the arrays of which each lane copies a slice, the dimension and subscript of that.
        self.slices: dict[Value, tuple[int, Index]] = {}
        for buffer in items.accesses:
            if buffer not in items.scratch and buffer not in items.summed:
                self._consider_slices(buffer)
        room = Index(_MOST_PRIVATE_ELEMENTS // self.lanes)
        self.tests.append(room - sum(map(_capped_product, self.shapes.values()), Index(0)))
        self.tests = [test for test in dict.fromkeys(self.tests) if test.terms or test.constant < 0]

    def _widest_element(self) -> int:
        types = {value.type for value in self.divergence.varying}
        floats = [type_ for type_ in types if isinstance(type_, FloatType)]
        loaded = [buffer.type_as(MemRefType).element for buffer in self.items.accesses]
        return 32 if max(map(bit_width, floats or loaded), default=64) <= 32 else 64

    @property
    def is_possible(self) -> bool:
        """Whether all lanes need buffers of one size, known before the loop unless they grow."""
        for first, branch in self.items.growing.values():
            given = (size for op in (first, *branch.find(memref.AllocOp)) for size in op.operands)
            if branch in self.divergence.divergent or not self.divergence.varying.isdisjoint(given):
                return False
        sizes = [size for shape in self.shapes.values() for size in shape]
        return all(map(self._is_known_before, (*sizes, *self.tests))) and all(
            t.terms for t in self.tests
        )

    def _is_known_before(self, index: Index) -> bool:
        may_trap = any(term.may_trap for term in index.nonlinear_terms())
        return not may_trap and not any(map(self.items.loop.defines_inside, index.values))

    def _consider_slices(self, buffer: Value) -> None:
        loop, ops, reader = self.items.loop, self.items.accesses[buffer], self.divergence.reader
        type_ = buffer.type_as(MemRefType)
        if not (own := own_dimension(loop, ops, reader)) or bit_width(type_.element) == 1:
            return
        dim, subscript = own
        shape = [self._extent(buffer, other) for other in range(type_.rank) if other != dim]
        elements = self._guessed_elements(shape)
        passes = sum(self.frequencies[op] for op in ops if self.spread(op) == "scattered")
        least = _LEAST_PASSES * (1 if buffer in self.items.unchanged else 2) * max(elements, 1)
        axis = reader.axes(loop)[0]
        counters = (axis.first, axis.at(axis.trips - 1))
        ends = [subscript.substitute({axis.counter: counter}) for counter in counters]
        is_worthwhile = elements <= _LARGEST_SLICE and passes >= least
        if is_worthwhile and all(map(self._is_known_before, (*ends, *shape))):
            self.slices[buffer], self.shapes[buffer] = own, shape
            # An item may never get as far as to touch its slice.
            self.tests += [s for end in ends for s in (end, reader.size(buffer, dim) - end - 1)]

    def _extent(self, buffer: Value, dim: int) -> Index:
        """How far the items reach in one dimension of an array."""
        reader, size = self.divergence.reader, self.divergence.reader.size(buffer, dim)

        def range_inside(leaf: Leaf) -> Limits | None:
            if not any(map(self.items.loop.defines_inside, Index.of(leaf).values)):
                return None
            axis = reader.axis(leaf)
            return reader.range(leaf)._replace(high=axis and axis.end - 1)

        subscripts = {reader.apply(*op.access)[dim]: None for op in self.items.accesses[buffer]}
        limits = [upper_limit(subscript + 1, range_inside) for subscript in subscripts]
        return minimum(size, maximum(*filter(None, limits))) if all(limits) else size

    def _guessed_elements(self, shape: list[Index]) -> float:
        return prod(min(map(self.frequencies.guess, n.alternatives("min"))) for n in shape)

    def spread(self, op: IndexedAccess) -> Spread:
        own = self.slices.get(op.accessed_memref)
        return self.divergence.spread(op, own[0] if own else None)

    def saving(self) -> tuple[float, float]:
        """The work for one item: as it is, and in lanes."""
        costs: dict[Hashable, float] = {}
        for op, count in self.frequencies.items():
            key = self._repeatable_load(op) or op
            costs[key] = max(costs.get(key, 0), count * self._waiting(op) * self._cost(op))
        wide = sum(costs.values())
        for buffer in self.slices:
            elements = self._guessed_elements(self.shapes[buffer])
            wide += elements * 2 * self.lanes * (1 if buffer in self.items.unchanged else 2)
        return self.frequencies.work(self.frequencies), wide / self.lanes

    def _repeatable_load(self, op: Operation) -> Hashable:
        """What all loads of one unchanging element have in common."""
        if not isinstance(op, IndexedAccess) or op.accessed_memref not in self.items.unchanged:
            return None
        return op.accessed_memref, *self.divergence.reader.apply(*op.access)

    def _waiting(self, op: Operation) -> float:
        """How much more often a vector of items runs `op` than one item does."""
        around = (o for o in op.ancestors() if o in self.divergence.divergent)
        return prod(2 if isinstance(o, IfLike) else _WAITING for o in around)

    def _cost(self, op: Operation) -> float:
        registers = self.lanes / self._register_lanes
        if isinstance(op, IndexedAccess):
            spread = self.spread(op)
            if op in self.items.updates and not isinstance(op, StoreLike):
                return 0
            if spread == "scattered":  # each lane moves its element, and perhaps its subscript
                is_masked = not self.divergence.divergent.isdisjoint(op.ancestors())
                moves = _MOVE * (1 + (is_masked or not self.divergence.is_regular(op)) / 2)
                return self.lanes * (moves + (op in self.items.updates))
            return registers + 3 * (spread == "same" and op in self.items.updates)
        if self.divergence.varying.isdisjoint(op.results) or isinstance(op, memref.AllocLikeOp):
            return cost_of(op)
        if op in self.divergence.divergent:
            return registers * (2 + len(op.results)) * self.frequencies.trips(op)
        is_scalar = work_of_op(op).calls or isinstance(op, arith.Division)
        return cost_of(op) * (self.lanes if is_scalar else registers)


def _capped_product(sizes: list[Index]) -> Index:
    """It cannot overflow."""
    total = Index(1)
    for size in sizes:
        total = minimum(
            total * minimum(maximum(size, 0), _MOST_PRIVATE_ELEMENTS), _MOST_PRIVATE_ELEMENTS
        )
    return total

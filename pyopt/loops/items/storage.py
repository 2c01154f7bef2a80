"""Gives each lane its own scratch buffers, and copies of the slices that it reads often."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.analysis.index import Index, Variable, maximum
from pyopt.build.buffers import allocate
from pyopt.build.control import ForNest
from pyopt.dialects import arith, memref
from pyopt.ir import I1, I8, IndexedAccess, MemRefType, Type, Value, element_type
from pyopt.loops.codegen.threads import bits_differ
from pyopt.loops.ir import Operator
from pyopt.loops.items.accesses import LaneElements
from pyopt.loops.items.lanes import ItemValues
from pyopt.loops.items.plan import LanePlan


class LaneStorage:
    """In its buffers, the elements of a vector's items are neighbours."""

    def __init__(self, plan: LanePlan, values: ItemValues, lane: Variable) -> None:
        self._plan, self._lane = plan, Index.of(lane)
        self.replaced: dict[Value, Value] = {}  # shared buffers for which others stand in
        self._own = {buffer: self._allocate(values, buffer) for buffer in plan.shapes}
        written = (buffer for buffer in plan.slices if buffer not in plan.items.unchanged)
        self._before = {buffer: self._allocate(values, buffer) for buffer in written}
        for buffer, scratch in plan.items.scratch.items():
            if scratch.filling:
                inner, position = self._elements(values, buffer)
                self.store(inner, self._in_own(buffer, position), inner.constant(scratch.filling))

    def _is_wide(self, buffer: Value) -> bool:
        return buffer in self._plan.slices or buffer in self._plan.divergence.varying

    def _allocate(self, values: ItemValues, buffer: Value) -> Value:
        sizes = [maximum(size, 0) for size in self._plan.shapes[buffer]]
        given = [values.index(size) if size.terms else size.constant for size in sizes]
        return allocate(
            values.builder, given + [values.lanes] * self._is_wide(buffer), _held(buffer)
        )

    def release(self, values: ItemValues) -> None:
        for buffer in (*self._own.values(), *self._before.values()):
            values.builder.insert(memref.DeallocOp(buffer))

    def place_of(
        self, op: IndexedAccess, subscripts: Sequence[Index], grown: Value | None
    ) -> LaneElements:
        """`grown` stands for the op's buffer, if that is one that grows."""
        buffer, spread = op.accessed_memref, self._plan.spread(op)
        if grown:
            spread = "adjacent" if spread == "same" else spread
            return LaneElements(grown, [*subscripts, self._lane], spread, is_private=True)
        if buffer not in self._own:
            return LaneElements(self.replaced.get(buffer, buffer), subscripts, spread)
        dim = self._plan.slices[buffer][0] if buffer in self._plan.slices else None
        place = self._in_own(buffer, [s for at, s in enumerate(subscripts) if at != dim])
        return place._replace(spread=spread) if spread == "scattered" else place

    def _in_own(self, buffer: Value, position: Sequence[Index]) -> LaneElements:
        if self._is_wide(buffer):
            return LaneElements(
                self._own[buffer], [*position, self._lane], "adjacent", is_private=True
            )
        return LaneElements(self._own[buffer], position, "same")

    def store(self, values: ItemValues, place: LaneElements, value: Value) -> None:
        if element_type(value.type) is not (held := place.buffer.type_as(MemRefType).element):
            value = values.apply(Operator(arith.ExtSIOp, held), value)
        place.store(values, value)

    def load(self, values: ItemValues, place: LaneElements, type_: Type) -> Value:
        value = place.load(values)
        is_held_as_is = element_type(value.type) is type_
        return value if is_held_as_is else values.apply(Operator(arith.TruncIOp, type_), value)

    def _elements(self, values: ItemValues, buffer: Value) -> tuple[ItemValues, list[Index]]:
        """The inside of a new nest over one lane's elements."""
        nest = ForNest(values.builder, [(0, values.index(n), 1) for n in self._plan.shapes[buffer]])
        return values.nested(nest.b), list(map(Index.of, nest.counters))

    def _in_source(self, buffer: Value, position: Sequence[Index], item: Index) -> LaneElements:
        dim, subscript = self._plan.slices[buffer]
        subscript = subscript.substitute({self._plan.items.loop.induction_var: item})
        return LaneElements(buffer, [*position[:dim], subscript, *position[dim:]], "scattered")

    def fetch_slices(self, values: ItemValues, item: Index) -> None:
        for buffer in self._plan.slices:
            inner, position = self._elements(values, buffer)
            value = self._in_source(buffer, position, item).load(inner)
            place = self._in_own(buffer, position)
            place.store(inner, value)
            if buffer in self._before:
                place._replace(buffer=self._before[buffer]).store(inner, value)

    def return_slices(self, values: ItemValues, item: Index) -> None:
        """Elements that the items leave alone may be read-only, or in use by another thread."""
        for buffer, before in self._before.items():
            inner, position = self._elements(values, buffer)
            place = self._in_own(buffer, position)
            new, old = place.load(inner), place._replace(buffer=before).load(inner)
            inner.mask = bits_differ(element_type(new.type), new, old, inner.apply)
            self._in_source(buffer, position, item).store(inner, new)


def _held(buffer: Value) -> Type:
    """Booleans take a byte each, so that a vector of them is one access."""
    element = buffer.type_as(MemRefType).element
    return I8 if element is I1 else element


def growing_type(buffer: Value, lanes: int) -> MemRefType:
    """That of a buffer which holds a growing one for each lane."""
    return MemRefType((None, lanes), _held(buffer))

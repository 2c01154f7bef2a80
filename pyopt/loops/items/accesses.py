"""Emits the loads, stores and updates of a vector of items."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyopt.analysis.index import Index
from pyopt.build.control import for_range, if_else, if_then
from pyopt.dialects import memref, vector
from pyopt.ir import Builder, MemRefType, Value
from pyopt.loops.codegen.values import lanes_of, vector_type
from pyopt.loops.ir import Operator
from pyopt.loops.items.divergence import Spread
from pyopt.loops.items.lanes import ItemValues


class LaneElements(NamedTuple):
    """An element for each lane."""

    buffer: Value
    subscripts: Sequence[Index]
    spread: Spread
    is_private: bool = False  # whether the elements of inactive lanes are there, and ours too

    def load(self, values: ItemValues) -> Value:
        b, element = values.builder, self.buffer.type_as(MemRefType).element
        type_ = vector_type(element, values.lanes)
        if self.spread == "same":
            return b.value(memref.LoadOp(self.buffer, self._first(values)))
        if self.spread == "scattered":
            positions = (values.in_lane(self.subscripts, lane) for lane in range(values.lanes))
            elements = [b.value(memref.LoadOp(self.buffer, position)) for position in positions]
            return b.value(vector.FromElementsOp(type_, elements))
        start = self._first(values)
        if values.mask and not self.is_private:
            return b.value(
                vector.MaskedLoadOp(self.buffer, start, values.mask, values.number(type_, 0))
            )
        return b.value(vector.LoadOp(type_, self.buffer, start))

    def store(self, values: ItemValues, value: Value) -> None:
        b = values.builder
        if self.spread == "same" and lanes_of(value) == 1:
            b.insert(memref.StoreOp(value, self.buffer, self._first(values)))
        elif self.spread != "adjacent":
            self._lane_by_lane(values, value, None)
        elif values.mask and not self.is_private:
            start = self._first(values)
            b.insert(vector.MaskedStoreOp(self.buffer, start, values.mask, values.wide(value)))
        else:
            value = values.where_active(value, self.load(values)) if values.mask else value
            b.insert(vector.StoreOp(values.wide(value), self.buffer, self._first(values)))

    def update(self, values: ItemValues, operator: Operator, term: Value) -> None:
        """Lanes may share an element."""
        if self.spread == "scattered":
            self._lane_by_lane(values, term, operator)
            return
        if self.spread == "same":
            terms = values.where_active(values.wide(term), values.identity(operator))
            term = values.across_lanes(operator, terms)
        self.store(values, values.apply(operator, self.load(values), term))

    def _first(self, values: ItemValues) -> list[Value]:
        return [values.index(values.of_lane(subscript, 0)) for subscript in self.subscripts]

    def _lane_by_lane(self, values: ItemValues, value: Value, operator: Operator | None) -> None:
        def write(inner: ItemValues, element: Value, position: Sequence[Value]) -> None:
            if operator:
                old = inner.builder.value(memref.LoadOp(self.buffer, position))
                element = inner.apply(operator, old, element)
            inner.builder.insert(memref.StoreOp(element, self.buffer, position))

        def in_all_lanes(b: Builder) -> Sequence[Value]:
            inner = values.under(b, None)
            for lane in range(values.lanes):
                write(inner, inner.lane(value, lane), inner.in_lane(self.subscripts, lane))
            return ()

        def in_active_lanes(b: Builder) -> Sequence[Value]:
            outer = values.nested(b)
            vectors = [outer.wide(v) for v in (value, *map(outer.index, self.subscripts))]
            loop = for_range(b, 0, values.lanes)
            assert values.mask is not None
            then = if_then(loop.b, loop.b.value(vector.ExtractOp(values.mask, [loop.counter])))
            element, *position = (then.value(vector.ExtractOp(v, [loop.counter])) for v in vectors)
            write(outer.nested(then), element, position)
            return ()

        if values.mask:
            if_else(values.builder, values.all_lanes(values.mask), in_all_lanes, in_active_lanes)
        else:
            in_all_lanes(values.builder)

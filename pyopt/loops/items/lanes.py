"""Emits the values of a vector of items, of which a mask may leave only some active."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self

from pyopt.analysis.index import Index, Leaf
from pyopt.analysis.memory.aliasing import is_memref
from pyopt.dialects import arith
from pyopt.ir import I1, INDEX, Builder, Value, constant_int, element_type
from pyopt.loops.codegen.values import Values, lanes_of, vector_type
from pyopt.loops.ir import Operator


class ItemValues(Values):
    """Code runs only while a lane is active, so what all items have in common needs no mask."""

    def __init__(self, builder: Builder, lanes: int) -> None:
        super().__init__(builder)
        self.lanes = lanes
        self.mask: Value | None = None

    def under(self, builder: Builder, mask: Value | None) -> Self:
        inner = self.nested(builder)
        inner.mask = mask
        return inner

    def wide(self, value: Value) -> Value:
        return value if is_memref(value) else self.widened(value, self.lanes)

    def where_active(self, value: Value, otherwise: Value) -> Value:
        """A select, since an inactive lane may hold poison."""
        return self.select(self.mask, value, otherwise) if self.mask else value

    def narrowed(self, condition: Value) -> Value:
        """The mask of the active lanes in which `condition` holds."""
        return self.where_active(self.wide(condition), self.number(I1, 0))

    def negated(self, condition: Value) -> Value:
        return self.apply(Operator(arith.XOrIOp, I1), condition, self.number(I1, 1))

    def holds(self, condition: Index) -> Value:
        return self.apply(Operator.comparing("sge"), self.index(condition), self.number(INDEX, 0))

    def any_lane(self, mask: Value) -> Value:
        return self.across_lanes(Operator(arith.OrIOp, I1), mask)

    def all_lanes(self, mask: Value) -> Value:
        return self.across_lanes(Operator(arith.AndIOp, I1), mask)

    def identity(self, operator: Operator) -> Value:
        return self.constant(operator.identity)

    def apply(self, operator: Operator, *operands: Value) -> Value:
        is_wide = any(lanes_of(operand) > 1 for operand in operands)
        if is_wide and issubclass(operator.op, arith.Division):
            dividend, divisor = operands
            if constant_int(divisor) in (None, 0, -1):  # no inactive lane may trap
                operands = dividend, self.where_active(divisor, self.number(operator.type, 1))
        return super().apply(operator, *operands)

    def leaf(self, leaf: Leaf) -> Value:
        if not isinstance(leaf, Value):
            return super().leaf(leaf)
        if element_type(leaf.type) is INDEX:
            return leaf
        return self.builder.value(arith.IndexCastOp(leaf, vector_type(INDEX, lanes_of(leaf))))

    def in_lane(self, subscripts: Sequence[Index], lane: int) -> list[Value]:
        """One lane's subscripts. An inactive lane gets zeros, which are as valid as any others."""
        if self.mask:
            wide = map(self.index, subscripts)
            return [self.lane(self._zero_if_inactive(value), lane) for value in wide]
        return [self.index(self.of_lane(subscript, lane)) for subscript in subscripts]

    def of_lane(self, index: Index, lane: int) -> Index:
        own: dict[Leaf, Index] = {v: Index(lane) for v in index.variables if v.kind == "lane"}
        vectors = (value for value in index.values if lanes_of(value) > 1)
        return index.substitute(own | {v: Index.of(self.lane(v, lane)) for v in vectors})

    def _zero_if_inactive(self, value: Value) -> Value:
        if lanes_of(value) == 1:
            return value
        return self.once(
            (value, self.mask), lambda: self.where_active(value, self.number(INDEX, 0))
        )

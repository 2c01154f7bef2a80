"""Emits the ops for expressions, each once in its scope."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Iterable
from typing import Self

from pyopt.analysis.index import Index, Leaf, Size, Variable
from pyopt.build.indices import IndexEmitter
from pyopt.dialects import arith, memref, tensor, vector
from pyopt.ir import (
    I1,
    INDEX,
    Builder,
    Operation,
    TensorType,
    Type,
    TypedAttr,
    Value,
    VectorType,
    number_attr,
)
from pyopt.loops.ir import Operator


def lanes_of(value: Value) -> int:
    return value.type.static_shape[0] if isinstance(value.type, VectorType) else 1


def vector_type(element: Type, lanes: int) -> Type:
    return VectorType((lanes,), element) if lanes > 1 else element


def lane_of(variables: Iterable[Variable]) -> Variable | None:
    return next((variable for variable in variables if variable.kind == "lane"), None)


class Values(IndexEmitter[Value]):
    """The pure values that are at hand at one insertion point."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self._known: dict[Hashable, Value] = {}

    def nested(self, builder: Builder) -> Self:
        inner = copy.copy(self)
        inner.builder, inner._known = builder, dict(self._known)
        return inner

    def bind(self, index: Variable, value: Value) -> None:
        self._known[Index.of(index)] = value

    def once(self, key: Hashable, make: Callable[[], Operation | Value]) -> Value:
        if (value := self._known.get(key)) is None:
            made = make()
            value = self._known[key] = made if isinstance(made, Value) else self.builder.value(made)
        return value

    def constant(self, value: TypedAttr) -> Value:
        return self.once(value, lambda: arith.ConstantOp(value))

    def number(self, type_: Type, value: int) -> Value:
        return self.constant(number_attr(type_, value))

    def widened(self, value: Value, lanes: int) -> Value:
        if lanes_of(value) == lanes:
            return value
        type_ = vector_type(value.type, lanes)
        return self.once((value, lanes), lambda: vector.BroadcastOp(value, type_))

    def lane(self, value: Value, lane: int) -> Value:
        if lanes_of(value) == 1:
            return value
        return self.once((value, "lane", lane), lambda: vector.ExtractOp(value, [lane]))

    def shuffled(self, first: Value, second: Value, picks: tuple[int, ...]) -> Value:
        lanes = max(lanes_of(first), lanes_of(second))
        lhs, rhs = (self.widened(v, lanes if lanes > 1 else len(picks)) for v in (first, second))
        return self.once((lhs, rhs, picks), lambda: vector.ShuffleOp(lhs, rhs, picks))

    def apply(self, operator: Operator, *operands: Value) -> Value:
        lanes = max(map(lanes_of, operands))

        def make() -> Operation:
            inputs = [self.widened(operand, lanes) for operand in operands]
            type_ = vector_type(operator.type, lanes)
            return operator.op.create(inputs, [type_], dict(operator.attributes))

        return self.once((operator, *operands), make)

    def across_lanes(self, operator: Operator, value: Value) -> Value:
        kinds = vector.CombiningKindAttr.cases
        kind = next(k for k in kinds if vector.combiner_of(k, operator.type) is operator.op)
        return self.builder.value(
            vector.ReductionOp(kind, value, None, **dict(operator.attributes))
        )

    def select(self, condition: Value, then: Value, otherwise: Value) -> Value:
        lanes = max(map(lanes_of, (condition, then, otherwise)))
        choices = (self.widened(then, lanes), self.widened(otherwise, lanes))
        return self.builder.value(arith.SelectOp(condition, *choices))

    def both(self, first: Value, second: Value) -> Value:
        return self.apply(Operator(arith.AndIOp, I1), first, second)

    def index(self, index: Index) -> Value:
        """Its value, which is a vector if it has a lane variable."""
        emit = super().index
        return self.once(index, lambda: emit(index))

    def index_constant(self, number: int) -> Value:
        return self.number(INDEX, number)

    def binary(self, op: type[arith.IntegerBinaryOp], lhs: Value, rhs: Value) -> Value:
        return self.apply(Operator(op, INDEX), lhs, rhs)

    def leaf(self, leaf: Leaf) -> Value:
        if isinstance(leaf, Value):
            return (
                leaf if leaf.type is INDEX else self.builder.value(arith.IndexCastOp(leaf, INDEX))
            )
        if isinstance(leaf, Size):
            cls = tensor.DimOp if isinstance(leaf.array.type, TensorType) else memref.DimOp
            return self.builder.value(cls(leaf.array, self.index_constant(leaf.dim)))
        if leaf.kind == "lane":
            return self.builder.value(vector.StepOp(vector_type(INDEX, leaf.lanes)))
        assert leaf.source is not None, f"{leaf} is used outside its loop"
        return self.leaf(leaf.source)

    def holds(self, condition: Index) -> Value:
        """Whether `condition` is not negative: a mask if it has a lane variable."""
        lane = lane_of(condition.variables)
        if lane and condition.coefficient(lane) == -1:
            count = self.index(condition + lane + 1)
            return self.builder.value(vector.CreateMaskOp(vector_type(I1, lane.lanes), [count]))
        value = self.index(condition)
        zero = self.widened(self.number(INDEX, 0), lanes_of(value))
        return self.builder.value(arith.CmpIOp("sge", value, zero))

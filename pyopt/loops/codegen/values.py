"""Emits the ops for expressions, each once in its scope."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Iterable
from functools import reduce
from typing import Self

from pyopt.dialects import arith, memref, vector
from pyopt.ir import (
    I1,
    INDEX,
    Builder,
    Operation,
    Type,
    TypedAttr,
    Value,
    VectorType,
    number_attr,
)
from pyopt.loops.ir import Affine, Atom, Extremum, Operator, Product, Quotient, Variable
from pyopt.loops.ir.indices import Ratio


def lanes_of(value: Value) -> int:
    return value.type.static_shape[0] if isinstance(value.type, VectorType) else 1


def vector_type(element: Type, lanes: int) -> Type:
    return VectorType((lanes,), element) if lanes > 1 else element


def lane_of(variables: Iterable[Variable]) -> Variable | None:
    return next((variable for variable in variables if variable.kind == "lane"), None)


class Values:
    """The pure values that are at hand at one insertion point."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self._known: dict[Hashable, Value] = {}

    def nested(self, builder: Builder) -> Self:
        inner = copy.copy(self)
        inner.builder, inner._known = builder, dict(self._known)
        return inner

    def bind(self, index: Variable, value: Value) -> None:
        self._known[index] = value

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
        lhs, rhs = (self.widened(value, len(picks)) for value in (first, second))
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

    def _on_indices(self, op: type[Operation], lhs: Value, rhs: Value | int) -> Value:
        return self.apply(
            Operator(op, INDEX), lhs, self.number(INDEX, rhs) if isinstance(rhs, int) else rhs
        )

    def index(self, affine: Affine) -> Value:
        """Its value, which is a vector if it has a lane variable."""
        if not affine.terms:
            return self.number(INDEX, affine.constant)
        return self.once(affine, lambda: self._sum(affine))

    def _sum(self, affine: Affine) -> Value:
        if affine.constant:
            return self._on_indices(arith.AddIOp, self.index(Affine(affine.terms)), affine.constant)
        terms = sorted(affine.terms.items(), key=lambda term: term[1] < 0)
        total = self._term(*terms[0])
        for atom, factor in terms[1:]:
            op = arith.AddIOp if factor > 0 else arith.SubIOp
            total = self._on_indices(op, total, self._term(atom, abs(factor)))
        return total

    def _term(self, atom: Atom, factor: int) -> Value:
        value = self.once(atom, lambda: self._atom(atom))
        return value if factor == 1 else self._on_indices(arith.MulIOp, value, factor)

    def _atom(self, atom: Atom) -> Operation | Value:
        match atom:
            case Quotient(dividend, divisor) if divisor.bit_count() == 1:
                return self._on_indices(
                    arith.ShRSIOp, self.index(dividend), divisor.bit_length() - 1
                )
            case Quotient(dividend, divisor):
                return self._on_indices(arith.FloorDivSIOp, self.index(dividend), divisor)
            case Extremum(function, operands):
                op = arith.MinSIOp if function == "min" else arith.MaxSIOp
                return reduce(lambda a, b: self._on_indices(op, a, b), map(self.index, operands))
            case Product(lhs, rhs):
                return self._on_indices(arith.MulIOp, self.index(lhs), self.index(rhs))
            case Ratio(dividend, divisor):
                return self._on_indices(arith.DivUIOp, self.index(dividend), self.index(divisor))
        if atom.kind == "lane":
            return vector.StepOp(vector_type(INDEX, atom.lanes))
        if isinstance(atom.source, tuple):
            return memref.DimOp(atom.source[0], self.number(INDEX, atom.source[1]))
        assert atom.source is not None, f"{atom} is used outside its loop"
        return atom.source

    def holds(self, condition: Affine) -> Value:
        """Whether `condition` is not negative: a mask if it has a lane variable."""
        lane = lane_of(condition.variables)
        if lane and condition.coefficient(lane) == -1:
            count = self.index(condition + lane + 1)
            return self.builder.value(vector.CreateMaskOp(vector_type(I1, lane.lanes), [count]))
        value = self.index(condition)
        zero = self.widened(self.number(INDEX, 0), lanes_of(value))
        return self.builder.value(arith.CmpIOp("sge", value, zero))

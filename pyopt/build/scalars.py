"""The numbers that a pass or the author of a kernel computes with."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Iterable
from functools import reduce
from typing import Literal, Self, cast

from pyopt.build.operators import Computed, Number, complex_op
from pyopt.dialects import arith, math
from pyopt.ir import (
    F32,
    F64,
    I1,
    I8,
    I16,
    I32,
    I64,
    INDEX,
    OP_CLASSES,
    Builder,
    ComplexType,
    FloatType,
    Mixed,
    Operation,
    Type,
    Value,
    bit_width,
    element_type,
)

Element = Literal[
    "f32", "f64", "i1", "i8", "i16", "i32", "i64", "index", "complex<f32>", "complex<f64>"
]
_TYPES: dict[str, Type] = {
    str(type_): type_
    for type_ in (F32, F64, I1, I8, I16, I32, I64, INDEX, ComplexType(F32), ComplexType(F64))
}


def type_named(element: Element) -> Type:
    if element not in _TYPES:
        raise TypeError(f"expected one of {', '.join(_TYPES)}, not {element!r}")
    return _TYPES[element]


def as_value(b: Builder, number: Number, type_: Type) -> Value:
    """A Python number takes on `type_`. A scalar must have it already."""
    if isinstance(number, Computed | Value):
        value = number.value if isinstance(number, Computed) else number
        if value.type is not type_:
            raise TypeError(f"expected {type_}, not {value.type}; convert with .to('{type_}')")
        return value
    element = element_type(type_)
    if isinstance(type_, ComplexType) and isinstance(number, numbers.Complex):
        from pyopt.dialects.complex import ConstantOp

        return b.value(ConstantOp.of(type_, complex(number)))
    if isinstance(element, FloatType) and isinstance(number, numbers.Real):
        return arith.constant(b, type_, float(number))
    if not isinstance(number, numbers.Integral):
        raise TypeError(f"expected {type_}, not {number!r}")
    limit = 1 << bit_width(element) - 1
    if int(number) not in (range(2) if element is I1 else range(-limit, limit)):
        raise ValueError(f"{number} does not fit in {type_}")
    return arith.constant(b, type_, int(number))


def index_cast(b: Builder, integers: Value, type_: Type = INDEX) -> Value:
    """To or from `index`, unless they have that type already."""
    return integers if integers.type is type_ else b.value(arith.IndexCastOp(integers, type_))


class Scalar(Computed):
    """A number whose ops go through `builder.folded`, wherever that stands at the time."""

    def __init__(self, builder: Builder, value: Value) -> None:
        self.builder = builder
        self.value = value

    def __repr__(self) -> str:
        return f"<Scalar of {self.element}>"

    def math(self, function: str, *others: Number) -> Self:
        """A float function of the math dialect, such as "exp", "sqrt", "atan2" or "fma".

        On a complex number, one of the complex dialect, such as "exp", "angle" or "sign".
        """
        if self.is_complex:
            return self.apply(complex_op(function), *others)
        op = OP_CLASSES.get(f"math.{function}")
        kinds = {0: arith.FloatUnaryOp, 1: arith.FloatBinaryOp, 2: math.FmaOp}
        if op is None or not issubclass(op, kinds.get(len(others), ())) or not self._is_float:
            signature = ", ".join([self.element] * (len(others) + 1))
            raise TypeError(f"there is no math function {function}({signature})")
        return self.apply(op, *others)

    def to(self, element: Element) -> Self:
        """The number in another type, as C converts it. True is 1."""
        source, target = self.value.type, type_named(element)
        if source is target:
            return self
        if target is I1:
            return self._compare(0, "une", "ne")
        if isinstance(target, ComplexType):
            part = cast(Element, str(target.element))
            return self.real.to(part).with_imag(self.imag.to(part))
        if self.is_complex:
            return self.real.to(element)
        if INDEX in (source, target) and I64 not in (source, target):
            return self.to("i64").to(element)
        op = arith.cast_between(source, target, is_unsigned=source is I1)
        assert op is not None
        return self.cast(op, target)

    def lift(self, number: Number) -> Self:
        return type(self)(self.builder, as_value(self.builder, number, self.value.type))

    def derive(self, op: Operation, *operands: Self) -> Self:
        return type(self)(self.builder, self.builder.folded(op))


class Natural(Scalar):
    """An integer that is never negative, so that its divisions need no correction."""

    @classmethod
    def of(cls, b: Builder, index: Mixed) -> Self:
        return cls(b, arith.index_value(b, index))

    @classmethod
    def product(cls, b: Builder, factors: Iterable[Mixed]) -> Self:
        return reduce(operator.mul, factors, cls.of(b, 1))

    def __floordiv__(self, other: Number) -> Self:
        return self.apply(arith.DivUIOp, other)

    def __mod__(self, other: Number) -> Self:
        return self.apply(arith.RemUIOp, other)

    def ceildiv(self, other: Number) -> Self:
        return self.apply(arith.CeilDivUIOp, other)

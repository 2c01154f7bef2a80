"""Numbers whose Python operators write ops."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Literal, NoReturn, Self, TypeAlias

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
    FloatType,
    Mixed,
    Operation,
    Type,
    Value,
    bit_width,
    element_type,
)

Element = Literal["f32", "f64", "i1", "i8", "i16", "i32", "i64", "index"]
Number: TypeAlias = "Scalar | Value | float"
_Constructor = Callable[..., Operation]
_TYPES: dict[str, Type] = {str(type_): type_ for type_ in (F32, F64, I1, I8, I16, I32, I64, INDEX)}


def type_named(element: Element) -> Type:
    if element not in _TYPES:
        raise TypeError(f"expected one of {', '.join(_TYPES)}, not {element!r}")
    return _TYPES[element]


def as_value(b: Builder, number: Number, type_: Type) -> Value:
    """A Python number takes on `type_`. A scalar must have it already."""
    if isinstance(number, Scalar | Value):
        value = number.value if isinstance(number, Scalar) else number
        if value.type is not type_:
            raise TypeError(f"expected {type_}, not {value.type}; convert with .to('{type_}')")
        return value
    element = element_type(type_)
    if isinstance(element, FloatType) and isinstance(number, numbers.Real):
        return arith.constant(b, type_, float(number))
    if not isinstance(number, numbers.Integral):
        raise TypeError(f"expected {type_}, not {number!r}")
    limit = 1 << bit_width(element) - 1
    if int(number) not in (range(2) if element is I1 else range(-limit, limit)):
        raise ValueError(f"{number} does not fit in {type_}")
    return arith.constant(b, type_, int(number))


class Scalar:
    """A number that the program computes. Integers are signed, and divide as Python's do.

    Its ops go through `builder.folded`, wherever that builder stands at the time.
    """

    __array_ufunc__ = None  # makes a NumPy number on the left defer to the reflected operator
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, builder: Builder, value: Value) -> None:
        self.builder = builder
        self.value = value

    @property
    def element(self) -> str:
        return str(self.value.type)

    def __repr__(self) -> str:
        return f"<Scalar of {self.element}>"

    def __bool__(self) -> NoReturn:
        raise TypeError("a Scalar has no value until the kernel runs; use when() or select()")

    def __add__(self, other: Number) -> Self:
        return self._binary("+", other, arith.AddFOp, arith.AddIOp)

    def __sub__(self, other: Number) -> Self:
        return self._binary("-", other, arith.SubFOp, arith.SubIOp)

    def __mul__(self, other: Number) -> Self:
        return self._binary("*", other, arith.MulFOp, arith.MulIOp)

    def __truediv__(self, other: Number) -> Self:
        return self._binary("/", other, arith.DivFOp, None)

    def __floordiv__(self, other: Number) -> Self:
        return self._binary("//", other, None, arith.FloorDivSIOp)

    def __mod__(self, other: Number) -> Self:
        return self - self // other * other

    def __pow__(self, other: Number) -> Self:
        return self._binary("**", other, math.PowFOp, math.IPowIOp)

    def __and__(self, other: Number) -> Self:
        return self._binary("&", other, None, arith.AndIOp)

    def __or__(self, other: Number) -> Self:
        return self._binary("|", other, None, arith.OrIOp)

    def __xor__(self, other: Number) -> Self:
        return self._binary("^", other, None, arith.XOrIOp)

    def __lshift__(self, other: Number) -> Self:
        return self._binary("<<", other, None, arith.ShLIOp)

    def __rshift__(self, other: Number) -> Self:
        return self._binary(">>", other, None, arith.ShRSIOp)

    __radd__, __rand__, __ror__, __rxor__ = __add__, __and__, __or__, __xor__

    def __rsub__(self, other: float) -> Self:
        return self._like(other) - self

    def __rmul__(self, other: float) -> Self:
        return self * other

    def __rtruediv__(self, other: float) -> Self:
        return self._like(other) / self

    def __rfloordiv__(self, other: int) -> Self:
        return self._like(other) // self

    def __rmod__(self, other: int) -> Self:
        return self._like(other) % self

    def __rpow__(self, other: float) -> Self:
        return self._like(other) ** self

    def __rlshift__(self, other: int) -> Self:
        return self._like(other) << self

    def __rrshift__(self, other: int) -> Self:
        return self._like(other) >> self

    def __neg__(self) -> Self:
        return self.apply(arith.NegFOp) if self._is_float else 0 - self

    def __invert__(self) -> Self:
        return self ^ (1 if self.value.type is I1 else -1)

    def __abs__(self) -> Self:
        return self.apply(math.AbsFOp if self._is_float else math.AbsIOp)

    def __eq__(self, other: Number) -> Self:  # type: ignore[override]
        return self._compare(other, "oeq", "eq")

    def __ne__(self, other: Number) -> Self:  # type: ignore[override]
        return self._compare(other, "une", "ne")

    def __lt__(self, other: Number) -> Self:
        return self._compare(other, "olt", "slt")

    def __le__(self, other: Number) -> Self:
        return self._compare(other, "ole", "sle")

    def __gt__(self, other: Number) -> Self:
        return self._compare(other, "ogt", "sgt")

    def __ge__(self, other: Number) -> Self:
        return self._compare(other, "oge", "sge")

    def minimum(self, other: Number) -> Self:
        return self._binary("minimum", other, arith.MinimumFOp, arith.MinSIOp)

    def maximum(self, other: Number) -> Self:
        return self._binary("maximum", other, arith.MaximumFOp, arith.MaxSIOp)

    def select(self, if_true: Number, if_false: Number) -> Self:
        """One of two numbers, by this condition. Both are computed."""
        typed = [choice for choice in (if_true, if_false) if isinstance(choice, Scalar)]
        if not typed:
            raise TypeError("one choice must be a Scalar, to give the type; see constant()")
        if element_type(self.value.type) is not I1:
            raise TypeError(f"expected i1, not {self.element}; convert with .to('i1')")
        choices = [as_value(self.builder, c, typed[0].value.type) for c in (if_true, if_false)]
        return self._made(arith.SelectOp(self.value, *choices))

    def math(self, function: str, *others: Number) -> Self:
        """A float function of the math dialect, such as "exp", "sqrt", "atan2" or "fma"."""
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
        if INDEX in (source, target) and I64 not in (source, target):
            return self.to("i64").to(element)
        cast = arith.cast_between(source, target, is_unsigned=source is I1)
        assert cast is not None
        return self._made(cast(self.value, target))

    def apply(self, op: _Constructor, *others: Number) -> Self:
        """The result of any op whose operands are this number and others of its type."""
        operands = [as_value(self.builder, other, self.value.type) for other in others]
        return self._made(op(self.value, *operands))

    def compare(self, predicate: str, other: Number) -> Self:
        """By a predicate of `arith.cmpf` or `arith.cmpi`."""
        return self.apply(
            partial(arith.CmpFOp if self._is_float else arith.CmpIOp, predicate), other
        )

    @property
    def _is_float(self) -> bool:
        return isinstance(element_type(self.value.type), FloatType)

    def _like(self, number: Number) -> Self:
        return type(self)(self.builder, as_value(self.builder, number, self.value.type))

    def _made(self, op: Operation) -> Self:
        return type(self)(self.builder, self.builder.folded(op))

    def _binary(
        self,
        symbol: str,
        other: Number,
        on_floats: _Constructor | None,
        on_integers: _Constructor | None,
    ) -> Self:
        if (op := on_floats if self._is_float else on_integers) is None:
            raise TypeError(f"'{symbol}' is not defined on {self.element}")
        return self.apply(op, other)

    def _compare(self, other: Number, on_floats: str, on_integers: str) -> Self:
        if self.value.type is I1:  # signed, true would be less than false
            on_integers = on_integers.replace("s", "u")
        return self.compare(on_floats if self._is_float else on_integers, other)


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

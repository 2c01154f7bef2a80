"""Numbers of a kernel, whose Python operators add ops to it."""

from __future__ import annotations

import numbers
from collections.abc import Callable
from typing import Literal, NoReturn, TypeAlias

from pyopt.dialects import affine, arith, math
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
    AffineDim,
    AffineExpr,
    AffineMap,
    FloatType,
    Operation,
    Type,
    Value,
    bit_width,
    constant_int,
)
from pyopt.loops.building.cursor import Cursor

Element = Literal["f32", "f64", "i1", "i8", "i16", "i32", "i64", "index"]
Number: TypeAlias = "Scalar | float"
_Binary = Callable[[Value, Value], Operation]
_TYPES: dict[str, Type] = {str(type_): type_ for type_ in (F32, F64, I1, I8, I16, I32, I64, INDEX)}


def type_named(element: Element) -> Type:
    if element not in _TYPES:
        raise TypeError(f"expected one of {', '.join(_TYPES)}, not {element!r}")
    return _TYPES[element]


def as_value(cursor: Cursor, number: Number, type_: Type) -> Value:
    """A Python number takes on `type_`. A scalar must have it already."""
    if isinstance(number, Scalar):
        if number.value.type is not type_:
            raise TypeError(f"expected {type_}, not {number.element}; convert with .to('{type_}')")
        return cursor.visible(number.value)
    if isinstance(type_, FloatType) and isinstance(number, numbers.Real):
        return arith.constant(cursor.builder, type_, float(number))
    if not isinstance(number, numbers.Integral):
        raise TypeError(f"expected {type_}, not {number!r}")
    limit = 1 << bit_width(type_) - 1
    if int(number) not in (range(2) if type_ is I1 else range(-limit, limit)):
        raise ValueError(f"{number} does not fit in {type_}")
    return arith.constant(cursor.builder, type_, int(number))


class Scalar:
    """A number that the kernel computes. Integers are signed, and divide as Python's do."""

    __array_ufunc__ = None  # makes a NumPy number on the left defer to the reflected operator
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, cursor: Cursor, value: Value) -> None:
        self._cursor = cursor
        self.value = value

    @property
    def element(self) -> str:
        return str(self.value.type)

    def __repr__(self) -> str:
        return f"<Scalar of {self.element}>"

    def __bool__(self) -> NoReturn:
        raise TypeError("a Scalar has no value until the kernel runs; use when() or select()")

    def __add__(self, other: Number) -> Scalar:
        return self._binary("+", other, arith.AddFOp, arith.AddIOp)

    def __sub__(self, other: Number) -> Scalar:
        return self._binary("-", other, arith.SubFOp, arith.SubIOp)

    def __mul__(self, other: Number) -> Scalar:
        return self._binary("*", other, arith.MulFOp, arith.MulIOp)

    def __truediv__(self, other: Number) -> Scalar:
        return self._binary("/", other, arith.DivFOp, None)

    def __floordiv__(self, other: Scalar | int) -> Scalar:
        return self._binary("//", other, None, arith.FloorDivSIOp)

    def __mod__(self, other: Scalar | int) -> Scalar:
        return self - self // other * other

    def __pow__(self, other: Number) -> Scalar:
        return self._binary("**", other, math.PowFOp, math.IPowIOp)

    def __and__(self, other: Scalar | int) -> Scalar:
        return self._binary("&", other, None, arith.AndIOp)

    def __or__(self, other: Scalar | int) -> Scalar:
        return self._binary("|", other, None, arith.OrIOp)

    def __xor__(self, other: Scalar | int) -> Scalar:
        return self._binary("^", other, None, arith.XOrIOp)

    def __lshift__(self, other: Scalar | int) -> Scalar:
        return self._binary("<<", other, None, arith.ShLIOp)

    def __rshift__(self, other: Scalar | int) -> Scalar:
        return self._binary(">>", other, None, arith.ShRSIOp)

    __radd__, __rand__, __ror__, __rxor__ = __add__, __and__, __or__, __xor__

    def __rsub__(self, other: float) -> Scalar:
        return self._like(other) - self

    def __rmul__(self, other: float) -> Scalar:
        return self * other

    def __rtruediv__(self, other: float) -> Scalar:
        return self._like(other) / self

    def __rfloordiv__(self, other: int) -> Scalar:
        return self._like(other) // self

    def __rmod__(self, other: int) -> Scalar:
        return self._like(other) % self

    def __rpow__(self, other: float) -> Scalar:
        return self._like(other) ** self

    def __rlshift__(self, other: int) -> Scalar:
        return self._like(other) << self

    def __rrshift__(self, other: int) -> Scalar:
        return self._like(other) >> self

    def __neg__(self) -> Scalar:
        return self._made(arith.NegFOp(self._own)) if self._is_float else 0 - self

    def __invert__(self) -> Scalar:
        return self ^ (1 if self.value.type is I1 else -1)

    def __abs__(self) -> Scalar:
        return self._made((math.AbsFOp if self._is_float else math.AbsIOp)(self._own))

    def __eq__(self, other: Number) -> Scalar:  # type: ignore[override]
        return self._compare(other, "oeq", "eq")

    def __ne__(self, other: Number) -> Scalar:  # type: ignore[override]
        return self._compare(other, "une", "ne")

    def __lt__(self, other: Number) -> Scalar:
        return self._compare(other, "olt", "slt")

    def __le__(self, other: Number) -> Scalar:
        return self._compare(other, "ole", "sle")

    def __gt__(self, other: Number) -> Scalar:
        return self._compare(other, "ogt", "sgt")

    def __ge__(self, other: Number) -> Scalar:
        return self._compare(other, "oge", "sge")

    def minimum(self, other: Number) -> Scalar:
        return self._binary("minimum", other, arith.MinimumFOp, arith.MinSIOp)

    def maximum(self, other: Number) -> Scalar:
        return self._binary("maximum", other, arith.MaximumFOp, arith.MaxSIOp)

    def select(self, if_true: Number, if_false: Number) -> Scalar:
        """One of two numbers, by this condition. Both are computed."""
        typed = [choice for choice in (if_true, if_false) if isinstance(choice, Scalar)]
        if not typed:
            raise TypeError("one choice must be a Scalar, to give the type; see constant()")
        choices = (typed[0]._like(choice).value for choice in (if_true, if_false))
        return self._made(arith.SelectOp(as_value(self._cursor, self, I1), *choices))

    def math(self, function: str, *others: Number) -> Scalar:
        """A float function of the math dialect, such as "exp", "sqrt", "atan2" or "fma"."""
        op = OP_CLASSES.get(f"math.{function}")
        kinds = {0: arith.FloatUnaryOp, 1: arith.FloatBinaryOp, 2: math.FmaOp}
        if op is None or not issubclass(op, kinds.get(len(others), ())) or not self._is_float:
            signature = ", ".join([self.element] * (len(others) + 1))
            raise TypeError(f"there is no math function {function}({signature})")
        operands = [self._own, *(self._like(other).value for other in others)]
        return self._made(op.create(operands, [self.value.type]))

    def to(self, element: Element) -> Scalar:
        """The number in another type, as C converts it. True is 1."""
        source, target = self.value.type, type_named(element)
        if source is target:
            return self
        if target is I1:
            return self != 0
        if INDEX in (source, target) and I64 not in (source, target):
            return self.to("i64").to(element)
        return self._made(_cast_between(source, target)(self._own, target))

    @property
    def _own(self) -> Value:
        return self._cursor.visible(self.value)

    @property
    def _is_float(self) -> bool:
        return isinstance(self.value.type, FloatType)

    def _like(self, number: Number) -> Scalar:
        return Scalar(self._cursor, as_value(self._cursor, number, self.value.type))

    def _made(self, op: Operation) -> Scalar:
        return Scalar(self._cursor, self._cursor.value(op))

    def _binary(
        self, symbol: str, other: Number, on_floats: _Binary | None, on_integers: _Binary | None
    ) -> Scalar:
        if (op := on_floats if self._is_float else on_integers) is None:
            raise TypeError(f"'{symbol}' is not defined on {self.element}")
        operands = self._own, self._like(other).value
        if (expr := _affine_form(symbol, *operands)) is not None:
            return self._made(
                affine.ApplyOp(*affine.compose_map(AffineMap.of(2, 0, [expr]), operands))
            )
        return self._made(op(*operands))

    def _compare(self, other: Number, on_floats: str, on_integers: str) -> Scalar:
        operands = self._own, self._like(other).value
        if self._is_float:
            return self._made(arith.CmpFOp(on_floats, *operands))
        is_truth = self.value.type is I1  # signed, true would be less than false
        return self._made(
            arith.CmpIOp(on_integers.replace("s", "u" if is_truth else "s"), *operands)
        )


def _affine_form(symbol: str, lhs: Value, rhs: Value) -> AffineExpr | None:
    """`lhs symbol rhs` over two dimensions, if dependence analysis can take it exactly."""
    if not (affine.is_valid_dim(lhs) and affine.is_valid_dim(rhs)):
        return None
    first, second, number = AffineDim(0), AffineDim(1), constant_int(rhs)
    if symbol in ("+", "-"):
        return first + second if symbol == "+" else first - second
    if symbol == "*" and (factor := constant_int(lhs)) is not None:
        return second * factor
    if symbol == "*" and number is not None:
        return first * number
    return first // number if symbol == "//" and number and number > 0 else None


def _cast_between(source: Type, target: Type) -> type[arith.CastOp]:
    if INDEX in (source, target):
        return arith.IndexCastOp
    widens = bit_width(target) > bit_width(source)
    if isinstance(source, FloatType):
        if isinstance(target, FloatType):
            return arith.ExtFOp if widens else arith.TruncFOp
        return arith.FPToSIOp
    if isinstance(target, FloatType):
        return arith.UIToFPOp if source is I1 else arith.SIToFPOp
    return arith.ExtUIOp if source is I1 else arith.ExtSIOp if widens else arith.TruncIOp

"""Which op each of Python's operators stands for."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NoReturn, Self, TypeAlias

from pyopt.dialects import arith, math
from pyopt.ir import I1, ComplexType, FloatType, Operation, Type, Value, element_type, find_op_class

Number: TypeAlias = "Computed | Value | complex"
_Constructor = Callable[..., Operation]
_ON_COMPLEX = {"+": "add", "-": "sub", "*": "mul", "/": "div", "**": "pow"}


def complex_op(name: str) -> _Constructor:
    """By name, so that the dialect is loaded only for a program that has such numbers."""
    if (cls := find_op_class(f"complex.{name}")) is None:
        raise TypeError(f"'{name}' is not defined on complex numbers")
    return cls


class Computed:
    """A number that the program computes. Integers are signed, and divide as Python's do.

    A subclass says where its ops go, in `lift` and `derive`.
    """

    __array_ufunc__ = None  # makes a NumPy number on the left defer to the reflected operator
    __hash__ = None  # type: ignore[assignment]

    value: Value

    def lift(self, number: Number) -> Self:
        """`number` as one of this kind. A Python number takes on this one's type."""
        raise NotImplementedError

    def derive(self, op: Operation, *operands: Self) -> Self:
        """Places a new op on `operands`, and gives its result."""
        raise NotImplementedError

    @property
    def element(self) -> str:
        return str(self.value.type)

    def apply(self, op: _Constructor, *others: Number) -> Self:
        """The result of any op whose operands are this number and others of its type."""
        operands = [self, *map(self.lift, others)]
        return self.derive(op(*(operand.value for operand in operands)), *operands)

    @property
    def is_complex(self) -> bool:
        return isinstance(self.value.type, ComplexType)

    @property
    def real(self) -> Self:
        return self.apply(complex_op("re")) if self.is_complex else self

    @property
    def imag(self) -> Self:
        return self.apply(complex_op("im")) if self.is_complex else self.lift(0)

    def conjugate(self) -> Self:
        return self.apply(complex_op("conj")) if self.is_complex else self

    def with_imag(self, imaginary: Number) -> Self:
        """The complex number whose real part is this float."""
        return self.apply(complex_op("create"), imaginary)

    def cast(self, op: type[arith.CastOp], type_: Type) -> Self:
        return self.derive(op(self.value, type_), self)

    def compare(self, predicate: str, other: Number) -> Self:
        """By a predicate of `arith.cmpf` or `arith.cmpi`."""
        op = arith.CmpFOp if self._is_float else arith.CmpIOp
        return self.apply(partial(op, predicate), other)

    def select(self, if_true: Self | float, if_false: Self | float) -> Self:
        """One of two numbers, by this condition. Both are computed."""
        typed = [choice for choice in (if_true, if_false) if isinstance(choice, Computed)]
        if not typed:
            raise TypeError("one choice must be a Scalar, to give the type; see constant()")
        if element_type(self.value.type) is not I1:
            raise TypeError(f"expected i1, not {self.element}; convert with .to('i1')")
        operands = self, typed[0].lift(if_true), typed[0].lift(if_false)
        return self.derive(arith.SelectOp(*(operand.value for operand in operands)), *operands)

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

    def __rsub__(self, other: complex) -> Self:
        return self.lift(other) - self

    def __rmul__(self, other: complex) -> Self:
        return self * other

    def __rtruediv__(self, other: complex) -> Self:
        return self.lift(other) / self

    def __rfloordiv__(self, other: int) -> Self:
        return self.lift(other) // self

    def __rmod__(self, other: int) -> Self:
        return self.lift(other) % self

    def __rpow__(self, other: complex) -> Self:
        return self.lift(other) ** self

    def __rlshift__(self, other: int) -> Self:
        return self.lift(other) << self

    def __rrshift__(self, other: int) -> Self:
        return self.lift(other) >> self

    def __neg__(self) -> Self:
        if self.is_complex:
            return self.apply(complex_op("neg"))
        return self.apply(arith.NegFOp) if self._is_float else 0 - self

    def __invert__(self) -> Self:
        return self ^ (1 if self.value.type is I1 else -1)

    def __abs__(self) -> Self:
        if self.is_complex:
            return self.apply(complex_op("abs"))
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

    @property
    def _is_float(self) -> bool:
        return isinstance(element_type(self.value.type), FloatType)

    def _binary(
        self,
        symbol: str,
        other: Number,
        on_floats: _Constructor | None,
        on_integers: _Constructor | None,
    ) -> Self:
        op = on_floats if self._is_float else on_integers
        if self.is_complex:
            op = complex_op(_ON_COMPLEX.get(symbol, symbol))
        if op is None:
            raise TypeError(f"'{symbol}' is not defined on {self.element}")
        return self.apply(op, other)

    def _compare(self, other: Number, on_floats: str, on_integers: str) -> Self:
        if self.is_complex:
            if on_integers not in ("eq", "ne"):
                raise TypeError("complex numbers have no order")
            return self.apply(complex_op("eq" if on_integers == "eq" else "neq"), other)
        if self.value.type is I1:  # signed, true would be less than false
            on_integers = on_integers.replace("s", "u")
        return self.compare(on_floats if self._is_float else on_integers, other)

"""The complex dialect: arithmetic and elementary functions on pairs of floats."""

from __future__ import annotations

from typing import Any

from pyopt.dialects.arith import AddFOp, HasFastMath, SubFOp
from pyopt.ir import (
    FLOAT,
    I1,
    INTEGER,
    ArrayAttr,
    Attr,
    Commutative,
    ComplexType,
    ConstantLike,
    FloatAttr,
    FloatType,
    IntegerAttr,
    IntegerType,
    Operand,
    Pure,
    Result,
    SameOperandsAndResultType,
    ScalarAttr,
    Type,
    TypeConstraint,
    Value,
    bit_width,
    instance_of,
    number_attr,
    of_class,
)

COMPLEX = TypeConstraint(
    "complex type with floating-point elements",
    lambda type_: isinstance(type_, ComplexType) and isinstance(type_.element, FloatType),
)


class ConstantOp(ConstantLike, name="complex.constant"):
    """A complex number, from its two parts."""

    value = Attr(instance_of(ArrayAttr))
    result = Result(of_class("complex-type", ComplexType))

    def __init__(self, real: ScalarAttr, imaginary: ScalarAttr) -> None:
        super().__init__(value=ArrayAttr((real, imaginary)), result=ComplexType(real.type))

    @classmethod
    def of(cls, type_: ComplexType, number: complex) -> ConstantOp:
        real, imaginary = (number_attr(type_.element, part) for part in (number.real, number.imag))
        assert isinstance(real, ScalarAttr) and isinstance(imaginary, ScalarAttr)
        return cls(real, imaginary)

    def verify_signature(self) -> None:
        parts, element = self.value.elements, self.result.type_as(ComplexType).element
        if len(parts) != 2:
            raise self.error("requires 'value' to be a complex constant: an array of two values")
        if not all(isinstance(p, FloatAttr | IntegerAttr) and p.type is element for p in parts):
            raise self.error(f"requires both parts of 'value' to be numbers of type '{element}'")


class CreateOp(Pure, name="complex.create"):
    """The complex number with these parts."""

    real = Operand(FLOAT)
    imaginary = Operand(FLOAT)
    result = Result(COMPLEX)

    def __init__(self, real: Value, imaginary: Value) -> None:
        super().__init__(real=real, imaginary=imaginary, result=ComplexType(real.type))

    def verify_signature(self) -> None:
        if not self.real.type is self.imaginary.type is self.result.type_as(ComplexType).element:
            raise self.error("requires both operands to have the result's element type")


class BitcastOp(Pure, name="complex.bitcast"):
    """The same bits as a complex number, or as one number. The real part is the low half."""

    operand = Operand()
    result = Result()

    def __init__(self, operand: Value, type_: Type) -> None:
        super().__init__(operand=operand, result=type_)

    def verify_signature(self) -> None:
        types = source, target = self.operand.type, self.result.type
        if source is target:
            return
        if not all(isinstance(type_, IntegerType | FloatType | ComplexType) for type_ in types):
            raise self.error("operand and result must be int/float/complex")
        if isinstance(source, ComplexType) == isinstance(target, ComplexType):
            raise self.error("requires that either input or output has a complex type")
        if bit_width(source) != bit_width(target):
            raise self.error("casting bitwidths do not match")


class UnaryOp(HasFastMath, SameOperandsAndResultType, Pure):
    operand = Operand(COMPLEX)
    result = Result(COMPLEX)

    def __init__(self, operand: Value, **attributes: Any) -> None:
        super().__init__(operand=operand, result=operand.type, **attributes)


class BinaryOp(HasFastMath, SameOperandsAndResultType, Pure):
    lhs = Operand(COMPLEX)
    rhs = Operand(COMPLEX)
    result = Result(COMPLEX)

    def __init__(self, lhs: Value, rhs: Value, **attributes: Any) -> None:
        super().__init__(lhs=lhs, rhs=rhs, result=lhs.type, **attributes)


class RealValuedOp(HasFastMath, Pure):
    operand = Operand(COMPLEX)
    result = Result(FLOAT)

    def __init__(self, operand: Value, **attributes: Any) -> None:
        super().__init__(operand=operand, result=operand.type_as(ComplexType).element, **attributes)

    def verify_signature(self) -> None:
        if self.result.type is not self.operand.type_as(ComplexType).element:
            raise self.error("failed to verify that complex element type matches result type")


class EqualityTest(Commutative, Pure):
    lhs = Operand(COMPLEX)
    rhs = Operand(COMPLEX)
    result = Result(I1)

    def __init__(self, lhs: Value, rhs: Value) -> None:
        super().__init__(lhs=lhs, rhs=rhs, result=I1)

    def verify_signature(self) -> None:
        if self.lhs.type is not self.rhs.type:
            raise self.error("failed to verify that all of {lhs, rhs} have same type")


class ReOp(RealValuedOp, name="complex.re"):
    """The real part."""


class ImOp(RealValuedOp, name="complex.im"):
    """The imaginary part."""


class AbsOp(RealValuedOp, name="complex.abs"):
    """The distance from zero."""


class AngleOp(RealValuedOp, name="complex.angle"):
    """The angle from the positive real axis, from -pi to pi."""


class EqualOp(EqualityTest, name="complex.eq"):
    """Whether both parts are equal."""


class NotEqualOp(EqualityTest, name="complex.neq"):
    """Whether either part differs, or is NaN."""


class AddOp(BinaryOp, name="complex.add"):
    """Sum."""


class SubOp(BinaryOp, name="complex.sub"):
    """Difference."""


class MulOp(BinaryOp, name="complex.mul"):
    """Product."""


class DivOp(BinaryOp, name="complex.div"):
    """Quotient."""


class PowOp(BinaryOp, name="complex.pow"):
    """exp(rhs * log(lhs))."""


class Atan2Op(BinaryOp, name="complex.atan2"):
    """-i log((rhs + i lhs) / sqrt(lhs^2 + rhs^2))."""


class NegOp(UnaryOp, name="complex.neg"):
    """Both parts negated."""


class ConjOp(UnaryOp, name="complex.conj"):
    """The imaginary part negated."""


class SignOp(UnaryOp, name="complex.sign"):
    """z / |z|, or zero at zero."""


class ExpOp(UnaryOp, name="complex.exp"):
    """e to the power of the operand."""


class Expm1Op(UnaryOp, name="complex.expm1"):
    """exp(z) - 1, accurate near zero."""


class LogOp(UnaryOp, name="complex.log"):
    """The principal natural logarithm."""


class Log1pOp(UnaryOp, name="complex.log1p"):
    """log(1 + z), accurate near zero."""


class SqrtOp(UnaryOp, name="complex.sqrt"):
    """The square root whose real part is not negative."""


class RsqrtOp(UnaryOp, name="complex.rsqrt"):
    """Reciprocal of the square root."""


class SinOp(UnaryOp, name="complex.sin"):
    """Sine."""


class CosOp(UnaryOp, name="complex.cos"):
    """Cosine."""


class TanOp(UnaryOp, name="complex.tan"):
    """Tangent."""


class TanhOp(UnaryOp, name="complex.tanh"):
    """Hyperbolic tangent."""


class PowiOp(HasFastMath, Pure, name="complex.powi"):
    """A complex number to the power of a signed integer."""

    lhs = Operand(COMPLEX)
    rhs = Operand(INTEGER)
    result = Result(COMPLEX)

    def __init__(self, lhs: Value, rhs: Value, **attributes: Any) -> None:
        super().__init__(lhs=lhs, rhs=rhs, result=lhs.type, **attributes)

    def verify_signature(self) -> None:
        if self.lhs.type is not self.result.type:
            raise self.error("failed to verify that all of {lhs, result} have same type")


# For code that treats real and complex sums alike.
ADDITIONS = (AddFOp, AddOp)
SUBTRACTIONS = (SubFOp, SubOp)

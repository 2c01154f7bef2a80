"""The math dialect: elementary functions, rounding and bit counts."""

from __future__ import annotations

from typing import Any

from pyopt.dialects.arith import (
    FloatBinaryOp,
    FloatUnaryOp,
    HasFastMath,
    IntegerBinaryOp,
    Predicate,
    SameTypeOp,
)
from pyopt.ir import (
    FLOAT_LIKE,
    I1,
    INTEGER_OR_INDEX_LIKE,
    ContainerType,
    Elementwise,
    Operand,
    Pure,
    Result,
    Value,
    with_element_type,
)


class IntegerUnaryOp(SameTypeOp, Pure):
    operand = Operand(INTEGER_OR_INDEX_LIKE)
    result = Result(INTEGER_OR_INDEX_LIKE)


class FloatClassification(Predicate, HasFastMath):
    operand = Operand(FLOAT_LIKE)

    def __init__(self, operand: Value, **attributes: Any) -> None:
        super().__init__(operand=operand, result=with_element_type(operand.type, I1), **attributes)


class AbsFOp(FloatUnaryOp, name="math.absf"):
    """Absolute value of a float."""


class AcosOp(FloatUnaryOp, name="math.acos"):
    """Inverse cosine."""


class AcoshOp(FloatUnaryOp, name="math.acosh"):
    """Inverse hyperbolic cosine."""


class AsinOp(FloatUnaryOp, name="math.asin"):
    """Inverse sine."""


class AsinhOp(FloatUnaryOp, name="math.asinh"):
    """Inverse hyperbolic sine."""


class AtanOp(FloatUnaryOp, name="math.atan"):
    """Inverse tangent."""


class AtanhOp(FloatUnaryOp, name="math.atanh"):
    """Inverse hyperbolic tangent."""


class CbrtOp(FloatUnaryOp, name="math.cbrt"):
    """Cube root."""


class CeilOp(FloatUnaryOp, name="math.ceil"):
    """Rounds up to a whole number."""


class CosOp(FloatUnaryOp, name="math.cos"):
    """Cosine."""


class CoshOp(FloatUnaryOp, name="math.cosh"):
    """Hyperbolic cosine."""


class ErfOp(FloatUnaryOp, name="math.erf"):
    """The error function."""


class ErfcOp(FloatUnaryOp, name="math.erfc"):
    """One minus the error function."""


class ExpOp(FloatUnaryOp, name="math.exp"):
    """e to the power of the operand."""


class Exp2Op(FloatUnaryOp, name="math.exp2"):
    """Two to the power of the operand."""


class ExpM1Op(FloatUnaryOp, name="math.expm1"):
    """exp(x) - 1, accurate near zero."""


class FloorOp(FloatUnaryOp, name="math.floor"):
    """Rounds down to a whole number."""


class LogOp(FloatUnaryOp, name="math.log"):
    """Natural logarithm."""


class Log10Op(FloatUnaryOp, name="math.log10"):
    """Logarithm to base ten."""


class Log1pOp(FloatUnaryOp, name="math.log1p"):
    """log(1 + x), accurate near zero."""


class Log2Op(FloatUnaryOp, name="math.log2"):
    """Logarithm to base two."""


class RoundOp(FloatUnaryOp, name="math.round"):
    """The nearest whole number, with ties away from zero."""


class RoundEvenOp(FloatUnaryOp, name="math.roundeven"):
    """The nearest whole number, with ties to even."""


class RsqrtOp(FloatUnaryOp, name="math.rsqrt"):
    """Reciprocal of the square root."""


class SinOp(FloatUnaryOp, name="math.sin"):
    """Sine."""


class SinhOp(FloatUnaryOp, name="math.sinh"):
    """Hyperbolic sine."""


class SqrtOp(FloatUnaryOp, name="math.sqrt"):
    """Square root."""


class TanOp(FloatUnaryOp, name="math.tan"):
    """Tangent."""


class TanhOp(FloatUnaryOp, name="math.tanh"):
    """Hyperbolic tangent."""


class TruncOp(FloatUnaryOp, name="math.trunc"):
    """Rounds toward zero to a whole number."""


class Atan2Op(FloatBinaryOp, name="math.atan2"):
    """The angle of the point (rhs, lhs)."""


class CopySignOp(FloatBinaryOp, name="math.copysign"):
    """The magnitude of lhs with the sign of rhs."""


class PowFOp(FloatBinaryOp, name="math.powf"):
    """A float to the power of a float."""


class AbsIOp(IntegerUnaryOp, name="math.absi"):
    """Absolute value of an integer; the least one is its own."""


class CountLeadingZerosOp(IntegerUnaryOp, name="math.ctlz"):
    """The number of zeros above the highest set bit."""


class CountTrailingZerosOp(IntegerUnaryOp, name="math.cttz"):
    """The number of zeros below the lowest set bit."""


class CtPopOp(IntegerUnaryOp, name="math.ctpop"):
    """The number of set bits."""


class IPowIOp(IntegerBinaryOp, Pure, name="math.ipowi"):
    """A signed integer to the power of another."""


class IsFiniteOp(FloatClassification, name="math.isfinite"):
    """Whether a float is neither infinite nor NaN."""


class IsInfOp(FloatClassification, name="math.isinf"):
    """Whether a float is infinite."""


class IsNaNOp(FloatClassification, name="math.isnan"):
    """Whether a float is NaN."""


class IsNormalOp(FloatClassification, name="math.isnormal"):
    """Whether a float is finite, and neither zero nor subnormal."""


class FmaOp(SameTypeOp, HasFastMath, Pure, name="math.fma"):
    """a * b + c, rounded once."""

    a = Operand(FLOAT_LIKE)
    b = Operand(FLOAT_LIKE)
    c = Operand(FLOAT_LIKE)
    result = Result(FLOAT_LIKE)


class ClampFOp(SameTypeOp, HasFastMath, Pure, name="math.clampf"):
    """The float nearest to a value between two bounds."""

    value = Operand(FLOAT_LIKE)
    min = Operand(FLOAT_LIKE)
    max = Operand(FLOAT_LIKE)
    result = Result(FLOAT_LIKE)


class SincosOp(SameTypeOp, HasFastMath, Pure, name="math.sincos"):
    """Sine and cosine at once."""

    operand = Operand(FLOAT_LIKE)
    sin = Result(FLOAT_LIKE)
    cos = Result(FLOAT_LIKE)


class FPowIOp(Elementwise, HasFastMath, Pure, name="math.fpowi"):
    """A float to the power of a signed integer."""

    lhs = Operand(FLOAT_LIKE)
    rhs = Operand(INTEGER_OR_INDEX_LIKE)
    result = Result(FLOAT_LIKE)

    def __init__(self, lhs: Value, rhs: Value, **attributes: Any) -> None:
        super().__init__(lhs=lhs, rhs=rhs, result=lhs.type, **attributes)

    def verify(self) -> None:
        if self.lhs.type is not self.result.type:
            raise self.error("failed to verify that all of {lhs, result} have same type")
        if isinstance(self.lhs.type, ContainerType) != isinstance(self.rhs.type, ContainerType):
            raise self.error("requires the same shape for all operands and results")


# The elementary functions that libm computes, under the same names.
NAMED_AS_IN_C: tuple[type[SameTypeOp], ...] = (
    *(SinOp, CosOp, TanOp, AsinOp, AcosOp, AtanOp, Atan2Op, SinhOp, CoshOp, TanhOp, AsinhOp),
    *(AcoshOp, AtanhOp, ExpOp, Exp2Op, ExpM1Op, LogOp, Log2Op, Log10Op, Log1pOp, CbrtOp),
    *(ErfOp, ErfcOp),
)

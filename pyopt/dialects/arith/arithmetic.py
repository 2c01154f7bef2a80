"""Integer and floating-point arithmetic."""

from __future__ import annotations

from pyopt.dialects.arith.base import (
    Division,
    FloatBinaryOp,
    FloatUnaryOp,
    HasExactFlag,
    HasOverflowFlags,
    IntegerBinaryOp,
    SameTypeOp,
)
from pyopt.ir import (
    BOOL_LIKE,
    I1,
    INTEGER_OR_INDEX_LIKE,
    Commutative,
    Elementwise,
    Operand,
    Pure,
    Result,
    Value,
    with_element_type,
)


class AddIOp(IntegerBinaryOp, HasOverflowFlags, Commutative, Pure, name="arith.addi"):
    """Integer sum, which wraps."""


class SubIOp(IntegerBinaryOp, HasOverflowFlags, Pure, name="arith.subi"):
    """Integer difference, which wraps."""


class MulIOp(IntegerBinaryOp, HasOverflowFlags, Commutative, Pure, name="arith.muli"):
    """Integer product, which wraps."""


class DivSIOp(IntegerBinaryOp, HasExactFlag, Division, name="arith.divsi"):
    """Signed quotient, rounded toward zero."""


class DivUIOp(IntegerBinaryOp, HasExactFlag, Division, name="arith.divui"):
    """Unsigned quotient, rounded down."""

    is_signed = False


class CeilDivSIOp(IntegerBinaryOp, Division, name="arith.ceildivsi"):
    """Signed quotient, rounded up."""


class CeilDivUIOp(IntegerBinaryOp, Division, name="arith.ceildivui"):
    """Unsigned quotient, rounded up."""

    is_signed = False


class FloorDivSIOp(IntegerBinaryOp, Division, name="arith.floordivsi"):
    """Signed quotient, rounded down."""


class RemSIOp(IntegerBinaryOp, Division, name="arith.remsi"):
    """Signed remainder, with the sign of the dividend."""


class RemUIOp(IntegerBinaryOp, Division, name="arith.remui"):
    """Unsigned remainder."""

    is_signed = False


class AndIOp(IntegerBinaryOp, Commutative, Pure, name="arith.andi"):
    """Bitwise and."""


class OrIOp(IntegerBinaryOp, Commutative, Pure, name="arith.ori"):
    """Bitwise or."""


class XOrIOp(IntegerBinaryOp, Commutative, Pure, name="arith.xori"):
    """Bitwise exclusive or."""


class ShLIOp(IntegerBinaryOp, HasOverflowFlags, Pure, name="arith.shli"):
    """Left shift; poison from the bit width on."""


class ShRSIOp(IntegerBinaryOp, HasExactFlag, Pure, name="arith.shrsi"):
    """Right shift that copies the sign bit."""


class ShRUIOp(IntegerBinaryOp, HasExactFlag, Pure, name="arith.shrui"):
    """Right shift that fills with zeros."""


class MaxSIOp(IntegerBinaryOp, Commutative, Pure, name="arith.maxsi"):
    """Signed maximum."""


class MaxUIOp(IntegerBinaryOp, Commutative, Pure, name="arith.maxui"):
    """Unsigned maximum."""


class MinSIOp(IntegerBinaryOp, Commutative, Pure, name="arith.minsi"):
    """Signed minimum."""


class MinUIOp(IntegerBinaryOp, Commutative, Pure, name="arith.minui"):
    """Unsigned minimum."""


class AddUIExtendedOp(Elementwise, Commutative, Pure, name="arith.addui_extended"):
    """Unsigned sum, and its carry."""

    lhs = Operand(INTEGER_OR_INDEX_LIKE)
    rhs = Operand(INTEGER_OR_INDEX_LIKE)
    sum = Result(INTEGER_OR_INDEX_LIKE)
    overflow = Result(BOOL_LIKE)

    def __init__(self, lhs: Value, rhs: Value) -> None:
        super().__init__(lhs=lhs, rhs=rhs, sum=lhs.type, overflow=with_element_type(lhs.type, I1))

    def verify(self) -> None:
        if not self.lhs.type is self.rhs.type is self.sum.type:
            raise self.error("failed to verify that all of {lhs, rhs, sum} have same type")


class ExtendedProduct(SameTypeOp, Commutative, Pure):
    lhs = Operand(INTEGER_OR_INDEX_LIKE)
    rhs = Operand(INTEGER_OR_INDEX_LIKE)
    low = Result(INTEGER_OR_INDEX_LIKE)
    high = Result(INTEGER_OR_INDEX_LIKE)


class MulSIExtendedOp(ExtendedProduct, name="arith.mulsi_extended"):
    """Both halves of a signed product."""


class MulUIExtendedOp(ExtendedProduct, name="arith.mului_extended"):
    """Both halves of an unsigned product."""


class NegFOp(FloatUnaryOp, name="arith.negf"):
    """Flips the sign of a float."""


class AddFOp(FloatBinaryOp, Commutative, name="arith.addf"):
    """Floating-point sum."""


class SubFOp(FloatBinaryOp, name="arith.subf"):
    """Floating-point difference."""


class MulFOp(FloatBinaryOp, Commutative, name="arith.mulf"):
    """Floating-point product."""


class DivFOp(FloatBinaryOp, name="arith.divf"):
    """Floating-point quotient."""


class RemFOp(FloatBinaryOp, name="arith.remf"):
    """Floating-point remainder, with the sign of the dividend."""


class MaximumFOp(FloatBinaryOp, Commutative, name="arith.maximumf"):
    """The greater float, or NaN if either is; +0 is greater than -0."""


class MinimumFOp(FloatBinaryOp, Commutative, name="arith.minimumf"):
    """The lesser float, or NaN if either is; -0 is less than +0."""


class MaxNumFOp(FloatBinaryOp, Commutative, name="arith.maxnumf"):
    """The greater float, ignoring a NaN."""


class MinNumFOp(FloatBinaryOp, Commutative, name="arith.minnumf"):
    """The lesser float, ignoring a NaN."""

"""Conversions between element types."""

from __future__ import annotations

from typing import Any

from pyopt.dialects.arith.base import FastMathAttr, HasOverflowFlags
from pyopt.ir import (
    FLOAT,
    FLOAT_LIKE,
    I32,
    INDEX,
    INTEGER,
    INTEGER_LIKE,
    INTEGER_OR_INDEX,
    Elementwise,
    FloatType,
    IndexType,
    IntegerType,
    MemRefType,
    Operand,
    OptionalAttr,
    Pure,
    Result,
    Type,
    TypeConstraint,
    UnrankedMemRefType,
    Value,
    bit_width,
    element_type,
    instance_of,
    numbered_cases,
    shapes_are_compatible,
)

ROUNDING_MODES = ("to_nearest_even", "downward", "upward", "toward_zero", "to_nearest_away")


def _or_any_container(scalar: TypeConstraint) -> TypeConstraint:
    def accepts(type_: Type) -> bool:
        return not isinstance(type_, UnrankedMemRefType) and scalar.accepts(element_type(type_))

    return TypeConstraint(f"{scalar.description}-like or a memref of it", accepts)


_INDEX_CASTABLE = _or_any_container(INTEGER_OR_INDEX)
_BITCASTABLE = _or_any_container(
    TypeConstraint("signless-integer-or-float", lambda t: INTEGER.accepts(t) or FLOAT.accepts(t))
)


class CastOp(Elementwise, Pure):
    """Converts each element of `source`."""

    source = Operand()
    result = Result()

    def __init__(self, source: Value, type_: Type, **attributes: Any) -> None:
        super().__init__(source=source, result=type_, **attributes)

    @staticmethod
    def converts(source: Type, target: Type) -> bool:
        """Whether the op joins these element types, given that each is of the right kind."""
        return True

    def verify_signature(self) -> None:
        source, target = self.source.type, self.result.type
        same_shape = getattr(source, "shape", None) == getattr(target, "shape", None)
        if isinstance(source, MemRefType) and isinstance(target, MemRefType):
            same_shape = shapes_are_compatible(source.shape, target.shape)
        if not same_shape:
            raise self.error("requires the same shape for all operands and results")
        if not self.converts(element_type(source), element_type(target)):
            raise self.error(
                f"operand type '{source}' and result type '{target}' are cast incompatible"
            )


class _Extension(CastOp):
    @staticmethod
    def converts(source: Type, target: Type) -> bool:
        return bit_width(source) < bit_width(target)


class _Truncation(CastOp):
    @staticmethod
    def converts(source: Type, target: Type) -> bool:
        return bit_width(source) > bit_width(target)


class _IntegerToInteger(CastOp):
    source = Operand(INTEGER_LIKE)
    result = Result(INTEGER_LIKE)


class _FloatToFloat(CastOp):
    source = Operand(FLOAT_LIKE)
    result = Result(FLOAT_LIKE)
    fastmath = OptionalAttr(instance_of(FastMathAttr))


class _IntegerToFloat(CastOp):
    source = Operand(INTEGER_LIKE)
    result = Result(FLOAT_LIKE)


class _FloatToInteger(CastOp):
    source = Operand(FLOAT_LIKE)
    result = Result(INTEGER_LIKE)


class _IndexCast(CastOp):
    source = Operand(_INDEX_CASTABLE)
    result = Result(_INDEX_CASTABLE)

    @staticmethod
    def converts(source: Type, target: Type) -> bool:
        return (source is INDEX) != (target is INDEX)


class ExtSIOp(_IntegerToInteger, _Extension, name="arith.extsi"):
    """Widens an integer, extending its sign."""


class ExtUIOp(_IntegerToInteger, _Extension, name="arith.extui"):
    """Widens an integer with zeros."""


class TruncIOp(_IntegerToInteger, _Truncation, HasOverflowFlags, name="arith.trunci"):
    """Keeps the low bits of an integer."""


class ExtFOp(_FloatToFloat, _Extension, name="arith.extf"):
    """Widens a float."""


class TruncFOp(_FloatToFloat, _Truncation, name="arith.truncf"):
    """Rounds a float to a narrower type."""

    roundingmode = OptionalAttr(numbered_cases(*ROUNDING_MODES, type_=I32))


class SIToFPOp(_IntegerToFloat, name="arith.sitofp"):
    """The float nearest to a signed integer."""


class UIToFPOp(_IntegerToFloat, name="arith.uitofp"):
    """The float nearest to an unsigned integer."""


class FPToSIOp(_FloatToInteger, name="arith.fptosi"):
    """Rounds a float toward zero to a signed integer."""


class FPToUIOp(_FloatToInteger, name="arith.fptoui"):
    """Rounds a float toward zero to an unsigned integer."""


class IndexCastOp(_IndexCast, name="arith.index_cast"):
    """To or from an index, extending the sign."""


class IndexCastUIOp(_IndexCast, name="arith.index_castui"):
    """To or from an index, extending with zeros."""


class BitcastOp(CastOp, name="arith.bitcast"):
    """The same bits as another type of that width."""

    source = Operand(_BITCASTABLE)
    result = Result(_BITCASTABLE)

    @staticmethod
    def converts(source: Type, target: Type) -> bool:
        return bit_width(source) == bit_width(target)


def cast_between(source: Type, target: Type, is_unsigned: bool = False) -> type[CastOp] | None:
    """The op that keeps a number's value, as far as `target` holds it; None if no one op does."""
    match element_type(source), element_type(target):
        case FloatType(), IntegerType():
            return FPToUIOp if is_unsigned else FPToSIOp
        case IntegerType(), FloatType():
            return UIToFPOp if is_unsigned else SIToFPOp
        case IntegerType(width=old), IntegerType(width=new) if old != new:
            return TruncIOp if new < old else ExtUIOp if is_unsigned else ExtSIOp
        case FloatType(width=old), FloatType(width=new) if old != new:
            return TruncFOp if new < old else ExtFOp
        case (IndexType(), IntegerType()) | (IntegerType(), IndexType()):
            return IndexCastOp
    return None

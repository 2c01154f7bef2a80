"""The index dialect: arithmetic on scalars as wide as an address."""

from __future__ import annotations

from typing import ClassVar

from pyopt.dialects import arith
from pyopt.ir import (
    BOOL_ATTR,
    I1,
    INDEX,
    INDEX_ATTR,
    Attr,
    Commutative,
    ConstantLike,
    EnumAttr,
    IndexType,
    IntegerType,
    Operand,
    Operation,
    Pure,
    Result,
    Speller,
    Type,
    Value,
    enum_of,
    of_class,
)


class CmpPredicateAttr(EnumAttr):
    mnemonic = "index.cmp_predicate"
    cases = arith.INTEGER_PREDICATES

    def spell(self, nested: Speller) -> str:
        return f"#index<cmp_predicate {self.value}>"


class ConstantOp(ConstantLike, name="index.constant"):
    """An index."""

    value = Attr(INDEX_ATTR)
    result = Result(INDEX)

    def __init__(self, value: int) -> None:
        super().__init__(value=value, result=INDEX)


class BoolConstantOp(ConstantLike, name="index.bool.constant"):
    """True or false."""

    value = Attr(BOOL_ATTR)
    result = Result(I1)

    def __init__(self, value: bool) -> None:
        super().__init__(value=value, result=I1)


class SizeOfOp(Pure, name="index.sizeof"):
    """The number of bits in an index."""

    result = Result(INDEX)

    def __init__(self) -> None:
        super().__init__(result=INDEX)


class CmpOp(Pure, name="index.cmp"):
    """Compares two indices."""

    predicate = Attr(enum_of(CmpPredicateAttr), "pred")
    lhs = Operand(INDEX)
    rhs = Operand(INDEX)
    result = Result(I1)

    def __init__(self, predicate: str, lhs: Value, rhs: Value) -> None:
        super().__init__(predicate=predicate, lhs=lhs, rhs=rhs, result=I1)


_ANY_INTEGER = of_class("integer or index", IntegerType, IndexType)


class CastOp(Pure):
    source = Operand(_ANY_INTEGER)
    result = Result(_ANY_INTEGER)

    def __init__(self, source: Value, type_: Type) -> None:
        super().__init__(source=source, result=type_)

    def verify(self) -> None:
        source, target = self.source.type, self.result.type
        if (source is INDEX) == (target is INDEX):
            raise self.error(
                f"operand type '{source}' and result type '{target}' are cast incompatible"
            )


class CastSOp(CastOp, name="index.casts"):
    """To or from an index, extending the sign."""


class CastUOp(CastOp, name="index.castu"):
    """To or from an index, extending with zeros."""


class BinaryOp(Operation):
    """Computes what the arith op `counterpart` does on indices."""

    counterpart: ClassVar[type[arith.IntegerBinaryOp]]
    lhs = Operand(INDEX)
    rhs = Operand(INDEX)
    result = Result(INDEX)

    def __init__(self, lhs: Value, rhs: Value) -> None:
        super().__init__(lhs=lhs, rhs=rhs, result=INDEX)


class AddOp(BinaryOp, Commutative, Pure, name="index.add"):
    """Sum, which wraps."""

    counterpart = arith.AddIOp


class SubOp(BinaryOp, Pure, name="index.sub"):
    """Difference, which wraps."""

    counterpart = arith.SubIOp


class MulOp(BinaryOp, Commutative, Pure, name="index.mul"):
    """Product, which wraps."""

    counterpart = arith.MulIOp


class DivSOp(BinaryOp, arith.Division, name="index.divs"):
    """Signed quotient, rounded toward zero."""

    counterpart = arith.DivSIOp


class DivUOp(BinaryOp, arith.Division, name="index.divu"):
    """Unsigned quotient, rounded down."""

    counterpart = arith.DivUIOp
    is_signed = False


class CeilDivSOp(BinaryOp, arith.Division, name="index.ceildivs"):
    """Signed quotient, rounded up."""

    counterpart = arith.CeilDivSIOp


class CeilDivUOp(BinaryOp, arith.Division, name="index.ceildivu"):
    """Unsigned quotient, rounded up."""

    counterpart = arith.CeilDivUIOp
    is_signed = False


class FloorDivSOp(BinaryOp, arith.Division, name="index.floordivs"):
    """Signed quotient, rounded down."""

    counterpart = arith.FloorDivSIOp


class RemSOp(BinaryOp, arith.Division, name="index.rems"):
    """Signed remainder, with the sign of the dividend."""

    counterpart = arith.RemSIOp


class RemUOp(BinaryOp, arith.Division, name="index.remu"):
    """Unsigned remainder."""

    counterpart = arith.RemUIOp
    is_signed = False


class AndOp(BinaryOp, Commutative, Pure, name="index.and"):
    """Bitwise and."""

    counterpart = arith.AndIOp


class OrOp(BinaryOp, Commutative, Pure, name="index.or"):
    """Bitwise or."""

    counterpart = arith.OrIOp


class XOrOp(BinaryOp, Commutative, Pure, name="index.xor"):
    """Bitwise exclusive or."""

    counterpart = arith.XOrIOp


class ShlOp(BinaryOp, Pure, name="index.shl"):
    """Left shift; poison from the bit width on."""

    counterpart = arith.ShLIOp


class ShrSOp(BinaryOp, Pure, name="index.shrs"):
    """Right shift that copies the sign bit."""

    counterpart = arith.ShRSIOp


class ShrUOp(BinaryOp, Pure, name="index.shru"):
    """Right shift that fills with zeros."""

    counterpart = arith.ShRUIOp


class MaxSOp(BinaryOp, Commutative, Pure, name="index.maxs"):
    """Signed maximum."""

    counterpart = arith.MaxSIOp


class MaxUOp(BinaryOp, Commutative, Pure, name="index.maxu"):
    """Unsigned maximum."""

    counterpart = arith.MaxUIOp


class MinSOp(BinaryOp, Commutative, Pure, name="index.mins"):
    """Signed minimum."""

    counterpart = arith.MinSIOp


class MinUOp(BinaryOp, Commutative, Pure, name="index.minu"):
    """Unsigned minimum."""

    counterpart = arith.MinUIOp

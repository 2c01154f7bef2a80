"""The arith dialect: constants, and integer and floating-point arithmetic."""

from __future__ import annotations

from pyopt.ir import (
    FLOAT_LIKE,
    INDEX,
    INTEGER_OR_INDEX_LIKE,
    Attr,
    Builder,
    Commutative,
    ConstantLike,
    Elementwise,
    FlagsAttr,
    IntegerType,
    Mixed,
    Operand,
    Operation,
    Pure,
    Result,
    SameOperandsAndResultType,
    Type,
    TypedAttr,
    Value,
    element_type,
    instance_of,
    number_attr,
)


class FastMathAttr(FlagsAttr):
    mnemonic = "arith.fastmath"
    cases = ("reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn")
    name_for_all = "fast"
    separator = ","


class OverflowAttr(FlagsAttr):
    mnemonic = "arith.overflow"
    cases = ("nsw", "nuw")


class HasFastMath(Operation):
    fastmath = Attr(instance_of(FastMathAttr), default=FastMathAttr())


class HasOverflowFlags(Operation):
    overflow = Attr(instance_of(OverflowAttr), "overflowFlags", default=OverflowAttr())


class ConstantOp(ConstantLike, name="arith.constant"):
    """A number, or a vector or tensor of numbers."""

    value = Attr(instance_of(TypedAttr))
    result = Result()

    def __init__(self, value: TypedAttr) -> None:
        super().__init__(value=value, result=value.type)

    def verify(self) -> None:
        if self.value.type is not self.result.type:
            raise self.error("failed to verify that all of {value, result} have same type")
        scalar = element_type(self.result.type)
        if isinstance(scalar, IntegerType) and scalar.sign and scalar is self.result.type:
            raise self.error("integer return type must be signless")


def constant(builder: Builder, type_: Type, value: float) -> Value:
    """A scalar constant, or a splat."""
    return builder.value(ConstantOp(number_attr(type_, value)))


def index_value(builder: Builder, index: Mixed) -> Value:
    """`index` as a value, making a constant if it is a number."""
    return index if isinstance(index, Value) else constant(builder, INDEX, index)


class SameTypeOp(Elementwise, SameOperandsAndResultType):
    """An elementwise op whose operands and result all have one type."""

    def __init__(self, *operands: Value, **attributes: object) -> None:
        names = (group.name for group in self.schema.operands)
        fields = dict(zip(names, operands, strict=True))
        super().__init__(result=operands[0].type, **fields, **attributes)  # type: ignore[arg-type]


class FloatBinaryOp(SameTypeOp, HasFastMath, Pure):
    lhs = Operand(FLOAT_LIKE)
    rhs = Operand(FLOAT_LIKE)
    result = Result(FLOAT_LIKE)


class IntegerBinaryOp(SameTypeOp):
    lhs = Operand(INTEGER_OR_INDEX_LIKE)
    rhs = Operand(INTEGER_OR_INDEX_LIKE)
    result = Result(INTEGER_OR_INDEX_LIKE)


class AddFOp(FloatBinaryOp, Commutative, name="arith.addf"):
    """Floating-point sum."""


class MulFOp(FloatBinaryOp, Commutative, name="arith.mulf"):
    """Floating-point product."""


class AddIOp(IntegerBinaryOp, HasOverflowFlags, Commutative, Pure, name="arith.addi"):
    """Integer sum, which wraps."""

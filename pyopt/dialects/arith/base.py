"""The flags, constants and op shapes that arith shares with the math and vector dialects."""

from __future__ import annotations

from typing import Any, ClassVar

from pyopt.ir import (
    BOOL_LIKE,
    FLOAT_LIKE,
    I1,
    INDEX,
    INTEGER_OR_INDEX_LIKE,
    ArrayAttr,
    Attr,
    Builder,
    ComplexType,
    ConstantLike,
    DenseElementsAttr,
    Elementwise,
    Flag,
    FlagsAttr,
    IntegerAttr,
    IntegerType,
    Mixed,
    NoEffect,
    Operand,
    Operation,
    Pure,
    Result,
    SameOperandsAndResultType,
    Type,
    TypedAttr,
    Value,
    VectorType,
    constant_value,
    find_op_class,
    instance_of,
    number_attr,
    splat_scalar,
    with_element_type,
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


class HasExactFlag(Operation):
    """With the flag, the result is poison if a remainder or a set bit is lost."""

    is_exact = Flag("isExact")


class ConstantOp(ConstantLike, name="arith.constant"):
    """A number, or a vector or tensor of numbers."""

    value = Attr(instance_of(TypedAttr))
    result = Result()

    def __init__(self, value: TypedAttr) -> None:
        super().__init__(value=value, result=value.type)

    def verify_signature(self) -> None:
        value, type_ = self.value, self.result.type
        if value.type is not type_:
            raise self.error("failed to verify that all of {value, result} have same type")
        if isinstance(type_, IntegerType) and type_.sign:
            raise self.error("integer return type must be signless")
        is_splat = isinstance(value, DenseElementsAttr) and value.is_splat
        if isinstance(type_, VectorType) and type_.scalable_dims and not is_splat:
            raise self.error("can initialize a scalable vector only with a splat")


def constant_op(type_: Type, value: float) -> Operation:
    """A scalar constant, complex ones too, or a splat."""
    if not isinstance(type_, ComplexType):
        return ConstantOp(number_attr(type_, value))
    parts = ArrayAttr((number_attr(type_.element, value), number_attr(type_.element, 0)))
    cls = find_op_class("complex.constant")  # which loads its dialect
    assert cls is not None
    return cls.create((), [type_], {"value": parts})


def constant(builder: Builder, type_: Type, value: float) -> Value:
    return builder.value(constant_op(type_, value))


def index_value(builder: Builder, index: Mixed) -> Value:
    """`index` as a value, making a constant if it is a number."""
    return index if isinstance(index, Value) else constant(builder, INDEX, index)


class SameTypeOp(Elementwise, SameOperandsAndResultType):
    """An elementwise op whose operands and results all have one type."""

    def __init__(self, *operands: Value, **fields: Any) -> None:
        fields.update(zip((group.name for group in self.schema.operands), operands, strict=True))
        fields.update((group.name, operands[0].type) for group in self.schema.results)
        super().__init__(**fields)


class FloatUnaryOp(SameTypeOp, HasFastMath, Pure):
    operand = Operand(FLOAT_LIKE)
    result = Result(FLOAT_LIKE)


class FloatBinaryOp(SameTypeOp, HasFastMath, Pure):
    lhs = Operand(FLOAT_LIKE)
    rhs = Operand(FLOAT_LIKE)
    result = Result(FLOAT_LIKE)


class IntegerBinaryOp(SameTypeOp):
    lhs = Operand(INTEGER_OR_INDEX_LIKE)
    rhs = Operand(INTEGER_OR_INDEX_LIKE)
    result = Result(INTEGER_OR_INDEX_LIKE)


class Division(NoEffect):
    """Traps on a divisor of zero, and if signed also on the least integer divided by -1."""

    is_signed: ClassVar[bool] = True

    @property
    def is_speculatable(self) -> bool:
        divisor = splat_scalar(constant_value(self.operands[1]))
        unsafe = (0, -1) if self.is_signed else (0,)
        return isinstance(divisor, IntegerAttr) and divisor.signed not in unsafe


class Predicate(Elementwise, Pure):
    """Gives a bool for each element of its operands, which have one type."""

    result = Result(BOOL_LIKE)

    def verify_signature(self) -> None:
        if len(set(self.operand_types)) > 1:
            raise self.error("requires all operands to have the same type")
        if self.result.type is not with_element_type(self.operands[0].type, I1):
            raise self.error(
                "failed to verify that result type has i1 element type and same shape as operands"
            )

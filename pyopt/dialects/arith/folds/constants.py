"""Evaluates elementwise ops on constants, and turns the outcome back into an op."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pyopt.dialects import arith, ub
from pyopt.ir import (
    Attribute,
    ContainerType,
    DenseElementsAttr,
    FloatAttr,
    FloatType,
    IndexType,
    IntegerAttr,
    IntegerType,
    Operation,
    ScalarAttr,
    ShapedType,
    Type,
    TypedAttr,
    Value,
    constant_value,
    materializers,
    number_attr,
    splat_scalar,
)

# Gets a ScalarAttr for each operand. Gives an integer or a float's bit pattern, or None to refuse.
ScalarFunction = Callable[..., int | None]


@materializers(arith.ConstantOp)
def materialize_constant(value: Attribute, type_: Type) -> Operation | None:
    if value is ub.POISON:
        return ub.PoisonOp(type_)
    if not isinstance(value, TypedAttr) or value.type is not type_:
        return None
    return None if isinstance(type_, IntegerType) and type_.sign else arith.ConstantOp(value)


_MOST_FOLDED_ELEMENTS = 2**14  # past it, compiled code computes them far sooner


def scalar_from_raw(type_: Type, raw: int) -> ScalarAttr:
    if isinstance(type_, FloatType):
        return FloatAttr(type_, raw)
    assert isinstance(type_, IntegerType | IndexType)
    return IntegerAttr(type_, raw)


def bits_of(scalar: ScalarAttr) -> int:
    return scalar.bits if isinstance(scalar, FloatAttr) else scalar.unsigned


def filled(type_: Type, number: int) -> Attribute | None:
    """`number` in every element, unless the type has no constants."""
    has_constants = (
        type_.is_static if isinstance(type_, ShapedType) else not isinstance(type_, ContainerType)
    )
    return number_attr(type_, number) if has_constants else None


def evaluate(function: ScalarFunction, operands: Sequence[Value], type_: Type) -> Attribute | None:
    """`function` of each element of constant operands. Splats give a splat, and poison poison."""
    constants = [constant_value(operand) for operand in operands]
    if ub.POISON in constants:
        return ub.POISON
    if not isinstance(type_, ContainerType):
        raw = None if None in constants else function(*constants)
        return None if raw is None else scalar_from_raw(type_, raw)
    dense = [c for c in constants if isinstance(c, DenseElementsAttr) and c.is_numeric]
    if len(dense) < len(constants) or not (isinstance(type_, ShapedType) and type_.is_static):
        return None
    count = max(len(constant.data) for constant in dense) if type_.num_elements else 0
    if count > _MOST_FOLDED_ELEMENTS:
        return None
    elements = []
    for position in range(count):
        if (raw := function(*(constant.element_at(position) for constant in dense))) is None:
            return None
        elements.append(scalar_from_raw(type_.element, raw))
    return DenseElementsAttr.of(type_, elements)


def evaluate_op(function: ScalarFunction, op: Operation) -> Attribute | None:
    return evaluate(function, op.operands, op.result.type)


def signed_constant(value: Value) -> int | None:
    """An integer constant or splat, read as signed: `true` is -1."""
    scalar = splat_scalar(constant_value(value))
    return scalar.signed if isinstance(scalar, IntegerAttr) else None


def unsigned_constant(value: Value) -> int | None:
    scalar = splat_scalar(constant_value(value))
    return scalar.unsigned if isinstance(scalar, IntegerAttr) else None


def float_constant(value: Value) -> FloatAttr | None:
    scalar = splat_scalar(constant_value(value))
    return scalar if isinstance(scalar, FloatAttr) else None

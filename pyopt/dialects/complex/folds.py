"""Folds of the complex dialect. The sign of a zero decides the side of a cut, so it stays."""

from __future__ import annotations

from pyopt.dialects import complex as cx
from pyopt.dialects.arith.folds.exact import exact_value, is_negative
from pyopt.ir import (
    ArrayAttr,
    Attribute,
    ComplexType,
    FloatAttr,
    FoldResult,
    Operation,
    Type,
    Value,
    constant_value,
    folds,
    materializers,
)


@materializers(cx.CreateOp)
def materialize_complex(value: Attribute, type_: Type) -> Operation | None:
    is_pair = isinstance(value, ArrayAttr) and isinstance(type_, ComplexType)
    return cx.ConstantOp.create((), [type_], {"value": value}) if is_pair else None


def constant_parts(number: Value) -> list[FloatAttr] | None:
    value = constant_value(number)
    if not isinstance(value, ArrayAttr):
        return None
    return [part for part in value.elements if isinstance(part, FloatAttr)] or None


@folds(cx.ReOp, cx.ImOp)
def known_part(op: cx.RealValuedOp) -> FoldResult:
    pair = op.operand.defined_by(cx.CreateOp)
    parts = pair.operands if pair else constant_parts(op.operand)
    return parts[isinstance(op, cx.ImOp)] if parts else None


@folds(cx.CreateOp)
def rejoin_parts(op: cx.CreateOp) -> FoldResult:
    real, imaginary = map(constant_value, op.operands)
    if isinstance(real, FloatAttr) and isinstance(imaginary, FloatAttr):
        return ArrayAttr((real, imaginary))
    first, second = op.real.defined_by(cx.ReOp), op.imaginary.defined_by(cx.ImOp)
    return first.operand if first and second and first.operand is second.operand else None


@folds(cx.NegOp, cx.ConjOp)
def cancel_involution(op: cx.UnaryOp) -> FoldResult:
    inner = op.operand.defined_by(type(op))
    return inner.operand if inner else None


@folds(cx.AddOp, cx.SubOp)
def drop_zero(op: cx.BinaryOp) -> FoldResult:
    parts = constant_parts(op.rhs)
    if parts is None or any(exact_value(part) != 0 for part in parts):
        return None
    keeps_signs = all(is_negative(part) == isinstance(op, cx.AddOp) for part in parts)
    return op.lhs if keeps_signs or "nsz" in op.fastmath.flags else None


@folds(cx.MulOp, cx.DivOp)
def drop_one(op: cx.BinaryOp) -> FoldResult:
    parts = constant_parts(op.rhs)
    is_one = parts is not None and list(map(exact_value, parts)) == [1, 0]
    return op.lhs if is_one and "nsz" in op.fastmath.flags else None


@folds(cx.BitcastOp)
def cancel_bitcasts(op: cx.BitcastOp) -> FoldResult:
    inner = op.operand.defined_by(cx.BitcastOp)
    sources = [op.operand, inner.operand] if inner else [op.operand]
    return next((source for source in sources if source.type is op.result.type), None)

"""Patterns that merge conversions, or move work to the narrow side of them."""

from __future__ import annotations

from pyopt.dialects import arith
from pyopt.dialects.arith.folds.constants import unsigned_constant
from pyopt.dialects.arith.folds.exact import is_exact_conversion
from pyopt.ir import Operation, Rewriter, Value, bit_width, canonicalizes, element_type


def _width(value: Value) -> int:
    return bit_width(element_type(value.type))


def _extended_alike(op: Operation) -> tuple[type[arith.CastOp], Value, Value] | None:
    """The extension that gives both operands from one type, and its two sources."""
    lhs, rhs = (operand.defining_op for operand in op.operands)
    if not isinstance(lhs, arith.ExtSIOp | arith.ExtUIOp) or not isinstance(rhs, type(lhs)):
        return None
    return (type(lhs), lhs.source, rhs.source) if lhs.source.type is rhs.source.type else None


@canonicalizes(arith.AndIOp, arith.OrIOp, arith.XOrIOp)
def combine_bits_before_extending(op: arith.IntegerBinaryOp, rewriter: Rewriter) -> bool:
    if (found := _extended_alike(op)) is None:
        return False
    extension, lhs, rhs = found
    rewriter.replace(op, extension(rewriter.value(type(op)(lhs, rhs)), op.result.type))
    return True


@canonicalizes(arith.CmpIOp)
def compare_before_extending(op: arith.CmpIOp, rewriter: Rewriter) -> bool:
    if op.predicate not in ("eq", "ne") or (found := _extended_alike(op)) is None:
        return False
    rewriter.replace(op, arith.CmpIOp(op.predicate, *found[1:]))
    return True


@canonicalizes(arith.ExtSIOp)
def extend_cleared_sign(op: arith.ExtSIOp, rewriter: Rewriter) -> bool:
    if (inner := op.source.defined_by(arith.ExtUIOp)) is None:
        return False
    rewriter.replace(op, arith.ExtUIOp(inner.source, op.result.type))
    return True


@canonicalizes(arith.TruncIOp)
def extend_less_far(op: arith.TruncIOp, rewriter: Rewriter) -> bool:
    inner = op.source.defining_op
    if not isinstance(inner, arith.ExtSIOp | arith.ExtUIOp) or _width(inner.source) >= _width(
        op.result
    ):
        return False
    rewriter.replace(op, type(inner)(inner.source, op.result.type))
    return True


@canonicalizes(arith.TruncIOp)
def shift_in_zeros_that_are_dropped(op: arith.TruncIOp, rewriter: Rewriter) -> bool:
    shift = op.source.defined_by(arith.ShRSIOp)
    if shift is None or unsigned_constant(shift.rhs) != _width(op.source) - _width(op.result):
        return False
    rewriter.replace(
        op, arith.TruncIOp(rewriter.value(arith.ShRUIOp(*shift.operands)), op.result.type)
    )
    return True


@canonicalizes(arith.TruncFOp)
def convert_straight_to_narrow_float(op: arith.TruncFOp, rewriter: Rewriter) -> bool:
    """Only after an exact conversion, since rounding twice differs from rounding once."""
    inner = op.source.defining_op
    if not isinstance(inner, arith.SIToFPOp | arith.UIToFPOp) or op.roundingmode:
        return False
    types = element_type(inner.source.type), element_type(inner.result.type)
    if not is_exact_conversion(*types, is_signed=isinstance(inner, arith.SIToFPOp)):
        return False
    rewriter.replace(op, type(inner)(inner.source, op.result.type))
    return True

"""Patterns that merge or simplify arithmetic."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from pyopt.dialects import arith
from pyopt.dialects.arith.folds.constants import filled, signed_constant
from pyopt.dialects.arith.folds.integers import both_orders
from pyopt.ir import Operation, Rewriter, Value, bit_width, canonicalizes, element_type


class _Shifted(NamedTuple):
    """sign * value + offset"""

    sign: int
    value: Value
    offset: int


def _as_shifted(op: Operation | None) -> _Shifted | None:
    if not isinstance(op, arith.AddIOp | arith.SubIOp):
        return None
    sign = 1 if isinstance(op, arith.AddIOp) else -1
    if (right := signed_constant(op.rhs)) is not None:
        return _Shifted(1, op.lhs, sign * right)
    left = signed_constant(op.lhs)
    return None if left is None else _Shifted(sign, op.rhs, left)


def _surviving_flags(outer: Operation, inner: Operation | None, merged: int) -> arith.OverflowAttr:
    """The flags that still hold once the constants of two sums, or two products, are one."""
    if not isinstance(outer, arith.AddIOp | arith.MulIOp) or type(inner) is not type(outer):
        return arith.OverflowAttr()
    assert isinstance(inner, arith.HasOverflowFlags)
    fits = max(merged, ~merged).bit_length() < bit_width(element_type(outer.result.type))
    shared = outer.overflow.flags & inner.overflow.flags
    return arith.OverflowAttr(shared if fits else shared - {"nsw"})


@canonicalizes(arith.AddIOp, arith.SubIOp)
def merge_constant_terms(op: arith.IntegerBinaryOp, rewriter: Rewriter) -> bool:
    """(x + 1) + 2 is x + 3, and likewise with differences."""
    if (outer := _as_shifted(op)) is None:
        return False
    producer = outer.value.defining_op
    if producer is op or (inner := _as_shifted(producer)) is None:
        return False
    offset = outer.sign * inner.offset + outer.offset
    constant = partial(arith.constant, rewriter, op.result.type)
    merged: Operation
    if outer.sign != inner.sign:
        merged = arith.SubIOp(constant(offset), inner.value)
    elif outer.sign > 0 and type(op) is type(producer) is arith.SubIOp:
        merged = arith.SubIOp(inner.value, constant(-offset))
    else:
        merged = arith.AddIOp(
            inner.value, constant(offset), overflow=_surviving_flags(op, producer, offset)
        )
    rewriter.replace(op, merged)
    return True


@canonicalizes(arith.MulIOp)
def merge_constant_factors(op: arith.MulIOp, rewriter: Rewriter) -> bool:
    inner = op.lhs.defined_by(arith.MulIOp)
    if inner is None or inner is op:
        return False
    first, second = signed_constant(inner.rhs), signed_constant(op.rhs)
    if first is None or second is None:
        return False
    factor = arith.constant(rewriter, op.result.type, first * second)
    rewriter.replace(
        op, arith.MulIOp(inner.lhs, factor, overflow=_surviving_flags(op, inner, first * second))
    )
    return True


@canonicalizes(arith.AddIOp)
def subtract_negated_term(op: arith.AddIOp, rewriter: Rewriter) -> bool:
    """a + b * -1 is a - b."""
    for kept, negated in both_orders(op):
        if (product := negated.defined_by(arith.MulIOp)) and signed_constant(product.rhs) == -1:
            rewriter.replace(op, arith.SubIOp(kept, product.lhs))
            return True
    return False


@canonicalizes(arith.SubIOp)
def cancel_minuend(op: arith.SubIOp, rewriter: Rewriter) -> bool:
    """(a - b) - a is 0 - b."""
    inner, type_ = op.lhs.defined_by(arith.SubIOp), op.result.type
    if inner is None or inner.lhs is not op.rhs or filled(type_, 0) is None:
        return False
    rewriter.replace(op, arith.SubIOp(arith.constant(rewriter, type_, 0), inner.rhs))
    return True


@canonicalizes(arith.AddUIExtendedOp, arith.ExtendedProduct)
def drop_unused_extension(op: Operation, rewriter: Rewriter) -> bool:
    low, high = op.results
    if high.users:
        return False
    plain = arith.AddIOp if isinstance(op, arith.AddUIExtendedOp) else arith.MulIOp
    rewriter.replace_uses(low, rewriter.value(plain(*op.operands)))
    rewriter.erase(op)
    return True


@canonicalizes(arith.MulSIExtendedOp)
def extend_sign_for_unit_factor(op: arith.MulSIExtendedOp, rewriter: Rewriter) -> bool:
    if signed_constant(op.rhs) != 1:
        return False
    type_ = op.lhs.type
    top_bit = arith.constant(rewriter, type_, bit_width(element_type(type_)) - 1)
    rewriter.replace(op, [op.lhs, rewriter.value(arith.ShRSIOp(op.lhs, top_bit))])
    return True


@canonicalizes(arith.MulFOp, arith.DivFOp)
def cancel_signs(op: arith.FloatBinaryOp, rewriter: Rewriter) -> bool:
    lhs, rhs = (operand.defined_by(arith.NegFOp) for operand in op.operands)
    if lhs is None or rhs is None:
        return False
    with rewriter.modifying(op):
        op.set_operands([lhs.operand, rhs.operand])
    return True

"""Folds of conversions."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from typing import Any

from pyopt.dialects import arith
from pyopt.dialects.arith.folds.constants import bits_of, evaluate_op
from pyopt.dialects.arith.folds.exact import (
    exact_value,
    fraction_of,
    holds_every,
    is_finite,
    nearest,
)
from pyopt.ir import (
    CHANGED_IN_PLACE,
    FloatAttr,
    FloatType,
    FoldResult,
    Operation,
    Value,
    bit_width,
    element_type,
    folds,
)


def _resize_float(number: FloatAttr, target: FloatType) -> int | None:
    return nearest(target, exact_value(number) or number.value)  # a fraction has no -0


def _to_integer(number: FloatAttr, least: int, count: int) -> int | None:
    if not is_finite(number):
        return None
    whole = int(fraction_of(number))
    return whole if least <= whole < least + count else None


# Each gets an element and the type that it is to have.
_SEMANTICS: dict[type[Operation], Callable[[Any, Any], int | None]] = {
    **dict.fromkeys((arith.ExtSIOp, arith.TruncIOp, arith.IndexCastOp), lambda a, _: a.signed),
    **dict.fromkeys((arith.ExtUIOp, arith.IndexCastUIOp, arith.BitcastOp), lambda a, _: bits_of(a)),
    arith.ExtFOp: _resize_float,
    arith.SIToFPOp: lambda a, target: nearest(target, Fraction(a.signed)),
    arith.UIToFPOp: lambda a, target: nearest(target, Fraction(a.unsigned)),
    arith.FPToSIOp: lambda a, target: _to_integer(a, -(1 << target.width >> 1), 1 << target.width),
    arith.FPToUIOp: lambda a, target: _to_integer(a, 0, 1 << target.width),
}


@folds(*_SEMANTICS)
def convert_constant(op: arith.CastOp) -> FoldResult:
    convert, target = _SEMANTICS[type(op)], element_type(op.result.type)
    return evaluate_op(lambda element: convert(element, target), op)


@folds(arith.TruncFOp)
def round_constant(op: arith.TruncFOp) -> FoldResult:
    target = element_type(op.result.type)

    def narrow(number: FloatAttr) -> int | None:
        assert isinstance(target, FloatType)
        if (bits := _resize_float(number, target)) is None:
            return None
        rounds_as_asked = (
            op.roundingmode in (None, "to_nearest_even") and target.format.nan == "ieee"
        )
        is_exact = exact_value(FloatAttr(target, bits)) == exact_value(number)
        return bits if rounds_as_asked or is_exact else None

    return evaluate_op(narrow, op)


def _cast_directly(op: arith.CastOp, source: Value) -> FoldResult:
    if source.type is op.result.type and source is not op.result:
        return source
    if source is op.source or not op.converts(
        element_type(source.type), element_type(op.result.type)
    ):
        return None
    op.source = source
    return CHANGED_IN_PLACE


@folds(arith.ExtSIOp, arith.ExtUIOp, arith.BitcastOp)
def merge_repeated_casts(op: arith.CastOp) -> FoldResult:
    inner = op.source.defined_by(type(op))
    return _cast_directly(op, inner.source if inner else op.source)


@folds(arith.TruncIOp)
def truncate_resized_integer(op: arith.TruncIOp) -> FoldResult:
    inner = op.source.defining_op
    if not isinstance(inner, arith.ExtSIOp | arith.ExtUIOp | arith.TruncIOp):
        return None
    outcome = _cast_directly(op, inner.source)
    if outcome is CHANGED_IN_PLACE:
        # A flag now speaks of other bits, so it stays only if both truncations had it.
        shared = inner.overflow.flags if isinstance(inner, arith.TruncIOp) else frozenset()
        op.overflow = arith.OverflowAttr(op.overflow.flags & shared)
    return outcome


@folds(arith.TruncFOp, arith.ExtFOp)
def skip_exact_extension(op: arith.CastOp) -> FoldResult:
    inner = op.source.defined_by(arith.ExtFOp)
    if inner and holds_every(element_type(inner.result.type), element_type(inner.source.type)):
        return _cast_directly(op, inner.source)
    return None


@folds(arith.ExtFOp)
def skip_contractible_rounding(op: arith.ExtFOp) -> FoldResult:
    inner = op.source.defined_by(arith.TruncFOp)
    if inner is None or inner.source.type is not op.result.type:
        return None
    may_contract = all(
        flags and "contract" in flags.flags for flags in (op.fastmath, inner.fastmath)
    )
    return inner.source if may_contract else None


@folds(arith.IndexCastOp, arith.IndexCastUIOp)
def cancel_widening_round_trip(op: arith.CastOp) -> FoldResult:
    inner = op.source.defining_op
    if not isinstance(inner, arith.IndexCastOp | arith.IndexCastUIOp):
        return None
    keeps_bits = bit_width(element_type(op.source.type)) >= bit_width(element_type(op.result.type))
    return inner.source if keeps_bits and inner.source.type is op.result.type else None


@folds(arith.IndexCastOp, arith.IndexCastUIOp)
def skip_extension_to_index(op: arith.CastOp) -> FoldResult:
    extension = arith.ExtSIOp if isinstance(op, arith.IndexCastOp) else arith.ExtUIOp
    inner = op.source.defining_op
    return _cast_directly(op, inner.operands[0]) if isinstance(inner, extension) else None

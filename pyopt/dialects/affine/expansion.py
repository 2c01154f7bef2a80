"""Spells affine expressions out in arith ops."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, reduce

from pyopt.dialects import arith
from pyopt.dialects.affine.indices import DelinearizeIndexOp, LinearizeIndexOp
from pyopt.ir import (
    I1,
    INDEX,
    AffineBinary,
    AffineConstant,
    AffineDim,
    AffineExpr,
    AffineMap,
    AffineOperator,
    AffineSymbol,
    Builder,
    CompileError,
    IntegerSet,
    Mixed,
    Value,
    constant_int,
)

_NO_SIGNED_WRAP = arith.OverflowAttr(frozenset({"nsw"}))


def expand_map(b: Builder, map_: AffineMap, operands: Sequence[Mixed]) -> list[Value]:
    """The value of each result. Common subexpressions are computed once."""

    @cache
    def expand(expr: AffineExpr) -> Value:
        match expr:
            case AffineConstant(value):
                return arith.index_value(b, value)
            case AffineDim(position):
                return arith.index_value(b, operands[position])
            case AffineSymbol(position):
                return arith.index_value(b, operands[map_.num_dims + position])
            case AffineBinary("+", lhs, AffineBinary("*", rhs, AffineConstant(-1))):
                return b.value(arith.SubIOp(expand(lhs), expand(rhs)))
            case AffineBinary("+", lhs, rhs):
                return b.value(arith.AddIOp(expand(lhs), expand(rhs)))
            case AffineBinary("*", lhs, rhs):
                return b.value(arith.MulIOp(expand(lhs), expand(rhs), overflow=_NO_SIGNED_WRAP))
            case AffineBinary(operator, _, AffineConstant(by)) if by <= 0:
                raise CompileError(b.loc, f"{operator} by a non-positive value is not supported")
            case AffineBinary(operator, lhs, AffineConstant(by)):
                return divide(b, operator, expand(lhs), by)
        assert isinstance(expr, AffineBinary)
        return divide(b, expr.operator, expand(expr.lhs), expand(expr.rhs))

    return [expand(result) for result in map_.results]


def expand_min(b: Builder, map_: AffineMap, operands: Sequence[Mixed]) -> Value:
    """The least result, as in an upper bound."""
    return reduce(lambda x, y: b.value(arith.MinSIOp(x, y)), expand_map(b, map_, operands))


def expand_max(b: Builder, map_: AffineMap, operands: Sequence[Mixed]) -> Value:
    """The greatest result, as in a lower bound."""
    return reduce(lambda x, y: b.value(arith.MaxSIOp(x, y)), expand_map(b, map_, operands))


def expand_set(b: Builder, set_: IntegerSet, operands: Sequence[Mixed]) -> Value:
    """An i1 that says whether `operands` lie in `set_`."""
    if not set_.constraints:
        return arith.constant(b, I1, 1)
    rows = expand_map(b, AffineMap(set_.num_dims, set_.num_symbols, set_.constraints), operands)
    zero = arith.constant(b, INDEX, 0)
    tests = [
        b.value(arith.CmpIOp("eq" if is_equality else "sge", row, zero))
        for row, is_equality in zip(rows, set_.is_equality, strict=True)
    ]
    return reduce(lambda x, y: b.value(arith.AndIOp(x, y)), tests)


def divide(b: Builder, operator: AffineOperator, dividend: Value, by: Mixed) -> Value:
    """`floordiv`, `ceildiv` or `mod` by a positive number, for a dividend of either sign."""
    known = constant_int(by)
    if known is not None and known > 0 and known.bit_count() == 1 and operator != "ceildiv":
        if operator == "mod":
            return b.value(arith.AndIOp(dividend, arith.index_value(b, known - 1)))
        return b.value(arith.ShRSIOp(dividend, arith.index_value(b, known.bit_length() - 1)))
    divisor, zero = arith.index_value(b, by), arith.index_value(b, 0)
    remainder = b.value(arith.RemSIOp(dividend, divisor))
    # The hardware rounds towards zero, which is wrong just where the remainder has this sign.
    is_off = b.value(arith.CmpIOp("sgt" if operator == "ceildiv" else "slt", remainder, zero))
    if operator == "mod":
        truncated, correction = remainder, divisor
    else:
        truncated = b.value(arith.DivSIOp(dividend, divisor))
        correction = arith.index_value(b, 1 if operator == "ceildiv" else -1)
    corrected = b.value(arith.AddIOp(truncated, correction))
    return b.value(arith.SelectOp(is_off, corrected, truncated))


def expand_delinearize(b: Builder, op: DelinearizeIndexOp) -> list[Value]:
    rest, digits = op.linear_index, []
    for radix in reversed(op.effective_basis):
        digits.append(divide(b, "mod", rest, radix))
        rest = divide(b, "floordiv", rest, radix)
    return [rest, *reversed(digits)] if op.results else []


def expand_linearize(b: Builder, op: LinearizeIndexOp) -> Value:
    total, *digits = op.multi_index or [arith.index_value(b, 0)]
    for digit, radix in zip(digits, op.effective_basis, strict=True):
        scaled = arith.MulIOp(total, arith.index_value(b, radix), overflow=_NO_SIGNED_WRAP)
        total = b.value(arith.AddIOp(b.value(scaled), digit))
    return total

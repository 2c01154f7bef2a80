"""Folds of integer arithmetic."""

from __future__ import annotations

import operator
from collections.abc import Callable

from pyopt.dialects import arith
from pyopt.dialects.arith.folds.constants import (
    evaluate,
    evaluate_op,
    filled,
    signed_constant,
    unsigned_constant,
)
from pyopt.ir import (
    Folded,
    FoldResult,
    IntegerAttr,
    Operation,
    Value,
    constant_value,
    folds,
    splat_scalar,
)

_Binary = Callable[[int, int], int]
_Semantics = Callable[[IntegerAttr, IntegerAttr], int | None]


def _signed(function: _Binary) -> _Semantics:
    return lambda a, b: function(a.signed, b.signed)


def _unsigned(function: _Binary) -> _Semantics:
    return lambda a, b: function(a.unsigned, b.unsigned)


def _signed_division(function: _Binary) -> _Semantics:
    def divide(a: IntegerAttr, b: IntegerAttr) -> int | None:
        if not b.value:
            return None
        exact = function(a.signed, b.signed)
        return exact if exact < 1 << (a.type.width - 1) else None

    return divide


def _unsigned_division(function: _Binary) -> _Semantics:
    return lambda a, b: function(a.unsigned, b.unsigned) if b.value else None


def _shift(function: Callable[[IntegerAttr, int], int]) -> _Semantics:
    return lambda a, b: function(a, b.unsigned) if b.unsigned < a.type.width else None


def _ceil_quotient(a: int, b: int) -> int:
    return -(-a // b)


def _truncated_quotient(a: int, b: int) -> int:
    return a // b if (a < 0) == (b < 0) else _ceil_quotient(a, b)


_SEMANTICS: dict[type[Operation], _Semantics] = {
    arith.AddIOp: _signed(operator.add),
    arith.SubIOp: _signed(operator.sub),
    arith.MulIOp: _signed(operator.mul),
    arith.DivSIOp: _signed_division(_truncated_quotient),
    arith.CeilDivSIOp: _signed_division(_ceil_quotient),
    arith.FloorDivSIOp: _signed_division(operator.floordiv),
    arith.RemSIOp: _signed_division(lambda a, b: a - b * _truncated_quotient(a, b)),
    arith.DivUIOp: _unsigned_division(operator.floordiv),
    arith.CeilDivUIOp: _unsigned_division(_ceil_quotient),
    arith.RemUIOp: _unsigned_division(operator.mod),
    arith.AndIOp: _signed(operator.and_),
    arith.OrIOp: _signed(operator.or_),
    arith.XOrIOp: _signed(operator.xor),
    arith.ShLIOp: _shift(lambda a, count: a.signed << count),
    arith.ShRSIOp: _shift(lambda a, count: a.signed >> count),
    arith.ShRUIOp: _shift(lambda a, count: a.unsigned >> count),
    arith.MaxSIOp: _signed(max),
    arith.MinSIOp: _signed(min),
    arith.MaxUIOp: _unsigned(max),
    arith.MinUIOp: _unsigned(min),
}

_QUOTIENTS = (
    arith.DivSIOp,
    arith.DivUIOp,
    arith.CeilDivSIOp,
    arith.CeilDivUIOp,
    arith.FloorDivSIOp,
)
# The right operands that leave the left one unchanged, for ops that have no two-sided identity.
_RIGHT_IDENTITIES: dict[type[Operation], int] = {
    **dict.fromkeys((arith.SubIOp, arith.ShLIOp, arith.ShRSIOp, arith.ShRUIOp), 0),
    **dict.fromkeys(_QUOTIENTS, 1),
}
# Each op gives its right operand, whatever the left one is, if that is the other op's identity.
_ABSORBS_IDENTITY_OF: dict[type[Operation], type[Operation]] = {
    arith.MulIOp: arith.AddIOp,
    arith.AndIOp: arith.OrIOp,
    arith.OrIOp: arith.AndIOp,
    arith.MaxSIOp: arith.MinSIOp,
    arith.MinSIOp: arith.MaxSIOp,
    arith.MaxUIOp: arith.MinUIOp,
    arith.MinUIOp: arith.MaxUIOp,
}
_IDEMPOTENT = (
    arith.AndIOp,
    arith.OrIOp,
    arith.MaxSIOp,
    arith.MinSIOp,
    arith.MaxUIOp,
    arith.MinUIOp,
)


def fold_as(kind: type[Operation], op: Operation) -> FoldResult:
    """Folds `op`, which computes what the arith op `kind` does, by its operands alone."""
    lhs, rhs = op.operands
    if (right := splat_scalar(constant_value(rhs))) is not None:
        if right is arith.identity_of(kind, right.type):
            return lhs
        if kind in _RIGHT_IDENTITIES and right.value == _RIGHT_IDENTITIES[kind]:
            return lhs
        if kind in _ABSORBS_IDENTITY_OF and right is arith.identity_of(
            _ABSORBS_IDENTITY_OF[kind], right.type
        ):
            return rhs
        if kind in (arith.RemSIOp, arith.RemUIOp) and right.value == 1:
            return filled(lhs.type, 0)
    if lhs is rhs and kind in _IDEMPOTENT:
        return lhs
    if lhs is rhs and kind in (arith.SubIOp, arith.XOrIOp):
        return filled(lhs.type, 0)
    return evaluate_op(_SEMANTICS[kind], op)


@folds(*_SEMANTICS)
def fold_integer_binary(op: arith.IntegerBinaryOp) -> FoldResult:
    return fold_as(type(op), op)


def both_orders(op: Operation) -> tuple[tuple[Value, Value], tuple[Value, Value]]:
    lhs, rhs = op.operands
    return (lhs, rhs), (rhs, lhs)


def other_operand(value: Value, cls: type[Operation], known: Value) -> Value | None:
    """x, if `value` is the commutative op `cls` of `known` and x."""
    op = value.defined_by(cls)
    return next((x for first, x in both_orders(op) if first is known), None) if op else None


def complemented(value: Value) -> Value | None:
    """x, if `value` is x with every bit flipped."""
    xor = value.defined_by(arith.XOrIOp)
    return xor.lhs if xor and signed_constant(xor.rhs) == -1 else None


@folds(arith.AddIOp)
def undo_subtraction(op: arith.AddIOp) -> FoldResult:
    """(a - b) + b is a."""
    for first, second in both_orders(op):
        if (difference := first.defined_by(arith.SubIOp)) and difference.rhs is second:
            return difference.lhs
    return None


@folds(arith.SubIOp)
def undo_addition(op: arith.SubIOp) -> FoldResult:
    """(a + b) - b is a, and so is b - (b - a)."""
    if (difference := op.rhs.defined_by(arith.SubIOp)) and difference.lhs is op.lhs:
        return difference.rhs
    return other_operand(op.lhs, arith.AddIOp, op.rhs)


@folds(arith.DivSIOp, arith.DivUIOp)
def undo_multiplication(op: arith.DivSIOp | arith.DivUIOp) -> FoldResult:
    """(a * b) / b is a, if the product does not wrap."""
    product = op.lhs.defined_by(arith.MulIOp)
    if product is None or ("nsw" if op.is_signed else "nuw") not in product.overflow.flags:
        return None
    return other_operand(op.lhs, arith.MulIOp, op.rhs)


@folds(arith.XOrIOp)
def undo_exclusive_or(op: arith.XOrIOp) -> FoldResult:
    return other_operand(op.lhs, arith.XOrIOp, op.rhs) or other_operand(
        op.rhs, arith.XOrIOp, op.lhs
    )


@folds(*_IDEMPOTENT)
def skip_repeated_operand(op: arith.IntegerBinaryOp) -> FoldResult:
    """a & (a & b) is a & b."""
    return next((inner for inner, a in both_orders(op) if other_operand(inner, type(op), a)), None)


@folds(arith.AndIOp, arith.OrIOp)
def join_with_complement(op: arith.IntegerBinaryOp) -> FoldResult:
    if any(complemented(first) is second for first, second in both_orders(op)):
        return filled(op.result.type, 0 if isinstance(op, arith.AndIOp) else -1)
    return None


def _pair(first: Folded | None, second: Folded | None) -> FoldResult:
    return None if first is None or second is None else [first, second]


@folds(arith.AddUIExtendedOp)
def fold_carrying_sum(op: arith.AddUIExtendedOp) -> FoldResult:
    def carry(a: IntegerAttr, b: IntegerAttr) -> int:
        return (a.unsigned + b.unsigned) >> a.type.width

    if unsigned_constant(op.rhs) == 0:
        return _pair(op.lhs, filled(op.overflow.type, 0))
    total = evaluate_op(_SEMANTICS[arith.AddIOp], op)
    return _pair(total, evaluate(carry, op.operands, op.overflow.type))


@folds(arith.ExtendedProduct)
def fold_extended_product(op: arith.ExtendedProduct) -> FoldResult:
    is_signed = isinstance(op, arith.MulSIExtendedOp)

    def high_half(a: IntegerAttr, b: IntegerAttr) -> int:
        return (a.signed * b.signed if is_signed else a.unsigned * b.unsigned) >> a.type.width

    if unsigned_constant(op.rhs) == 0:
        return [op.rhs, op.rhs]
    if unsigned_constant(op.rhs) == 1 and not is_signed:
        return _pair(op.lhs, filled(op.high.type, 0))
    return _pair(evaluate_op(_SEMANTICS[arith.MulIOp], op), evaluate_op(high_half, op))

"""Folds of floating-point arithmetic."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial

from pyopt.dialects import arith
from pyopt.dialects.arith.folds.constants import ScalarFunction, evaluate_op, float_constant
from pyopt.dialects.arith.folds.exact import (
    exact_value,
    fraction_of,
    is_finite,
    is_nan,
    is_negative,
    nearest,
    rounded,
    with_sign,
)
from pyopt.ir import FloatAttr, FoldResult, Operation, folds


def _quotient(a: FloatAttr, b: FloatAttr) -> int | None:
    if exact_value(b) == 0:
        return nearest(a.type, math.copysign(math.inf, b.value) * _sign(a))
    return rounded(operator.truediv, a, b)


def _sign(number: FloatAttr) -> float:
    value = exact_value(number)
    return math.nan if is_nan(number) else (value > 0) - (value < 0)


def _remainder(a: FloatAttr, b: FloatAttr) -> int | None:
    if not is_finite(a) or is_nan(b) or exact_value(b) == 0:
        return nearest(a.type, math.nan)
    if not is_finite(b):
        return a.bits
    magnitude = nearest(a.type, abs(fraction_of(a)) % abs(fraction_of(b)))
    return None if magnitude is None else with_sign(FloatAttr(a.type, magnitude), is_negative(a))


def _extremum(choose: Callable[..., FloatAttr], keeps_nan: bool) -> ScalarFunction:
    def extremum(a: FloatAttr, b: FloatAttr) -> int:
        if is_nan(a) or is_nan(b):
            return a.bits if is_nan(a) == keeps_nan else b.bits
        return choose(a, b, key=lambda number: (exact_value(number), not is_negative(number))).bits

    return extremum


_EXTREMA: dict[type[Operation], ScalarFunction] = {
    arith.MaximumFOp: _extremum(max, keeps_nan=True),
    arith.MinimumFOp: _extremum(min, keeps_nan=True),
    arith.MaxNumFOp: _extremum(max, keeps_nan=False),
    arith.MinNumFOp: _extremum(min, keeps_nan=False),
}
_SEMANTICS: dict[type[Operation], ScalarFunction] = {
    arith.NegFOp: lambda a: with_sign(a, not is_negative(a)),
    arith.AddFOp: partial(rounded, operator.add),
    arith.SubFOp: partial(rounded, operator.sub),
    arith.MulFOp: partial(rounded, operator.mul),
    arith.DivFOp: _quotient,
    arith.RemFOp: _remainder,
    **_EXTREMA,
}
_RIGHT_IDENTITIES: dict[type[Operation], float] = {
    arith.AddFOp: -0.0,
    arith.SubFOp: 0.0,
    arith.MulFOp: 1,
    arith.DivFOp: 1,
    arith.MaximumFOp: -math.inf,
    arith.MinimumFOp: math.inf,
}


@folds(*_SEMANTICS)
def fold_float_constants(op: Operation) -> FoldResult:
    return evaluate_op(_SEMANTICS[type(op)], op)


@folds(*_RIGHT_IDENTITIES)
def drop_identity(op: arith.FloatBinaryOp) -> FoldResult:
    right, identity = float_constant(op.rhs), _RIGHT_IDENTITIES[type(op)]
    if right is None or exact_value(right) != identity:
        return None
    has_right_sign = is_negative(right) == (math.copysign(1, identity) < 0)
    return op.lhs if has_right_sign or "nsz" in op.fastmath.flags else None


@folds(arith.MaxNumFOp, arith.MinNumFOp)
def drop_nan(op: arith.FloatBinaryOp) -> FoldResult:
    return op.lhs if (right := float_constant(op.rhs)) and is_nan(right) else None


@folds(*_EXTREMA)
def drop_repeated_operand(op: arith.FloatBinaryOp) -> FoldResult:
    return op.lhs if op.lhs is op.rhs else None


@folds(arith.MulFOp)
def multiply_by_zero(op: arith.MulFOp) -> FoldResult:
    right = float_constant(op.rhs)
    is_zero = right is not None and exact_value(right) == 0
    return op.rhs if is_zero and {"nnan", "nsz"} <= op.fastmath.flags else None


@folds(arith.NegFOp)
def cancel_negations(op: arith.NegFOp) -> FoldResult:
    inner = op.operand.defined_by(arith.NegFOp)
    return inner.operand if inner else None

"""Interval arithmetic on floats, as far as it tells what may be zero, infinite or NaN."""

from __future__ import annotations

import math as floats
import sys
from collections.abc import Callable, Iterable
from itertools import product
from math import inf
from operator import mul, truediv
from typing import NamedTuple

from pyopt.autodiff.marks import rounded_type
from pyopt.dialects import arith, math
from pyopt.dialects import complex as cx
from pyopt.ir import FloatAttr, FloatType, Operation, ScalarAttr, constant_value, splat_scalar


class Interval(NamedTuple):
    low: float
    high: float
    may_be_nan: bool = False

    @property
    def may_be_infinite(self) -> bool:
        return self.low == -inf or self.high == inf

    @property
    def is_finite(self) -> bool:
        return not self.may_be_nan and not self.may_be_infinite

    @property
    def may_be_zero(self) -> bool:
        return self.low <= 0 <= self.high

    @property
    def is_safe_divisor(self) -> bool:
        """Whether zero over it is zero."""
        return not self.may_be_nan and not self.may_be_zero


ANYTHING = Interval(-inf, inf, may_be_nan=True)


def finite_numbers(type_: FloatType) -> Interval:
    format_ = type_.format
    if format_.bias >= sys.float_info.max_exp:
        return Interval(-sys.float_info.max, sys.float_info.max)
    largest = (2 - 2.0**-format_.fraction_bits) * 2.0**format_.bias
    return Interval(-largest, largest)


def union(*intervals: Interval) -> Interval:
    return _spanning((end for i in intervals for end in i[:2]), *intervals)


def _spanning(ends: Iterable[float], *operands: Interval, may_be_nan: bool = False) -> Interval:
    listed = list(ends)
    if any(map(floats.isnan, listed)):
        return ANYTHING
    return Interval(min(listed), max(listed), may_be_nan or any(i.may_be_nan for i in operands))


def _negation(x: Interval) -> Interval:
    return Interval(-x.high, -x.low, x.may_be_nan)


def _magnitude(x: Interval) -> Interval:
    return _spanning((abs(x.low), abs(x.high), *[0] * x.may_be_zero), x)


def _sum(x: Interval, y: Interval) -> Interval:
    may_cancel = (x.high, y.low) == (inf, -inf) or (x.low, y.high) == (-inf, inf)
    return _spanning((x.low + y.low, x.high + y.high), x, y, may_be_nan=may_cancel)


def _product(x: Interval, y: Interval) -> Interval:
    is_undefined = (x.may_be_zero and y.may_be_infinite) or (y.may_be_zero and x.may_be_infinite)
    return ANYTHING if is_undefined else _at_corners(mul, x, y)


def _at_corners(function: Callable[[float, float], float], x: Interval, y: Interval) -> Interval:
    return _spanning((function(a, b) for a, b in product(x[:2], y[:2])), x, y)


def _rising(function: Callable[[float], float], least: float = -inf) -> Callable[..., Interval]:
    return lambda x: ANYTHING if x.low < least else _spanning(map(function, x[:2]), x)


def _exp(x: float) -> float:
    return inf if x >= floats.log(sys.float_info.max) else floats.exp(x)


def _wave(x: Interval) -> Interval:
    return Interval(-1, 1, not x.is_finite)


def _converted_integer(_: Interval) -> Interval:
    return Interval(-(2.0**64), 2.0**64)


# An op whose slope may be infinite where its value is finite, such as `cbrt`, must not be listed.
_RULES: dict[type[Operation], Callable[..., Interval]] = {
    arith.NegFOp: _negation,
    arith.AddFOp: _sum,
    arith.SubFOp: lambda x, y: _sum(x, _negation(y)),
    arith.MulFOp: _product,
    arith.DivFOp: lambda x, y: ANYTHING if y.may_be_zero else _at_corners(truediv, x, y),
    arith.MaximumFOp: lambda x, y: _at_corners(max, x, y),
    arith.MinimumFOp: lambda x, y: _at_corners(min, x, y),
    arith.SelectOp: lambda _, x, y: union(x, y),
    **dict.fromkeys((arith.MaxNumFOp, arith.MinNumFOp, arith.ExtFOp, arith.TruncFOp), union),
    **dict.fromkeys((arith.SIToFPOp, arith.UIToFPOp), _converted_integer),
    math.AbsFOp: _magnitude,
    math.CopySignOp: lambda x, _: union(x, _negation(x)),
    math.SqrtOp: _rising(floats.sqrt, least=0),
    math.ExpOp: _rising(_exp),
    math.LogOp: _rising(floats.log, least=sys.float_info.min),
    math.Log1pOp: _rising(floats.log1p, least=0),
    math.TanhOp: _rising(floats.tanh),
    math.AtanOp: _rising(floats.atan),
    math.ErfOp: _rising(floats.erf),
    **dict.fromkeys((math.SinOp, math.CosOp), _wave),
}


def interval_of(op: Operation, operands: list[Interval]) -> Interval:
    """Bounds the result of a constant or an elementwise op; of a complex one, both parts."""
    if isinstance(op, cx.ConstantOp):
        return _spanning(part.value for part in op.value.elements if isinstance(part, ScalarAttr))
    if isinstance(op, cx.NegOp | cx.ConjOp | cx.ReOp | cx.ImOp | cx.CreateOp):
        return union(*operands, *map(_negation, operands))
    if not op.results or not isinstance(type_ := rounded_type(op), FloatType):
        return ANYTHING
    if (attribute := constant_value(op.results[0])) is not None:
        number = splat_scalar(attribute)
        return _spanning([number.value]) if isinstance(number, FloatAttr) else finite_numbers(type_)
    if isinstance(op, arith.MulFOp) and op.lhs is op.rhs:
        exact = _spanning((end * end for end in _magnitude(operands[0])[:2]), operands[0])
    elif type(op) in _RULES:
        exact = _RULES[type(op)](*operands)
    else:
        return ANYTHING
    # Overflow and underflow widen it.
    largest, least = finite_numbers(type_).high, 2.0 ** (1 - type_.format.bias)
    low = -inf if exact.low < -largest else 0 if 0 < exact.low <= least else exact.low
    high = inf if exact.high > largest else 0 if -least <= exact.high < 0 else exact.high
    return Interval(low, high, exact.may_be_nan)

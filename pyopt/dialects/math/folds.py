"""Folds of the math dialect."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from fractions import Fraction
from functools import cache, partial
from math import ceil, floor, isinf, trunc

from pyopt.dialects import math
from pyopt.dialects.arith.folds.constants import ScalarFunction, evaluate_op
from pyopt.dialects.arith.folds.exact import (
    fraction_of,
    is_finite,
    is_nan,
    is_negative,
    nearest,
    with_sign,
)
from pyopt.ir import BF16, F16, F32, F64, FloatAttr, FoldResult, IntegerAttr, Operation, folds

_LIBM_OPS: tuple[type[Operation], ...] = (*math.NAMED_AS_IN_C, math.SqrtOp)


@cache
def _libm_function(name: str, arity: int, is_double: bool) -> Callable[..., float]:
    number = ctypes.c_double if is_double else ctypes.c_float
    prototype = ctypes.CFUNCTYPE(number, *[number] * arity)
    return prototype((name if is_double else f"{name}f", ctypes.CDLL(None)))


def _call_libm(name: str, *operands: FloatAttr) -> int | None:
    """Compiled code calls the same function, so folding changes no bit of the result."""
    type_ = operands[0].type
    if type_ not in (F16, BF16, F32, F64):
        return None
    function = _libm_function(name, len(operands), type_ is F64)
    return nearest(type_, function(*(operand.value for operand in operands)))


def _power(base: FloatAttr, exponent: FloatAttr) -> int | None:
    if exponent.value == 2 and base.type in (F16, BF16, F32, F64):  # as compiled code does
        return nearest(base.type, base.value * base.value)
    return _call_libm("pow", base, exponent)


def _to_whole(choose: Callable[[Fraction], int]) -> ScalarFunction:
    def to_whole(number: FloatAttr) -> int | None:
        if not is_finite(number):
            return number.bits
        bits = nearest(number.type, Fraction(choose(fraction_of(number))))
        return (
            None if bits is None else with_sign(FloatAttr(number.type, bits), is_negative(number))
        )

    return to_whole


def _is_normal(number: FloatAttr) -> bool:
    least = Fraction(2) ** (number.type.format.signed - number.type.format.bias)
    return is_finite(number) and abs(fraction_of(number)) >= least


def _trailing_zeros(number: IntegerAttr) -> int:
    return (number.signed & -number.signed).bit_length() - 1 if number.value else number.type.width


def _integer_power(base: IntegerAttr, power: IntegerAttr) -> int | None:
    if power.signed >= 0 or abs(base.signed) == 1:
        return pow(base.signed, abs(power.signed), 1 << base.type.width)
    return 0 if base.value else None


_SEMANTICS: dict[type[Operation], ScalarFunction] = {
    **{cls: partial(_call_libm, cls.name.removeprefix("math.")) for cls in _LIBM_OPS},
    math.PowFOp: _power,
    math.AbsFOp: lambda a: with_sign(a, negative=False),
    math.CopySignOp: lambda a, b: with_sign(a, is_negative(b)),
    math.CeilOp: _to_whole(ceil),
    math.FloorOp: _to_whole(floor),
    math.TruncOp: _to_whole(trunc),
    math.RoundEvenOp: _to_whole(round),
    math.RoundOp: _to_whole(lambda value: floor(abs(value) + Fraction(1, 2))),
    math.IsFiniteOp: is_finite,
    math.IsInfOp: lambda a: not is_finite(a) and isinf(a.value),
    math.IsNaNOp: is_nan,
    math.IsNormalOp: _is_normal,
    math.AbsIOp: lambda a: abs(a.signed),
    math.CountLeadingZerosOp: lambda a: a.type.width - a.unsigned.bit_length(),
    math.CountTrailingZerosOp: _trailing_zeros,
    math.CtPopOp: lambda a: a.unsigned.bit_count(),
    math.IPowIOp: _integer_power,
}


@folds(*_SEMANTICS)
def fold_constants(op: Operation) -> FoldResult:
    return evaluate_op(_SEMANTICS[type(op)], op)

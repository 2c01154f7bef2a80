"""Floating-point arithmetic in any format: computed exactly, then rounded once."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from pyopt.ir import FloatAttr, FloatType, Type, bit_width


def is_finite(number: FloatAttr) -> bool:
    return number.type.format.is_finite(number.bits)


def is_nan(number: FloatAttr) -> bool:
    return math.isnan(number.value)


def is_negative(number: FloatAttr) -> bool:
    """Whether the sign bit is set, as it is in -0."""
    return math.copysign(1, number.value) < 0


def fraction_of(number: FloatAttr) -> Fraction:
    """The value of a finite number."""
    return Fraction(*number.type.format.decode_ratio(number.bits))


def exact_value(number: FloatAttr) -> Fraction | float:
    """A float only for infinities and NaN."""
    return fraction_of(number) if is_finite(number) else number.value


def nearest(type_: FloatType, value: Fraction | float) -> int | None:
    """The bit pattern nearest to `value`; None if the format has none that can stand for it."""
    format_ = type_.format
    largest = format_.decode(format_.magnitude_mask) if format_.nan == "none" else None
    if largest is not None and not -largest <= value <= largest:
        return None
    if not format_.signed and not value > 0:
        return None
    if isinstance(value, float):
        return format_.encode(value)
    return format_.encode_ratio(value < 0, abs(value.numerator), value.denominator)


def rounded(function: Callable[..., Any], *operands: FloatAttr) -> int | None:
    """IEEE's result for `function`, which must work on both fractions and floats."""
    type_ = operands[0].type
    if all(map(is_finite, operands)) and (exact := function(*map(fraction_of, operands))):
        return nearest(type_, exact)
    # What remains gives a zero, an infinity or NaN, and depends only on the operands' signs.
    return nearest(type_, function(*map(_unit_magnitude, operands)))


def _unit_magnitude(number: FloatAttr) -> float:
    is_ordinary = is_finite(number) and fraction_of(number)
    return math.copysign(1, number.value) if is_ordinary else number.value


def with_sign(number: FloatAttr, negative: bool) -> int | None:
    format_ = number.type.format
    if not format_.signed:
        return None
    magnitude = number.bits & format_.magnitude_mask
    if format_.nan == "negative_zero" and not magnitude:
        return number.bits
    return magnitude | negative << (format_.width - 1)


def holds_every(wide: Type, narrow: Type) -> bool:
    """Whether each value of the float type `narrow` is also one of `wide`."""
    assert isinstance(wide, FloatType) and isinstance(narrow, FloatType)
    big, small = wide.format, narrow.format
    has_range = big.exponent_bits >= small.exponent_bits + (small.nan != "ieee")
    return big.nan == "ieee" and has_range and big.fraction_bits >= small.fraction_bits


def is_exact_conversion(source: Type, target: Type, is_signed: bool) -> bool:
    """Whether the float type `target` holds each value of the integer type `source`."""
    assert isinstance(target, FloatType)
    format_, digits = target.format, bit_width(source) - is_signed
    return format_.nan == "ieee" and digits <= min(format_.fraction_bits + 1, format_.bias)

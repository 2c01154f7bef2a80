"""Exponentials and hyperbolic functions. Each writes its argument as n ln(2) + r."""

from __future__ import annotations

import math

from pyopt.backend.fast_math.coefficients import EXP, EXPM1, LN2, SINH
from pyopt.backend.fast_math.lanes import Lanes

_LN2 = math.log(2)


def _expm1_near_zero(r: Lanes, table: dict[str, tuple[float, ...]]) -> Lanes:
    return r.polynomial(table[r.value.element]).times_plus(r * r, r)


def _reduced(x: Lanes, bias: int) -> tuple[Lanes, Lanes]:
    """An integer whose lowest bits are n + `bias`, and r."""
    biased = x.times_plus(1 / _LN2, x.rounder + bias)
    n, r = biased - (x.rounder + bias), x
    for piece in LN2[x.value.element]:
        r = n.times_plus(-piece, r)
    return biased.bits, r


def _power_of_two(biased_exponent: Lanes) -> Lanes:
    return (biased_exponent << biased_exponent.format.fraction_bits).as_float


def _clamped(x: Lanes, unit: float) -> Lanes:
    """To the range beyond which 2^(x / `unit`) rounds to zero or infinity."""
    bias = x.format.bias
    return x.at_least(-(bias + x.format.fraction_bits + 1) * unit).at_most((bias + 3) * unit)


def _scaled_exp(twice_biased: Lanes, r: Lanes) -> Lanes:
    """2^n comes as two normal factors, so that the last product overflows and underflows."""
    half = twice_biased >> 1
    first, second = _power_of_two(half), _power_of_two(twice_biased - half)
    return _expm1_near_zero(r, EXP).times_plus(first, first) * second


def exp(x: Lanes) -> Lanes:
    return _scaled_exp(*_reduced(_clamped(x, _LN2), 2 * x.format.bias))


def exp_of_sum(x: Lanes, small: Lanes) -> Lanes:
    """exp(x + small), where the sum has more bits than one number holds."""
    biased, r = _reduced(_clamped(x, _LN2), 2 * x.format.bias)
    return _scaled_exp(biased, r + small)


def exp2(x: Lanes) -> Lanes:
    x, rounder = _clamped(x, 1), x.rounder + 2 * x.format.bias
    biased = x + rounder
    return _scaled_exp(biased.bits, (x - (biased - rounder)) * _LN2)


def expm1(x: Lanes) -> Lanes:
    """Computes half of it, since 2^n may overflow where the result does not."""
    fraction_bits, bias = x.format.fraction_bits, x.format.bias
    clamped = x.at_least(-(fraction_bits + 3) * _LN2).at_most((bias + 1.25) * _LN2)
    biased, r = _reduced(clamped, bias - 1)
    scale = _power_of_two(biased)
    half = _expm1_near_zero(r, EXPM1).times_plus(scale, scale - 0.5)
    return (half + half).unless(abs(x).compare("olt", 2.0 ** -(fraction_bits + 2)), x)


def _half_exp(x: Lanes) -> Lanes:
    """exp(|x|) / 2, which is finite a little longer than exp is."""
    return _scaled_exp(*_reduced(_clamped(abs(x), _LN2), 2 * x.format.bias - 1))


def cosh(x: Lanes) -> Lanes:
    half = _half_exp(x)
    return half + x.like(0.25) / half


def sinh(x: Lanes) -> Lanes:
    half = _half_exp(x)
    large = half - x.like(0.25) / half
    return large.unless(abs(x).compare("olt", 1), x.odd_polynomial(SINH)).with_sign_of(x)


def tanh(x: Lanes) -> Lanes:
    """tanh(x) = e / (e + 2), where e = exp(2 x) - 1."""
    magnitude = abs(x).at_most((x.format.fraction_bits + 5) * _LN2 / 2)  # there it rounds to 1
    rounder = x.rounder + x.format.bias
    biased = magnitude.times_plus(2 / _LN2, rounder)
    # One term of ln(2) is enough: tanh flattens faster than the error grows.
    r = (biased - rounder).times_plus(-_LN2, magnitude + magnitude)
    scale = _power_of_two(biased.bits)
    e = _expm1_near_zero(r, EXPM1).times_plus(scale, scale - 1)
    sign = x.bits & -(1 << x.value.width - 1)
    return ((e / (e + 2)).bits | sign).as_float

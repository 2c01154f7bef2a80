"""exp, tanh and log, without a branch."""

from __future__ import annotations

import math

from pyopt.backend.fast_math.coefficients import EXP, EXPM1, LN2, LOG
from pyopt.backend.fast_math.lanes import Lanes

_LOG2_E = 1 / math.log(2)


def _expm1_near_zero(r: Lanes, table: dict[str, tuple[float, ...]]) -> Lanes:
    return r.polynomial(table[r.value.element]).times_plus(r * r, r)


def exp(x: Lanes) -> Lanes:
    """exp(x) = 2^n exp(r), where x = n ln(2) + r."""
    fraction_bits, bias = x.format.fraction_bits, x.format.bias
    # Beyond these bounds the result rounds to zero or infinity.
    x = x.at_least(-(bias + fraction_bits + 1) / _LOG2_E).at_most((bias + 2) / _LOG2_E)
    rounder = x.rounder + 2 * bias
    biased = x.times_plus(_LOG2_E, rounder)
    n, r = biased - rounder, x
    for piece in LN2[x.value.element]:
        r = n.times_plus(-piece, r)
    # 2^n as two normal factors, so that the last product overflows and underflows properly.
    half = biased.bits >> 1
    first, second = ((part << fraction_bits).as_float for part in (half, biased.bits - half))
    return _expm1_near_zero(r, EXP).times_plus(first, first) * second


def tanh(x: Lanes) -> Lanes:
    """tanh(x) = e / (e + 2), where e = exp(2 x) - 1."""
    fraction_bits = x.format.fraction_bits
    magnitude = abs(x).at_most((fraction_bits + 5) / _LOG2_E / 2)  # from there on it rounds to 1
    rounder = x.rounder + x.format.bias
    biased = magnitude.times_plus(2 * _LOG2_E, rounder)
    # One term of ln(2) is enough: tanh flattens faster than the error grows.
    r = (biased - rounder).times_plus(-math.log(2), magnitude + magnitude)
    scale = (biased.bits << fraction_bits).as_float
    e = _expm1_near_zero(r, EXPM1).times_plus(scale, scale - 1)
    sign = x.bits & -(1 << x.value.width - 1)
    return ((e / (e + 2)).bits | sign).as_float


def log(x: Lanes) -> Lanes:
    """log(x) = n ln(2) + log(1 + f), where x = 2^n (1 + f) and 1 + f is within sqrt(2) of 1."""
    format_, element = x.format, x.value.element
    fraction_bits = format_.fraction_bits
    is_subnormal = x.compare("olt", 2.0 ** (1 - format_.bias))
    normal = x * x.like(1).unless(is_subnormal, 2.0**fraction_bits)
    root_half = format_.encode(math.sqrt(0.5))
    shifted = normal.bits + (format_.encode(1) - root_half)
    f = ((shifted & (1 << fraction_bits) - 1) + root_half).as_float - 1
    # The exponent becomes a float without a conversion, which AVX2 lacks for 64 bits.
    biased = (shifted >> fraction_bits | format_.encode(x.rounder)).as_float
    bias = x.rounder + format_.bias
    n = biased - x.like(bias).unless(is_subnormal, bias + fraction_bits)
    s = f / (f + 2)
    z = s * s
    high, low = LN2[element]
    # With 2 s = f - s f, the largest term is exact.
    small = z.polynomial(LOG[element]).times_plus(z, f * -1).times_plus(s, n * low)
    result = n.times_plus(high, f + small)
    result = result.unless(x.compare("oeq", math.inf), math.inf)
    return result.unless(x.compare("oeq", 0), -math.inf).unless(x.compare("ult", 0), math.nan)

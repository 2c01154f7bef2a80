"""Logarithms, and the inverse hyperbolic functions that follow from them."""

from __future__ import annotations

import math

from pyopt.backend.fast_math.coefficients import LN2, LOG, LOG10_E, LONG_LOG
from pyopt.backend.fast_math.lanes import Lanes


def _decomposed(x: Lanes) -> tuple[Lanes, Lanes]:
    """n and f, such that x = 2^n (1 + f) and 1 + f is within a factor of sqrt(2) of 1."""
    format_ = x.format
    fraction_bits = format_.fraction_bits
    is_subnormal = x.compare("olt", 2.0 ** (1 - format_.bias))
    normal = x * x.like(1).unless(is_subnormal, 2.0**fraction_bits)
    root_half = format_.encode(math.sqrt(0.5))
    shifted = normal.bits + (format_.encode(1) - root_half)
    f = ((shifted & (1 << fraction_bits) - 1) + root_half).as_float - 1
    # The exponent becomes a float without a conversion, which AVX2 lacks for 64 bits.
    biased = (shifted >> fraction_bits | format_.encode(x.rounder)).as_float
    bias = x.rounder + format_.bias
    return biased - x.like(bias).unless(is_subnormal, bias + fraction_bits), f


def _log1p_near_zero(f: Lanes, tiny_addend: Lanes) -> Lanes:
    s = f / (f + 2)
    z = s * s
    # With 2 s = f - s f, the largest term is exact.
    return f + z.polynomial(LOG[f.value.element]).times_plus(z, f * -1).times_plus(s, tiny_addend)


def _natural(x: Lanes, tiny_addend: Lanes) -> Lanes:
    (n, f), (high, low) = _decomposed(x), LN2[x.value.element]
    return with_limits(x, n.times_plus(high, _log1p_near_zero(f, n.times_plus(low, tiny_addend))))


def with_limits(x: Lanes, result: Lanes) -> Lanes:
    """`result`, or the logarithm of `x` where that is not finite."""
    result = result.unless(x.compare("oeq", math.inf), math.inf)
    return result.unless(x.compare("oeq", 0), -math.inf).unless(x.compare("ult", 0), math.nan)


def log(x: Lanes) -> Lanes:
    return _natural(x, x.like(-0.0))


def log2(x: Lanes) -> Lanes:
    """Exact at powers of two."""
    n, f = _decomposed(x)
    return with_limits(x, _log1p_near_zero(f, x.like(-0.0)).times_plus(1 / math.log(2), n))


def log1p(x: Lanes) -> Lanes:
    """What the sum 1 + x loses comes back by the derivative of log."""
    total = x + 1
    return _natural(total, (x - (total - 1)) / total).unless(total.compare("oeq", 1), x)


def _exact_sum(large: Lanes, small: Lanes) -> tuple[Lanes, Lanes]:
    """The rounded sum, and what the rounding lost."""
    total = large + small
    return total, (large - total) + small


def long_log(x: Lanes) -> tuple[Lanes, Lanes]:
    """The logarithm of a positive finite number as a head and a rest, with a quarter more bits."""
    (n, f), (high, low) = _decomposed(x), LN2[x.value.element]
    # s = f / (2 + f) has a head so short that its cube, times that of 2/3, is exact.
    short = (x.format.fraction_bits + 1) // 4
    two_thirds = math.floor(2 / 3 * 2**short) / 2**short
    inverse = x.like(1) / (f + 2)
    s = f * inverse
    head = s.head(short)
    rest = ((f - head * 2) - head * f.head() - head * (f - f.head())) * inverse
    z, cube = s * s, head * head * head
    tail = z.polynomial(LONG_LOG[x.value.element]) * (z * z * s)
    tail = (rest * (2 / 3)).times_plus((s + head).times_plus(head, z), tail)
    tail = cube.times_plus((2 - 3 * two_thirds) / 3, n.times_plus(low, tail))
    series, lost_first = _exact_sum(head * 2, cube * two_thirds)
    total, lost_second = _exact_sum(n * high, series)
    small = rest.times_plus(2, tail + (lost_first + lost_second))
    leading = (total + small).head()
    return leading, (total - leading) + small


def log10(x: Lanes) -> Lanes:
    """Exact at powers of ten."""
    (head, rest), (high, low) = long_log(x), LOG10_E[x.value.element]
    return with_limits(x, head.times_plus(high, head.times_plus(low, rest * (high + low))))


def _log1p_or_log_twice(argument: Lanes, x: Lanes) -> Lanes:
    """log(1 + argument), for an argument that nears 2 x but overflows too early."""
    is_huge = x.compare("ogt", 2.0 ** (x.format.fraction_bits + 2))
    return log1p(argument.unless(is_huge, x)) + x.like(-0.0).unless(is_huge, math.log(2))


def asinh(x: Lanes) -> Lanes:
    square = x * x
    return _log1p_or_log_twice(abs(x) + square / ((square + 1).sqrt() + 1), abs(x)).with_sign_of(x)


def acosh(x: Lanes) -> Lanes:
    excess = x - 1
    result = _log1p_or_log_twice(excess + excess.times_plus(excess, excess * 2).sqrt(), x)
    return result.unless(x.compare("olt", 1), math.nan)


def atanh(x: Lanes) -> Lanes:
    return (log1p(abs(x) * 2 / (x.like(1) - abs(x))) * 0.5).with_sign_of(x)

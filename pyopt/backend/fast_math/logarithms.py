"""Logarithms, without a branch. Each writes its argument as 2^n (1 + f), with f near zero."""

from __future__ import annotations

import math

from pyopt.backend.fast_math.coefficients import LN2, LOG
from pyopt.backend.fast_math.lanes import Lanes


def _decomposed(x: Lanes) -> tuple[Lanes, Lanes]:
    """n and f, such that 1 + f is within a factor of sqrt(2) of 1."""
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
    return _with_limits(x, n.times_plus(high, _log1p_near_zero(f, n.times_plus(low, tiny_addend))))


def _with_limits(x: Lanes, result: Lanes) -> Lanes:
    result = result.unless(x.compare("oeq", math.inf), math.inf)
    return result.unless(x.compare("oeq", 0), -math.inf).unless(x.compare("ult", 0), math.nan)


def log(x: Lanes) -> Lanes:
    return _natural(x, x.like(-0.0))


def log2(x: Lanes) -> Lanes:
    """Exact at powers of two."""
    n, f = _decomposed(x)
    return _with_limits(x, _log1p_near_zero(f, x.like(-0.0)).times_plus(1 / math.log(2), n))


def log1p(x: Lanes) -> Lanes:
    """What the sum 1 + x loses comes back by the derivative of log."""
    total = x + 1
    return _natural(total, (x - (total - 1)) / total).unless(total.compare("oeq", 1), x)

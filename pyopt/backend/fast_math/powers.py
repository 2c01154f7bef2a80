"""Powers with a small constant exponent, as products and at most one root."""

from __future__ import annotations

import math

from pyopt.backend.fast_math.lanes import Lanes

_LARGEST_EXPONENT = 32  # the error grows with it


def is_cheap_exponent(exponent: float) -> bool:
    return abs(exponent) <= _LARGEST_EXPONENT and (2 * exponent).is_integer()


def constant_power(x: Lanes, exponent: float) -> Lanes:
    whole, power = int(abs(exponent)), x.like(1)
    if not exponent.is_integer():
        # Unlike sqrt, pow takes -0 and -infinity for their magnitudes.
        x = x.unless(x.compare("oeq", -math.inf), math.inf).unless(x.compare("oeq", 0), 0)
        power = x.holding(x.code.intrinsic("sqrt", x.value))
    for bit in range(whole.bit_length()):
        x = x * x if bit else x
        power = power * x if whole >> bit & 1 else power
    return x.like(1) / power if exponent < 0 else power

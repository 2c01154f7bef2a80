"""Powers and cube roots. A small constant exponent takes products and at most one root."""

from __future__ import annotations

import math

from pyopt.backend.fast_math.exponentials import exp, exp_of_sum
from pyopt.backend.fast_math.lanes import Lanes
from pyopt.backend.fast_math.logarithms import log, long_log, with_limits
from pyopt.backend.llvm.values import Val

_LARGEST_EXPONENT = 32  # the error grows with it


def is_cheap_exponent(exponent: float) -> bool:
    return abs(exponent) <= _LARGEST_EXPONENT and (2 * exponent).is_integer()


def constant_power(x: Lanes, exponent: float) -> Lanes:
    whole, product = int(abs(exponent)), x.like(1)
    if not exponent.is_integer():
        # Unlike sqrt, pow takes -0 and -infinity for their magnitudes.
        x = x.unless(x.compare("oeq", -math.inf), math.inf).unless(x.compare("oeq", 0), 0)
        product = x.sqrt()
    for bit in range(whole.bit_length()):
        x = x * x if bit else x
        product = product * x if whole >> bit & 1 else product
    return x.like(1) / product if exponent < 0 else product


def _positive_power(x: Lanes, y: Lanes) -> Lanes:
    """exp(y log x). The product needs more bits than the result, since exp magnifies its error."""
    if x.value.element == "float":
        return exp(y.converted("double") * log(x.converted("double"))).converted("float")
    head, rest = long_log(x)
    rough = y * with_limits(x, head)
    is_out_of_range = abs(rough).compare("ugt", 1000)
    small = (y - y.head()).times_plus(head, y * rest).unless(is_out_of_range, 0)
    return exp_of_sum((y.head() * head).unless(is_out_of_range, rough), small)


def power(x: Lanes, y: Lanes) -> Lanes:
    def is_whole(number: Lanes) -> Val:
        return number.compare("oeq", x.holding(x.code.intrinsic("rint", number.value)))

    magnitude = _positive_power(abs(x), y.unless(abs(x).compare("oeq", 1), 0))
    for_whole = magnitude.with_sign_of(x).unless(is_whole(y * 0.5), magnitude)
    has_no_root = x.unless(x.compare("oeq", -math.inf), 0).compare("olt", 0)
    result = magnitude.unless(has_no_root, math.nan).unless(is_whole(y), for_whole)
    return result.unless(y.compare("oeq", 0), 1)


def cbrt(x: Lanes) -> Lanes:
    """A step of Newton's method restores the bits that the logarithm has lost."""
    guess = exp(log(abs(x)) * (1 / 3)).with_sign_of(x)
    root = (x / (guess * guess) - guess).times_plus(1 / 3, guess)
    return root.unless((x + x).compare("oeq", x), x)

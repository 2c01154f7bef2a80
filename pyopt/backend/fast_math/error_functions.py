"""erf and erfc."""

from __future__ import annotations

from pyopt.backend.fast_math.coefficients import ERF, ERF_TAIL, ERFC
from pyopt.backend.fast_math.exponentials import exp, exp_of_sum
from pyopt.backend.fast_math.lanes import Lanes


def _scaled_erfc(x: Lanes, table: dict[str, tuple[float, ...]]) -> Lanes:
    """erfc(x) exp(x^2)"""
    inverse = x.like(1) / (x + 3)
    return (x * 2).times_plus(inverse, -1).polynomial(table[x.value.element]) * inverse


def erf(x: Lanes) -> Lanes:
    magnitude = abs(x).at_most(6)  # there it rounds to 1
    square = magnitude * magnitude
    small = square.polynomial(ERF[x.value.element]).times_plus(magnitude, magnitude)
    large = x.like(1) - exp(-square) * _scaled_erfc(magnitude, ERF_TAIL)
    return large.unless(magnitude.compare("olt", 1), small).with_sign_of(x)


def erfc(x: Lanes) -> Lanes:
    magnitude = abs(x).at_most(28)  # there it rounds to 0
    head = magnitude.head()
    rest = (head - magnitude) * (head + magnitude)
    square = head * head - rest
    bell = exp_of_sum(-square, (square - head * head) + rest)
    tail = bell * _scaled_erfc(magnitude, ERFC)
    return tail.unless(x.compare("olt", 0), x.like(2) - tail)

"""The inverse trigonometric functions."""

from __future__ import annotations

import math

from pyopt.backend.fast_math.coefficients import ASIN, ATAN
from pyopt.backend.fast_math.lanes import Lanes


def _small_asin(x: Lanes) -> Lanes:
    """asin |x| up to 1/2, and beyond that acos(|x|) / 2."""
    halved = abs(x).times_plus(-0.5, 0.5).sqrt()
    return halved.unless(abs(x).compare("ole", 0.5), abs(x)).odd_polynomial(ASIN)


def asin(x: Lanes) -> Lanes:
    small = _small_asin(x)
    large = small.times_plus(-2, math.pi / 2)
    return large.unless(abs(x).compare("ole", 0.5), small).with_sign_of(x)


def acos(x: Lanes) -> Lanes:
    small = _small_asin(x).with_sign_of(x)
    large = small.times_plus(2, x.like(0).unless(x.compare("olt", 0), math.pi))
    return large.unless(abs(x).compare("ole", 0.5), x.like(math.pi / 2) - small)


def atan(x: Lanes) -> Lanes:
    return _in_first_quadrant(abs(x), x.like(1)).with_sign_of(x)


def _in_first_quadrant(rise: Lanes, run: Lanes) -> Lanes:
    """Measures the angle from the nearest of the two axes and the diagonal."""
    is_flat, is_steep = (rise + rise).compare("ole", run), rise.compare("ogt", run + run)
    across = (rise - run).unless(is_flat, rise).unless(is_steep, -run)
    along = (rise + run).unless(is_flat, run).unless(is_steep, rise)
    start = rise.like(math.pi / 4).unless(is_flat, 0).unless(is_steep, math.pi / 2)
    return start + (across / along).odd_polynomial(ATAN)


def atan2(y: Lanes, x: Lanes) -> Lanes:
    rise, run = abs(y), abs(x)
    # Two zeros and two infinities have an angle, but no quotient.
    is_level = rise.compare("oeq", run)
    scale = x.like(1).unless((rise + run).compare("ogt", 2.0 ** (x.format.bias - 1)), 0.25)
    level = x.like(math.pi / 4).unless(rise.compare("oeq", 0), 0)
    angle = _in_first_quadrant(rise * scale, run * scale).unless(is_level, level)
    return angle.unless(x.bits.compare("slt", 0), x.like(math.pi) - angle).with_sign_of(y)

"""Judges what a derivative claims for one direction, by central differences at several steps."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

# Multiples of the step that balances truncation against rounding, in the order in which they are
# tried. A large one may straddle a kink, and a small one may drown in rounding.
_STEPS = (1.0, 1 / 4, 4.0, 1 / 16, 16.0, 1 / 64, 64.0, 1 / 256)
# How many times its own uncertainty a measured slope must lie from a claim to refute it.
_MARGIN = 4


class Difference(NamedTuple):
    slope: float
    rounding: float  # a bound on what rounding the outputs adds to the slope
    bend: float  # how far off the one-sided slopes are; near a kink, one of them is right


def relative_errors(
    claims: Mapping[str, float], size: float, tolerance: float, at: Callable[[float], Difference]
) -> dict[str, float]:
    """Of the claimed slopes that differences confirm or refute. The others are left out.

    `size` is what an error is relative to, and `at` measures at a multiple of the usual step.
    """

    def error(claim: float, slope: float) -> float:
        return abs(claim - slope) / max(size, abs(slope)) if claim != slope else 0.0

    measured: dict[float, Difference] = {}
    errors: dict[str, float] = {}
    for step in _STEPS:
        difference = measured[step] = at(step)
        for mode, claim in claims.items():
            # A step too small to move the outputs would confirm any claim of zero.
            is_usable = step >= 1 or difference.slope != 0
            if is_usable and error(claim, difference.slope) <= tolerance:
                errors.setdefault(mode, error(claim, difference.slope))
        if len(errors) == len(claims):
            return errors
    doubt, slope = _steadiest([measured[step] for step in sorted(measured, reverse=True)])
    for mode, claim in claims.items():
        if abs(claim - slope) > doubt:
            errors.setdefault(mode, error(claim, slope))
    return errors


def _steadiest(differences: list[Difference]) -> tuple[float, float]:
    """How far off it may be, and the slope, where three steps in a row agree best."""
    usable = [d for d in differences if math.isfinite(d.slope)]
    if any(d.slope for d in usable):
        while not usable[-1].slope:
            usable.pop()
    candidates = [(math.inf, 0.0)]
    for window in zip(usable, usable[1:], usable[2:], strict=False):
        least, middle, most = sorted(d.slope for d in window)
        _, rounding, bend = window[1]
        if most - least <= abs(middle) / _MARGIN + rounding:
            candidates.append((_MARGIN * (most - least + rounding) + bend, middle))
    return min(candidates)

#!/usr/bin/env python3
"""Derives the constants of the inline math functions, and prints them as a Python module.

    tools/derive_coefficients.py > pyopt/backend/fast_math/coefficients.py

Each polynomial is a Chebyshev interpolant, plus a correction that leaves the least maximum relative
error. The correction is tiny, so doubles suffice to fit it.
"""

from collections.abc import Callable
from typing import NamedTuple

import mpmath as mp
import numpy as np
from mpmath import asin, atan, atanh, erf, erfc, exp, expm1, mpf, sin, sinh, sqrt

mp.mp.dps = 80
_SAMPLES = 600
_ITERATIONS = 400
_MARGIN = 1.001  # argument reduction rounds, and so may overshoot its interval

Function = Callable[[mpf], mpf]


class Fit(NamedTuple):
    comment: str
    exact: Function
    interval: tuple[float, float]
    weight: Function  # turns the polynomial's error into a relative one
    degrees: tuple[int, int]  # for f32 and f64


def _odd(comment: str, function: Function, limit: float, degrees: tuple[int, int]) -> Fit:
    """For function(x) = c x + x^3 P(x^2), where c is the nearest whole number to the slope."""
    slope = mp.nint(mp.diff(function, 0))
    return Fit(
        comment,
        lambda z: (function(sqrt(z)) / sqrt(z) - slope) / z,
        (0, _MARGIN * limit**2),
        lambda z: z * sqrt(z) / function(sqrt(z)),
        degrees,
    )


def _exp_tail(r: mpf) -> mpf:
    return mp.hyp1f1(1, 3, r) / 2


def _scaled_erfc(t: mpf) -> mpf:
    x = 3 * (1 + t) / (1 - t)
    return erfc(x) * exp(x * x) * (x + 3)


_HALF_LN2 = _MARGIN * mp.ln2 / 2
_LOG = _odd(
    "log((1 + s) / (1 - s)) = 2 s + s^3 P(s^2), for |s| <= 3 - 2 sqrt(2)",
    lambda s: 2 * atanh(s),
    3 - 2 * sqrt(2),
    (2, 6),
)
FITS = {
    "EXP": Fit(
        "exp(r) = 1 + r + r^2 P(r), for |r| <= ln(2) / 2",
        _exp_tail,
        (-_HALF_LN2, _HALF_LN2),
        lambda r: r * r / exp(r),
        (3, 9),
    ),
    "EXPM1": Fit(
        "exp(r) - 1 = r + r^2 P(r), for |r| <= ln(2) / 2",
        _exp_tail,
        (-_HALF_LN2, _HALF_LN2),
        lambda r: abs(r * r / expm1(r)),
        (4, 9),
    ),
    "LOG": _LOG,
    "LONG_LOG": Fit(
        "log((1 + s) / (1 - s)) = 2 s + 2/3 s^3 + s^5 P(s^2), for |s| <= 3 - 2 sqrt(2)",
        lambda z: (_LOG.exact(z) - mpf(2) / 3) / z,
        _LOG.interval,
        lambda z: z * z / 2,
        (2, 6),
    ),
    "SIN": _odd("sin(r) = r + r^3 P(r^2), for |r| <= pi / 2", sin, mp.pi / 2, (3, 7)),
    "SINH": _odd("sinh(x) = x + x^3 P(x^2), for |x| <= 1", sinh, 1, (2, 6)),
    "ASIN": _odd("asin(x) = x + x^3 P(x^2), for |x| <= 1/2", asin, 0.5, (4, 11)),
    "ATAN": _odd("atan(x) = x + x^3 P(x^2), for |x| <= 1/2", atan, 0.5, (4, 11)),
    "ERF": Fit(
        "erf(x) = x + x P(x^2), for |x| <= 1",
        lambda z: erf(sqrt(z)) / sqrt(z) - 1,
        (0, 1),
        lambda z: sqrt(z) / erf(sqrt(z)),
        (6, 11),
    ),
    "ERF_TAIL": Fit(
        "erf(x) = 1 - exp(-x^2) P((x - 3) / (x + 3)) / (x + 3), for 1 <= x <= 6",
        _scaled_erfc,
        (-0.5, 1 / 3),
        lambda t: erfc(3 * (1 + t) / (1 - t)) / _scaled_erfc(t),
        (4, 12),
    ),
    "ERFC": Fit(
        "erfc(x) = exp(-x^2) P((x - 3) / (x + 3)) / (x + 3), for 0 <= x <= 28",
        _scaled_erfc,
        (-1, 25 / 31),
        lambda t: 1 / _scaled_erfc(t),
        (9, 22),
    ),
}


def minimax(fit: Fit, degree: int) -> list[float]:
    """By Lawson's iteration: least squares, with weights that grow where the error is large."""
    low, high = map(float, fit.interval)
    start = mp.chebyfit(fit.exact, [low, high], degree + 1)
    nodes = np.cos(np.pi * (np.arange(_SAMPLES) + 0.5) / _SAMPLES)
    x = (low + high) / 2 + (high - low) / 2 * nodes
    weight = np.array([float(fit.weight(mpf(point))) for point in x])
    rest = np.array([float(fit.exact(mpf(point)) - mp.polyval(start, point)) for point in x])
    basis = np.vander(x / high, degree + 1, increasing=True) * weight[:, None]
    wanted, emphasis = rest * weight, np.ones(_SAMPLES)
    for _ in range(_ITERATIONS):
        root = np.sqrt(emphasis)
        correction = np.linalg.lstsq(basis * root[:, None], wanted * root, rcond=None)[0]
        emphasis *= np.abs(basis @ correction - wanted)
        emphasis /= emphasis.sum()
    return [float(start[degree - k] + c / high**k) for k, c in enumerate(correction)]


def pieces(number: mpf, widths: list[int]) -> list[float]:
    """Positive terms that add up to `number`, with at most so many significant bits each."""
    terms = []
    for width in widths:
        terms.append(float(mpf(number, prec=width, rounding="d")))
        number -= terms[-1]
    return terms


def print_table(name: str, comment: str, rows: list[list[float]]) -> None:
    print(f"\n# {comment}\n{name}: dict[str, tuple[float, ...]] = {{")
    for type_, row in zip(("float", "double"), rows, strict=True):
        print(f'    "{type_}": (', *(f"        {number!r}," for number in row), "    ),", sep="\n")
    print("}")


def main() -> None:
    print('"""Written by tools/derive_coefficients.py. Polynomials start at the constant term."""')
    for name, fit in FITS.items():
        single, double = (minimax(fit, degree) for degree in fit.degrees)
        print_table(name, fit.comment, [[float(np.float32(c)) for c in single], double])
    print_table(
        "LN2",
        "ln(2) as a sum. The first term times any exponent is exact.",
        [pieces(+mp.ln2, [15, 24]), pieces(+mp.ln2, [41, 53])],
    )
    print_table(
        "LOG10_E",
        "log10(e) as a sum. The first term has half of the bits.",
        [pieces(mp.log10(mp.e), [12, 24]), pieces(mp.log10(mp.e), [26, 53])],
    )
    print_table(
        "PI",
        "pi as a sum of doubles. All terms but the last times a 21-bit number are exact.",
        [pieces(+mp.pi, [32, 53]), pieces(+mp.pi, [32, 32, 32, 53])],
    )


if __name__ == "__main__":
    main()

#!/usr/bin/env python3
"""Derives the constants of the inline math functions, and prints them as a Python module.

    tools/derive_coefficients.py > pyopt/backend/fast_math/coefficients.py

Each polynomial is a Taylor series, cut off, plus a correction that approximates the rest of the
series with the least maximum relative error. The correction is tiny, so doubles suffice to fit it.
"""

from collections.abc import Callable
from decimal import Decimal, getcontext
from fractions import Fraction
from math import factorial, floor, frexp, ldexp, log, pi, sqrt
from typing import NamedTuple

import numpy as np

_TAYLOR_TERMS = 40
_SAMPLES = 2000
_ITERATIONS = 400
_MARGIN = 1.001  # argument reduction rounds, and so may overshoot its interval


class Fit(NamedTuple):
    comment: str
    taylor: Callable[[int], Fraction]
    interval: tuple[float, float]
    weight: Callable[[np.ndarray], np.ndarray]  # turns the polynomial's error into a relative one
    degrees: tuple[int, int]  # for f32 and f64


def _exp_tail(k: int) -> Fraction:
    return Fraction(1, factorial(k + 2))


_HALF_LN2 = _MARGIN * log(2) / 2
FITS = {
    "EXP": Fit(
        "exp(r) = 1 + r + r^2 P(r), for |r| <= ln(2) / 2",
        _exp_tail,
        (-_HALF_LN2, _HALF_LN2),
        lambda r: r * r / np.exp(r),
        (3, 9),
    ),
    "EXPM1": Fit(
        "exp(r) - 1 = r + r^2 P(r), for |r| <= ln(2) / 2",
        _exp_tail,
        (-_HALF_LN2, _HALF_LN2),
        lambda r: np.abs(r * r / np.expm1(r)),
        (4, 9),
    ),
    "LOG": Fit(
        "log((1 + s) / (1 - s)) = 2 s + s^3 P(s^2), for |s| <= 3 - 2 sqrt(2)",
        lambda k: Fraction(2, 2 * k + 3),
        (0, _MARGIN * (3 - 2 * sqrt(2)) ** 2),
        lambda z: z / 2,
        (2, 6),
    ),
    "SIN": Fit(
        "sin(r) = r + r^3 P(r^2), for |r| <= pi / 2",
        lambda k: Fraction((-1) ** (k + 1), factorial(2 * k + 3)),
        (0, _MARGIN * (pi / 2) ** 2),
        lambda z: z * np.sqrt(z) / np.sin(np.sqrt(z)),
        (3, 7),
    ),
}


def minimax(fit: Fit, degree: int) -> list[float]:
    """By Lawson's iteration: least squares, with weights that grow where the error is large."""
    low, high = fit.interval
    nodes = np.cos(np.pi * (np.arange(_SAMPLES) + 0.5) / _SAMPLES)
    x = (low + high) / 2 + (high - low) / 2 * nodes
    rest = sum(float(fit.taylor(k)) * x**k for k in range(_TAYLOR_TERMS, degree, -1))
    basis = np.vander(x / high, degree + 1, increasing=True) * fit.weight(x)[:, None]
    wanted, emphasis = rest * fit.weight(x), np.ones(_SAMPLES)
    for _ in range(_ITERATIONS):
        root = np.sqrt(emphasis)
        correction = np.linalg.lstsq(basis * root[:, None], wanted * root, rcond=None)[0]
        emphasis *= np.abs(basis @ correction - wanted)
        emphasis /= emphasis.sum()
    return [float(fit.taylor(k) + Fraction(c / high**k)) for k, c in enumerate(correction)]


def pieces(number: Fraction, widths: list[int]) -> list[float]:
    """Positive terms that add up to `number`, with at most so many significant bits each."""
    terms = []
    for width in widths:
        exponent = frexp(number)[1] - width
        terms.append(ldexp(floor(number / Fraction(2) ** exponent), exponent))
        number -= Fraction(terms[-1])
    return terms


def exact_pi() -> Fraction:
    """By Machin's formula."""

    def arctan_of_inverse(n: int) -> Fraction:
        return sum(Fraction((-1) ** k, (2 * k + 1) * n ** (2 * k + 1)) for k in range(60))

    return 16 * arctan_of_inverse(5) - 4 * arctan_of_inverse(239)


def print_table(name: str, comment: str, rows: list[list[float]]) -> None:
    print(f"\n# {comment}\n{name}: dict[str, tuple[float, ...]] = {{")
    for type_, row in zip(("float", "double"), rows, strict=True):
        print(f'    "{type_}": (', *(f"        {number!r}," for number in row), "    ),", sep="\n")
    print("}")


def main() -> None:
    getcontext().prec = 60
    ln2 = Fraction(Decimal(2).ln())
    print('"""Written by tools/derive_coefficients.py. Polynomials start at the constant term."""')
    for name, fit in FITS.items():
        single, double = (minimax(fit, degree) for degree in fit.degrees)
        print_table(name, fit.comment, [[float(np.float32(c)) for c in single], double])
    print_table(
        "LN2",
        "ln(2) as a sum. The first term times any exponent is exact.",
        [pieces(ln2, [15, 24]), pieces(ln2, [41, 53])],
    )
    print_table(
        "PI",
        "pi as a sum of doubles. All terms but the last times a 21-bit number are exact.",
        [pieces(exact_pi(), [32, 53]), pieces(exact_pi(), [32, 32, 32, 53])],
    )


if __name__ == "__main__":
    main()

"""Promotion and arithmetic. Each test is a program, which is run both ways."""

import cmath
import itertools
import math

import numpy as np
import pytest
from frontend_support import X, Y, agrees, jitted, on

SPECIAL = np.array([0.0, -0.0, 1.0, -2.5, 0.1, 7.5, np.inf, -np.inf, np.nan])
WHOLE = np.array([0, 1, -1, 7, -7, 3, 64, -(2**63), 2**63 - 1])


@on(*itertools.product((7, -7, 0), (2, -2, 0)))
def test_python_s_integers(a, b):
    return a // b, a % b, divmod(a, b), a / b, a**2, 2 ** abs(b), a**-1.0 if a else 0.0, ~a, a >> 1


@on((7.5, 2.0), (-7.5, 2.0), (7.5, -2.0), (1.0, 0.1), (np.nan, 1.0), (np.inf, 1.0))
def test_python_s_floats(a, b):
    return a // b, a % b, int(a), round(a), math.floor(a), math.ceil(a), min(a, b), max(a, b, 0.5)


@on((np.nan, 1.0), (1.0, np.nan))
def test_python_s_maximum_keeps_the_first_of_unordered_numbers(a, b):
    return max(a, b), min(a, b)


@on((True, 3, 0.5, np.float32(1.5), np.int32(-4), np.uint8(200)))
def test_promotion(flag, k, s, single, small, byte):
    return (
        (flag + flag, flag & flag, flag * s, k / k, single * s, single * k, single * small),
        (small + k, small * s, small // 3, byte + byte, byte + small, byte > k - 300, byte / 3),
        (np.sqrt(k), np.sqrt(single), math.sqrt(single), np.float32(s), float(k), np.int8(s)),
    )


@on((X.astype(np.float32), np.arange(7, dtype=np.int16), X > 0, 0.5))
def test_promotion_of_arrays(single, short, flags, s):
    return (
        (single * s, single * np.float64(s), single + short, short * s, short // 2, flags + flags),
        (flags.sum(), short.sum(), single.sum(), single.mean(), short.mean(), single @ short),
        (np.where(flags, single, s), np.where(flags, 1, 0), (single * 9).astype(int), ~flags),
    )


@pytest.mark.parametrize(
    ("names", "values"),
    [
        ("add divide floor_divide remainder fmod power maximum fmin hypot arctan2", SPECIAL),
        ("copysign logaddexp heaviside less_equal not_equal logical_and logical_xor", SPECIAL),
        ("subtract multiply floor_divide remainder fmod minimum left_shift right_shift", WHOLE),
        ("floor_divide remainder maximum less right_shift divide", WHOLE.astype(np.uint64)),
    ],
)
def test_ufuncs_of_two_operands_at_awkward_values(names, values):
    ufuncs = [getattr(np, name) for name in names.split()]
    agrees(lambda x: [ufunc(x[:, None], x) for ufunc in ufuncs], (values,))


def test_ufuncs_of_one_operand_at_awkward_values():
    names = """sign signbit rint floor trunc isnan isinf isfinite sqrt cbrt log log1p log2 log10
        expm1 exp2 tan arcsin arccosh arctanh sinh reciprocal square fabs degrees logical_not"""
    ufuncs = [getattr(np, name) for name in names.split()]
    agrees(lambda x: [ufunc(x) for ufunc in ufuncs], (SPECIAL,))


@on((0.3, 5))
def test_the_math_module(s, k):
    return (
        (math.log(s, 2), math.hypot(s, 1, k), math.erf(s), math.gamma(s), math.atan2(k, s)),
        (math.pow(s, k), math.isclose(s, 0.1 * 3), math.gcd(k, 35), math.comb(60, 6 * k)),
        (math.factorial(k), math.prod(range(1, k)), s**1.5, s**-2, s**7, 2.0**k, 10**-k),
    )


@on((X + 1j * Y, 0.5 - 2j, 0.25))
def test_complex_numbers(z, c, s):
    return (
        (c * s, c / (c + 1), c**2, c**s, abs(c), c.real, c.conjugate(), complex(s, 1), c == s),
        (cmath.exp(c), cmath.sqrt(-s), cmath.phase(c), np.exp(1j * s), np.sinh(z), np.cosh(z)),
        (z.imag, np.abs(z), np.angle(z), z.sum(), np.vdot(z, z), z.var(), z.astype(np.complex64)),
    )


def test_floats_follow_numpy_where_python_raises():
    found = jitted(lambda x: (math.sqrt(-x), math.log(x - 1), x / (x - 1), math.exp(x * 1e3)))(1.0)
    np.testing.assert_array_equal(found, [np.nan, -np.inf, np.inf, np.inf])


def test_integers_have_64_bits():
    assert jitted(lambda k: (k * k, k << 30))(2**33 + 1) == (2**34 + 1, -(2**63) + 2**30)


def test_a_sum_of_many_float32_stays_exact():
    x = np.full(2**21, 0.1, np.float32)
    assert jitted(lambda x: x.sum())(x) == pytest.approx(x.sum(), rel=1e-6)


BYTES = np.array([200, 7, 90, 255, 0, 31], np.uint8)


@pytest.mark.parametrize(
    "use",
    [
        lambda a, k: a + k,
        lambda a, k: a[0] * k,
        lambda a, k: a.fill(k),
        lambda a, k: np.full(2, k, a.dtype),
        lambda a, k: np.array([k], a.dtype),
        lambda a, k: np.uint8(k * 1.0),
    ],
)
def test_python_s_numbers_must_fit_a_narrow_integer(use):
    agrees(use, (BYTES, 255), (BYTES, 256), (BYTES, -1))


@on((BYTES, 0.5), (BYTES, math.nan), (BYTES, 1e30))
def test_python_s_floats_must_fit_where_they_are_stored(a, s):
    a[a > 100] = s


@on((1, 3), (1, -1))
def test_a_negative_shift(k, count):
    return k << count, k >> count


@on((BYTES.astype(np.int32) % 6, X))
def test_a_subscript_may_start_as_python_s_and_go_on_as_numpy_s(successors, x):
    j, total = 0, 0.0
    for _ in range(5):
        total += x[j - 1] + j / 2 + (j > 1) + j**2 + 0.5 * j
        j = successors[j]
    return total, j + 1, max(j, 0)


def test_an_int_that_is_narrow_on_another_path_never_wraps():
    def count(a, start):
        total = start
        for byte in a:
            total = byte if byte == 1 else total + 40
        return int(total)

    compiled = jitted(count)
    assert compiled(BYTES, 0) == count(BYTES, 0) == 240
    for start in (100, 300, -1):
        with pytest.raises(OverflowError, match="on another path"):
            compiled(BYTES, start)


@on((np.array([-2.0, 2.0, -0.0, 0.0]), 1.0), (np.array([-2.0, 2.0, -0.0, 0.0]), -1.0))
def test_a_remainder_of_zero_has_the_sign_of_the_divisor(x, divisor):
    return np.signbit(x % divisor)

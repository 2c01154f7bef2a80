"""A shortened guard gives the same numbers, and only a guard is shortened."""

import itertools

import numpy as np
import pytest

import pyopt

GUARDED = """func.func @f(%x: f64, %y: f64, %z: f64) -> f64 {{
  %zero = arith.constant 0.0 : f64
  %q = {first} : f64
  %p = arith.mulf %z, %q fastmath<{flags}> : f64
  %vanishes = arith.cmpf oeq, %x, %zero : f64
  %is_nan = arith.cmpf uno, %p, %p : f64
  %both = arith.andi %vanishes, %is_nan : i1
  %r = arith.select %both, %zero, %p : f64
  return %r : f64
}}"""


@pytest.mark.parametrize(
    ("first", "flags", "is_shortened"),
    [
        ("arith.mulf %y, %x", "nsz", True),
        ("arith.divf %x, %y", "nsz", True),
        ("arith.divf %y, %x", "nsz", False),
        ("arith.addf %x, %y", "nsz", False),
        ("arith.mulf %y, %x", "none", False),
    ],
)
def test_values_stay(first, flags, is_shortened):
    text = GUARDED.format(first=first, flags=flags)
    shorter = str(pyopt.run_passes(text, "shorten-zero-guards,canonicalize"))
    assert ("uno" not in shorter) == is_shortened
    before, after = (pyopt.compile(program, opt_level=0).f for program in (text, shorter))
    for arguments in itertools.product([0.0, -2.0, np.inf, np.nan], repeat=3):
        np.testing.assert_array_equal(after(*arguments), before(*arguments))

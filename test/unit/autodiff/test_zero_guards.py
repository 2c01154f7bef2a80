"""A shortened guard gives the same numbers, and only a guard is shortened."""

import itertools
import math

import numpy as np
import pytest
from autodiff_support import differentiate, slope

import pyopt
from pyopt.passes import CompileOptions, run_pipeline
from pyopt.syntax import print_op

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


UNTAKEN_ARM = (
    """
func.func @f(%x: f64) -> f64 {
  %zero = arith.constant 0.0 : f64
  %root = math.sqrt %x FLAGS : f64
  %wave = math.sin %root FLAGS : f64
  %product = arith.mulf %wave, %x FLAGS : f64
  %is_real = arith.cmpf ogt, %x, %zero FLAGS : f64
  %r = arith.select %is_real, %product, %x : f64
  return %r : f64
}"""
    + slope("reverse", "f")
    + slope("forward", "f", "fwddiff")
)


@pytest.mark.parametrize(("flags", "is_shortened"), [("fastmath<nsz>", True), ("", False)])
def test_only_where_the_sign_of_zero_does_not_matter(flags, is_shortened):
    module, _ = differentiate(UNTAKEN_ARM.replace("FLAGS", flags))
    before = print_op(module).count("uno")
    run_pipeline(module, "shorten-zero-guards,canonicalize", CompileOptions())
    assert (print_op(module).count("uno") < before) is is_shortened


def test_the_slopes_stay_right():
    library = pyopt.compile(UNTAKEN_ARM.replace("FLAGS", ""), opt_level=2, fast_math=True)
    for derivative in (library.reverse, library.forward):
        assert derivative(-4.0) == 1
        assert derivative(4.0) == pytest.approx(math.sin(2) + math.cos(2))

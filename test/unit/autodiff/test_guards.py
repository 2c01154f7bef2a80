"""Native code keeps the guards against zero times infinity, in a shorter form."""

import math

import pytest
from autodiff_support import differentiate, slope

import pyopt
from pyopt.passes import CompileOptions, run_pipeline
from pyopt.syntax import print_op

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
    run_pipeline(module, "shorten-guards,canonicalize", CompileOptions())
    assert (print_op(module).count("uno") < before) is is_shortened


def test_the_slopes_stay_right():
    library = pyopt.compile(UNTAKEN_ARM.replace("FLAGS", ""), opt_level=2, fast_math=True)
    for derivative in (library.reverse, library.forward):
        assert derivative(-4.0) == 1
        assert derivative(4.0) == pytest.approx(math.sin(2) + math.cos(2))

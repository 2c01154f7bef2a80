"""Floats that are the same in each iteration leave the loop, and its tape."""

import numpy as np
import pytest

import pyopt

PROGRAM = """
func.func @turn(%p: memref<?xf64> {{llvm.noalias}}, %x: memref<?xf64> {{llvm.noalias}}) -> f64 {{
  %c0 = arith.constant 0 : index
  %n = memref.dim %x, %c0 : memref<?xf64>
  %one = arith.constant 1.0 : f64
  %r = affine.for %i = 0 to %n iter_args(%product = %one) -> f64 {{
    %a = affine.load %p[0] : memref<?xf64>
    %root = math.sqrt %a : f64
    %factor = math.cos %root : f64
    %v = affine.load %x[%i] : memref<?xf64>
    %term = arith.addf %v, %factor : f64
    %next = arith.mulf %product, %term : f64
    {more}
    affine.yield %next : f64
  }}
  return %r : f64
}}"""


@pytest.mark.parametrize("more", ["", "affine.store %root, %p[0] : memref<?xf64>"])
def test_the_gradient_is_that_of_the_loop_as_written(more):
    plain, optimized = (
        pyopt.compile(PROGRAM.format(more=more), opt_level=level).turn.grad() for level in (0, 2)
    )
    p, x = np.array([2.0]), np.linspace(1, 2, 9)
    assert optimized(p, x) == pytest.approx(plain(p, x))
    assert more or "%root" not in optimized.lower(p, x).remarks()
    # A loop that never runs reads nothing, and has no slope.
    assert [list(optimized(p, x[:0])) for p in (p[:0], p * np.nan)] == [[], [0]]

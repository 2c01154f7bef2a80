"""The derivatives of kernels agree with finite differences, on the host target and as CUDA code."""

import numpy as np
import pytest
from gpu_support import INPUTS, on_both_targets, run_test

import pyopt

SOURCE = (INPUTS / "derivatives.mlir").read_text()
NAMES = ("steps", "neighbours", "collectives")
MODES = {
    "reverse": "argTys=enzyme_dup,enzyme_active retTys=enzyme_active mode=ReverseModeCombined",
    "forward": "argTys=enzyme_dup,enzyme_dup retTys=enzyme_dupnoneed mode=ForwardMode",
}


def compare_with_differences(lowering):
    wraps = [f"enzyme-wrap{{infn={n} outfn={n}_{m} {MODES[m]}}}" for n in NAMES for m in MODES]
    library = pyopt.compile(SOURCE, ",".join(wraps) + lowering, opt_level=1)
    x, direction = np.random.default_rng(0).uniform(-1, 1, (2, 80))
    for name in NAMES:
        above, below = (library[name](x + h * direction, 1.5 + h) for h in (1e-6, -1e-6))
        slope = pytest.approx((above - below) / 2e-6, rel=1e-6)
        assert library[f"{name}_forward"](x, direction.copy(), 1.5, 1.0) == slope, name
        of_factor = library[f"{name}_reverse"](x, gradient := np.zeros(80), 1.5, 1.0)
        assert gradient @ direction + of_factor == slope, name


@on_both_targets
def test_against_finite_differences(target):
    run_test(compare_with_differences, target)


@pytest.mark.parametrize(
    ("old", "new", "name", "message"),
    [
        ("atomic_rmw addf", "atomic_rmw maximumf", "neighbours", "in a kernel only as a sum"),
        ("all_reduce maximumf", "all_reduce mul", "collectives", "a sum, a minimum or a maximum"),
    ],
)
def test_what_has_no_derivative(old, new, name, message):
    with pytest.raises(pyopt.CompileError, match=message):
        pyopt.run_passes(SOURCE.replace(old, new), f"enzyme-wrap{{infn={name} {MODES['reverse']}}}")


TICKETS = """
func.func private @ticket(%count: memref<i32>) -> i32 attributes {no_inline} {
  %one = arith.constant 1 : i32
  %old = UPDATE
  return %old : i32
}
func.func @f(%x: memref<4xf64>, %y: memref<4xf64>, %count: memref<i32>) {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%t, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1) {
    %ticket = func.call @ticket(%count) : (memref<i32>) -> i32
    %place = arith.index_cast %ticket : i32 to index
    %value = memref.load %x[%t] : memref<4xf64>
    memref.store %value, %y[%place] : memref<4xf64>
    gpu.terminator
  }
  return
}"""


@pytest.mark.parametrize(
    "update",
    [
        "memref.atomic_rmw addi %one, %count[] : (i32, memref<i32>) -> i32",
        """memref.generic_atomic_rmw %count[] : memref<i32> {
           ^bb0(%seen: i32):
             %next = arith.addi %seen, %one : i32
             memref.atomic_yield %next : i32
           }""",
    ],
)
def test_an_order_of_threads_cannot_be_repeated(update):
    wrap = "enzyme-wrap{infn=f argTys=enzyme_dup,enzyme_dup,enzyme_const mode=ReverseModeCombined}"
    with pytest.raises(pyopt.CompileError, match="depends on the order of the threads"):
        pyopt.run_passes(TICKETS.replace("UPDATE", update), wrap)


def test_a_buffer_behind_a_table_has_no_snapshot():
    text = """func.func @f(%x: memref<f64>) {
      %c1 = arith.constant 1 : index
      %table = memref.alloca() : memref<memref<f64>>
      memref.store %x, %table[] : memref<memref<f64>>
      gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
                 threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
        %cell = memref.load %table[] : memref<memref<f64>>
        %old = memref.load %cell[] : memref<f64>
        %square = arith.mulf %old, %old : f64
        memref.store %square, %cell[] : memref<f64>
        gpu.terminator
      }
      return
    }"""
    with pytest.raises(pyopt.CompileError, match="takes a memref of memrefs"):
        pyopt.run_passes(text, "enzyme-wrap{infn=f argTys=enzyme_dup mode=ReverseModeCombined}")

"""A short nest that runs once for each item pays nothing for threads."""

import numpy as np
import pytest

import pyopt

SOURCE = """
func.func private @opaque() attributes {{no_inline}} {{ return }}
func.func @f(%starts: memref<?xindex> {{llvm.noalias}}, %columns: memref<?xindex> {{llvm.noalias}},
             %sums: memref<?xf64> {{llvm.noalias}}, %rows: index, %width: index) {{
  %one = arith.constant 1.0 : f64
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  affine.for %i = 0 to %rows {{
    func.call @opaque() : () -> ()
    %loaded = affine.load %starts[%i] : memref<?xindex>
    scf.for %k = %c0 to {end} step %c1 {{
      %j = memref.load %columns[%k] : memref<?xindex>
      %old = memref.load %sums[%j] : memref<?xf64>
      %new = arith.addf %old, %one : f64
      memref.store %new, %sums[%j] : memref<?xf64>
    }}
  }}
  return
}}"""


def test_a_row_whose_length_is_loaded_gets_no_threads():
    text = SOURCE.format(end="%loaded")
    scheduled = pyopt.run_passes(text, "schedule-loops", threads=2, fast_math=True)
    assert "scf.parallel" not in str(scheduled)


@pytest.mark.parametrize(("width", "length"), [(3, 1000), (50_000, 10)])
def test_sums_are_the_same_with_and_without_copies_for_threads(width, length):
    function = pyopt.compile(SOURCE.format(end="%width"), threads=2, fast_math=True).f
    columns, sums = np.random.default_rng(0).integers(length, size=width), np.zeros(length)
    function(np.zeros(4, np.int64), columns, sums, 4, width)
    assert np.array_equal(sums, 4 * np.bincount(columns, minlength=length))

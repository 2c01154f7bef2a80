"""Subscripts that are not affine, but contiguous in the inner loop, get plain vector accesses."""

import numpy as np
import pytest

import pyopt
import pyopt.passes

PORTABLE = {"target": "x86_64-linux-gnu", "cpu": "x86-64-v3"}
PACKED = """%next = arith.addi %i, %c1 : index
            %twice = arith.muli %i, %next : index
            %start = arith.divui %twice, %c2 : index"""
LOADED = """%narrow = memref.load %starts[%i] : memref<?xi32>
            %start = arith.index_cast %narrow : i32 to index"""
FROM_START = "%at = arith.addi %start, %j : index"
CONTIGUOUS = {
    "packed triangle": (PACKED, FROM_START),
    "loaded start": (LOADED, FROM_START),
    "start loaded anew": ("", f"{LOADED}\n{FROM_START}"),
    "backwards": (LOADED, "%at = arith.subi %start, %j : index"),
    "running counter": ("", "%at = arith.addi %k, %c0 : index"),
    "advanced counter": ("", "%at = arith.addi %k, %c1 : index"),
}
# Iterations meet in these, so that whole vectors would give other results.
MOVING_START = f"""{LOADED}
    {FROM_START}
    %one = arith.constant 1 : i32
    %less = arith.subi %narrow, %one : i32
    memref.store %less, %starts[%i] : memref<?xi32>"""
FROM_BEFORE = f"""{FROM_START}
    %before = arith.subi %at, %c1 : index
    %last = memref.load %a[%before] : memref<?xf64>
    memref.store %last, %x[%j] : memref<?xf64>"""
MEETING = {"moving start": ("", MOVING_START), "recurrence": (LOADED, FROM_BEFORE)}


def rows(outer, inner):
    return f"""
    func.func @f(%a: memref<?xf64> {{llvm.noalias}}, %x: memref<?xf64> {{llvm.noalias}},
                 %starts: memref<?xi32> {{llvm.noalias}}, %n: index) -> index {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %count = scf.for %i = %c0 to %n step %c1 iter_args(%first = %c0) -> index {{
        {outer}
        %end = scf.for %j = %c1 to %i step %c1 iter_args(%k = %first) -> index {{
          {inner}
          %old = memref.load %a[%at] : memref<?xf64>
          %factor = memref.load %x[%j] : memref<?xf64>
          %product = arith.mulf %old, %factor : f64
          %new = arith.subf %factor, %product : f64
          memref.store %new, %a[%at] : memref<?xf64>
          %after = arith.addi %k, %c1 : index
          scf.yield {"%after" if "%k" in inner else "%k"} : index
        }}
        scf.yield %end : index
      }}
      return %count : index
    }}"""


def outcome(function, size):
    rng = np.random.default_rng(0)
    arrays = rng.random(800), rng.random(40), rng.integers(40, 60, 40, dtype=np.int32)
    return function(*arrays, size), [array.tolist() for array in arrays]


@pytest.mark.parametrize("name", CONTIGUOUS)
def test_rows_move_as_whole_vectors(name):
    module = pyopt.parse(rows(*CONTIGUOUS[name])).op
    pyopt.passes.run_pipeline(module, "schedule-loops", pyopt.passes.CompileOptions(**PORTABLE))
    names = {op.name for op in module.walk()}
    assert "vector.store" in names and "vector.from_elements" not in names


@pytest.mark.parametrize("name", CONTIGUOUS | MEETING)
def test_the_results_stay(name):
    text = rows(*(CONTIGUOUS | MEETING)[name])
    plain, scheduled = (pyopt.compile(text, opt_level=level).f for level in (0, 3))
    for size in (0, 2, 7, 37):
        assert outcome(scheduled, size) == outcome(plain, size)


def test_a_subscript_out_of_bounds_is_still_noticed():
    with pytest.raises(IndexError):
        starts = np.full(40, 790, np.int32)
        pyopt.compile(rows(LOADED, FROM_START)).f(np.ones(800), np.ones(40), starts, 37)


COMPUTED_SYMBOL = """
func.func @f(%x: memref<64x64xf64>, %y: memref<64x64xf64>, %picked: memref<64xf64>) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f64
  %last = affine.for %i = 0 to 64 iter_args(%found = %c0) -> index {
    %v = affine.load %x[0, %i] : memref<64x64xf64>
    %is_positive = arith.cmpf ogt, %v, %zero : f64
    %next = arith.select %is_positive, %i, %found : index
    affine.yield %next : index
  }
  affine.for %i = 0 to 64 {
    %v = affine.load %x[%i, symbol(%last)] : memref<64x64xf64>
    affine.store %v, %picked[%i] : memref<64xf64>
    affine.for %j = 0 to 64 {
      %w = affine.load %x[%j, %i] : memref<64x64xf64>
      affine.store %w, %y[%i, %j] : memref<64x64xf64>
    }
  }
  return
}"""


@pytest.mark.parametrize("overlaps", [False, True])
def test_a_subscript_that_an_earlier_loop_of_the_nest_computes(overlaps):
    def run(opt_level):
        x, y = np.random.default_rng(0).normal(size=(2, 64, 64))
        picked = np.zeros(64)
        pyopt.compile(COMPUTED_SYMBOL, opt_level=opt_level).f(x, x if overlaps else y, picked)
        return x, y, picked

    np.testing.assert_equal(run(3), run(0))

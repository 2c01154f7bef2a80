"""Loops whose bounds lie near the ends of `index` run the same iterations after any pass."""

import numpy as np
import pytest

import pyopt
from pyopt.dialects import func, linalg
from pyopt.tiling import tile

MOST, LEAST = 2**63 - 1, -(2**63)

PROGRAM = """
func.func @between(%out: memref<64x64xi64> {llvm.noalias}, %lo: index, %hi: index) {
  affine.for %i = %lo to %hi {
    affine.for %j = %lo to %hi {
      %old = affine.load %out[%i - symbol(%lo), %j - symbol(%lo)] : memref<64x64xi64>
      %term = arith.index_cast %j : index to i64
      %new = arith.addi %old, %term : i64
      affine.store %new, %out[%i - symbol(%lo), %j - symbol(%lo)] : memref<64x64xi64>
    }
  } PIN
  return
}

func.func @capped(%out: memref<64x64xi64> {llvm.noalias}, %n: index, %m: index) {
  affine.for %i = 1 to min affine_map<()[n] -> (n, 50)>()[%n] {
    affine.for %j = max affine_map<()[m] -> (m, 3)>()[%m] to 60 {
      %term = arith.index_cast %j : index to i64
      affine.store %term, %out[%i, %j] : memref<64x64xi64>
    }
  } PIN
  return
}

// The bound shows in the result, so it cannot be clamped.
func.func @exposed(%out: memref<64x64xi64> {llvm.noalias}, %n: index, %m: index) {
  affine.for %i = 0 to min affine_map<()[n] -> (n, 50)>()[%n] {
    affine.for %j = 0 to 60 {
      %difference = arith.subi %n, %j : index
      %term = arith.index_cast %difference : index to i64
      affine.store %term, %out[%i, %j] : memref<64x64xi64>
    }
  } PIN
  return
}

func.func @from_counter(%out: memref<64x64xi64> {llvm.noalias}, %m: index, %n: index) {
  %zero = arith.constant 0 : i64
  affine.for %i = 0 to 3 {
    %total = affine.for %j = affine_map<(i) -> (i)>(%i) to %n iter_args(%sum = %zero) -> i64 {
      %term = arith.index_cast %j : index to i64
      %more = arith.addi %sum, %term : i64
      affine.yield %more : i64
    }
    affine.store %total, %out[%i, 0] : memref<64x64xi64>
  }
  return
}

func.func @from_one(%out: memref<64x64xi64> {llvm.noalias}, %m: index, %n: index) {
  affine.for %i = 0 to 3 {
    affine.for %j = 1 to %n {
      %term = arith.index_cast %j : index to i64
      affine.store %term, %out[%i, %j] : memref<64x64xi64>
    }
  } PIN
  return
}
"""
EMPTY = [(MOST, LEAST + 9), (5, LEAST), (LEAST + 1, LEAST), (MOST, MOST), (MOST, -7)]
ARGUMENTS = {
    "between": [(MOST - 37, MOST), (MOST - 3, MOST), (LEAST, LEAST + 37), (-5, 32), *EMPTY],
    "capped": [(MOST, LEAST), (LEAST, 0), (LEAST + 2, MOST), (MOST, MOST), (37, 11)],
    "exposed": [(MOST, 0), (LEAST, 0), (37, 0)],
    "from_counter": [(0, LEAST), (0, LEAST + 1), (0, 37)],
    "from_one": [(0, LEAST), (0, LEAST + 3), (0, 37)],
}

# The inner bound follows the counter, so threads take every N-th trip.
TRIANGLE = """
func.func @triangle(%out: memref<?xi64>, %lo: index, %hi: index) {
  %one = arith.constant 1 : index
  %unit = arith.constant 1 : i64
  scf.parallel (%i) = (%lo) to (%hi) step (%one) {
    %place = arith.subi %i, %lo : index
    scf.for %j = %i to %hi step %one {
      %old = memref.load %out[%place] : memref<?xi64>
      %new = arith.addi %old, %unit : i64
      memref.store %new, %out[%place] : memref<?xi64>
    }
  }
  return
}"""


def outcomes(library):
    found = {}
    for name, calls in ARGUMENTS.items():
        for arguments in calls:
            library[name](out := np.zeros((64, 64), np.int64), *arguments)
            found[name, arguments] = out.tolist()
    return found


@pytest.fixture(scope="module")
def expected():
    return outcomes(pyopt.compile(PROGRAM.replace("PIN", ""), opt_level=0))


@pytest.mark.parametrize(
    ("passes", "opt_level"),
    [
        ("affine-loop-tile{tile-size=16}", 0),
        ("affine-loop-tile{tile-size=16 separate},canonicalize", 1),
        ("affine-loop-tile{tile-size=16}", 3),
        ("affine-loop-unroll", 0),
        ("affine-loop-unroll,canonicalize", 1),
        ("affine-loop-unroll-jam", 1),
    ],
)
def test_affine_passes(expected, passes, opt_level):
    program = PROGRAM.replace("PIN", "")
    changed = pyopt.run_passes(program, passes)
    assert str(changed) != str(pyopt.run_passes(program))
    assert outcomes(pyopt.compile(changed, opt_level=opt_level)) == expected


@pytest.mark.parametrize("steps", ["tile(i, 8); vectorize(j, 4)", "thread(i); unroll(j, 4)"])
def test_schedules(expected, steps):
    program = PROGRAM.replace("PIN", f'{{pyopt.schedule = "{steps}"}}')
    assert outcomes(pyopt.compile(program, opt_level=3, threads=2)) == expected


def test_a_bound_that_can_be_clamped_needs_no_second_copy():
    program = PROGRAM.replace("PIN", '{pyopt.schedule = "vectorize(j, 4)"}')
    functions = str(pyopt.run_passes(program, "schedule-loops")).split("func.func")[1:]
    assert ["affine.for" in text for text in functions] == [True, False, True, False, False]


def test_threads_of_a_parallel_loop():
    triangle = pyopt.compile(TRIANGLE, opt_level=0, threads=3).triangle
    for lo, hi in [(MOST - 500, MOST), (LEAST, LEAST + 500), *EMPTY]:
        triangle(out := np.zeros(501, np.int64), lo, hi)
        assert out.tolist() == [max(hi - lo - place, 0) for place in range(501)]


@pytest.mark.parametrize("forall", [False, True])
@pytest.mark.parametrize("is_constant", [False, True])
def test_a_tile_of_the_greatest_size(forall, is_constant):
    module = pyopt.run_passes("""
      func.func @twice(%a: tensor<?xi64>, %size: index) -> tensor<?xi64> {
        %r = linalg.add ins(%a, %a : tensor<?xi64>, tensor<?xi64>) outs(%a : tensor<?xi64>)
          -> tensor<?xi64>
        return %r : tensor<?xi64>
      }""")
    (function,), (op,) = module.op.find(func.FuncOp), module.op.find(linalg.StructuredOp)
    tile(op, [MOST if is_constant else function.arguments[1]], forall=forall)
    assert pyopt.compile(module, opt_level=0).twice(np.arange(3), MOST).tolist() == [0, 2, 4]

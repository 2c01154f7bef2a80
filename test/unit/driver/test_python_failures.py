"""A call that fails raises, with the place in the source, and leaves everything usable."""

import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from python_support import heap_in_use

import pyopt

PROGRAM = """
func.func @root(%x: f64) -> f64 {
  %zero = arith.constant 0.0 : f64
  %ok = arith.cmpf oge, %x, %zero : f64
  cf.assert %ok, "100% of x must be positive"
  %r = math.sqrt %x : f64
  return %r : f64
}
func.func @quotient(%a: i32, %b: i32) -> i32 {
  %r = arith.floordivsi %a, %b : i32
  return %r : i32
}
func.func @lanes(%a: i64, %b: i64) -> i64 {
  %v = vector.broadcast %a : i64 to vector<2xi64>
  %w = vector.from_elements %a, %b : vector<2xi64>
  %q = arith.remui %v, %w : vector<2xi64>
  %r = vector.reduction <add>, %q : vector<2xi64> into i64
  return %r : i64
}
func.func @modulo(%a: index, %b: index) -> index {
  %r = affine.apply affine_map<()[a, b] -> (a mod b)>()[%a, %b]
  return %r : index
}
func.func @count(%n: index, %step: index) -> index {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %step iter_args(%k = %c0) -> index {
    %next = arith.addi %k, %c1 : index
    scf.yield %next : index
  }
  return %r : index
}
func.func @fresh(%m: index, %n: index) -> memref<?x?xf64> {
  %r = memref.alloc(%m, %n) : memref<?x?xf64>
  return %r : memref<?x?xf64>
}
func.func private @touch(%m: memref<?xi64>, %at: index) -> i64 attributes {no_inline} {
  %seven = arith.constant 7 : i64
  %old = memref.atomic_rmw assign %seven, %m[%at] : (i64, memref<?xi64>) -> i64
  %new = memref.load %m[%at] : memref<?xi64>
  return %new : i64
}
func.func @on_stack(%n: index, %at: index) -> i64 {
  %m = memref.alloca(%n) : memref<?xi64>
  %r = call @touch(%m, %at) : (memref<?xi64>, index) -> i64
  return %r : i64
}
func.func @vast_frame(%at: index) -> i64 {
  %m = memref.alloca() : memref<100000000000xi64>
  %any = memref.cast %m : memref<100000000000xi64> to memref<?xi64>
  %r = call @touch(%any, %at) : (memref<?xi64>, index) -> i64
  return %r : i64
}
func.func @deep(%n: i64) -> f64 {
  %one = arith.constant 1 : i64
  %is_last = arith.cmpi eq, %n, %one : i64
  %r = scf.if %is_last -> f64 {
    %x = arith.constant 0.0 : f64
    scf.yield %x : f64
  } else {
    %less = arith.subi %n, %one : i64
    %x = func.call @deep(%less) : (i64) -> f64
    %y = math.cos %x : f64
    scf.yield %y : f64
  }
  return %r : f64
}
func.func @iterate(%u: memref<?xf64>, %n: index) -> f64 {
  %c0 = arith.constant 0 : index
  %size = memref.dim %u, %c0 : memref<?xf64>
  affine.for %t = 0 to %n {
    affine.for %i = 1 to %size {
      %left = affine.load %u[%i - 1] : memref<?xf64>
      %own = affine.load %u[%i] : memref<?xf64>
      %p = arith.mulf %left, %own : f64
      affine.store %p, %u[%i - 1] : memref<?xf64>
    }
  }
  %r = affine.load %u[0] : memref<?xf64>
  return %r : f64
}
// Each trip allocates a row, and all rows are live when the last one may fail.
func.func @roots(%x: memref<?xf64>) {
  %c0 = arith.constant 0 : index
  %n = memref.dim %x, %c0 : memref<?xf64>
  %rows = memref.alloc(%n) : memref<?xmemref<64xf64>>
  affine.parallel (%i) = (0) to (symbol(%n)) {
    %row = memref.alloc() : memref<64xf64>
    affine.store %row, %rows[%i] : memref<?xmemref<64xf64>>
    %v = affine.load %x[%i] : memref<?xf64>
    %r = func.call @root(%v) : (f64) -> f64
    affine.store %r, %row[0] : memref<64xf64>
  }
  affine.for %i = 0 to %n {
    %row = affine.load %rows[%i] : memref<?xmemref<64xf64>>
    %r = affine.load %row[0] : memref<64xf64>
    affine.store %r, %x[%i] : memref<?xf64>
    memref.dealloc %row : memref<64xf64>
  }
  memref.dealloc %rows : memref<?xmemref<64xf64>>
  return
}
"""
MANY = 20_000  # enough for threads


@pytest.fixture(scope="module", params=[0, 3])
def library(request):
    return pyopt.compile(PROGRAM, opt_level=request.param, threads=2)


def place_of(text):
    line = next(n for n, line in enumerate(PROGRAM.splitlines(), 1) if text in line)
    return f"^<string>:{line}:\\d+: error: "


@pytest.mark.parametrize(
    ("name", "bad", "error", "op", "message", "good", "result"),
    [
        ("root", [-1], AssertionError, "cf.assert", "100% of x must be positive$", [4], 2),
        ("quotient", [1, 0], ZeroDivisionError, "floordivsi", ".*by zero", [-7, 2], -4),
        ("quotient", [-(2**31), -1], OverflowError, "floordivsi", ".*least", [5, -1], -5),
        ("lanes", [1, 0], ZeroDivisionError, "remui", ".*by zero", [7, 4], 3),
        ("modulo", [1, 0], ZeroDivisionError, "mod b", ".*by zero", [-1, 4], 3),
        ("modulo", [-(2**63), -1], ValueError, "mod b", ".*negative", [5, 4], 1),
        ("count", [5, 0], ValueError, "scf.for", ".*step 0", [0, 0], 0),
        ("count", [5, -2], ValueError, "scf.for", ".*step -2", [5, 2], 3),
        ("on_stack", [2**40, 0], MemoryError, "alloca(%n)", ".*on the stack", [9, 8], 7),
        ("on_stack", [-1, 0], ValueError, "alloca(%n)", ".*-1 is negative", [9, 8], 7),
        ("deep", [0], RecursionError, "func.call @deep", ".*too deeply", [2], 1),
    ],
)
def test_a_failure_is_located(library, name, bad, error, op, message, good, result):
    for _ in range(2):
        with pytest.raises(error, match=place_of(op) + message):
            library[name](*bad)
        assert library[name](*good) == result


@pytest.mark.parametrize(
    ("sizes", "error"),
    [((2**24, 2**24), MemoryError), ((2**32, 2**32), MemoryError), ((-1, -1), ValueError)],
)
def test_an_absurd_buffer_is_refused(library, sizes, error):
    with pytest.raises(error, match=place_of("alloc(%m, %n)")):
        library.fresh(*sizes)
    assert library.fresh(2**40, 0).shape == (2**40, 0)


def test_a_frame_larger_than_the_stack_is_refused(library):
    with pytest.raises(MemoryError, match=place_of("alloca()")):
        library.vast_frame(0)


def test_a_tape_that_does_not_fit(library):
    gradient = library.iterate.value_and_grad()
    for steps in (10**14, 2**61):
        with pytest.raises(MemoryError, match=r"^<string>:"):
            gradient(np.ones(2), steps)
    value, by_u = gradient(np.ones(2), -3)
    assert (value, list(by_u)) == (1, [1, 0])


def test_the_gradient_of_a_function_that_asserts(library):
    gradient = library.root.value_and_grad()
    with pytest.raises(AssertionError, match=place_of("cf.assert")):
        gradient(-1.0)
    assert gradient(4.0) == (2, 0.25)


def roots_or_failure(library, bad):
    x = np.full(MANY, 4.0)
    x[bad] = -1
    try:
        library.roots(x)
    except AssertionError:
        return None
    return x.sum()


def test_workers_and_callers_fail_apart(library):
    places = [[], [0], [], [-1], [0, -1], []] * 2
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda bad: roots_or_failure(library, bad), places))
        with pytest.raises(RecursionError):
            pool.submit(library.deep, 0).result()
    assert found == [None if bad else 2 * MANY for bad in places]


def test_a_failed_call_frees_what_it_allocated(library):
    roots_or_failure(library, [-1])
    before = heap_in_use()
    for _ in range(5):
        assert roots_or_failure(library, [-1]) is None
    assert heap_in_use() - before < 200_000  # a call holds ten million bytes


def test_a_forked_child_has_threads_of_its_own(library):
    def check():
        assert roots_or_failure(library, []) == 2 * MANY

    check()
    child = multiprocessing.get_context("fork").Process(target=check, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
    check()


def test_outside_python_a_failed_allocation_is_a_message():
    text = """func.func @main() -> index {
      %m = memref.alloc() : memref<100000000000000xf64>
      %address = memref.extract_aligned_pointer_as_index %m : memref<100000000000000xf64> -> index
      return %address : index
    }"""
    command = [sys.executable, "-m", "pyopt", "--run"]
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=300)
    assert done.returncode == 1
    assert ":2:12: error: 'memref.alloc' cannot allocate 800000000000000 bytes" in done.stderr

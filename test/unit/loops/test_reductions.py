"""Reductions keep their meaning when a schedule splits them into parts."""

import numpy as np
import pytest

import pyopt

EXTREMUM = """
func.func @f(%x: memref<?xf64>, %start: f64, %n: index) -> f64 {{
  %result = affine.for %i = 0 to %n iter_args(%best = %start) -> f64 {{
    %value = affine.load %x[%i] : memref<?xf64>
    %next = arith.{op} %value, %best fastmath<fast> : f64
    affine.yield %next : f64
  }} {{pyopt.schedule = "thread(i)"}}
  return %result : f64
}}
"""

GUARDED_SUMS = """
memref.global "private" constant @frozen : memref<8xi32> = dense<7>

func.func private @add_positive(%x: memref<?xi32>, %sums: memref<8xi32>, %n: index)
    attributes {no_inline} {
  %zero = arith.constant 0 : i32
  affine.for %i = 0 to %n {
    %value = affine.load %x[%i] : memref<?xi32>
    %is_positive = arith.cmpi sgt, %value, %zero : i32
    scf.if %is_positive {
      %sum = affine.load %sums[%i mod 8] : memref<8xi32>
      %next = arith.addi %sum, %value : i32
      affine.store %next, %sums[%i mod 8] : memref<8xi32>
    }
  } {pyopt.schedule = "thread(i)"}
  return
}

func.func @into(%x: memref<?xi32>, %sums: memref<8xi32>, %n: index) {
  func.call @add_positive(%x, %sums, %n) : (memref<?xi32>, memref<8xi32>, index) -> ()
  return
}

func.func @into_constant(%x: memref<?xi32>, %n: index) {
  %frozen = memref.get_global @frozen : memref<8xi32>
  func.call @add_positive(%x, %frozen, %n) : (memref<?xi32>, memref<8xi32>, index) -> ()
  return
}
"""


@pytest.mark.parametrize(("op", "reference"), [("maxnumf", np.max), ("minnumf", np.min)])
def test_a_promise_of_no_nan_does_not_extend_to_the_identity(op, reference):
    f = pyopt.compile(EXTREMUM.format(op=op), threads=2).f
    for size in (1, 37, 200_000):
        x = np.random.default_rng(size).normal(size=size)
        assert f(x, 0.5, size) == reference([*x, 0.5])


def test_threads_store_only_to_elements_that_the_loop_updates():
    library = pyopt.compile(GUARDED_SUMS, threads=2)
    x = np.random.default_rng(0).integers(-9, 9, 400_000, dtype=np.int32)
    library.into_constant(-abs(x), len(x))  # a store to the constant would fault
    sums = np.zeros(8, np.int32)
    library.into(x, sums, len(x))
    assert sums.tolist() == x.clip(0).reshape(-1, 8).sum(axis=0).tolist()


def test_a_histogram_with_a_deeply_shared_hash_compiles():
    rounds = 36
    squares = "\n".join(f"%h{n + 1} = arith.muli %h{n}, %h{n} : i64" for n in range(rounds))
    text = f"""
    func.func @f(%x: memref<?xi64>, %counts: memref<?xi64>, %n: index) {{
      affine.for %i = 0 to %n {{
        %h0 = affine.load %x[%i] : memref<?xi64>
        {squares}
        %top = arith.constant 60 : i64
        %bits = arith.shrui %h{rounds}, %top : i64
        %bin = arith.index_cast %bits : i64 to index
        %count = memref.load %counts[%bin] : memref<?xi64>
        %next = arith.addi %count, %h0 : i64
        memref.store %next, %counts[%bin] : memref<?xi64>
      }}
      return
    }}"""
    x, counts, expected = np.arange(99), np.zeros(16, np.int64), [0] * 16
    pyopt.compile(text).f(x, counts, len(x))
    for value in x.tolist():
        expected[pow(value, 2**rounds, 2**64) >> 60] += value
    assert counts.tolist() == expected


FILL_THEN_SCATTER = """
func.func @f(%a: memref<?xf64> {llvm.noalias}, %b: memref<?xf64> {llvm.noalias},
             %to: memref<?xindex> {llvm.noalias}, %n: index) {
  affine.for %i = 0 to %n {
    %x = affine.load %a[%i] : memref<?xf64>
    %square = arith.mulf %x, %x : f64
    affine.store %square, %a[%i] : memref<?xf64>
  }
  affine.parallel (%i) = (0) to (symbol(%n)) {
    %x = affine.load %a[%i] : memref<?xf64>
    %place = affine.load %to[%i] : memref<?xindex>
    memref.store %x, %b[%place] : memref<?xf64>
  }
  return
}"""


def test_a_parallel_loop_keeps_its_threads_beside_a_scheduled_one():
    text = str(pyopt.run_passes(FILL_THEN_SCATTER, "schedule-loops", threads=2))
    assert "pyopt.workers" in text and "affine.parallel" in text
    size = 100_001
    a, b, to = np.arange(size, dtype=float), np.zeros(size), np.arange(size)[::-1].copy()
    pyopt.compile(FILL_THEN_SCATTER, threads=2).f(a, b, to, size)
    np.testing.assert_array_equal(b[::-1], np.arange(size, dtype=float) ** 2)

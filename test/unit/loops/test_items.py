"""Loops whose items run in lanes give what they gave before, for any count of items."""

import math
import random

import fuzz
import numpy as np
import pytest
from generators import item_loops

import pyopt
from pyopt.driver.pipelines import run_standard_pipeline
from pyopt.ir import handling_diagnostics
from pyopt.loops.items import choice, passes
from pyopt.passes import CompileOptions, run_pipeline
from pyopt.syntax import parse_module, print_op

CONSTANTS = """
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0.0 : f64
  %one = arith.constant 1.0 : f64
  %half = arith.constant 0.5 : f64
  %n = memref.dim %x, %c0 : memref<?xf64>"""

# Heron's root of x[i], in as many steps as that item needs.
ROOT = """
    %a = memref.load %x[%i] : memref<?xf64>
    %root = scf.while (%r = %a) : (f64) -> f64 {
      %square = arith.mulf %r, %r : f64
      %gap = arith.subf %square, %a : f64
      %tolerance = arith.constant 1.0e-9 : f64
      %size = math.absf %gap : f64
      %more = arith.cmpf ogt, %size, %tolerance : f64
      scf.condition(%more) %r : f64
    } do {
    ^bb0(%r: f64):
      %quotient = arith.divf %a, %r : f64
      %sum = arith.addf %r, %quotient : f64
      %next = arith.mulf %sum, %half : f64
      scf.yield %next : f64
    }"""


def function(body, extra=""):
    return f"""func.func @f(%x: memref<?xf64>, %y: memref<?xf64>{extra}) {{
      {CONSTANTS}
      {body}
      return
    }}"""


def remarks_on(text, **options):
    found, module = [], parse_module(text)
    settings = CompileOptions(
        3, remarks=True, cpu="x86-64-v3", target="x86_64-linux-gnu", **options
    )
    with handling_diagnostics(found.append):
        run_standard_pipeline(module, settings, native=False)
    return [each.message for each in found if "at a time" in each.message]


def assert_same_results(text, make_arguments, counts=(0, 3, 16, 37), **options):
    """Also that the items do run in lanes. Without fast-math, no bit may change."""
    assert remarks_on(text, **options)
    plain, fast = pyopt.compile(text, opt_level=0).f, pyopt.compile(text, opt_level=3, **options).f
    for count in counts:
        expected, found = (make_arguments(np.random.default_rng(count), count) for _ in range(2))
        plain(*expected)
        fast(*found)
        for want, got in zip(expected, found, strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-11 if options.get("fast_math") else 0)


def two_arrays(rng, count):
    return 10 ** rng.uniform(-3, 3, count), np.zeros(count)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    "header", ["scf.for %i = %c0 to %n step %c1", "scf.parallel (%i) = (%c0) to (%n) step (%c1)"]
)
def test_lanes_leave_a_while_at_different_times(header, threads):
    text = function(f"{header} {{ {ROOT}\n memref.store %root, %y[%i] : memref<?xf64> }}")
    assert_same_results(text, two_arrays, (0, 3, 16, 37, 20_001), threads=threads)


def test_overlapping_arguments_take_the_plain_loop():
    def shifted(rng, count):
        both = rng.uniform(2, 99, count + 1)
        return both[:-1], both[1:]

    store = "memref.store %root, %y[%i] : memref<?xf64>"
    assert_same_results(function(f"scf.for %i = %c0 to %n step %c1 {{ {ROOT} {store} }}"), shifted)


SUM_OF_ROOTS = function(f"""
  %total = scf.for %i = %c0 to %n step %c1 iter_args(%before = %one) -> f64 {{ {ROOT}
    %whole = arith.fptosi %root : f64 to i64
    %bin = arith.index_cast %whole : i64 to index
    %old = memref.load %y[%bin] : memref<?xf64>
    %new = arith.addf %old, %root : f64
    memref.store %new, %y[%bin] : memref<?xf64>
    %after = arith.addf %before, %root : f64
    scf.yield %after : f64
  }}
  memref.store %total, %y[%c0] : memref<?xf64>""")


@pytest.mark.parametrize("threads", [1, 2])
def test_lanes_add_to_one_element(threads):
    def arguments(rng, count):
        return rng.uniform(1, 20, count), np.ones(6)

    assert_same_results(SUM_OF_ROOTS, arguments, (0, 37, 20_001), fast_math=True, threads=threads)


def test_float_sums_keep_their_order_without_fast_math():
    assert not remarks_on(SUM_OF_ROOTS)


def test_a_subscript_out_of_bounds_in_one_lane_is_an_error():
    run = pyopt.compile(SUM_OF_ROOTS, opt_level=3, fast_math=True).f
    x = np.full(32, 2.0)
    x[13] = 900.0
    with pytest.raises(IndexError):
        run(x, np.zeros(6))


# Each item multiplies a vector by its own matrix nine times.
POWERS = function(
    """
  %d = memref.dim %m, %c1 : memref<?x?x?xf64>
  %v = memref.alloc(%d) : memref<?xf64>
  %w = memref.alloc(%d) : memref<?xf64>
  affine.for %b = 0 to %n {
    %start = affine.load %x[%b] : memref<?xf64>
    affine.for %i = 0 to %d { affine.store %start, %v[%i] : memref<?xf64> }
    affine.for %t = 0 to 9 {
      affine.for %i = 0 to %d {
        %dot = affine.for %k = 0 to %d iter_args(%s = %zero) -> f64 {
          %p = affine.load %m[%b, %i, %k] : memref<?x?x?xf64>
          %q = affine.load %v[%k] : memref<?xf64>
          %pq = arith.mulf %p, %q : f64
          %next = arith.addf %s, %pq : f64
          affine.yield %next : f64
        }
        affine.store %dot, %w[%i] : memref<?xf64>
      }
      affine.for %i = 0 to %d {
        %e = affine.load %w[%i] : memref<?xf64>
        affine.store %e, %v[%i] : memref<?xf64>
        %scaled = arith.mulf %e, %half : f64
        affine.store %scaled, %m[%b, %i, %i] : memref<?x?x?xf64>
      }
    }
    %first = affine.load %v[0] : memref<?xf64>
    affine.store %first, %y[%b] : memref<?xf64>
  }
  memref.dealloc %v : memref<?xf64>
  memref.dealloc %w : memref<?xf64>""",
    ", %m: memref<?x?x?xf64>",
)


def test_the_size_of_the_matrices_chooses_the_version():
    def arguments(rng, size):
        return rng.uniform(0, 1, 19), np.zeros(19), rng.uniform(0, 1 / size, (19, size, size))

    assert "if its inner loops are short" in remarks_on(POWERS, fast_math=True)[0]
    assert_same_results(POWERS, arguments, (1, 3, 6, 40), fast_math=True)


FORMS = """
  scf.for %point = %c0 to %n step %c1 {
    %v = memref.load %x[%point] : memref<?xf64>
    scf.for %k = %c0 to %n step %c1 {
      %start = memref.load %y[%k] : memref<?xf64>
      %form = scf.for %r = %c0 to %size step %c1 iter_args(%s = %zero) -> f64 {
        %row = scf.for %c = %c0 to %size step %c1 iter_args(%t = %zero) -> f64 {
          %a = memref.load %m[%k, %r, %c] : memref<?x?x?xf64>
          %own = memref.load %m[%k, %c0, %c] : memref<?x?x?xf64>
          %p = arith.mulf %a, %own : f64
          %next = arith.addf %t, %p : f64
          scf.yield %next : f64
        }
        %scaled = arith.mulf %row, FACTOR : f64
        %next = arith.addf %s, %scaled : f64
        scf.yield %next : f64
      }
      %total = arith.addf %start, %form : f64
      memref.store %total, %y[%k] : memref<?xf64>
    }
  }"""


@pytest.mark.parametrize(("factor", "is_batch"), [("%v", False), ("%start", True)])
def test_matrices_that_an_outer_loop_reuses_are_a_batch_only_in_time(factor, is_batch):
    body = FORMS.replace("FACTOR", factor)
    text = function(body, ", %m: memref<?x?x?xf64>, %size: index")
    assert bool(remarks_on(text, fast_math=True)) == is_batch


ROTATED = function("""
  %p = memref.alloca() : memref<3xf64>
  %q = memref.alloca() : memref<3xf64>
  scf.for %k = %c0 to %c3 step %c1 { memref.store %one, %p[%k] : memref<3xf64> }
  scf.for %i = %c0 to %n step %c1 {
    %a = memref.load %x[%i] : memref<?xf64>
    memref.copy %p, %q : memref<3xf64> to memref<3xf64>
    %is_large = arith.cmpf ogt, %a, %one : f64
    scf.if %is_large {
      scf.for %k = %c0 to %c3 step %c1 {
        scf.for %j = %c0 to %k step %c1 {
          %e = memref.load %q[%k] : memref<3xf64>
          %g = memref.load %p[%j] : memref<3xf64>
          %h = arith.addf %e, %g : f64
          %r = arith.divf %h, %a : f64
          memref.store %r, %p[%j] : memref<3xf64>
        }
      }
    }
    %first = memref.load %p[%c0] : memref<3xf64>
    memref.store %first, %y[%i] : memref<?xf64>
  }""")


def test_small_buffers_become_values():
    module = parse_module(ROTATED)
    run_pipeline(module, "convert-scratch-copies-to-loops,promote-small-buffers", CompileOptions())
    promoted = print_op(module)
    assert "memref<3xf64>" not in promoted
    x, expected = two_arrays(np.random.default_rng(0), 20)
    found = np.zeros_like(expected)
    pyopt.compile(ROTATED, opt_level=0).f(x, expected)
    pyopt.compile(promoted, opt_level=0).f(x, found)
    np.testing.assert_array_equal(found, expected)


def test_a_small_buffer_that_is_stored_stays_in_memory():
    text = function("""
      %table = memref.alloca() : memref<1xmemref<3xf64>>
      %p = memref.alloca() : memref<3xf64>
      memref.store %p, %table[%c0] : memref<1xmemref<3xf64>>
      scf.for %i = %c0 to %n step %c1 {
        %a = memref.load %x[%i] : memref<?xf64>
        memref.store %a, %p[%c0] : memref<3xf64>
        %same = memref.load %table[%c0] : memref<1xmemref<3xf64>>
        %b = memref.load %same[%c0] : memref<3xf64>
        memref.store %b, %y[%i] : memref<?xf64>
      }""")
    x, y = two_arrays(np.random.default_rng(0), 20)
    pyopt.compile(text, "promote-small-buffers", opt_level=0).f(x, y)
    np.testing.assert_array_equal(y, x)


@pytest.mark.parametrize("seed", range(8))
def test_random_loops(seed):
    module = parse_module(item_loops.program(random.Random(seed)))
    pipeline = ["promote-small-buffers", "vectorize-items"][seed % 2 :]
    variant = fuzz.Variant(pipeline, threads=1 + seed // 4)
    expected = fuzz.printed_by_pyopt(module, fuzz.Variant())
    assert fuzz.difference(expected, fuzz.printed_by_pyopt(module, variant)) is None


def slow_decay(rates, limits):
    """Loads in the loop make its derivative keep a tape, which grows for the longer items."""
    total = 0.0
    for i in range(len(rates)):
        level = 1.0
        while level > limits[i]:
            level *= rates[i] + math.tanh(level) / 64
            if level > 0.5:
                total += level
        total += level
    return total


def best_hits(centres, rays):
    """Its derivative tapes values under a condition."""
    total = 0.0
    for i in range(len(rays)):
        best = 9.0
        for k in range(len(centres)):
            gap = rays[i] - centres[k]
            if gap > 0:
                best = min(best, best * math.exp(-gap) + math.log(1 + gap))
        total += best
    return total


@pytest.mark.parametrize("loss", [slow_decay, best_hits])
def test_gradients_with_tapes(loss, monkeypatch):
    monkeypatch.setattr(choice, "_LEAST_GAIN", 0)
    taken, emit = [], passes.emit_in_lanes
    monkeypatch.setattr(passes, "emit_in_lanes", lambda *given: taken.append(1) or emit(*given))
    rng = np.random.default_rng(0)
    arguments = rng.uniform(0.3, 0.95, 37), rng.uniform(0.001, 1.2, 37)
    plain = pyopt.jit(loss, opt_level=0, cache=False).grad()(*arguments)
    fast = pyopt.jit(loss, fast_math=True, cache=False).grad()(*arguments)
    assert taken
    np.testing.assert_allclose(fast, plain, rtol=1e-10)


ROW = "memref<?xf64, strided<[1], offset: ?>>"
# The helper's affine ops would be invalid in the loop, and its row is chosen by the data.
WITH_HELPER = f"""func.func private @bend(%row: {ROW}, %at: index, %a: f64) -> f64 {{
    %r = affine.for %k = 0 to 3 iter_args(%s = %a) -> f64 {{
      %e = affine.load %row[symbol(%at) + %k] : {ROW}
      %p = math.atan2 %s, %e : f64
      affine.yield %p : f64
    }}
    return %r : f64
  }}""" + function(
    f"""scf.for %i = %c0 to %n step %c1 {{ {ROOT}
      %whole = arith.fptosi %root : f64 to i64
      %j = arith.index_cast %whole : i64 to index
      %row = memref.subview %table[%j, 0] [1, %n] [1, 1] : memref<?x?xf64> to {ROW}
      %r = func.call @bend(%row, %j, %a) : ({ROW}, index, f64) -> f64
      memref.store %r, %y[%i] : memref<?xf64>
    }}""",
    ", %table: memref<?x?xf64>",
)


def test_helpers_and_views_of_rows_dissolve():
    def arguments(rng, count):
        return rng.uniform(1, 20, count), np.zeros(count), rng.normal(size=(5, count))

    assert_same_results(WITH_HELPER, arguments, (9, 37), fast_math=True)


def test_a_failed_assertion_leaves_what_the_earlier_items_wrote():
    text = function(f"""scf.for %i = %c0 to %n step %c1 {{ {ROOT}
      %is_large = arith.cmpf ogt, %root, %one : f64
      cf.assert %is_large, "too small"
      memref.store %root, %y[%i] : memref<?xf64>
    }}""")
    x, y = np.full(16, 4.0), np.zeros(16)
    x[3] = 0.25
    with pytest.raises(Exception, match="too small"):
        pyopt.compile(text, opt_level=3).f(x, y)
    assert np.flatnonzero(y).tolist() == [0, 1, 2]

"""pyopt.parse, run_passes and compile, and calls with arrays."""

import array
import gc
import threading
from pathlib import Path

import numpy as np
import pytest

import pyopt

PROGRAM = """
memref.global "private" constant @primes : memref<3xi32> = dense<[2, 3, 5]>

func.func @axpy(%a: f64, %x: memref<?xf64> {llvm.noalias}, %y: memref<?xf64> {llvm.noalias}) {
  %c0 = arith.constant 0 : index
  %n = memref.dim %y, %c0 : memref<?xf64>
  affine.for %i = 0 to %n {
    %xi = affine.load %x[%i] : memref<?xf64>
    %yi = affine.load %y[%i] : memref<?xf64>
    %p = arith.mulf %a, %xi : f64
    %s = arith.addf %p, %yi : f64
    affine.store %s, %y[%i] : memref<?xf64>
  }
  return
}

func.func @corner(%m: memref<?x?xf32, strided<[?, ?], offset: ?>>) -> f32 {
  %c1 = arith.constant 1 : index
  %v = memref.load %m[%c1, %c1] : memref<?x?xf32, strided<[?, ?], offset: ?>>
  return %v : f32
}

func.func @several(%k: i8, %flag: i1) -> (i1, memref<2xi8>, memref<3xi32>) {
  %c1 = arith.constant 1 : index
  %m = memref.alloc() : memref<2xi8>
  memref.store %k, %m[%c1] : memref<2xi8>
  %g = memref.get_global @primes : memref<3xi32>
  return %flag, %m, %g : i1, memref<2xi8>, memref<3xi32>
}

func.func @tail(%m: memref<4xf64>) -> memref<2xf64, strided<[1], offset: 2>> {
  %v = memref.subview %m[2] [2] [1] : memref<4xf64> to memref<2xf64, strided<[1], offset: 2>>
  return %v : memref<2xf64, strided<[1], offset: 2>>
}

func.func @doubled(%t: tensor<?x2xf64>) -> tensor<?x2xf64> {
  %r = arith.addf %t, %t : tensor<?x2xf64>
  return %r : tensor<?x2xf64>
}

func.func @wait_for(%flags: memref<2xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %old = memref.atomic_rmw addi %one, %flags[%c0] : (i32, memref<2xi32>) -> i32
  scf.while : () -> () {
    %seen = memref.atomic_rmw maxs %zero, %flags[%c1] : (i32, memref<2xi32>) -> i32
    %waiting = arith.cmpi eq, %seen, %zero : i32
    scf.condition(%waiting)
  } do {
    scf.yield
  }
  return
}

func.func @frees(%m: memref<4xf64>) {
  memref.dealloc %m : memref<4xf64>
  return
}

func.func @aligned(%m: memref<8xf64> {llvm.align = 64}) -> f64 {
  %v = affine.vector_load %m[0] : memref<8xf64>, vector<8xf64>
  %sum = vector.reduction <add>, %v : vector<8xf64> into f64
  return %sum : f64
}

func.func @lanes(%v: vector<4xf32>) {
  return
}

// scale * sum(w^2), by way of scratch memory
func.func @energy(%w: memref<?x2xf64>, %scale: f64, %scratch: memref<f64>, %loss: memref<f64>) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f64
  %n = memref.dim %w, %c0 : memref<?x2xf64>
  affine.store %zero, %scratch[] : memref<f64>
  affine.for %i = 0 to %n {
    affine.for %j = 0 to 2 {
      %x = affine.load %w[%i, %j] : memref<?x2xf64>
      %s = affine.load %scratch[] : memref<f64>
      %t = math.fma %x, %x, %s : f64
      affine.store %t, %scratch[] : memref<f64>
    }
  }
  %sum = affine.load %scratch[] : memref<f64>
  %scaled = arith.mulf %sum, %scale : f64
  affine.store %scaled, %loss[] : memref<f64>
  return
}

func.func @wave(%x: f64, %k: f64) -> f64 {
  %p = arith.mulf %x, %k : f64
  %s = math.sin %p : f64
  return %s : f64
}
"""


@pytest.fixture(scope="module")
def library():
    return pyopt.compile(PROGRAM)


def test_run_passes_leaves_its_input_alone():
    module = pyopt.parse("func.func @f(%x: f32) {\n %y = arith.negf %x : f32\n return }")
    assert "negf" not in str(pyopt.run_passes(module, "builtin.module(canonicalize)"))
    assert "negf" in str(module)


def test_faults_are_exceptions_with_a_place(tmp_path):
    (path := tmp_path / "bad.mlir").write_text("\n  arith.adf")
    with pytest.raises(pyopt.CompileError, match=r"bad\.mlir:2:3: error"):
        pyopt.parse(path)
    with pytest.raises(ValueError, match="Path"):
        pyopt.parse(str(path))
    with pytest.raises(pyopt.PipelineError, match="did you mean 'cse'"):
        pyopt.run_passes("", "csee")


def test_arrays_buffers_and_dlpack_are_written_in_place(library):
    class Exported:
        def __init__(self, values):
            self.__dlpack__ = values.__dlpack__
            self.__dlpack_device__ = values.__dlpack_device__

    y = array.array("d", [1, 1, 1])
    library.axpy(2, Exported(np.arange(3.0)), y=y)
    assert list(y) == [1, 3, 5]


def test_strided_views_need_no_copy(library):
    m = np.arange(24, dtype=np.float32).reshape(4, 6)
    for view in (m, m.T, m[::-1, 1::2]):
        assert library["corner"](view) == view[1, 1]


def test_results_come_back_as_numbers_and_arrays(library):
    flag, fresh, primes = library.several(-3, True)
    assert (flag, fresh[1], list(primes)) == (True, -3, [2, 3, 5])
    assert not primes.flags.writeable
    t = np.arange(6.0).reshape(3, 2)
    t.flags.writeable = False
    assert np.array_equal(library.doubled(t), 2 * t)


def test_complex_numbers_and_arrays():
    turn = pyopt.compile("""
    func.func @turn(%z: complex<f32>, %m: memref<complex<f32>>) -> complex<f32> {
      %w = memref.load %m[] : memref<complex<f32>>
      %r = complex.mul %z, %w : complex<f32>
      return %r : complex<f32>
    }""").turn
    m = np.array(1 + 2j, np.complex64)
    assert [turn(z, m) for z in (1j, np.complex64(2j), 3)] == [-2 + 1j, -4 + 2j, 3 + 6j]
    assert turn.jvp()(1j, m, 2 + 0j) == (-2 + 1j, 2 + 4j)


def test_a_returned_view_keeps_its_argument_alive(library):
    tail = library.tail(np.arange(4.0))
    gc.collect()
    assert list(tail) == [2, 3]


def test_other_threads_run_during_a_call(library):
    flags = np.zeros(2, np.int32)
    caller = threading.Thread(target=library.wait_for, args=[flags])
    caller.start()
    while not flags[0]:
        pass
    flags[1] = 1
    caller.join()
    assert list(flags) == [1, 1]


def read_only(values):
    values.flags.writeable = False
    return values


SHARED = np.zeros(4)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((1, np.zeros(2, np.float32), np.zeros(2)), TypeError, "'x'.*float64, not float32"),
        ((1, np.zeros((2, 2)), np.zeros(2)), ValueError, r"'x'.*shape \(2, 2\)"),
        ((1, np.zeros(4)[::2], np.zeros(2)), ValueError, "'x'.*C-contiguous"),
        ((1, np.zeros(2), read_only(np.zeros(2))), ValueError, "'y'.*read-only"),
        ((1, SHARED[:3], SHARED[1:]), ValueError, "'x' and 'y'.*overlap"),
        ((1, [0.0], np.zeros(1)), TypeError, "'x'.*not list"),
        (("1", np.zeros(1), np.zeros(1)), TypeError, "'a'.*not str"),
        ((np.complex64(1j), np.zeros(1), np.zeros(1)), TypeError, "'a'.*not complex64"),
        ((10**400, np.zeros(1), np.zeros(1)), ValueError, "'a'.*too large"),
        ((1, np.zeros(1)), TypeError, r"takes \(a, x, y\)"),
    ],
)
def test_a_wrong_argument_is_named(library, arguments, error, message):
    with pytest.raises(error, match=message):
        library.axpy(*arguments)


def test_what_cannot_be_called_says_why(library):
    with pytest.raises(TypeError, match="vector<4xf32>"):
        library["lanes"]
    with pytest.raises(TypeError, match="it frees 'm'"):
        library["frees"]
    with pytest.raises(AttributeError, match="did you mean 'axpy'"):
        library.axpyy()
    with pytest.raises(ValueError, match="300 is out of range"):
        library.several(300, False)


def test_a_promised_alignment_is_checked(library):
    room = np.ones(24)
    start = -room.ctypes.data % 64 // 8
    assert library.aligned(room[start : start + 8]) == 8
    with pytest.raises(ValueError, match="not aligned to 64 bytes"):
        library.aligned(shifted := room[start + 1 : start + 9])
    value, gradient = library.aligned.value_and_grad(np.int64(0))(m=shifted)
    assert (value, list(gradient)) == (8, [1] * 8)


def test_value_and_grad_of_scalars(library):
    value, (by_x, by_k) = library.wave.value_and_grad(["x", 1])(0.5, 3.0)
    assert (value, by_x, by_k) == pytest.approx((np.sin(1.5), 3 * np.cos(1.5), 0.5 * np.cos(1.5)))


def test_value_and_grad_takes_the_flat_variable_of_an_optimizer(library):
    w, scratch = np.arange(6.0), np.array(7.0)
    value, gradient = library.energy.value_and_grad()(w, 0.5, scratch)
    assert value == 27.5
    assert np.array_equal(gradient, w)
    assert scratch == 7


def test_the_scipy_example_finds_the_minimum(capsys):
    pytest.importorskip("scipy")
    import runpy

    runpy.run_path(str(Path(__file__).parents[3] / "examples/minimize.py"))
    assert "the minimum is at 1.000" in capsys.readouterr().out


STATEFUL = """
memref.global "private" @weight : memref<f64> = dense<1.0>
memref.global @calls : memref<i64> = dense<0>
func.func @set(%v: f64) -> i64 {
  %weight = memref.get_global @weight : memref<f64>
  memref.store %v, %weight[] : memref<f64>
  %calls = memref.get_global @calls : memref<i64>
  %count = memref.load %calls[] : memref<i64>
  return %count : i64
}
func.func @weighted(%x: f64) -> f64 {
  %calls = memref.get_global @calls : memref<i64>
  %one = arith.constant 1 : i64
  %count = memref.load %calls[] : memref<i64>
  %more = arith.addi %count, %one : i64
  memref.store %more, %calls[] : memref<i64>
  %weight = memref.get_global @weight : memref<f64>
  %w = memref.load %weight[] : memref<f64>
  %r = arith.mulf %w, %x : f64
  return %r : f64
}
!row = memref<2xf64, strided<[?], offset: ?>>
func.func @through(%a: !row, %b: !row, %work: !row) -> f64 {
  %x = affine.load %a[0] : !row
  affine.store %x, %work[0] : !row
  %y = affine.load %b[0] : !row
  %r = arith.mulf %x, %y : f64
  return %r : f64
}
"""


@pytest.mark.parametrize("opt_level", [0, 3])
def test_a_gradient_shares_the_globals_of_its_library(opt_level):
    library, other = (pyopt.compile(STATEFUL, opt_level=opt_level) for _ in range(2))
    gradient = library.weighted.value_and_grad()
    assert gradient(3.0) == (3, 1)
    assert library.set(5.0) == 1
    assert gradient(3.0) == (15, 5)
    assert (other.weighted(3.0), library.set(0.0)) == (3, 2)


def test_a_gradient_refuses_only_overlap_with_what_is_written():
    gradient = pyopt.compile(STATEFUL, opt_level=0).through.value_and_grad([0, 1])
    x = np.array([3.0, 4.0, 5.0, 6.0])
    value, by_each = gradient(x[::2], x[::2], x[1::2])
    assert (value, np.array(by_each).tolist()) == (9, [[3, 0], [3, 0]])
    with pytest.raises(ValueError, match="'b' and 'work' overlap"):
        gradient(x[:2], x[2:], x[:1:-1])
    with pytest.raises(ValueError, match="'work' overlaps itself"):
        gradient(x[:2], x[:2], np.lib.stride_tricks.as_strided(x[3:], (2,), (0,)))

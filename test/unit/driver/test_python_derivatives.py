"""Each kind of derivative of a compiled function, against its formula."""

import resource
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from python_support import heap_in_use

import pyopt

PROGRAM = """
// y[i] = k * sin(x[i]) * x[0] for the first n elements, in a new buffer
func.func @waves(%x: memref<?xf64>, %k: f64, %n: index) -> memref<?xf64> {
  %y = memref.alloc(%n) : memref<?xf64>
  %first = affine.load %x[0] : memref<?xf64>
  affine.for %i = 0 to %n {
    %v = affine.load %x[%i] : memref<?xf64>
    %s = math.sin %v : f64
    %p = arith.mulf %s, %k : f64
    %q = arith.mulf %p, %first : f64
    affine.store %q, %y[%i] : memref<?xf64>
  }
  return %y : memref<?xf64>
}

// sum(t^3), as a producer writes a loss
func.func @cubes(%t: tensor<?x2xf32>) -> tensor<f32> {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %square = arith.mulf %t, %t : tensor<?x2xf32>
  %cube = arith.mulf %square, %t : tensor<?x2xf32>
  %sum = linalg.reduce { arith.addf } ins(%cube : tensor<?x2xf32>) outs(%zero : tensor<f32>)
      dimensions = [0, 1]
  return %sum : tensor<f32>
}

func.func @squares(%t: tensor<?xf64>, %k: f64) -> (tensor<?xf64>, f64, i64) {
  %square = arith.mulf %t, %t : tensor<?xf64>
  %e = math.exp %k : f64
  %seven = arith.constant 7 : i64
  return %square, %e, %seven : tensor<?xf64>, f64, i64
}

// Squares its argument in place, and returns it.
func.func @in_place(%x: memref<3xf64>) -> memref<3xf64> {
  affine.for %i = 0 to 3 {
    %v = affine.load %x[%i] : memref<3xf64>
    %square = arith.mulf %v, %v : f64
    affine.store %square, %x[%i] : memref<3xf64>
  }
  return %x : memref<3xf64>
}

!columns = memref<?x?xf64, strided<[1, ?]>>
func.func @corners(%m: !columns) -> f64 {
  %a = affine.load %m[0, 1] : !columns
  %b = affine.load %m[1, 0] : !columns
  %square = arith.mulf %a, %a : f64
  %r = arith.mulf %square, %b : f64
  return %r : f64
}

func.func @iterate(%x: f64, %n: index) -> f64 {
  %r = affine.for %t = 0 to %n iter_args(%u = %x) -> f64 {
    %s = math.sin %u : f64
    affine.yield %s : f64
  }
  return %r : f64
}

func.func @half(%x: memref<2xf16>) -> f32 {
  %v = affine.load %x[0] : memref<2xf16>
  %w = arith.extf %v : f16 to f32
  return %w : f32
}

func.func @either(%x: memref<2xf64>, %flag: i1) -> memref<2xf64> {
  %new = memref.alloc() : memref<2xf64>
  %r = arith.select %flag, %x, %new : memref<2xf64>
  return %r : memref<2xf64>
}
"""
RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def library():
    return pyopt.compile(PROGRAM)


def jacobian_of_waves(x, k, n):
    expected = np.diag(k * np.cos(x) * x[0])
    expected[:, 0] += k * np.sin(x)
    return expected[:n]


def test_jvp_and_vjp(library):
    x, direction, seed = RNG.normal(size=9), RNG.normal(size=9), RNG.normal(size=7)
    value, expected = library.waves(x, 2, 7), jacobian_of_waves(x, 2, 7)
    assert_allclose(library.waves.jvp()(x, 2, 7, direction), [value, expected @ direction])
    same, (by_k, by_x) = library.waves.vjp(["k", "x"])(x, 2, n=7, seed=seed)
    assert_allclose([*same, by_k, *by_x], [*value, seed @ value / 2, *seed @ expected])


def test_a_direction_or_a_seed_of_another_shape_is_refused(library):
    x = np.ones(9)
    for size in (8, 10):
        with pytest.raises(pyopt.BoundsError, match="direction does not have the shape of 'x'"):
            library.waves.jvp()(x, 2, 9, np.ones(size))
        with pytest.raises(pyopt.BoundsError, match="seed does not have the shape"):
            library.waves.vjp()(x, 2, 9, np.ones(size))
    with pytest.raises(pyopt.BoundsError, match="seed does not have the shape"):
        library.in_place.vjp()(np.ones(3), np.ones(4))
    with pytest.raises(TypeError, match="seed does not have the shape"):
        library.waves.vjp()(x, 2, 9, 1.0)


@pytest.mark.parametrize(("size", "n"), [(19, 19), (19, 11), (3, 0), (1, 1)])
def test_a_jacobian_in_either_mode(library, size, n):
    x = RNG.normal(size=size)
    assert_allclose(library.waves.jacobian()(x, 2, n), jacobian_of_waves(x, 2, n))


def test_a_jacobian_has_a_block_for_each_result_and_argument(library):
    t = np.arange(10.0)
    blocks = library.squares.jacobian([0, 1])(t, 0.5)
    expected = [[np.diag(2 * t), 0 * t], [0 * t, np.exp(0.5)], [0 * t, 0]]
    for row, wanted in zip(blocks, expected, strict=True):
        for block, value in zip(row, wanted, strict=True):
            assert_allclose(block, value, strict=np.ndim(value) > 0)


def test_a_loss_that_is_a_tensor(library):
    t, direction = RNG.normal(size=(2, 5, 2)).astype(np.float32)
    value, gradient = library.cubes.value_and_grad()(t)
    assert (type(value), gradient.dtype) == (float, np.float32)
    assert_allclose([value, *gradient.flat], [np.sum(t**3), *(3 * t**2).flat], rtol=1e-5)
    assert_allclose(library.cubes.hvp()(t, direction), 6 * t * direction, rtol=1e-5)


def test_an_optimizer_gets_derivatives_as_flat_as_its_variable(library):
    flat = np.arange(6.0)
    assert_allclose(library.cubes.hessian()(flat), np.diag(6 * flat), strict=True)
    with pytest.raises(ValueError, match="sizes that disagree"):
        library.cubes.hessian()(flat[:5])
    assert library.iterate.grad()(np.zeros(1), 3).tolist() == [1]


def test_no_argument_changes(library):
    x = np.array([1.0, 2.0, 3.0])
    x.flags.writeable = False
    assert_allclose(library.in_place.jvp()(x, x), [x**2, 2 * x**2])
    assert_allclose(library.in_place.vjp()(x, x), [x**2, 2 * x**2])


def test_a_layout_with_a_fixed_stride(library):
    m = np.asfortranarray([[1.0, 2.0, 0.0], [3.0, 4.0, 0.0]])
    assert library.corners.grad()(m).tolist() == [[0, 12, 0], [4, 0, 0]]
    assert library.corners.hvp()(m, np.ones((2, 3))).tolist() == [[0, 10, 0], [4, 0, 0]]


def test_a_view_of_halves(library):
    x = np.arange(1, 5, dtype=np.float16)
    assert library.half.jvp()(x[::2], x[2:]) == (1, 3)


def test_derivatives_compose(library):
    third = library.iterate.grad().grad().grad()
    assert third(0.5, 1) == pytest.approx(-np.cos(0.5))


@pytest.mark.parametrize("checkpoint", [True, 40])
def test_checkpoints_shrink_the_tape(library, checkpoint):
    plain, sparing = library.iterate.grad(), library.iterate.grad(checkpoint=checkpoint)
    assert sparing(1.0, 500) == pytest.approx(plain(1.0, 500))
    assert "checkpoint" in str(sparing.lower(1.0, 500))


def test_what_has_no_derivative_says_why(library):
    with pytest.raises(TypeError, match="must return one float"):
        library.waves.grad()
    with pytest.raises(TypeError, match=r"'n' of waves\(\) holds int64"):
        library.waves.jvp("n")
    with pytest.raises(ValueError, match="no parameter 3"):
        library.waves.jvp(3)
    with pytest.raises(ValueError, match="2 or more snapshots"):
        library.iterate.grad(checkpoint=1)
    with pytest.raises(TypeError, match="cannot tell whether result #0"):
        library.either.jvp()(np.ones(2), True, np.ones(2))


def test_later_calls_find_their_pages_mapped(library):
    heap_in_use()  # only glibc is known to keep them
    x = np.ones(2**17)

    def faults_of_a_call():
        before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
        library.waves.vjp()(x, 2.0, len(x), x)
        return resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before

    assert min(faults_of_a_call() for _ in range(4)) < 20


def test_calls_leak_neither_memory_nor_references(library):
    x = np.ones(100)
    calls = [
        lambda: library.waves(x, 2.0, 100),
        lambda: library.waves.jvp()(x, 2.0, 100, x),
        lambda: library.waves.vjp()(x, 2.0, 100, x),
        lambda: library.waves.jacobian()(x, 2.0, 100),
        lambda: library.squares.jacobian([0, 1])(x, 2.0),
    ]
    for call in calls:
        call()
    before, references = heap_in_use(), [sys.getrefcount(x), sys.getrefcount(x.dtype)]
    for call in calls * 100:
        call()
    assert heap_in_use() - before < 20_000
    assert [sys.getrefcount(x), sys.getrefcount(x.dtype)] == references


def test_logaddexp_keeps_its_curvature_at_a_tie():
    f = pyopt.jit(lambda x: np.logaddexp(x[0], x[1]), opt_level=0, cache=False)
    assert_allclose(f.grad()(np.ones(2)), [0.5, 0.5])
    assert_allclose(f.hessian()(np.ones(2)), [[0.25, -0.25], [-0.25, 0.25]])

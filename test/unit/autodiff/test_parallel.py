"""The reverse of a parallel loop whose iterations read the same elements, with threads."""

import numpy as np
import pytest
from autodiff_support import B, compiled, differentiate, gradient

import pyopt
from pyopt.dialects import affine, memref, scf
from pyopt.driver.pipelines import run_standard_pipeline
from pyopt.ir import StoreLike
from pyopt.passes import CompileOptions

CALLEE = f"""
func.func private @first(%m: {B}) -> f64 attributes {{no_inline}} {{
  %v = affine.load %m[0] : {B}
  return %v : f64
}}"""
READS = {
    "stencil": f"%w = affine.load %m[%i + 2] : {B}",
    "broadcast": f"%w = affine.load %m[0] : {B}",
    "gather": f"""%square = arith.muli %i, %i : index
        %j = arith.remui %square, %n : index
        %w = memref.load %m[%j] : {B}""",
    "vector": f"""%pair = vector.load %m[%c0] : {B}, vector<2xf64>
        %w = vector.reduction <mul>, %pair : vector<2xf64> into f64""",
    "masked": f"""%mask = vector.create_mask %i : vector<2xi1>
        %ones = arith.constant dense<1.0> : vector<2xf64>
        %pair = vector.maskedload %m[%c0], %mask, %ones
            : {B}, vector<2xi1>, vector<2xf64> into vector<2xf64>
        %w = vector.reduction <mul>, %pair : vector<2xf64> into f64""",
    "call": f"%w = func.call @first(%m) : ({B}) -> f64",
    "structured": f"""%head = memref.subview %m[0][2][1] : {B} to memref<2xf64, strided<[1]>>
        %sum = memref.alloca() : memref<f64>
        affine.store %zero, %sum[] : memref<f64>
        linalg.dot ins(%head, %head : memref<2xf64, strided<[1]>>, memref<2xf64, strided<[1]>>)
            outs(%sum : memref<f64>)
        %w = affine.load %sum[] : memref<f64>""",
}


def program(read):
    return CALLEE + gradient(f"""
      %scale = affine.load %m[1] : {B}
      %r = affine.parallel (%i) = (0) to (symbol(%n) - 2) reduce ("addf") -> f64 {{
        %v = affine.load %m[%i] : {B}
        {READS[read]}
        %p = arith.mulf %v, %w : f64
        %q = arith.mulf %p, %scale : f64
        %s = math.sin %q : f64
        affine.yield %s : f64
      }}""")


@pytest.mark.parametrize(
    ("read", "level", "is_atomic"),
    [
        ("stencil", 1, False),
        ("stencil", 3, False),
        ("broadcast", 2, True),
        ("gather", 3, True),
        ("vector", 1, True),
        ("masked", 1, True),
        ("call", 1, True),
        ("structured", 1, True),
    ],
)
def test_the_reverse_is_parallel(read, level, is_atomic):
    text = program(read)
    module, _ = differentiate(text, opt_level=level, threads=2)
    assert bool(module.find(memref.AtomicRMWOp)) == is_atomic
    assert all(map(is_in_parallel, updates_in_loops(module)))
    threaded, plain = pyopt.compile(text, opt_level=level, threads=2), compiled(text)
    for size in (2, 11, 20_001):
        point, (found, expected) = np.sin(np.arange(size) + 1.0), np.zeros((2, size))
        threaded.gradient(point, found)
        plain.gradient(point, expected)
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)
    point, shadow = np.array([0.3, -0.8, 1.7, 0.9, 0.5]), np.zeros(5)
    threaded.gradient(point, shadow)
    differences = [(plain.f(point + h) - plain.f(point - h)) / 2e-6 for h in 1e-6 * np.eye(5)]
    np.testing.assert_allclose(shadow, differences, rtol=1e-6, atol=1e-9)


def test_the_scheduler_threads_shared_reads_without_fast_math():
    module, _ = differentiate(program("broadcast"), opt_level=3, threads=2)
    assert not module.find(memref.AtomicRMWOp)
    run_standard_pipeline(module, CompileOptions(opt_level=3, threads=2), native=False)
    cosines = [op for op in module.walk() if op.name == "math.cos"]
    assert cosines
    assert all(map(is_in_parallel, cosines))


def is_in_parallel(op):
    return any(isinstance(o, affine.ParallelOp | scf.ParallelOp) for o in op.ancestors())


def updates_in_loops(module):
    updates = (op for op in module.walk() if isinstance(op, StoreLike | memref.AtomicRMWOp))
    return [op for op in updates if op.parent_op.name != "func.func"]


TICKETS = f"""
func.func private @draw(%total: memref<f64>, %v: f64) -> f64 attributes {{no_inline}} {{
  %old = memref.atomic_rmw addf %v, %total[] : (f64, memref<f64>) -> f64
  return %old : f64
}}
func.func @f(%m: {B}) -> f64 {{
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f64
  %n = memref.dim %m, %c0 : {B}
  %total = memref.alloca() : memref<f64>
  memref.store %zero, %total[] : memref<f64>
  %r = affine.parallel (%i) = (0) to (symbol(%n)) reduce ("addf") -> f64 {{
    %v = affine.load %m[%i] : {B}
    %old = func.call @draw(%total, %v) : (memref<f64>, f64) -> f64
    affine.yield %old : f64
  }}
  return %r : f64
}}"""


def test_a_callee_whose_atomic_updates_depend_on_their_order():
    f, ones = pyopt.compile(TICKETS, opt_level=0, threads=2).f, np.ones(count := 1_000_000)
    pairs = count * (count - 1) / 2
    assert f.jvp()(ones, ones) == (pairs, pairs)
    assert f.grad()(ones).sum() == pairs


def test_such_updates_are_refused_where_callers_share_the_memory():
    body = f"%r = memref.atomic_rmw addf %zero, %m[%c0] : (f64, {B}) -> f64"
    with pytest.raises(pyopt.CompileError, match="with 'atomic_add' only as a sum"):
        differentiate(gradient(body, extra=", atomic_add = true"))

"""What exporters of models write gives NumPy's numbers, and has the right derivatives."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pyopt

X, LINES, ROWS = "tensor<?x?xf64>", "tensor<?xf64>", "tensor<?x1xi64>"
INDICES = "tensor<?x?xi64>"
SOURCE = f"""
ml_program.global private mutable @calls(dense<0.0> : tensor<f64>) : tensor<f64>
ml_program.global private @step(2.0 : f64) : f64

func.func @counted(%x: f64) -> f64 {{
  %before = ml_program.global_load @calls : tensor<f64>
  %step = ml_program.global_load_const @step : f64
  %old = tensor.extract %before[] : tensor<f64>
  %new = arith.addf %old, %step : f64
  %after = tensor.insert %new into %before[] : tensor<f64>
  ml_program.global_store @calls = %after : tensor<f64>
  %y = arith.mulf %x, %new : f64
  return %y : f64
}}

func.func @products(%x: {X}, %start: {LINES}) -> {X} {{
  %r:2 = tm_tensor.scan dimension(1) inclusive(true)
      ins(%x : {X}) outs(%x, %start : {X}, {LINES}) {{
  ^bb0(%a: f64, %b: f64):
    %c = arith.mulf %a, %b : f64
    tm_tensor.yield %c : f64
  }} -> {X}, {LINES}
  return %r#0 : {X}
}}

func.func @sums_before(%x: {X}, %start: {LINES}) -> {X} {{
  %r:2 = tm_tensor.scan dimension(1) inclusive(false)
      ins(%x : {X}) outs(%x, %start : {X}, {LINES}) {{
  ^bb0(%a: f64, %b: f64):
    %c = arith.addf %a, %b : f64
    tm_tensor.yield %c : f64
  }} -> {X}, {LINES}
  return %r#0 : {X}
}}

func.func @scattered(%x: {X}, %rows: {ROWS}) -> {X} {{
  %r = tm_tensor.scatter {{dimension_map = array<i64: 0>}} unique_indices(false)
      ins(%x, %rows : {X}, {ROWS}) outs(%x : {X}) {{
  ^bb0(%update: f64, %old: f64):
    %new = math.fma %update, %old, %update : f64
    tm_tensor.yield %new : f64
  }} -> {X}
  return %r : {X}
}}

func.func @sorted(%x: {X}, %keys: {INDICES}) -> {X} {{
  %r:2 = tm_tensor.sort dimension(1) outs(%keys, %x : {INDICES}, {X}) {{
  ^bb0(%a: i64, %b: i64, %c: f64, %d: f64):
    %in_order = arith.cmpi slt, %a, %b : i64
    tm_tensor.yield %in_order : i1
  }} -> {INDICES}, {X}
  return %r#1 : {X}
}}

func.func @largest(%x: {X}, %worst: {X}, %none: {INDICES}) -> {X} {{
  %r:2 = tm_tensor.topk dimension(1) ins(%x : {X}) outs(%worst, %none : {X}, {INDICES}) {{
  ^bb0(%a: f64, %b: f64):
    %first = arith.cmpf ogt, %a, %b : f64
    tm_tensor.yield %first : i1
  }} -> {X}, {INDICES}
  return %r#0 : {X}
}}
"""


def scattered(x, rows):
    result = x.copy()
    for update, (row,) in zip(x, rows, strict=True):
        result[row] = update * result[row] + update
    return result


# How to make the other arguments, and what the function gives.
FUNCTIONS = {
    "products": (lambda x: [x.sum(1)], lambda x, start: x.cumprod(1)),
    "sums_before": (lambda x: [x.sum(1)], lambda x, start: start[:, None] + x.cumsum(1) - x),
    "scattered": (lambda x: [np.array([[2], [0], [-1]])], scattered),
    "sorted": (
        lambda x: [(x * 100).astype(np.int64) % 5],
        lambda x, keys: np.take_along_axis(x, keys.argsort(1, kind="stable"), 1),
    ),
    "largest": (
        lambda x: [np.full_like(x[:, :2], -np.inf), np.zeros(x[:, :2].shape, np.int64)],
        lambda x, *_: -np.sort(-x)[:, :2],
    ),
}


@pytest.fixture(scope="module")
def library():
    return pyopt.compile(str(pyopt.parse(SOURCE)), opt_level=2)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_values_and_gradients(library, name):
    (others, reference), function = FUNCTIONS[name], getattr(library, name)
    vjp, rng = function.vjp(), np.random.default_rng(0)
    for length in (0, 1, 2, 5, 16, 37):
        x, direction = rng.normal(size=(2, 3, length))
        arguments = others(x)
        expected = reference(x, *arguments)
        np.testing.assert_allclose(function(x, *arguments), expected, atol=1e-12)
        seed = rng.normal(size=expected.shape)
        above, below = (reference(x + h * direction, *arguments) for h in (1e-6, -1e-6))
        slope = np.vdot(vjp(x, *arguments, seed)[1], direction)
        assert slope == pytest.approx(np.vdot(above - below, seed) / 2e-6, rel=1e-6, abs=1e-8)


def test_a_nan_is_sorted_as_the_greatest(library):
    x = np.array([[1, np.nan, 3, np.inf, 0, np.nan, 2]])
    found = library.largest(x, np.full_like(x, -np.inf), np.zeros(x.shape, np.int64))
    np.testing.assert_array_equal(found, np.sort(x)[:, ::-1])


def test_a_gradient_advances_the_state_once(library):
    assert library.counted(5.0) == 10
    assert library.counted.value_and_grad()(5.0) == (20, 4)
    assert library.counted(5.0) == 30


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("scan dimension(1)", "scan dimension(2)", "has the dimension 2, which"),
        ("array<i64: 0>", "array<i64: 1>", "needs a 'dimension_map' with each dimension"),
        ("private mutable", "private", "needs a global that is mutable"),
        ("tm_tensor.topk", "tm_tensor.attention", "--tm-tensor-to-loops"),
        ("arith.mulf %x", "stablehlo.multiply %x", "lower the stablehlo dialect first"),
        ("%x: f64", "%x: !torch.float", "linalg-on-tensors"),
    ],
)
def test_errors(old, new, message):
    with pytest.raises(pyopt.CompileError, match=message):
        pyopt.parse(SOURCE.replace(old, new))


def test_a_scatter_through_a_buffer_has_a_gradient():
    text = """func.func @f(%t: tensor<4xf64>, %i: index) -> tensor<4xf64> {
      %fresh = bufferization.alloc_tensor() copy(%t) : tensor<4xf64>
      %buffer = bufferization.to_buffer %fresh : tensor<4xf64> to memref<4xf64>
      %old = memref.load %buffer[%i] : memref<4xf64>
      %new = arith.mulf %old, %old : f64
      memref.store %new, %buffer[%i] : memref<4xf64>
      %r = bufferization.to_tensor %buffer restrict : memref<4xf64> to tensor<4xf64>
      return %r : tensor<4xf64>
    }"""
    value, gradient = pyopt.compile(text).f.vjp()(np.arange(4.0), 3, np.full(4, 2.0))
    assert (value.tolist(), gradient.tolist()) == ([0, 1, 2, 9], [2, 2, 2, 12])


def test_the_exported_transformer_learns():
    script = Path(__file__).parents[3] / "examples/transformer/train.py"
    printed = subprocess.check_output([sys.executable, script], text=True)
    first, *_, last = map(float, re.findall(r"loss (\S+)", printed))
    assert last < first / 20

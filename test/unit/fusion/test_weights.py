"""A constant weight is laid out once, and gives the products that NumPy does."""

import numpy as np
import pytest

import pyopt


def linear(weight, rows):
    outputs, inputs = weight.shape
    x, w, t, y = (
        f"tensor<{a}x{b}xf32>"
        for a, b in ((rows, inputs), weight.shape, (inputs, outputs), (rows, outputs))
    )
    return f"""func.func @f(%x: {x}) -> {y} {{
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0.0 : f32
      %rows = tensor.dim %x, %c0 : {x}
      %w = arith.constant dense<"0x{weight.tobytes().hex()}"> : {w}
      %e = tensor.empty() : {t}
      %t = linalg.transpose ins(%w : {w}) outs(%e : {t}) permutation = [1, 0]
      %o = tensor.empty({"%rows" * (rows == "?")}) : {y}
      %z = linalg.fill ins(%zero : f32) outs(%o : {y}) -> {y}
      %y = linalg.matmul ins(%x, %t : {x}, {t}) outs(%z : {y}) -> {y}
      return %y : {y}
    }}"""


@pytest.mark.parametrize(("rows", "outputs"), [(50, 96), ("?", 64), (50, 30)])
def test_a_layer_copies_no_weight(rows, outputs):
    rng = np.random.default_rng(0)
    x, weight = (rng.integers(-4, 5, (n, 70)).astype(np.float32) for n in (50, outputs))
    text = linear(weight, rows)
    np.testing.assert_array_equal(pyopt.compile(text, fast_math=True).f(x), x @ weight.T)
    if outputs % 32 == 0:
        optimized = str(pyopt.run_passes(text, opt_level=3, fast_math=True))
        assert optimized.count("memref.alloc") == 1, "only the result is allocated"

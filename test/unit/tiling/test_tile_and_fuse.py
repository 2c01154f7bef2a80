"""The shape of what `--tile-and-fuse`, elementwise fusion and -O3 make, and that it still runs."""

import numpy as np
import pytest

import pyopt
from pyopt.dialects import linalg, memref, scf, tensor
from pyopt.tiling import fuse_producers, tile

RNG = np.random.default_rng(0)


def dense_layer(m, k, n):
    x, w, y = (f"tensor<{rows}x{columns}xf64>" for rows, columns in [(m, k), (k, n), (m, n)])
    return f"""func.func @f(%x: {x}, %w: {w}) -> {y} {{
      %zero = arith.constant 0.0 : f64
      %e = tensor.empty() : {y}
      %start = linalg.fill ins(%zero : f64) outs(%e : {y}) -> {y}
      %p = linalg.matmul ins(%x, %w : {x}, {w}) outs(%start : {y}) -> {y}
      %t = linalg.tanh ins(%p : {y}) outs(%e : {y}) -> {y}
      %r = linalg.softmax dimension(1) ins(%t : {y}) outs(%e : {y}) -> {y}
      return %r : {y}
    }}"""


def softmax(x):
    return np.exp(x) / np.exp(x).sum(1, keepdims=True)


def depths(module):
    """How many loops are around each linalg op."""
    ops = (op for op in module.op.walk() if op.dialect == "linalg" and op.results)
    loops = scf.ForOp | scf.ForallOp
    return {op.name[7:]: sum(isinstance(a, loops) for a in op.ancestors()) for op in ops}


def check_dense_layer(module, m, k, n):
    x, w = RNG.normal(size=(m, k)), RNG.normal(size=(k, n))
    result = pyopt.compile(module, opt_level=0).f(x, w)
    np.testing.assert_allclose(result, softmax(np.tanh(x @ w)), 1e-9)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("tile-sizes=4", [1, 1, 1, 1]),
        ("tile-sizes=4,8", [2, 2, 2, 0]),  # softmax needs whole rows
        ("tile-sizes=4,0,3", [1, 2, 1, 1]),  # the others stay outside the reduction
        ("tile-sizes=4,0,3 interchange=2,0", [0, 2, 0, 0]),
        ("tile-sizes=4,8,3 use-forall", [1, 2, 1, 0]),
    ],
)
def test_how_deep_each_op_ends_up(options, expected):
    module = pyopt.run_passes(dense_layer(10, 7, 13), f"tile-and-fuse{{{options}}}")
    assert depths(module) == dict(zip(["fill", "matmul", "tanh", "softmax"], expected, strict=True))
    check_dense_layer(module, 10, 7, 13)


def test_a_fill_is_fused_outside_the_reduction_of_a_perfect_nest():
    module = pyopt.parse(dense_layer(10, 7, 13))
    nest = tile(module.op.find(linalg.MatmulOp)[0], [4, 8, 3])
    fuse_producers(nest.loops[0])
    assert depths(module) == {"fill": 2, "matmul": 3, "tanh": 0, "softmax": 0}
    check_dense_layer(module, 10, 7, 13)


def test_default_sizes_fit_the_cache():
    module = pyopt.run_passes(dense_layer(200, 16, 128), "tile-and-fuse{cache-size=65536}")
    steps = [loop.step.defining_op.value.value for loop in module.op.find(scf.ForOp)]
    assert len(steps) == 2
    assert 65536 / 8 < 8 * (steps[0] * steps[1] + 16 * sum(steps)) <= 65536 / 2
    check_dense_layer(module, 200, 16, 128)


def test_a_fused_intermediate_takes_a_tile():
    module = pyopt.run_passes(dense_layer(64, 8, 16), "tile-and-fuse{tile-sizes=4},cse")
    assert {op.result.type.shape for op in module.op.find(tensor.EmptyOp)} == {(64, 16), (4, 16)}
    lowered = pyopt.run_passes(module, opt_level=2)
    sizes = [op.result.type.num_elements for op in lowered.op.find(memref.AllocOp)]
    assert [size for size in sizes if size > 4 * 16] == [64 * 16]


def normalize(rows, columns):
    t = f"tensor<{rows}x{columns}xf32>"
    return f"""func.func @f(%x: {t}) -> {t} {{
      %twice = arith.addf %x, %x : {t}
      %r = linalg.softmax dimension(1) ins(%twice : {t}) outs(%x : {t}) -> {t}
      return %r : {t}
    }}"""


@pytest.mark.parametrize("threads", [1, 2])
def test_o3_keeps_a_large_softmax_in_tiles_and_changes_no_bit(threads):
    text = normalize(4096, 1024)
    module = pyopt.run_passes(text, opt_level=3, threads=threads).op
    assert sum(op.result.type.shape[:1] == (4096,) for op in module.find(memref.AllocOp)) == 1
    assert not module.find(memref.CopyOp)
    x = RNG.standard_normal((4096, 1024), np.float32)
    fast, plain = pyopt.compile(text, threads=threads), pyopt.compile(text, opt_level=0)
    np.testing.assert_array_equal(fast.f(x), plain.f(x))


@pytest.mark.parametrize(("rows", "depth"), [(8, 0), (512, 1)])
def test_only_profitable_leaves_small_tensors_and_contractions(rows, depth):
    passes = "tile-and-fuse{only-profitable cache-size=65536}"
    module = pyopt.run_passes(dense_layer(rows, 8, 64), passes)
    assert depths(module) == {"fill": 0, "matmul": 0, "tanh": depth, "softmax": depth}
    check_dense_layer(module, rows, 8, 64)


BROADCAST_CHAIN = """
func.func @f(%x: tensor<4x6xf64>, %v: tensor<6xf64>) -> tensor<4x6xf64> {
  %half = arith.constant dense<0.5> : tensor<4x6xf64>
  %e = tensor.empty() : tensor<4x6xf64>
  %w = math.exp %v : tensor<6xf64>
  %b = linalg.broadcast ins(%w : tensor<6xf64>) outs(%e : tensor<4x6xf64>) dimensions = [0]
  %s = arith.addf %x, %b : tensor<4x6xf64>
  %left = arith.mulf %s, %half : tensor<4x6xf64>
  %r = arith.mulf %left, %s : tensor<4x6xf64>
  return %r : tensor<4x6xf64>
}"""


@pytest.mark.parametrize(("option", "count"), [("", 1), ("{only-profitable}", 2)])
def test_elementwise_fusion_recomputes_unless_told_not_to(option, count):
    passes = f"convert-elementwise-to-linalg,linalg-fuse-elementwise-ops{option}"
    module = pyopt.run_passes(BROADCAST_CHAIN, passes)
    assert len(module.op.find(linalg.StructuredOp)) == count
    x, v = RNG.normal(size=(4, 6)), RNG.normal(size=6)
    result = pyopt.compile(module, opt_level=0).f(x, v)
    np.testing.assert_allclose(result, (x + np.exp(v)) ** 2 / 2, 1e-12)


@pytest.mark.parametrize("options", ["tile-sizes=-1", "interchange=0,0"])
def test_wrong_options(options):
    with pytest.raises(pyopt.PipelineError, match="tile-and-fuse"):
        pyopt.run_passes(dense_layer(2, 2, 2), f"tile-and-fuse{{{options}}}")


def test_a_root_must_be_tileable():
    text = dense_layer(2, 2, 2).replace("tensor.empty()", "tensor.empty() {tile_root}")
    with pytest.raises(pyopt.CompileError, match="does not implement the tiling interface"):
        pyopt.run_passes(text, "tile-and-fuse")

"""Random networks, and their gradients, compute the same after the rewrites on linalg ops."""

import os
import random

import numpy as np
import pytest
from generators.networks import BATCH, Network
from support import mlir_opt, needs_mlir

import pyopt

FUSING = (
    "stamp-fast-math,linalg-fold-data-movement,cse,linalg-fuse-elementwise-ops{only-profitable},"
    "canonicalize,linalg-fuse-siblings"
)
FIRST, COUNT = map(int, os.environ.get("NETWORK_SEEDS", "0 8").split())


def network(seed):
    return Network(random.Random(seed), 14, is_dynamic=seed % 3 == 0)


def sample(tensors, seed):
    rng = np.random.default_rng(seed)
    shapes = ([size or BATCH for size in tensor.shape] for tensor in tensors)
    return [np.array(rng.integers(-3, 4, shape), float) for shape in shapes]


def run(text, arrays, **options):
    results = pyopt.compile(text, **options).f(*arrays)
    return list(results) if isinstance(results, tuple) else [results]


def differentiated(net):
    arguments = ",".join(["enzyme_active"] * len(net.arguments))
    results = ",".join(["enzyme_active"] * len(net.results))
    request = f"infn=f argTys={arguments} retTys={results} mode=ReverseModeCombined"
    return str(pyopt.run_passes(net.text("f"), f"enzyme-wrap{{{request}}}"))


def assert_same(text, arrays):
    fused = pyopt.run_passes(text, f"{FUSING},lower-tensors,linalg-collapse-loops")
    results = (run(str(each), arrays, opt_level=0) for each in (fused, text))
    for got, expected in zip(*results, strict=True):
        np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_a_network_and_its_gradient_are_unchanged(seed):
    net = network(seed)
    arrays = sample([*net.arguments, *net.results], seed)
    assert_same(net.text("f"), arrays[: len(net.arguments)])
    assert_same(differentiated(net), arrays)


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT // 4))
def test_the_gradient_at_o3_is_the_slope_of_the_network(seed):
    """The network is linear between its kinks, and random reals stand on none."""
    net, rng = network(seed), np.random.default_rng(seed)
    noisy = [a + rng.random(a.shape) for a in sample([*net.arguments, *net.results], seed)]
    point, seeds = noisy[: len(net.arguments)], noisy[len(net.arguments) :]
    directions = [rng.random(array.shape) for array in point]
    function = pyopt.compile(net.text("f"), opt_level=0).f

    def loss(step):
        moved = [np.array(x + step * d) for x, d in zip(point, directions, strict=True)]
        results = function(*moved) if len(seeds) > 1 else [function(*moved)]
        return sum(np.sum(result * s) for result, s in zip(results, seeds, strict=True))

    text = differentiated(net)
    gradients = run(text, list(map(np.array, noisy)), opt_level=3, fast_math=True)
    slope = sum(np.sum(g * d) for g, d in zip(gradients, directions, strict=True))
    assert slope == pytest.approx((loss(1e-7) - loss(-1e-7)) / 2e-7, rel=1e-4, abs=1e-4)


@needs_mlir
def test_the_output_is_valid_upstream():
    text = "\n".join(network(seed).text(f"f{seed}") for seed in range(FIRST, FIRST + 3 * COUNT))
    assert mlir_opt(str(pyopt.run_passes(text, FUSING))).count("func.func") == 3 * COUNT


@pytest.mark.parametrize("strides", ["4, 2, 1", "?, ?, 1"])
def test_a_dimension_of_size_one_does_not_join_its_neighbours(strides):
    type_ = f"memref<3x1x2xf64, strided<[{strides}]>>"
    text = f"""func.func @f(%m: {type_}, %x: f64) {{
      linalg.fill ins(%x : f64) outs(%m : {type_})
      return
    }}"""
    whole = np.zeros((3, 2, 2))
    pyopt.compile(text, "linalg-collapse-loops", opt_level=0).f(whole[:, :1], 1.0)
    assert whole.tolist() == [[[1, 1], [0, 0]]] * 3

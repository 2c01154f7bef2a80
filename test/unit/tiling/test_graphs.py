"""Random linalg graphs, tiled and fused with random sizes, agree with NumPy and leak nothing."""

import os
import random

import pytest
from generators.linalg_graphs import PRINT_CHECKSUM, graph_and_twin
from support import mlir_opt, needs_mlir, run_on_checked_heap

import pyopt
from pyopt.dialects import func, linalg, scf
from pyopt.ir import UNIT, verify
from pyopt.passes import CompileOptions, run_pipeline
from pyopt.tiling import Refusal, distribute, fuse_producers, tile
from pyopt.tiling.interface import tiler_of

GRAPHS = 14
# Other values try other graphs.
FIRST_SEED = int(os.environ.get("PYOPT_SEED", "0"))


def run(function, pipeline):
    run_pipeline(function, pipeline, CompileOptions())


def root_of(function):
    return next(op for op in function.walk() if "tile_root" in op.attributes)


def random_sizes(rng, count):
    sizes = [rng.choice([0, 0, 1, 2, 3, 4, 5, 8]) for _ in range(count)]
    return sizes if any(sizes) else [2, *sizes[1:]]


def greedy(function, rng):
    domain = tiler_of(root_of(function)).domain()
    order = rng.sample(range(len(domain)), len(domain))
    sizes, order = (",".join(map(str, row)) for row in (random_sizes(rng, len(domain)), order))
    forall = rng.random() < 0.4
    run(function, f"tile-and-fuse{{tile-sizes={sizes} interchange={order} use-forall={forall}}}")


def tile_then_prove(function, rng):
    """The pass knows nothing of how the loops were made, and must prove each fusion."""
    root = root_of(function)
    sizes, how = random_sizes(rng, len(tiler_of(root).domain())), rng.randrange(4)
    try:
        nest = distribute(root, sizes) if how == 0 else tile(root, sizes, forall=how == 1)
    except Refusal as refusal:
        assert "would race" in str(refusal)
        nest = tile(root, sizes)
    fuse_producers(nest.loops[0])
    run(function, rng.choice(["fuse-consumers", "canonicalize,cse,fuse-consumers"]))


def on_memrefs(function, rng):
    run(function, "convert-elementwise-to-linalg,linalg-decompose")
    for op in function.find(linalg.StructuredOp):
        op.attributes["tile_root"] = UNIT


def elementwise(function, rng):
    flag = rng.choice(["", "{only-profitable}"])
    run(function, f"convert-elementwise-to-linalg,linalg-fuse-elementwise-ops{flag}")


def with_tiny_cache(function, rng):
    size = rng.choice([64, 200, 400])
    run(function, f"linalg-decompose,tile-and-fuse{{only-profitable cache-size={size}}}")


def transformed(transform, count=GRAPHS):
    """The graphs, and one module of them all, in which `transform` has changed each."""
    rngs = [random.Random(f"{transform.__name__} {FIRST_SEED + n}") for n in range(count)]
    graphs = [graph_and_twin(rng, f"g{n}_") for n, rng in enumerate(rngs)]
    calls = "".join(f"func.call @{graph.prefix}main() : () -> ()\n" for graph in graphs)
    text = "".join(graph.mlir for graph in graphs) + PRINT_CHECKSUM
    module = pyopt.parse(f"{text}func.func @run() {{\n{calls}return }}")
    functions = {function.sym_name: function for function in module.op.find(func.FuncOp)}
    for graph, rng in zip(graphs, rngs, strict=True):
        transform(functions[f"{graph.prefix}graph"], rng)
    verify(module.op)
    return graphs, module


@pytest.mark.parametrize(
    ("transform", "flags"),
    [
        (greedy, []),
        (greedy, ["-O3"]),
        (tile_then_prove, []),
        (on_memrefs, ["--one-shot-bufferize", "--tile-and-fuse=tile-sizes=2,5,3"]),
        (elementwise, []),
        (with_tiny_cache, ["--canonicalize"]),
    ],
    ids=lambda value: getattr(value, "__name__", None) or "".join(value[:1]),
)
def test_agrees_with_numpy_and_leaks_nothing(transform, flags, tmp_path):
    graphs, module = transformed(transform)
    if "--one-shot-bufferize" in flags:
        flags = [*flags, "--buffer-deallocation-pipeline"]
    done = run_on_checked_heap(str(module), flags, tmp_path)
    assert done.returncode == 0, done.stderr
    printed = map(int, done.stdout.split())
    for graph in graphs:
        assert [next(printed) for _ in graph.expected] == graph.expected, graph.mlir


@needs_mlir
@pytest.mark.parametrize("transform", [greedy, tile_then_prove, with_tiny_cache])
def test_output_is_valid_upstream(transform):
    _, module = transformed(transform)
    loops = sum(len(module.op.find(cls)) for cls in (scf.ForOp, scf.ForallOp))
    assert mlir_opt(str(module)).count(" = scf.for") == loops > 2

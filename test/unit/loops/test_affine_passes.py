"""The affine loop passes keep every bit of a result, and do change the loops that they may."""

from random import Random

import numpy as np
import pytest
from generators.loop_nests import EXTENT, random_nest
from support import mlir_opt, needs_mlir

import pyopt
from pyopt.dialects import affine
from pyopt.loops import KernelBuilder

pytestmark = pytest.mark.filterwarnings("ignore:.*may overlap")

PIPELINES = [
    "affine-loop-tile{tile-sizes=5,8 separate},affine-loop-unroll{unroll-factor=2}",
    "affine-loop-tile{cache-size=1},affine-parallelize{max-nested=1}",
    "affine-loop-unroll{unroll-factor=3 cleanup-unroll}",
    "affine-loop-unroll-jam{unroll-jam-factor=3}",
    "affine-loop-fusion{maximal}",
    "affine-parallelize{parallel-reductions}",
]
SIZES = [(37, 29), (0, 5), (9, 0), (1, 1), (16, 33), (-7, 3)]


def outcomes(function, may_alias):
    for sizes in SIZES:
        rng = np.random.default_rng(0)
        shapes = [(EXTENT, EXTENT)] * 3 + [(EXTENT,)] * 2
        arrays = [rng.integers(-999, 999, shape, np.int32) for shape in shapes]
        if may_alias:
            arrays[1], arrays[4] = arrays[0], arrays[2][3]
        yield function(*arrays, *sizes), [array.tobytes() for array in arrays]


def backwards(module):
    """Runs each affine.parallel from its end, which only a true one survives."""
    for loop in module.op.find(affine.ParallelOp):
        b = pyopt.ir.Rewriter(loop.body, loop.body.first)
        (index,), (step,) = loop.induction_vars, loop.steps
        users = list(index.users)
        bounds = [affine.Bound(pyopt.ir.AffineMap.identity(1), [index])]
        map_, operands = affine.control.join_bounds(bounds + loop.lower_bounds + loop.upper_bounds)
        if len(map_.results) == 3:
            own, first, end = map_.results
            mirrored = first * 2 + (end - first - 1) // step * step - own
            new = b.value(affine.ApplyOp(map_.with_results([mirrored]), operands))
            for user in users:
                user.replace_operand(index, new)
    return module


def assert_same_results(program, *pipelines, may_alias=False):
    """Gives the modules that differ from `program`."""
    expected = list(outcomes(pyopt.compile(program, opt_level=0).nest, may_alias))
    before, changed = str(pyopt.run_passes(program)), []
    for pipeline in pipelines:
        if str(module := pyopt.run_passes(program, pipeline)) != before:
            changed.append(pyopt.run_passes(module))
            function = pyopt.compile(backwards(module), opt_level=0).nest
            assert list(outcomes(function, may_alias)) == expected, pipeline
    return changed


@pytest.mark.parametrize("seed", range(12))
def test_random_nests(seed):
    text = random_nest(Random(seed), element="i32")
    assert assert_same_results(text, *PIPELINES, may_alias="noalias" not in text)


def built(body, noalias=True):
    """A function with the parameters of a random nest."""
    k = KernelBuilder("nest")
    ranks = {"a": 2, "b": 2, "c": 2, "u": 1, "v": 1}
    arrays = [k.array(name, "i32", [None] * rank, noalias=noalias) for name, rank in ranks.items()]
    body(k, *arrays, k.scalar("m", "index"), k.scalar("n", "index"))
    return k.finish()


def product(k, a, b, c, u, v, m, n):
    with k.loop("i", m) as i, k.loop("j", 1, n, step=2) as j, k.loop("p", 16) as p:
        c[i, j] = c[i, j] * 3 + a[i, p] * b[p, j]


def wavefront(k, a, b, c, u, v, m, n):
    with k.loop("i", 1, m) as i, k.loop("j", n) as j:
        a[i, j] = a[i - 1, j + 1] + 1


def read_before_inner_loop(k, a, b, c, u, v, m, n):
    with k.loop("i", m) as i:
        early = u[i]
        with k.loop("j", n) as j:
            a[i, j] = b[i, j]
        u[i + 1] = early * 3


def pipeline_of_two(rows_ahead, columns_ahead):
    def body(k, a, b, c, u, v, m, n):
        with k.loop("i", m) as i, k.loop("j", n) as j:
            b[i, j] = a[i, j] * 3
        with k.loop("i", m) as i, k.loop("j", n) as j:
            c[i, j] = b[i + rows_ahead, j + columns_ahead] + 1

    return body


def short_loops(k, a, b, c, u, v, m, n):
    with k.loop("i", 3) as i, k.loop("j", i, i + 10) as j:
        u[j + 1] = u[j] * 3 + a[i, j]


def steps_after(body, pipeline):
    (module,) = assert_same_results(built(body), pipeline)
    return [loop.step for loop in module.op.find(affine.ForOp)]


@pytest.mark.parametrize(
    ("body", "pipeline", "steps"),
    [
        (product, "affine-loop-tile{tile-size=8}", [8, 16, 8, 1, 2, 1]),
        (product, "affine-loop-tile{tile-sizes=2,3}", [2, 6, 4, 1, 2, 1]),
        (product, "affine-loop-tile{cache-size=1}", [8, 16, 8, 1, 2, 1]),
        (product, "affine-loop-tile{tile-size=8 separate}", [8, 16, 8, 1, 2, 1, 1, 2, 1]),
        (product, "affine-loop-unroll", [1, 2, 4]),
        (product, "affine-loop-unroll{unroll-factor=-1}", [1, 2]),
        (product, "affine-loop-unroll-jam", [4, 2, 1, 1, 2, 1]),
        (product, "affine-parallelize", [1]),
        (product, "affine-parallelize{max-nested=1}", [2, 1]),
        (wavefront, "affine-parallelize", [1]),
        (wavefront, "affine-loop-unroll", [1, 4, 1]),
        (short_loops, "affine-loop-unroll", [1, 4, 1]),
        (short_loops, "affine-loop-unroll{cleanup-unroll}", [1, 4]),
        (short_loops, "affine-loop-unroll{unroll-factor=16 unroll-up-to-factor}", [1]),
        (short_loops, "affine-loop-unroll{unroll-factor=-1 unroll-num-reps=2}", []),
        (short_loops, "affine-loop-unroll{unroll-factor=-1 unroll-full-threshold=3}", [1, 1, 1]),
        (pipeline_of_two(0, 0), "affine-loop-fusion", [1, 1]),
        (pipeline_of_two(0, 1), "affine-loop-fusion{mode=producer}", [1, 1, 1]),
    ],
)
def test_the_loops_that_result(body, pipeline, steps):
    assert steps_after(body, pipeline) == steps


@pytest.mark.parametrize(
    ("body", "pipeline"),
    [
        (wavefront, "affine-loop-tile"),
        (wavefront, "affine-loop-unroll-jam"),
        (read_before_inner_loop, "affine-loop-unroll-jam"),
        (pipeline_of_two(1, 0), "affine-loop-fusion"),
        (pipeline_of_two(0, 0), "affine-loop-fusion{mode=sibling}"),
    ],
)
def test_what_is_left_alone(body, pipeline):
    assert not assert_same_results(built(body), pipeline)


def test_possible_overlap_is_warned_of_unless_it_is_ruled_out():
    module = built(product, noalias=False)
    with pytest.warns(Warning, match="not tiled: .* may overlap"):
        assert not assert_same_results(module, "affine-loop-tile", may_alias=True)
    assert assert_same_results(module, "affine-loop-tile{assume-no-overlap}")


SUMS = """
func.func @sums(%a: memref<?x?xf64>, %n: index, %start: f64) -> (f64, f64) {
  %total = affine.for %i = 0 to %n iter_args(%outer = %start) -> f64 {
    %row = affine.for %j = 0 to %n iter_args(%inner = %start) -> f64 {
      %x = affine.load %a[%i, %j] : memref<?x?xf64>
      %sum = arith.addf %inner, %x : f64
      affine.yield %sum : f64
    }
    %sum = arith.addf %row, %outer : f64
    affine.yield %sum : f64
  }
  %top = affine.for %i = 0 to %n iter_args(%most = %start) -> f64 {
    %x = affine.load %a[%i, %i] : memref<?x?xf64>
    %more = arith.maximumf %most, %x : f64
    affine.yield %more : f64
  }
  return %total, %top : f64, f64
}
"""


@pytest.mark.parametrize(
    ("pipeline", "fast_math", "results_of_loops"),
    [
        ("affine-loop-unroll-jam", False, [1, 4, 1, 1, 1, 1]),
        ("affine-loop-fusion", False, [2, 1]),
        ("affine-parallelize", True, [1, 1, 1]),
        ("affine-parallelize{parallel-reductions}", False, [1, 1]),
        ("affine-parallelize{parallel-reductions}", True, []),
    ],
)
def test_carried_values(pipeline, fast_math, results_of_loops):
    module = pyopt.run_passes(SUMS, pipeline, fast_math=fast_math)
    assert [len(loop.results) for loop in module.op.find(affine.ForOp)] == results_of_loops
    a = np.arange(49.0).reshape(7, 7)
    assert pyopt.compile(module, opt_level=0).sums(a, 7, 2.0) == (a.sum() + 8 * 2, 48)


@pytest.mark.parametrize(
    "pipeline",
    [
        "affine-loop-tile{tile-size=0}",
        "affine-loop-unroll{unroll-factor=0}",
        "affine-loop-unroll-jam{unroll-jam-factor=-1}",
    ],
)
def test_sizes_must_be_positive(pipeline):
    with pytest.raises(pyopt.PipelineError, match="takes"):
        pyopt.run_passes(SUMS, pipeline)


@needs_mlir
def test_mlir_accepts_the_output():
    programs = [SUMS, built(product), *(random_nest(Random(seed)) for seed in range(4))]
    modules = [str(pyopt.run_passes(p, passes)) for p in programs for passes in PIPELINES]
    output = mlir_opt("\n// -----\n".join(modules), "--split-input-file")
    assert output.count("func.func") == len(modules)


def test_a_reordered_sum_no_longer_promises_not_to_overflow():
    text = SUMS.replace("f64", "i32").replace("maximumf", "ori")
    text = text.replace("addf %inner, %x", "addi %inner, %x overflow<nsw>").replace("addf", "addi")
    module = pyopt.run_passes(text, "affine-parallelize{parallel-reductions}")
    assert not module.op.find(affine.ForOp)
    assert "nsw" not in str(module)
    assert pyopt.compile(module).sums(np.ones((3, 3), np.int32), 3, 2) == (9 + 4 * 2, 3)

"""Code that keeps the core busy across iterations computes what -O0 does."""

import itertools
import re

import numpy as np
import pytest
from support import pyopt as run_pyopt

import pyopt
from pyopt.loops import KernelBuilder, loop_nests


def scheduled(module):
    return str(pyopt.run_passes(module, "schedule-loops"))


def pinned(kernel, schedule):
    module = kernel.finish()
    if schedule:
        loop_nests(module)[-1].pin(schedule)
    return module


def assert_same_results(build, schedule, shapes, **options):
    plain = pyopt.compile(build(), opt_level=0).kernel
    fast = pyopt.compile(build(schedule), **options).kernel
    for each in shapes:
        arrays = [np.random.default_rng(n).uniform(0.5, 1, shape) for n, shape in enumerate(each)]
        copies = [array.copy() for array in arrays]
        plain(*arrays)
        fast(*copies)
        for expected, found in zip(arrays, copies, strict=True):
            np.testing.assert_allclose(found, expected, 1e-10, 1e-10, err_msg=str(each))


def arrays(kernel, **ranks):
    return [kernel.array(n, "f64", [None] * rank, noalias=True) for n, rank in ranks.items()]


def chebyshev_moments(schedule=None):
    kernel = KernelBuilder("kernel", fast_math=True)
    x, moments, peaks = arrays(kernel, x=1, moments=1, peaks=1)
    with kernel.loop("i", x.shape[0]) as i:
        old, new = kernel.variable("old", "f64", 1.0), kernel.variable("new", "f64", x[i])
        with kernel.loop("j", 2, moments.shape[0]) as j:
            old.value, new.value = new.value, 2 * x[i] * new.value - old.value
            moments[j] += new.value
            moments[j - 1] -= 0.5 * old.value
            peaks[j] = peaks[j].maximum(new.value)
    return pinned(kernel, schedule)


@pytest.mark.parametrize(
    "schedule",
    [None, "vectorize(i, 4); unroll(i, 3)", "thread(i); vectorize(i, 4); unroll(i, 2)"],
)
def test_each_lane_sums_into_a_row_of_its_own(schedule):
    sizes = [(0, 5), (1, 0), (3, 2), (11, 4), (12, 3), (29, 17), (20_001, 9)]
    assert_same_results(chebyshev_moments, schedule, [(n, m, m) for n, m in sizes], threads=2)
    assert "memref<?x4xf64>" in scheduled(chebyshev_moments(schedule))


def softened_pulls(schedule=None, feeds_back=False):
    kernel = KernelBuilder("kernel", fast_math=True)
    x, sources, pulls = arrays(kernel, x=1, sources=1, pulls=1)
    with kernel.loop("i", x.shape[0]) as i, kernel.loop("j", sources.shape[0]) as j:
        gap = (pulls[i] if feeds_back else x[i]) - sources[j]
        near = 1 / (gap * gap + 0.1).math("sqrt")
        cube = near * near * near
        pulls[i] += 0.01 * gap * near * (cube * cube * 0.002 - cube * 0.01 + 0.5)
    return pinned(kernel, schedule)


@pytest.mark.parametrize(
    "schedule", [None, "vectorize(i, 4)", "vectorize(j, 4)", "vectorize(j, 4); unroll(j, 2)"]
)
def test_roots_are_computed_an_iteration_ahead(schedule):
    sizes = [(0, 5), (4, 0), (4, 1), (5, 4), (8, 8), (19, 37)]
    assert_same_results(softened_pulls, schedule, [(n, m, n) for n, m in sizes])


def test_a_root_that_needs_the_last_iteration_waits_for_it():
    def build(schedule=None):
        return softened_pulls(schedule, feeds_back=True)

    assert_same_results(build, "vectorize(i, 4)", [(9, 7, 9)])
    ahead, waiting = (scheduled(f("vectorize(i, 4)")) for f in (softened_pulls, build))
    assert ahead.count("math.sqrt") == waiting.count("math.sqrt") + 1


def solves_by_rows(schedule=None):
    """Each row of x is solved in place, and each of its unknowns is taken from the later ones."""
    kernel = KernelBuilder("kernel", fast_math=True)
    x, u = arrays(kernel, x=2, u=2)
    with kernel.loop("r", x.shape[0]) as r, kernel.loop("i", x.shape[1]) as i:
        x[r, i] /= u[i, i] + 40
        with kernel.loop("j", i + 1, x.shape[1]) as j:
            x[r, j] -= x[r, i] * u[i, j]
    return pinned(kernel, schedule)


@pytest.mark.parametrize("threads", [1, 2])
def test_all_rows_go_through_each_tile_of_a_solver(threads):
    sizes = [(0, 3), (1, 1), (5, 24), (7, 25), (13, 61), (50, 128)]
    shapes = [((rows, n), (n, n)) for rows, n in sizes]
    assert_same_results(solves_by_rows, None, shapes, threads=threads)
    assert "reorder(i.t, r)" in str(loop_nests(solves_by_rows())[0].schedule())


def gated_cell(schedule=None):
    kernel = KernelBuilder("kernel", fast_math=True)
    x, gates, w, h = arrays(kernel, x=2, gates=2, w=2, h=1)
    with kernel.loop("t", x.shape[0]) as t:
        z = kernel.scratch("z", "f64", [h.shape[0]])
        with kernel.loop("i", h.shape[0]) as i:
            z[i] = 2 * x[t, i]
            with kernel.loop("j", h.shape[0]) as j:
                z[i] += w[i, j] * h[j]
        with kernel.loop("k", h.shape[0]) as k:
            gates[t, k] = gate = (-z[k]).math("exp")
            h[k] = gate * h[k]
    return pinned(kernel, schedule)


def test_distribution_computes_no_costly_function_twice():
    assert_same_results(gated_cell, "distribute(t)", [((6, 5), (6, 5), (5, 5), 5)])
    assert scheduled(gated_cell("distribute(t)")).count("math.exp") == 1


def product(schedule=None):
    kernel = KernelBuilder("kernel", fast_math=True)
    a, b, c = arrays(kernel, a=2, b=2, c=2)
    with (
        kernel.loop("i", c.shape[0]) as i,
        kernel.loop("j", c.shape[1]) as j,
        kernel.loop("k", a.shape[1]) as k,
    ):
        c[i, j] += a[i, k] * b[k, j]
    return pinned(kernel, schedule)


def test_a_last_panel_may_hold_whole_vectors_and_a_part():
    assert_same_results(product, None, [((7, 5), (5, n), (7, n)) for n in range(35)])


def transposed_product(schedule=None):
    kernel = KernelBuilder("kernel", fast_math=True)
    a, b, c = arrays(kernel, a=2, b=2, c=2)
    with kernel.loop("i", c.shape[0]) as i, kernel.loop("j", c.shape[1]) as j:
        total = kernel.variable("total", "f64", 0.0)
        with kernel.loop("k", a.shape[0]) as k:
            total.value += a[k, i] * b[k, j]
        c[i, j] = total.value
    return pinned(kernel, schedule)


@pytest.mark.parametrize("threads", [1, 2])
def test_columns_are_staged_or_read_in_place_as_the_sizes_turn_out(threads):
    assert "stage(j.tt, a)" in str(loop_nests(transposed_product())[0].schedule(threads=threads))
    sizes = itertools.product((0, 5, 13), (3, 25, 131, 700), (0, 255, 256, 301))
    shapes = [((k, m), (k, n), (m, n)) for m, n, k in sizes]
    assert_same_results(transposed_product, None, shapes, threads=threads)


def test_the_packed_block_of_a_sum_of_unknown_length_is_not_the_whole_matrix():
    steps = loop_nests(transposed_product())[0].schedule()
    assert max(step.arguments[1] for step in steps if step.action == "tile") < 1000


def columns_from_earlier_ones(schedule=None):
    kernel = KernelBuilder("kernel")
    a, b = arrays(kernel, a=2, b=2)
    with kernel.loop("i", a.shape[1] - 1) as i, kernel.loop("j", 300, a.shape[0]) as j:
        with kernel.loop("k", 300) as k:
            b[j, i] += a[j - k - 1, i] * 0.01
        a[j, i + 1] = b[j, i]
    return pinned(kernel, schedule)


@pytest.mark.parametrize("schedule", ["stage(j, a)", "stage(j, a); unroll(i, 2)"])
def test_staging_sees_what_earlier_iterations_store(schedule):
    assert_same_results(columns_from_earlier_ones, schedule, [((310, 7), (310, 7))])


def softplus_in_place(schedule=None):
    kernel = KernelBuilder("kernel", fast_math=True)
    x, total = arrays(kernel, x=2, total=1)
    with kernel.loop("i", x.shape[0]) as i:
        row = kernel.variable("row", "f64", 1.0)
        with kernel.loop("j", 1, x.shape[1]) as j:
            x[i, j] = x[i, j].math("exp").math("log1p")
            row.value += x[i, j]
            total[0] += x[i, j] * x[i, j]
        x[i, 0] = row.value
    return pinned(kernel, schedule)


@pytest.mark.parametrize("copies", [2, 3, 4])
def test_unrolled_math_functions_are_one_wide_vector(copies):
    schedule = f"vectorize(j, 4); unroll(j, {copies}); prefetch(j, x)"
    assert_same_results(softplus_in_place, schedule, [((2, n), 1) for n in range(1, 36)])
    assert f"vector<{4 * copies}xf64>" in scheduled(softplus_in_place(schedule))


def row_products(schedule=None):
    kernel = KernelBuilder("kernel", fast_math=True)
    a, x, y = arrays(kernel, a=2, x=1, y=1)
    with kernel.loop("i", 2, a.shape[0]) as i, kernel.loop("j", a.shape[1]) as j:
        y[i] += a[i, j] * x[j]
    return pinned(kernel, schedule)


@pytest.mark.parametrize("threads", [1, 2])
def test_only_the_last_block_of_row_sums_is_padded(threads):
    shapes = [((m, n), n, m) for m in (*range(20), 4001) for n in (0, 3, 61)]
    assert_same_results(row_products, None, shapes, threads=threads)


def test_spilled_vectors_are_aligned():
    text = str(pyopt.Module(softened_pulls("vectorize(i, 4); unroll(i, 8)")))
    flags = "-O3", "--emit=asm", "--target=x86_64-linux-gnu", "--cpu=haswell"
    spills = re.findall(r"vmov([au])p[sd]\s+%ymm\d+, -?\d*\(%r[sb]p\)", run_pyopt(text, *flags))
    assert set(spills) == {"a"}

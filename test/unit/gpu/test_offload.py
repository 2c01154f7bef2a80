"""Offloaded programs give what they give on the CPU."""

import random
from pathlib import Path

import numpy as np
import pytest
from benchmarks import gpu as benchmark
from generators import nest_programs
from gpu_support import assemble, needs_ptxas, on_both_targets, run_main, run_on_device, run_test
from support import pyopt as command

import pyopt
from pyopt.gpu.offload import planning

NESTS = Path(__file__).parents[2] / "gpu/offload.mlir"


def arguments(rng, m, n):
    """For each function of offload.mlir."""
    matrix, other = rng.normal(size=(2, m, n))
    indices, counts = rng.integers(0, 5, n), np.arange(5)
    return {
        "transpose": [matrix, np.zeros((n, m))],
        "row_sums": [matrix, rng.normal(size=m)],
        "column_sums": [matrix, rng.normal(size=n)],
        "histogram": [indices, counts],
        "diffuse": [matrix, other, 3],
        "rescale_while_large": [rng.normal(size=n), 4],
        "reverse_rows": [matrix],
        "fold_rows": [rng.random((m, n))],
        "shift": [matrix.ravel()[:-1], matrix.ravel()[1:]],
        "first_largest": [rng.normal(size=n)],
    }


def compare_each_mapping(lowering):
    libraries = [
        pyopt.compile(NESTS, passes, opt_level=0, fast_math=True)
        for passes in ("", "offload-to-gpu" + lowering)
    ]
    for sizes in ((37, 300), (3, 2900), (1, 1), (0, 5), (5, 0)):
        ours, theirs = (arguments(np.random.default_rng(0), *sizes) for _ in libraries)
        assert list(ours) == list(libraries[0])
        for name in ours:
            assert libraries[1][name](*ours[name]) == libraries[0][name](*theirs[name])
            for found, expected in zip(ours[name], theirs[name], strict=True):
                np.testing.assert_allclose(found, expected, rtol=1e-10, atol=1e-12, err_msg=name)


def compare_sums_exactly(lowering):
    """Without fast math none is reordered."""
    plain, offloaded = (
        pyopt.compile(NESTS, passes, opt_level=0) for passes in ("", "offload-to-gpu" + lowering)
    )
    ours, theirs = (arguments(np.random.default_rng(1), 37, 300) for _ in range(2))
    for name in ("row_sums", "column_sums", "diffuse"):
        offloaded[name](*ours[name])
        plain[name](*theirs[name])
        np.testing.assert_array_equal(ours[name][1], theirs[name][1])


@pytest.mark.parametrize("compare", [compare_each_mapping, compare_sums_exactly])
@on_both_targets
def test_against_the_cpu(compare, target):
    run_test(compare, target)


@pytest.mark.parametrize("seed", [0, 1, 5, 9])
def test_random_nests_agree_with_the_cpu(seed, monkeypatch):
    monkeypatch.setattr(planning, "_is_short", lambda loops: not loops)  # offload tiny loops too
    program = nest_programs.nest_program(random.Random(seed))
    offloaded = str(pyopt.run_passes(program, "offload-to-gpu"))
    assert (
        run_main(offloaded, "host")
        == run_main(offloaded, "cuda")
        == command(program, "--run")
        != ""
    )


def test_the_benchmark_checks_its_gradients_on_the_host_target(capsys):
    assert benchmark.main(["--target", "host"]) == 0
    assert capsys.readouterr().out.count("agrees with the CPU") == len(benchmark.SIZES)


def test_the_benchmark_checks_its_gradients_as_cuda_code():
    printed = run_on_device("from benchmarks import gpu; exit(gpu.main(['--check']))")
    assert printed.count("agrees with the CPU") == len(benchmark.SIZES)


@needs_ptxas
def test_ptxas_accepts_offloaded_gradients(tmp_path):
    ptx = command(benchmark.PROGRAMS.read_text(), "--offload-to-gpu", "--fast-math", "--emit=ptx")
    assert "shfl.sync" in ptx
    assemble(ptx, tmp_path)

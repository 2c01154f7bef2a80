"""Kernels mean on the host target what NumPy says, and the same on a device where there is one."""

import re

import numpy as np
import pytest
from gpu_support import INPUTS, needs_device
from support import mlir_opt, needs_mlir, pyopt

from pyopt import run_passes
from pyopt.ir import CompileError

THREADS = (INPUTS / "threads.mlir").read_text()
OWN = (np.arange(140) * 37 % 101).reshape(2, 70)
HOST = "--gpu-target=host"


def rotations():
    first, second = (
        own + sum(np.roll(own, -moves) for moves in steps)
        for own, steps in zip(OWN, ([1, 1, 2], [1, 1, 2, 3]), strict=True)
    )
    return np.array([first, np.roll(second, -2)])


def shuffles():
    warps = OWN[:, :64].reshape(4, 32)
    swapped = warps[:, [lane ^ (lane < 8) for lane in range(32)]]
    marked = np.hstack([np.full((4, 3), -1), swapped[:, :-3]])
    down = marked[:, [*range(1, 32), 31]]
    return np.hstack([(down + warps[:, [3]]).reshape(2, 64), OWN[:, 64:]])


def reductions():
    values = OWN
    for _ in range(2):
        values = values + values.sum(1, keepdims=True) - values.max(1, keepdims=True)
    return values + OWN.max(1, keepdims=True)


def histogram():
    counts = np.bincount(OWN.ravel() % 16, minlength=140)
    counts[16] = OWN[:, ::2].sum()
    return counts


@pytest.mark.parametrize(
    "flags",
    [
        [HOST],
        [HOST, "-O3"],
        pytest.param([], marks=needs_device),
        pytest.param(["-O3"], marks=needs_device),
    ],
    ids=" ".join,
)
def test_threads_work_together(flags):
    found = np.array(pyopt(THREADS, "--run", *flags).split(), int).reshape(4, 140)
    for row, model in zip(found, (rotations, shuffles, reductions, histogram), strict=True):
        np.testing.assert_array_equal(row, model().ravel(), model.__name__)


@pytest.mark.parametrize("target", ["host", pytest.param("cuda", marks=needs_device)])
def test_streams_and_arguments(target):
    def run(name):
        return pyopt((INPUTS / name).read_text(), "--run", f"--gpu-target={target}").splitlines()

    assert run("streams.mlir") == ["( 2, 2, 9, 0.5, 0.5 )", "( 2, 2, 2, 2, 2 )"]
    assert run("launch.mlir") == ["block 0: 1 -2 1.5"] * 2


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("target", ["host", pytest.param("cuda", marks=needs_device)])
def test_lanes_past_the_width_of_a_shuffle_stay_out_of_it(target, level):
    source = (INPUTS / "narrow_shuffle.mlir").read_text()
    host_read, printed = pyopt(source, "--run", level, f"--gpu-target={target}").splitlines()
    shuffled = np.array([lane - 1 if 0 < lane < 8 else -1 for lane in range(32)])
    assert host_read == "( 20, 30 )"
    assert printed == f"( {', '.join(map(str, shuffled[::-1] * np.tile([20, 30], 16)))} )"


def test_a_kernel_reads_its_own_copy_of_a_constant_global():
    source = (INPUTS / "narrow_shuffle.mlir").read_text()
    outlined = pyopt(source, "--cse", "--gpu-kernel-outlining")
    assert re.search(r"gpu.func @main_kernel\(%\w+: memref<32xi32>( {llvm.noalias})?\)", outlined)


def test_an_allocation_cannot_stand_for_shared_memory():
    source = (INPUTS / "narrow_shuffle.mlir").read_text()
    listed, allocated = "workgroup(%shared : !shared) {", "{ %shared = memref.alloc() : !shared"
    with pytest.raises(CompileError, match="op cannot give shared memory"):
        run_passes(source.replace(listed, allocated), "convert-gpu-to-host")


@needs_mlir
@pytest.mark.parametrize("passes", ["--gpu-expand-ops", "--convert-gpu-to-host"])
def test_each_stage_is_valid_for_mlir_opt(passes):
    assert "gpu.all_reduce" not in mlir_opt(pyopt(THREADS, passes))

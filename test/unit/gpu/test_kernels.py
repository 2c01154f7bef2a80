"""Kernels mean on the host target what NumPy says, and the same as CUDA code."""

import re

import numpy as np
import pytest
from gpu_support import INPUTS, on_both_targets, run_main
from support import mlir_opt, needs_mlir, pyopt

from pyopt import run_passes
from pyopt.ir import CompileError

THREADS = (INPUTS / "threads.mlir").read_text()
OWN = (np.arange(140) * 37 % 101).reshape(2, 70)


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


@pytest.mark.parametrize("level", ["-O0", "-O3"])
@on_both_targets
def test_threads_work_together(target, level):
    found = np.array(run_main(THREADS, target, level).split(), int).reshape(4, 140)
    for row, model in zip(found, (rotations, shuffles, reductions, histogram), strict=True):
        np.testing.assert_array_equal(row, model().ravel(), model.__name__)


@on_both_targets
def test_warps_and_dynamic_shared_memory(target):
    printed = run_main((INPUTS / "warps.mlir").read_text(), target)
    for thread, line in zip(range(40), printed.splitlines(), strict=True):
        warp = [other for other in range(40) if other // 32 == thread // 32]
        cluster = [other for other in warp if other & ~12 == thread & ~12]
        has_next = thread + 1 in warp
        assert list(map(int, line.strip("()").split(","))) == [
            *(39 - thread, thread // 32 * 1000 + 232, 60160),
            *(sum(warp), max(cluster), 39 - min(cluster)),
            *(thread + has_next, has_next, thread * thread),
        ]


@on_both_targets
def test_streams_and_arguments(target):
    def run(name):
        return run_main((INPUTS / name).read_text(), target).splitlines()

    assert run("streams.mlir") == ["( 2, 2, 9, 0.5, 0.5 )", "( 2, 2, 2, 2, 2 )"]
    assert run("launch.mlir") == ["block 0: 1 -2 1.5"] * 2


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@on_both_targets
def test_lanes_past_the_width_of_a_shuffle_stay_out_of_it(target, level):
    source = (INPUTS / "narrow_shuffle.mlir").read_text()
    host_read, printed = run_main(source, target, level).splitlines()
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


@pytest.mark.parametrize("name", ["optimizations", "outlining", "workgroup-globals"])
def test_device_code_prints_what_the_host_target_does(name):
    source = (INPUTS.parent / f"{name}.mlir").read_text().replace("40000", "20")  # launches
    assert run_main(source, "cuda", "-O2") == run_main(source, "host") != ""


@pytest.mark.parametrize(
    "meeting", ["gpu.barrier", "%sum = gpu.all_reduce add %one {} : (i32) -> i32"]
)
def test_a_store_shows_after_a_barrier(meeting):
    """Outlining finds that nothing overlaps the buffers, which lie in the host's memory."""
    source = f"""memref.global @flag : memref<i32> = dense<0>
    func.func @main() {{
      %c1 = arith.constant 1 : index
      %c40 = arith.constant 40 : index
      %one = arith.constant 1 : i32
      %flag = memref.get_global @flag : memref<i32>
      %out = memref.alloca() : memref<40xi32>
      gpu.launch blocks(%x, %y, %z) in (%gx = %c1, %gy = %c1, %gz = %c1)
          threads(%t, %u, %v) in (%sx = %c40, %sy = %c1, %sz = %c1) {{
        %before = memref.load %flag[] : memref<i32>
        {meeting}
        %is_second = arith.cmpi eq, %t, %c1 : index
        scf.if %is_second {{ memref.store %one, %flag[] : memref<i32> }}
        {meeting.replace("%sum", "%again")}
        %after = memref.load %flag[] : memref<i32>
        %change = arith.subi %after, %before : i32
        memref.store %change, %out[%t] : memref<40xi32>
        gpu.terminator
      }}
      %last = affine.load %out[39] : memref<40xi32>
      vector.print %last : i32
      return
    }}"""
    outlined = pyopt(source, "--gpu-kernel-outlining")
    promised = re.sub(r"(%arg\d: memref<\w+>)(?=[,)])", r"\1 {llvm.noalias}", outlined)
    assert "llvm.noalias" in promised and run_main(promised, "cuda") == "1\n"

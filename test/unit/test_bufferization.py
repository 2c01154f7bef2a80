"""Random tensor programs compute what NumPy does, and free each buffer exactly once."""

import random

import pytest
from generators.tensors import program_and_twin
from support import mlir_opt, needs_mlir, pyopt, run_on_checked_heap

PASSES = ["--one-shot-bufferize", "--buffer-deallocation-pipeline"]


def batch(seeds):
    programs = [program_and_twin(random.Random(seed), f"p{seed}_") for seed in seeds]
    calls = "".join(f"func.call @{program.prefix}main() : () -> ()\n" for program in programs)
    text = "".join(program.mlir for program in programs) + f"func.func @run() {{\n{calls}return }}"
    return programs, text


@pytest.mark.parametrize(
    ("seeds", "flags"),
    [
        (range(30), []),
        (range(30, 45), PASSES),
        (range(45, 55), ["-O2"]),
        (range(55, 60), ["--one-shot-bufferize=copy-before-write", PASSES[1]]),
        (
            range(60, 70),
            [
                "--one-shot-bufferize=function-boundary-type-conversion=identity-layout-map",
                PASSES[1],
            ],
        ),
    ],
)
def test_agrees_with_numpy_and_frees_each_buffer_once(seeds, flags, tmp_path):
    programs, text = batch(seeds)
    done = run_on_checked_heap(text, flags, tmp_path)
    assert done.returncode == 0, done.stderr
    printed = map(int, done.stdout.split())
    for program in programs:
        expected = program.expected()
        assert [next(printed) for _ in expected] == expected, program.mlir


@needs_mlir
def test_output_is_valid_upstream_and_has_no_tensor():
    _, text = batch(range(70, 80))
    assert "tensor<" not in mlir_opt(pyopt(text, *PASSES)).partition("func.func")[2]

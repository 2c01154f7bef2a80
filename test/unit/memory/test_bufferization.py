"""Random tensor programs compute what NumPy does, and free each buffer exactly once."""

import random

import pytest
from generators import shapes, tensors
from support import mlir_opt, needs_mlir, pyopt, run_on_checked_heap

PASSES = ["--one-shot-bufferize", "--buffer-deallocation-pipeline"]
CONTIGUOUS_ARGUMENTS = "function-boundary-type-conversion=identity-layout-map"


def batch(generator, seeds):
    programs = [generator.program_and_twin(random.Random(seed), f"p{seed}_") for seed in seeds]
    calls = "".join(f"func.call @{program.prefix}main() : () -> ()\n" for program in programs)
    text = "".join(program.mlir for program in programs) + f"func.func @run() {{\n{calls}return }}"
    return programs, text


@pytest.mark.parametrize(
    ("generator", "seeds", "flags"),
    [
        (tensors, range(25), []),
        (tensors, range(25, 40), PASSES),
        (tensors, range(40, 48), ["-O2"]),
        (tensors, range(48, 52), ["--one-shot-bufferize=copy-before-write", PASSES[1]]),
        (tensors, range(52, 60), [f"--one-shot-bufferize={CONTIGUOUS_ARGUMENTS}", PASSES[1]]),
        (shapes, range(30), []),
        (shapes, range(60), ["--canonicalize"]),
    ],
)
def test_agrees_with_numpy_and_frees_each_buffer_once(generator, seeds, flags, tmp_path):
    programs, text = batch(generator, seeds)
    done = run_on_checked_heap(text, flags, tmp_path)
    assert done.returncode == 0, done.stderr
    printed = map(int, done.stdout.split())
    for program in programs:
        expected = program.expected()
        assert [next(printed) for _ in expected] == expected, program.mlir


@needs_mlir
@pytest.mark.parametrize("generator", [tensors, shapes])
def test_output_is_valid_upstream_and_has_no_tensor(generator):
    _, text = batch(generator, range(70, 80))
    assert "tensor<" not in mlir_opt(pyopt(text, *PASSES)).partition("func.func")[2]

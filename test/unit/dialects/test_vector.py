"""Vector programs print what NumPy computes, however they are rewritten."""

import random

import pytest
from generators.vector_programs import expected_output, vector_program
from support import mlir_opt, needs_mlir, pyopt


@pytest.mark.parametrize(
    ("seed", "count", "flags"),
    [
        (0, 80, []),
        (1, 160, ["--canonicalize"]),
        (2, 60, ["--inline", "--canonicalize"]),
        (3, 20, ["-O3"]),
    ],
)
def test_programs_match_numpy(seed, count, flags):
    program = vector_program(random.Random(seed), count)
    assert pyopt(program, *flags, "--run").splitlines() == expected_output(program)


def test_folded_tensor_transfers_match_numpy():
    program = vector_program(random.Random(4), 30, tensors=True)
    assert pyopt(program, "--canonicalize", "--run").splitlines() == expected_output(program)


@needs_mlir
def test_lowering_gives_valid_mlir_without_high_level_ops():
    program = vector_program(random.Random(5), 60)
    lowered = mlir_opt(pyopt(program, "--lower-vector-ops"))
    for name in ("contract", "outerproduct", "multi_reduction", "transfer_", "transpose"):
        assert f"vector.{name}" in program
        assert f"vector.{name}" not in lowered

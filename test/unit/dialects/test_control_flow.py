"""The passes on scf and affine keep what random programs compute."""

import ctypes
import random
from functools import cache

import pytest
from generators.control_flow import generate
from support import mlir_opt, needs_mlir

from pyopt.backend import jit
from pyopt.ir import verify
from pyopt.passes import CompileOptions, run_pipeline
from pyopt.syntax import parse_module, print_op

SEEDS = range(12)
PIPELINES = [
    "canonicalize{test-convergence}",
    "affine-scalrep",
    "loop-invariant-code-motion",
    "lower-affine,convert-scf-to-cf",
    "cse,canonicalize,affine-scalrep,loop-invariant-code-motion,lower-affine,canonicalize",
]


def transformed(seed, pipeline):
    module = parse_module(generate(random.Random(seed)))
    run_pipeline(module, pipeline, CompileOptions())
    verify(module)
    return module


def checksum(module):
    loaded = jit(module, CompileOptions())
    return ctypes.CFUNCTYPE(ctypes.c_int64)(loaded.address("main"))()


@cache
def expected(seed):
    return checksum(parse_module(generate(random.Random(seed))))


@pytest.mark.parametrize("pipeline", PIPELINES)
@pytest.mark.parametrize("seed", SEEDS)
def test_result_is_unchanged(seed, pipeline):
    assert checksum(transformed(seed, pipeline)) == expected(seed)


def test_lowering_leaves_neither_dialect():
    module = transformed(0, "lower-affine,convert-scf-to-cf")
    assert {op.dialect for op in module.walk()}.isdisjoint({"affine", "scf"})


@needs_mlir
def test_agrees_with_the_lowering_of_mlir_opt():
    for seed in SEEDS[:6]:
        lowered = mlir_opt(generate(random.Random(seed)), "--lower-affine")
        assert checksum(parse_module(lowered)) == expected(seed), seed


@needs_mlir
def test_mlir_opt_reads_and_prints_the_output_alike():
    texts = [print_op(transformed(seed, each)) for seed in SEEDS[:3] for each in PIPELINES[:3]]
    printed = mlir_opt("// -----\n".join(texts), "--split-input-file").split("// -----")
    # Both read it again, since reading an expression may simplify it further.
    ours = [print_op(parse_module(text)) for text in texts]
    assert [text.strip() for text in printed] == [text.strip() for text in ours]

"""Random chains of views print what NumPy says, before and after each pass."""

import random
import re

import pytest
from generators.views import view_program
from support import mlir_opt, needs_mlir, pyopt

from pyopt.dialects import memref
from pyopt.ir import IndexedAccess, MemRefType, verify
from pyopt.passes import CompileOptions, run_pipeline
from pyopt.syntax import parse_module, print_op

PIPELINES = [
    "canonicalize,cse",
    "expand-strided-metadata",
    "fold-memref-alias-ops",
    "fold-memref-alias-ops{only-linear},eliminate-dead-stores",
    "linearize-memrefs",
    "normalize-memref-offsets",
    "normalize-memref-offsets,canonicalize,linearize-memrefs,canonicalize",
    "normalize-memrefs",
]


def transformed(text, pipeline):
    module = parse_module(text)
    run_pipeline(module, pipeline, CompileOptions())
    verify(module)
    return module


def printed(text, *flags):
    return list(map(int, pyopt(text, "--run", *flags).split()))


@pytest.fixture(scope="module")
def program():
    return view_program(random.Random(0), chains=10)


@pytest.mark.parametrize("level", ["-O0", "-O3"])
def test_views_agree_with_numpy(program, level):
    assert printed(program.text, level) == program.printed


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_pass_keeps_what_is_printed(pipeline):
    program = view_program(random.Random(pipeline), chains=10)
    assert printed(print_op(transformed(program.text, pipeline))) == program.printed


@needs_mlir
def test_every_result_is_valid_upstream(program):
    texts = [program.text, *(print_op(transformed(program.text, p)) for p in PIPELINES)]
    accepted = mlir_opt("// -----\n".join(texts), "--split-input-file")
    assert accepted.count("func.func @main") == len(texts)


def test_no_offset_remains(program):
    assert ", offset:" in program.text
    assert ", offset:" not in print_op(transformed(program.text, "normalize-memref-offsets"))


def test_every_access_is_flat(program):
    module = transformed(program.text, "linearize-memrefs")
    used = [op.accessed_memref for op in module.find(IndexedAccess)]
    used += [operand for op in module.find(memref.CopyOp) for operand in op.operands]
    types = {value.type_as(MemRefType) for value in used}
    assert types and all(type_.rank <= 1 and type_.layout is None for type_ in types)


def test_no_subview_or_reshape_remains(program):
    text = print_op(transformed(program.text, "expand-strided-metadata"))
    assert not re.search(r"memref\.(subview|expand_shape|collapse_shape)", text)


def test_folding_keeps_affine_accesses_affine(program):
    text = print_op(transformed(program.text, "fold-memref-alias-ops"))
    for access in ("affine.load", "affine.store"):
        assert text.count(access) == program.text.count(access)

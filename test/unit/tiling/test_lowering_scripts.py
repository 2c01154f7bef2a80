"""Scripts that pad, vectorize and hoist leave each program's results as they were."""

import numpy as np
import pytest
from support import MLIR_OPT, mlir_opt

import pyopt
from pyopt.ir import CompileError, verify
from pyopt.passes import CompileOptions, run_pipeline
from pyopt.syntax import parse_module, print_op

T, M, V = "tensor<?x?xf64>", "memref<?x?xf64>", "tensor<?xf64>"
MATMUL = f"%r = linalg.matmul ins(%a, %b : {T}, {T}) outs(%c : {T}) -> {T}"


def generic(maps, iterators, body, out=("%c", T)):
    spelled = ", ".join(f"affine_map<(i, j) -> ({results})>" for results in maps)
    return f"""linalg.generic {{indexing_maps = [{spelled}], iterator_types = {iterators}}}
        ins(%a, %b : {T}, {T}) outs({out[0]} : {out[1]}) {{
        ^bb0(%x: f64, %y: f64, %z: f64):
          {body}
          linalg.yield %v : f64
        }} -> {out[1]}"""


TRANSPOSING = "%r = " + generic(
    ["j, i", "0, j", "j, i"],
    '["parallel", "parallel"]',
    """%i = linalg.index 0 : index
    %k = affine.apply affine_map<(d) -> (3 * d + 100)>(%i)
    %n = arith.index_cast %k : index to i64
    %d = arith.fptosi %y : f64 to i64
    %q = arith.divsi %n, %d : i64
    %f = arith.sitofp %q : i64 to f64
    %v = arith.mulf %x, %f : f64""",
)
MINIMUM = "%s = arith.addf %x, %y : f64\n%v = arith.minimumf %z, %s : f64"
ROW_MINIMA = f"""%row = tensor.extract_slice %c[0, 0] [1, %size] [1, 1] : {T} to {V}
    %least = {generic(["i, j", "j, i", "i"], '["parallel", "reduction"]', MINIMUM, ("%row", V))}
    %r = tensor.insert_slice %least into %c[0, 0] [1, %size] [1, 1] : {V} into {T}"""
TILES = "tensor<2x3x4x3xf64>"
PACKING = f"""%e = tensor.empty() : {TILES}
    %p = linalg.pack %a padding_value(%one : f64) outer_dims_perm = [1, 0] inner_dims_pos = [1, 0]
        inner_tiles = [4, 3] into %e : {T} -> {TILES}
    %q = linalg.exp ins(%p : {TILES}) outs(%e : {TILES}) -> {TILES}
    %r = linalg.unpack %q outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [4, 3]
        into %c : {TILES} -> {T}"""
STATIC = "tensor<7x7xf64>"
STATIC_MATMUL = "\n".join(f"%s{n} = tensor.cast %{n} : {T} to {STATIC}" for n in "abc") + (
    f"""
    %t = linalg.matmul ins(%sa, %sb : {STATIC}, {STATIC}) outs(%sc : {STATIC}) -> {STATIC}
    %r = tensor.cast %t : {STATIC} to {T}"""
)


def match(name, handle="op"):
    return f'%{handle} = transform.structured.match ops{{["{name}"]}} in %root : (!h) -> !h\n'


def tiled(name, sizes):
    loops = [size for size in sizes if size]
    results = ", ".join(["!h"] * (len(loops) + 1))
    tile = f"transform.structured.tile_using_for %whole tile_sizes {sizes} : (!h) -> ({results})"
    return f"{match(name, 'whole')}%op, %loops:{len(loops)} = {tile}\n"


def vectorized(sizes, handle="op"):
    return f"transform.structured.vectorize %{handle} vector_sizes {sizes} : !h\n"


def patterns(*names):
    listed = "\n".join(f"transform.apply_patterns.{name}" for name in names)
    return f"transform.apply_patterns to %root {{\n{listed}\n}} : !h\n"


PAD = """%padded, %pads, %copy = transform.structured.pad %op pad_to_multiple_of [2, 2, 2]
    {padding_values = [0.0, 0.0, 0.0], padding_dimensions = [0, 1, 2]} : (!h) -> (!h, !h, !h)
"""
BUFFERIZE = """%buffers = transform.bufferization.one_shot_bufferize layout{IdentityLayoutMap} %root
    {bufferize_function_boundaries = true} : (!h) -> !h
"""
HOIST = """transform.apply_cse to %root : !h
    %all = transform.structured.match interface{LoopLikeInterface} in %root : (!h) -> !h
    transform.loop.hoist_loop_invariant_subsets %all : !h
"""
# The program, the script, an op that it makes, and one that it leaves none of.
CASES = {
    "masked": (MATMUL, match("linalg.matmul") + vectorized([8, 8, 8]), "create_mask", "linalg."),
    "contracted": (
        MATMUL,
        tiled("linalg.matmul", [4, 4, 1])
        + vectorized([4, 4, 1])
        + patterns("vector.transfer_permutation_patterns", "vector.reduction_to_contract")
        + HOIST,
        "vector.contract",
        "multi_reduction",
    ),
    "padded": (
        MATMUL,
        tiled("linalg.matmul", [3, 4, 3])
        + PAD
        + "transform.structured.vectorize %padded : !h\n"
        + patterns("linalg.pad_vectorization", "tensor.fold_tensor_subset_ops")
        + patterns('vector.lower_multi_reduction lowering_strategy = "innerparallel"'),
        "vector<4x4x4xf64>",
        "multi_reduction",
    ),
    "padding": (
        MATMUL,
        tiled("linalg.matmul", [3, 4, 3]) + PAD + vectorized([4, 4], "pads") + BUFFERIZE,
        "transfer_write",
        "tensor<",
    ),
    "indices": (
        TRANSPOSING,
        tiled("linalg.generic", [2, 4]) + vectorized([2, 4]),
        "step",
        "linalg.",
    ),
    "minima": (
        ROW_MINIMA,
        tiled("linalg.generic", [4, 3]) + vectorized([4, 4]),
        "select",
        "linalg.",
    ),
    "packing": (
        PACKING,
        match("linalg.pack")
        + "%p:3 = transform.structured.lower_pack %op : (!h) -> (!h, !h, !h)\n"
        + match("linalg.unpack", "un")
        + "%u:4 = transform.structured.lower_unpack %un : (!h) -> (!h, !h, !h, !h)\n"
        + patterns("linalg.decompose_pad"),
        "linalg.fill",
        "pack",
    ),
    "children": (
        STATIC_MATMUL,
        "%f = transform.structured.vectorize_children_and_apply_patterns %root : (!h) -> !h\n",
        "vector.contract",
        "linalg.",
    ),
}


def program(body, script):
    return f"""!h = !transform.any_op
    func.func @f(%a: {T}, %b: {T}, %c: {T}) -> {T} {{
      %c0 = arith.constant 0 : index
      %one = arith.constant 1.0 : f64
      %size = tensor.dim %a, %c0 : {T}
      {body}
      return %r : {T}
    }}
    {sequence(script)}"""


def sequence(script):
    return f"""module attributes {{transform.with_named_sequence}} {{
      transform.named_sequence @__transform_main(%root: !h {{transform.consumed}}) {{
        {script}
        transform.yield
      }}
    }}"""


def transformed(text):
    module = parse_module(text)
    run_pipeline(module, "transform-interpreter,drop-transform-scripts", CompileOptions())
    verify(module)
    return print_op(module)


@pytest.mark.parametrize("name", CASES)
def test_results_stay(name):
    body, script, made, gone = CASES[name]
    text = program(body, script)
    after = transformed(text)
    assert made in after
    assert gone not in after
    arrays = np.random.default_rng(0).uniform(1, 5, (3, 7, 7))
    expected, found = (pyopt.compile(t, opt_level=0).f(*arrays.copy()) for t in (text, after))
    np.testing.assert_allclose(found, expected, rtol=1e-14)
    if MLIR_OPT:
        mlir_opt(after)
    assert transformed(print_op(parse_module(text))) == after


def test_a_size_beyond_the_vector_is_an_error():
    library = pyopt.compile(transformed(program(*CASES["masked"][:2])), opt_level=0)
    with pytest.raises(Exception, match="a size is over the 8"):
        library.f(*np.ones((3, 9, 9)))


def test_a_refusal_names_its_cause():
    with pytest.raises(CompileError, match="give 'vector_sizes'"):
        transformed(
            program(MATMUL, match("linalg.matmul") + "transform.structured.vectorize %op : !h")
        )


ACCUMULATION = f"""!h = !transform.any_op
func.func @f(%sum: {M} NOALIAS, %rows: {M}, %n: index) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %pad = arith.constant 0.0 : f64
  scf.for %i = %c0 to %n step %c1 {{
    %old = vector.transfer_read %sum[%c0, %c0], %pad {{in_bounds = [true]}} : {M}, vector<4xf64>
    %row = vector.transfer_read %rows[%i, %c0], %pad {{in_bounds = [true]}} : {M}, vector<4xf64>
    %new = arith.addf %old, %row : vector<4xf64>
    vector.transfer_write %new, %sum[%c0, %c0] {{in_bounds = [true]}} : vector<4xf64>, {M}
  }}
  return
}}
{sequence("%f = transform.structured.hoist_redundant_vector_transfers %root : (!h) -> !h")}"""


def test_a_transfer_leaves_its_loop_only_if_nothing_else_sees_it():
    assert "iter_args" not in transformed(ACCUMULATION.replace("NOALIAS", ""))
    after = transformed(ACCUMULATION.replace("NOALIAS", "{llvm.noalias}"))
    assert "iter_args" in after
    library, total, rows = pyopt.compile(after), np.ones((1, 4)), np.arange(12.0).reshape(3, 4)
    library.f(total, rows, 3)
    np.testing.assert_array_equal(total[0], 1 + rows.sum(0))
    library.f(np.ones((0, 0)), rows, 0)

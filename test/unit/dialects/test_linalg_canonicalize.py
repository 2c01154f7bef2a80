"""Each canonicalization of linalg removes what it should, and changes no result."""

import re

import numpy as np
import pytest

import pyopt

ARGUMENTS = {"a": (2, 3), "b": (4, 6), "v": (3,), "p": (2, 3, 2, 2)}
FILL = "%f = linalg.fill ins(%s : i64) outs(%a : <2x3>) -> <2x3>\n"
PAD = """%pad = tensor.pad {} low[1, 2] high[0, 1] {{
    ^bb0(%i: index, %j: index): tensor.yield {} : i64 }} : <2x3> to <3x6>\n"""
TILES = "inner_dims_pos = [0, 1] inner_tiles = [2, 2]"
BIG_FILL = "%f = linalg.fill ins(%s : i64) outs(%b : <4x6>) -> <4x6>\n"
INSERT = "%r = tensor.insert_slice %pad into {}[1, 0] [3, 6] [1, 1] : <3x6> into <4x6>"

# A body that ends with the type of %r, in which <2x3> is a tensor; and the ops that must remain.
CASES = {
    "pad of fill": (FILL + PAD.format("%f", "%s").replace("%pad", "%r"), "fill"),
    "other padding": (FILL + PAD.format("%f", "%t").replace("%pad", "%r"), "fill pad"),
    "pad into fill": (BIG_FILL + PAD.format("%a", "%s") + INSERT.format("%f"), "fill insert_slice"),
    "pad over an insertion": (
        BIG_FILL
        + "%g = tensor.insert_slice %a into %f[0, 0] [2, 3] [1, 1] : <2x3> into <4x6>\n"
        + PAD.format("%a", "%s")
        + INSERT.format("%g"),
        "fill insert_slice pad insert_slice",
    ),
    "reshape of fill": (
        FILL + "%r = tensor.collapse_shape %f [[0, 1]] : <2x3> into <6>",
        "collapse_shape fill",
    ),
    "concat of fills": (
        FILL + "%r = tensor.concat dim(0) %f, %f : (<2x3>, <2x3>) -> <4x3>",
        "concat fill",
    ),
    "copy of fill": (FILL + "%r = linalg.copy ins(%f : <2x3>) outs(%a : <2x3>) -> <2x3>", "fill"),
    "pack of fill": (
        BIG_FILL + f"%r = linalg.pack %f {TILES} into %p : <4x6> -> <2x3x2x2>",
        "fill",
    ),
    "pack of unpack": (
        f"""%u = linalg.unpack %p {TILES} into %b : <2x3x2x2> -> <4x6>
        %r = linalg.pack %u {TILES} into %p : <4x6> -> <2x3x2x2>""",
        "",
    ),
    "slice of unpack": (
        f"""%u = linalg.unpack %p {TILES} into %b : <2x3x2x2> -> <4x6>
        %r = tensor.extract_slice %u[0, 0] [3, 5] [1, 1] : <4x6> to <3x5>""",
        "extract_slice unpack",
    ),
    "two transposes": (
        """%e = tensor.empty() : <3x2x2x2>
        %u = linalg.transpose ins(%p : <2x3x2x2>) outs(%e : <3x2x2x2>) permutation = [1, 2, 3, 0]
        %r = linalg.transpose ins(%u : <3x2x2x2>) outs(%p : <2x3x2x2>) permutation = [3, 0, 2, 1]
        // <2x3x2x2>""",
        "transpose",
    ),
    "two broadcasts": (
        """%u = linalg.broadcast ins(%v : <3>) outs(%a : <2x3>) dimensions = [0]
        %r = linalg.broadcast ins(%u : <2x3>) outs(%p : <2x3x2x2>) dimensions = [2, 3]
        // <2x3x2x2>""",
        "broadcast",
    ),
    "transpose of broadcast": (
        """%u = linalg.broadcast ins(%a : <2x3>) outs(%p : <2x3x2x2>) dimensions = [2, 3]
        %e = tensor.empty() : <3x2x2x2>
        %r = linalg.transpose ins(%u : <2x3x2x2>) outs(%e : <3x2x2x2>) permutation = [1, 2, 0, 3]
        // <3x2x2x2>""",
        "transpose broadcast",
    ),
    "casts": (
        """%d = tensor.cast %a : <2x3> to <?x?>
        %u = linalg.mul ins(%d, %d : <?x?>, <?x?>) outs(%d : <?x?>) -> <?x?>
        %r = tensor.cast %u : <?x?> to <2x3>""",
        "mul",
    ),
    "identity": (
        """%r = linalg.generic {iterator_types = ["parallel"],
          indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>]}
          ins(%v : <3>) outs(%v : <3>) { ^bb0(%x: i64, %y: i64): linalg.yield %x : i64 } -> <3>""",
        "",
    ),
}


def function(name, body):
    type_ = body[body.rindex("<") :].strip()
    parameters = "".join(f"%{n}: <{'x'.join(map(str, shape))}>, " for n, shape in ARGUMENTS.items())
    header = f'func.func @"{name}"({parameters}%s: i64, %t: i64) -> {type_}'
    text = f"{header} {{\n{body}\nreturn %r : {type_} }}"
    return re.sub(r"<([\d?x]+)>", r"tensor<\1xi64>", text)


@pytest.fixture(scope="module")
def libraries():
    text = "\n".join(function(name, body) for name, (body, _) in CASES.items())
    return [pyopt.compile(text, passes, opt_level=0) for passes in ("", "canonicalize")]


@pytest.mark.parametrize("name", CASES)
def test_simplifies_and_keeps_the_result(libraries, name):
    body, remaining = CASES[name]
    text = str(pyopt.run_passes(function(name, body), "canonicalize"))
    assert re.findall(r"= (?:linalg|tensor)\.(?!empty)(\w+)", text) == remaining.split()
    rng = np.random.default_rng(0)
    arrays = [rng.integers(-99, 99, shape) for shape in ARGUMENTS.values()]
    before, after = (library[name](*arrays, 7, 8) for library in libraries)
    np.testing.assert_array_equal(after, before)

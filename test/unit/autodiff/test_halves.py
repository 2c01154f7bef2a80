"""The adjoint of a 16-bit value is summed in f32, wherever the value lives."""

import re

import numpy as np
import pytest
from autodiff_support import differentiate, request

import pyopt

COUNT = 4096  # a sum of ones stops at 2048 in f16
H, T = "memref<?xf16>", "tensor<?xf16>"


def summed(term, carried="", handed_on=""):
    """Adds %v, which `term` gives, to %r in each of many iterations."""
    types = "f32, f16" if carried else "f32"
    return f""" %r{", %last" * bool(carried)} = affine.for %i = 0 to {COUNT}
        iter_args(%sum = %zero{carried}) -> ({types}) {{
      {term}
      %wide = arith.extf %v : f16 to f32
      %more = arith.addf %sum, %wide : f32
      affine.yield %more{handed_on} : {types}
    }}"""


def structured(operand, total, kind):
    types = f"{kind}<?xf16>, {kind}<{COUNT}xf16>"
    return f"""linalg.generic {{iterator_types = ["reduction", "reduction"], indexing_maps = [
        affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> ()>]}}
        ins({operand}, %ones : {types}) outs({total} : {kind}<f32>) {{
      ^bb0(%a: f16, %b: f16, %old: f32):
        %product = arith.mulf %a, %b : f16
        %wide = arith.extf %product : f16 to f32
        %new = arith.addf %old, %wide : f32
        linalg.yield %new : f32
    }}"""


CELL = "memref<f16>"
INTO_GLOBAL = f"""%g = memref.get_global @cell : {CELL}
    %w = affine.load %m[0] : H  affine.store %w, %g[] : {CELL}"""
FROM_GLOBAL = f"%again = memref.get_global @cell : {CELL}  %v = affine.load %again[] : {CELL}"
SHARED = f'memref.global "private" @cell : {CELL} = dense<0.0>' + "".join(
    f"""
    func.func private @{head} -> f32 attributes {{no_inline}} {{
      %zero = arith.constant 0.0 : f32
      {summed(term)}
      return %r : f32
    }}"""
    for head, term in [
        (f"sum_of(%m: {H})", f"%v = affine.load %m[0] : {H}"),
        ("sum_of_global()", FROM_GLOBAL),
    ]
)
SHARED += f"""
    func.func private @repeat(%m: {H}, %w: f16, %n: index) -> f32 {{
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0.0 : f32
      %is_due = arith.cmpi sgt, %n, %c0 : index
      %r = scf.if %is_due -> f32 {{
        %less = affine.apply affine_map<(n) -> (n - 1)>(%n)
        %rest = func.call @repeat(%m, %w, %less) : ({H}, f16, index) -> f32
        %v = affine.load %m[0] : {H}
        %term = arith.addf %v, %w : f16
        %wide = arith.extf %term : f16 to f32
        %sum = arith.addf %rest, %wide : f32
        scf.yield %sum : f32
      }} else {{
        scf.yield %zero : f32
      }}
      return %r : f32
    }}"""
RECURSION = f"""%n = arith.constant {COUNT} : index  %nothing = arith.constant 0.0 : f16
    %w = affine.load %m[0] : H
    %r = func.call @repeat(%s, %s, %n) : (H, f16, index) -> f32""".replace("%s", "{}")
ATOMIC = "%w = affine.load %m[0] : H  %old = memref.atomic_rmw addf %w, %out[%c0] : (f16, H) -> f16"
# From the one element of %m to %r, with a slope of COUNT.
BODIES = {
    "value": "%w = affine.load %m[0] : H" + summed("%v = math.absf %w : f16"),
    "carried": "%w = affine.load %m[0] : H  %nothing = arith.constant 0.0 : f16"
    + summed("%next = arith.addf %v, %nothing : f16", ", %v = %w", ", %next"),
    "argument": summed("%v = affine.load %m[0] : H"),
    "beside_a_result": summed("%v = affine.load %m[0] : H  affine.store %v, %out[0] : H"),
    "written": "%w = affine.load %m[0] : H  affine.store %w, %out[0] : H"
    + summed("%v = affine.load %out[0] : H"),
    "private": "%p = memref.alloca() : memref<2xf16>  %w = affine.load %m[0] : H "
    "affine.store %w, %p[1] : memref<2xf16>" + summed("%v = affine.load %p[1] : memref<2xf16>"),
    "callee": "%r = func.call @sum_of(%m) : (H) -> f32",
    "global": INTO_GLOBAL + summed(FROM_GLOBAL),
    "global_in_a_callee": INTO_GLOBAL + " %r = func.call @sum_of_global() : () -> f32",
    "global_beside_a_result": INTO_GLOBAL + summed(f"{FROM_GLOBAL} affine.store %v, %out[0] : H"),
    "recursion_on_a_buffer": RECURSION.format("%m", "%nothing"),
    "recursion_on_a_value": RECURSION.format("%out", "%w"),
    "atomic": ATOMIC + summed("%v = affine.load %out[0] : H"),
    "reinterpreted": "%p = memref.reinterpret_cast %m to offset: [0], sizes: [], strides: [] "
    + f": H to {CELL}"
    + summed(f"%v = affine.load %p[] : {CELL}"),
    "buffers_that_take_turns": """%c1 = arith.constant 1 : index
        %a = memref.alloca(%c1) : H  %b = memref.alloca(%c1) : H
        %w = affine.load %m[0] : H  affine.store %w, %a[0] : H
        %r, %p, %q = affine.for %i = 0 to 4096
            iter_args(%sum = %zero, %old = %a, %new = %b) -> (f32, H, H) {
          %v = affine.load %old[0] : H  affine.store %v, %new[0] : H
          %wide = arith.extf %v : f16 to f32
          %more = arith.addf %sum, %wide : f32
          affine.yield %more, %new, %old : f32, H, H
        }""",
    "tensor": "%t = bufferization.to_tensor %m restrict : H to T  %a = math.absf %t : T"
    + summed("%v = tensor.extract %a[%c0] : T"),
    "vector": "%w = vector.load %m[%c0] : H, vector<1xf16>"
    + summed("%v = vector.reduction <add>, %w : vector<1xf16> into f16"),
    "structured_tensors": f"""%t = bufferization.to_tensor %m restrict : H to T
        %ones = arith.constant dense<1.0> : tensor<{COUNT}xf16>
        %start = arith.constant dense<0.0> : tensor<f32>
        %total = {structured("%t", "%start", "tensor")} -> tensor<f32>
        %r = tensor.extract %total[] : tensor<f32>""",
    "structured_buffers": f"""%ones = memref.alloca() : memref<{COUNT}xf16>
        %one = arith.constant 1.0 : f16
        linalg.fill ins(%one : f16) outs(%ones : memref<{COUNT}xf16>)
        %total = memref.alloca() : memref<f32>
        affine.store %zero, %total[] : memref<f32>
        {structured("%m", "%total", "memref")}
        %r = affine.load %total[] : memref<f32>""",
}
# Rounds at each step, and reads what it has written if the arguments are one.
IN_PLACE = """%r = affine.for %i = 0 to 3 iter_args(%sum = %zero) -> f32 {
      %v = affine.load %m[0] : H
      %square = arith.mulf %v, %v : f16
      affine.store %square, %out[0] : H
      %wide = arith.extf %square : f16 to f32
      %more = arith.addf %sum, %wide : f32
      affine.yield %more : f32
    }"""


def program(name, body):
    signature = "H, H, H, H, f32", "f32", "dup dup", "active"
    text = f"""func.func @{name}(%m: H, %out: H) -> f32 {{
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0.0 : f32
      {body}
      return %r : f32
    }}
    func.func @d_{name}(%m: H, %dm: H, %out: H, %dout: H) -> f32 {{
      %seed = arith.constant 1.0 : f32
      %r = {request("autodiff", name, "%m, %dm, %out, %dout, %seed", *signature)}
      return %r : f32
    }}"""
    return re.sub(r"\b[HT]\b", lambda letter: f" {globals()[letter[0]]} ", text)


@pytest.fixture(scope="module")
def library():
    bodies = BODIES | {"in_place": IN_PLACE}
    return pyopt.compile(SHARED + "\n".join(map(program, bodies, bodies.values())), opt_level=0)


@pytest.mark.parametrize("name", BODIES)
def test_a_long_sum(library, name):
    m, dm, out, dout = np.float16([[0.3], [0], [0], [0]])
    value = library[f"d_{name}"](m, dm, out, dout)
    assert (value, dm[0]) == (library[name](m, plain := np.zeros(1, np.float16)), COUNT)
    assert out == plain


def test_arguments_that_overlap(library):
    m, dm = np.float16([[1.1], [0]])
    value = library.d_in_place(m, dm, m, dm)
    assert value == library.in_place(plain := np.float16([1.1]), plain)
    assert (m, dm) == (plain, pytest.approx(2 * 1.1 + 4 * 1.1**3 + 8 * 1.1**7, rel=0.01))


def test_a_long_sum_is_refused_where_arguments_overlap(library):
    m, dm = np.float16([[1.1], [0]])
    with pytest.raises(AssertionError, match=r"buffers overlap.*pass a copy"):
        library.d_beside_a_result(m, dm, m, dm)


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        (summed(f"{ATOMIC}  %v = affine.load %out[0] : H"), "hold these numbers in f32"),
        (f"{INTO_GLOBAL} %r = func.call @again() : () -> f32", "pass @cell to it as an argument"),
    ],
    ids=["atomic", "global"],
)
def test_a_long_sum_that_has_to_stay_in_16_bits_is_refused(body, advice):
    again = f"""func.func private @again() -> f32 {{
      {FROM_GLOBAL}
      %wide = arith.extf %v : f16 to f32
      %rest = func.call @again() : () -> f32
      %r = arith.addf %wide, %rest : f32
      return %r : f32
    }}"""
    with pytest.raises(pyopt.CompileError, match=rf":\d+: error: .*16-bit memory.*{advice}"):
        differentiate(SHARED + again + program("f", body))

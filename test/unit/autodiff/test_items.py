"""Independent items are reversed one at a time, whatever their bodies hold."""

import numpy as np
import pytest
import support
from autodiff_support import (
    B,
    assert_gradient_is_right,
    compiled,
    differentiate,
    gradient,
    request,
    slope,
)

import pyopt
from pyopt import Library
from pyopt.dialects import func, memref, scf
from pyopt.passes import CompileOptions

HELPERS = f"""
func.func private @wave(%x: f64) -> f64 attributes {{no_inline}} {{
  %s = math.sin %x : f64
  %r = arith.mulf %s, %x : f64
  return %r : f64
}}
func.func private @norm(%m: {B}, %count: index) -> f64 attributes {{no_inline}} {{
  %zero = arith.constant 0.0 : f64
  %r = affine.for %k = 0 to %count iter_args(%sum = %zero) -> f64 {{
    %x = affine.load %m[%k] : {B}
    %more = math.fma %x, %x, %sum : f64
    affine.yield %more : f64
  }}
  return %r : f64
}}
func.func private @fill(%out: memref<3xf64>, %x: f64) attributes {{no_inline}} {{
  %last = affine.for %k = 0 to 3 iter_args(%y = %x) -> f64 {{
    %next = math.sin %y : f64
    affine.store %next, %out[%k] : memref<3xf64>
    affine.yield %next : f64
  }}
  return
}}
func.func private @descend(%x: f64, %depth: index) -> f64 {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %done = arith.cmpi eq, %depth, %c0 : index
  %r = scf.if %done -> f64 {{
    scf.yield %x : f64
  }} else {{
    %less = arith.subi %depth, %c1 : index
    %s = math.sin %x : f64
    %deeper = func.call @descend(%s, %less) : (f64, index) -> f64
    %next = math.fma %s, %x, %deeper : f64
    scf.yield %next : f64
  }}
  return %r : f64
}}
func.func private @branch_out(%x: f64, %depth: index) -> f64 {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %done = arith.cmpi eq, %depth, %c0 : index
  %r = scf.if %done -> f64 {{
    scf.yield %x : f64
  }} else {{
    %less = arith.subi %depth, %c1 : index
    %children = memref.alloc(%depth) : {B}
    %last = scf.for %k = %c0 to %depth step %c1 iter_args(%seed = %x) -> f64 {{
      %child = func.call @branch_out(%seed, %less) : (f64, index) -> f64
      memref.store %child, %children[%k] : {B}
      %next = math.cos %child : f64
      scf.yield %next : f64
    }}
    %norm = func.call @norm(%children, %depth) : ({B}, index) -> f64
    memref.dealloc %children : {B}
    %mixed = math.atan2 %norm, %last : f64
    scf.yield %mixed : f64
  }}
  return %r : f64
}}"""
NEWTON = """
%tolerance = arith.constant 1.0e-13 : f64
%y:2 = scf.while (%root = %x, %change = %x) : (f64, f64) -> (f64, f64) {
  %size = math.absf %change : f64
  %more = arith.cmpf ogt, %size, %tolerance : f64
  scf.condition(%more) %root, %change : f64, f64
} do {
^bb0(%root: f64, %change: f64):
  TARGET
  %square = arith.mulf %root, %root : f64
  %excess = arith.subf %square, %target : f64
  %slope = arith.addf %root, %root : f64
  %step = arith.divf %excess, %slope : f64
  %better = arith.subf %root, %step : f64
  scf.yield %better, %step : f64, f64
}"""
BODIES = {
    "call": "%y = func.call @wave(%x) : (f64) -> f64",
    "call with a buffer": f"%y = func.call @norm(%m, %i) : ({B}, index) -> f64",
    "recursion": "%y = func.call @descend(%x, %i) : (f64, index) -> f64",
    "tree": """
        %depth = affine.apply affine_map<(i) -> (i mod 5)>(%i)
        %y = func.call @branch_out(%x, %depth) : (f64, index) -> f64""",
    "scalar while": NEWTON.replace("TARGET", "%target = arith.addf %x, %x : f64"),
    "while with a load": NEWTON.replace("TARGET", f"%target = memref.load %m[%i] : {B}"),
    "while that loads before its test": f"""
        %y = scf.while (%old = %x) : (f64) -> f64 {{
          %factor = memref.load %m[%c0] : {B}
          %new = arith.mulf %old, %factor : f64
          %more = arith.cmpf ogt, %new, %factor : f64
          scf.condition(%more) %new : f64
        }} do {{
        ^bb0(%new: f64):
          scf.yield %new : f64
        }}""",
    "while with a call": NEWTON.replace("TARGET", "%target = func.call @wave(%x) : (f64) -> f64"),
    "scratch for a call": """
        func.call @fill(%scratch, %x) : (memref<3xf64>, f64) -> ()
        %y = affine.load %scratch[2] : memref<3xf64>""",
    "alloca": """
        %cell = memref.alloca() : memref<2xf64>
        %at = affine.apply affine_map<(i) -> (i mod 2)>(%i)
        %wave = func.call @wave(%x) : (f64) -> f64
        memref.store %wave, %cell[%at] : memref<2xf64>
        %y = affine.load %cell[%i mod 2] : memref<2xf64>""",
}
POINTS = np.linspace(0.3, 1.1, 70)


def items(body, outcome="arith.addf %total, %zero"):
    return HELPERS + gradient(f"""
    %scratch = memref.alloca() : memref<3xf64>
    %total = affine.for %i = 0 to %n iter_args(%sum = %zero) -> f64 {{
      %x = affine.load %m[%i] : {B}
      {body}
      %term = math.cos %y#0 : f64
      %next = arith.addf %sum, %term : f64
      affine.yield %next : f64
    }}
    %r = {outcome} : f64""")


def derivatives(text):
    module, remarks = differentiate(text, remarks=True)
    return {function.sym_name: function for function in module.find(func.FuncOp)}, remarks


@pytest.mark.parametrize("name", BODIES)
def test_no_tape_grows_with_the_items(name):
    text = items(BODIES[name])
    assert not [remark for remark in derivatives(text)[1] if "dim(%m, 0)" in remark]
    assert_gradient_is_right(text, POINTS)


@pytest.mark.parametrize("name", ["recursion", "while with a call", "scratch for a call"])
def test_items_whose_adjoint_depends_on_their_sum(name):
    assert_gradient_is_right(items(BODIES[name], "arith.mulf %total, %total"), POINTS)


@pytest.mark.parametrize("name", ["scalar while", "while with a load"])
def test_a_scalar_recurrence_carries_its_slopes_and_needs_no_memory(name):
    derivative = derivatives(items(BODIES[name]))[0]["diffef"]
    assert len(derivative.find(scf.WhileOp)) == 1
    assert not derivative.find(memref.AllocLikeOp)


PENALTY = f"""
%half = arith.constant 0.5 : f64
%penalty = affine.for %k = 0 to %n iter_args(%sum = START) -> f64 {{
  %w = affine.load %m[%k] : {B}
  %gap = arith.subf %w, %half : f64
  %square = arith.mulf %gap, %gap : f64
  %more = arith.addf %sum, %square : f64
  affine.yield %more : f64
}}"""


@pytest.mark.parametrize(("start", "other"), [("%zero", "%total"), ("%total", "%zero")])
def test_a_penalty_after_the_items_does_not_bring_their_tape_back(start, other):
    text = items(BODIES["call"], f"arith.addf %penalty, {other}")
    text = text.replace(
        "%r = arith.addf %p", PENALTY.replace("START", start) + "%r = arith.addf %p"
    )
    remarks = derivatives(text)[1]
    assert not [remark for remark in remarks if "taped" in remark or "again" in remark]
    assert_gradient_is_right(text, POINTS)


def test_a_call_that_fills_part_of_a_buffer_hands_the_rest_to_the_next_item():
    body = """
    %y = affine.load %scratch[2] : memref<3xf64>
    func.call @fill(%scratch, %x) : (memref<3xf64>, f64) -> ()
    %first = affine.load %scratch[0] : memref<3xf64>
    affine.store %first, %scratch[2] : memref<3xf64>"""
    read, *rest = body.strip().splitlines()
    start = "affine.store %zero, %scratch[2] : memref<3xf64> %total = "
    for lines, filled in (([read, *rest], 3), ([rest[0], read, *rest[1:]], 2)):
        text = items(" ".join(lines)).replace("0 to 3", f"0 to {filled}")
        assert_gradient_is_right(text.replace("%total = ", start), POINTS)


def test_a_load_that_a_recurrence_never_reaches_may_be_out_of_bounds():
    far = "%far = affine.apply affine_map<(i) -> (i + 99999999999)>(%i)"
    text = items(NEWTON.replace("TARGET", f"{far} %target = memref.load %m[%far] : {B}"))
    library, shadow = Library(differentiate(text)[0], CompileOptions(0)), np.ones(3)
    library.gradient(np.zeros(3), shadow)
    assert list(shadow) == [1, 1, 1]


@pytest.mark.parametrize("name", ["call", "call with a buffer"])
def test_a_call_allocates_nothing(name):
    functions, _ = derivatives(items(BODIES[name]))
    made = [f for name, f in functions.items() if name.startswith(("diffe", "augmented", "rev"))]
    assert len(made) == 3
    assert not any(function.find(memref.AllocOp) for function in made)


@pytest.mark.parametrize(("name", "callee"), [("recursion", "descend"), ("tree", "branch_out")])
def test_a_recursion_frees_nothing_as_all_is_on_its_stack(name, callee):
    functions, _ = derivatives(items(BODIES[name]))
    assert not functions[f"reverse_{callee}"].find(memref.DeallocOp)


def test_a_recursion_whose_reverse_starts_by_freeing_a_buffer():
    text = """func.func private @power(%x: f64, %m: memref<2xf64>, %n: index) -> f64 {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %goes_on = arith.cmpi sgt, %n, %c0 : index
      %r = scf.if %goes_on -> f64 {
        %fewer = arith.subi %n, %c1 : index
        %p = func.call @power(%x, %m, %fewer) : (f64, memref<2xf64>, index) -> f64
        %next = arith.mulf %p, %x : f64
        scf.yield %next : f64
      } else {
        %first = affine.load %m[0] : memref<2xf64>
        scf.yield %first : f64
      }
      %table = memref.alloca() : memref<2xmemref<2xf64>>
      affine.store %m, %table[0] : memref<2xmemref<2xf64>>
      affine.store %m, %table[1] : memref<2xmemref<2xf64>>
      %unused = affine.load %table[%n mod 2] : memref<2xmemref<2xf64>>
      return %r : f64
    }
    func.func @f(%x: f64) -> f64 {
      %c2 = arith.constant 2 : index
      %m = memref.alloca() : memref<2xf64>
      affine.store %x, %m[0] : memref<2xf64>
      %r = call @power(%x, %m, %c2) : (f64, memref<2xf64>, index) -> f64
      return %r : f64
    }"""
    assert compiled(text + slope("d", "f")).d(2.0) == 12


T = "tensor<?xf64>"
HALVES = f"""
func.func private @halves(%t: {T}, %first: index, %count: index) -> f64 {{
  %c1 = arith.constant 1 : index
  %is_leaf = arith.cmpi eq, %count, %c1 : index
  %r = scf.if %is_leaf -> f64 {{
    %part = tensor.extract_slice %t[%first] [1] [1] : {T} to tensor<f64>
    %x = tensor.extract %part[] : tensor<f64>
    %same = tensor.extract %t[%first] : {T}
    %square = arith.mulf %x, %same : f64
    scf.yield %square : f64
  }} else {{
    %half = arith.shrui %count, %c1 : index
    %middle = arith.addi %first, %half : index
    %rest = arith.subi %count, %half : index
    %a = func.call @halves(%t, %first, %half) : ({T}, index, index) -> f64
    %b = func.call @halves(%t, %middle, %rest) : ({T}, index, index) -> f64
    %wave = math.sin %b : f64
    %sum = arith.addf %a, %wave : f64
    scf.yield %sum : f64
  }}
  return %r : f64
}}
func.func @f(%t: {T}) -> f64 {{
  %c0 = arith.constant 0 : index
  %n = tensor.dim %t, %c0 : {T}
  %r = call @halves(%t, %c0, %n) : ({T}, index, index) -> f64
  return %r : f64
}}
func.func @gradient(%t: {T}, %seed: f64) -> {T} {{
  %d = {request("autodiff", "f", "%t, %seed", f"{T}, f64", T, "active", "activenoneed")}
  return %d : {T}
}}"""


def test_the_iterations_of_a_parallel_loop_do_not_share_a_stack():
    text = HELPERS + gradient(f"""
    %total = affine.parallel (%i) = (0) to (symbol(%n)) reduce ("addf") -> f64 {{
      %x = affine.load %m[%i] : {B}
      %y = func.call @descend(%x, %i) : (f64, index) -> f64
      affine.yield %y : f64
    }}
    %r = math.sqrt %total : f64""")
    points = np.linspace(0.2, 0.9, 400)
    alone, together = (pyopt.compile(text, opt_level=1, threads=n).f.grad()(points) for n in (1, 2))
    np.testing.assert_allclose(together, alone)


def test_second_derivatives_of_a_recursion_with_tapes():
    kinds = {"r": "autodiff", "f": "fwddiff"}
    text = (
        HELPERS
        + """
    func.func @f(%x: f64) -> f64 {
      %c3 = arith.constant 3 : index
      %r = call @branch_out(%x, %c3) : (f64, index) -> f64
      return %r : f64
    }"""
    )
    text += slope("d", "f") + "".join(slope(f"d{name}", "d", op) for name, op in kinds.items())
    library = compiled(text)
    expected = (library.d(0.7 + 1e-6) - library.d(0.7 - 1e-6)) / 2e-6
    assert [library.dr(0.7), library.df(0.7)] == pytest.approx([expected] * 2, rel=1e-5)


def test_a_recursion_neither_keeps_nor_gives_a_whole_tensor():
    halves = [f for name, f in derivatives(HALVES)[0].items() if name.startswith(("aug", "rev"))]
    assert halves
    assert not any(T in str(function.function_type) for function in halves)
    assert_gradient_is_right(HALVES, POINTS)


ALL_PAIRS = f"""
func.func @f(%x: {B}, %y: {B}) {{
  %c0 = arith.constant 0 : index
  %n = memref.dim %x, %c0 : {B}
  affine.for %i = 0 to %n {{
    affine.for %j = 0 to %n {{
      %a = affine.load %x[%i] : {B}
      %b = affine.load %x[%j] : {B}
      %old = affine.load %y[%i] : {B}
      %new = math.fma %a, %b, %old : f64
      affine.store %new, %y[%i] : {B}
    }}
  }}
  return
}}
func.func @reverse(%x: {B}, %dx: {B}, %y: {B}, %dy: {B}) {{
  {request("autodiff", "f", "%x, %dx, %y, %dy", ", ".join([B] * 4), "", "dup dup", "")}
  return
}}
func.func @forward(%x: {B}, %dx: {B}, %y: {B}, %dy: {B}) {{
  {request("fwddiff", "f", "%x, %dx, %y, %dy", ", ".join([B] * 4), "", "dup dup", "")}
  return
}}"""


def test_arguments_that_are_apart_get_a_version_without_tape():
    _, remarks = derivatives(ALL_PAIRS)
    assert not any("taped" in remark for remark in remarks)
    assert "arguments that overlap get a version with more tape" in remarks


@pytest.mark.parametrize("shift", [0, 4, 5])
def test_either_version_is_right(shift):
    library, rng = compiled(ALL_PAIRS), np.random.default_rng(0)
    start, direction, seed = rng.uniform(-0.3, 0.3, (3, 10))
    tangent, adjoint = direction.copy(), seed.copy()
    for derivative, shadow in ((library.forward, tangent), (library.reverse, adjoint)):
        both = start.copy()
        derivative(both[:5], shadow[:5], both[shift : shift + 5], shadow[shift : shift + 5])
    assert adjoint @ direction == pytest.approx(seed @ tangent)


@pytest.mark.parametrize(("count", "curvature"), [(0, 0), (1, 0), (2, 2), (4, 3.5)])
def test_a_recurrence_whose_slope_is_zero_keeps_its_second_derivative(count, curvature):
    f = compiled(f"""func.func @f(%m: {B}, %n: index) -> f64 {{
      %zero = arith.constant 0.0 : f64
      %half = arith.constant 0.5 : f64
      %r = affine.for %i = 0 to %n iter_args(%old = %zero) -> f64 {{
        %new = affine.if affine_set<(i) : (i >= 1)>(%i) -> f64 {{
          %x = affine.load %m[0] : {B}
          %square = arith.mulf %x, %x : f64
          affine.yield %square : f64
        }} else {{
          affine.yield %zero : f64
        }}
        %next = math.fma %old, %half, %new : f64
        affine.yield %next : f64
      }}
      return %r : f64
    }}""").f
    assert f.hessian()(np.zeros(1), count) == curvature


def test_prints_keep_their_order():
    text = items("vector.print %i : index  %y = math.exp %x : f64").replace(
        "%r = arith.addf %total", "vector.print %n : index  %r = arith.addf %total"
    )
    text += f"""func.func @main() {{
      %c2 = arith.constant 2 : index
      %m = memref.alloca(%c2) : {B}
      %dm = memref.alloca(%c2) : {B}
      call @gradient(%m, %dm) : ({B}, {B}) -> ()
      return
    }}"""
    assert support.pyopt(text, "--enzyme", "--run").split() == ["0", "1", "2"]


def test_an_assertion_among_the_items_guards_what_follows_them():
    check = '%fits = arith.cmpf ogt, %x, %zero : f64  cf.assert %fits, "first"'
    text = items(f"{check}  %y = math.exp %x : f64").replace(
        "%r = arith.addf %total",
        '%no = arith.cmpi eq, %n, %c0 : index  cf.assert %no, "second"  %r = arith.addf %total',
    )
    with pytest.raises(AssertionError, match="first"):
        compiled(text).gradient(-POINTS, np.zeros(len(POINTS)))


def test_a_recursion_that_returns_a_new_buffer():
    text = f"""func.func private @powers(%m: {B}, %depth: index) -> {B} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %n = memref.dim %m, %c0 : {B}
      %new = memref.alloc(%n) : {B}
      memref.copy %m, %new : {B} to {B}
      %more = arith.cmpi sgt, %depth, %c0 : index
      scf.if %more {{
        %less = arith.subi %depth, %c1 : index
        %lower = func.call @powers(%m, %less) : ({B}, index) -> {B}
        linalg.mul ins(%lower, %m : {B}, {B}) outs(%new : {B})
        memref.dealloc %lower : {B}
      }}
      return %new : {B}
    }}""" + gradient(f"""%p = func.call @powers(%m, %n) : ({B}, index) -> {B}
    %r = affine.load %p[1] : {B}
    memref.dealloc %p : {B}""")
    assert_gradient_is_right(text, POINTS[:3])
    assert compiled(text).f.hessian()(POINTS[:3])[1, 1] == pytest.approx(12 * POINTS[1] ** 2)

"""A request for checkpoints is met or refused, however it is spelt and whatever pass came first."""

import math

import pytest
from autodiff_support import compiled, slope

import pyopt
from pyopt.ir import handling_diagnostics, verify
from pyopt.passes import CompileOptions, run_pipeline
from pyopt.syntax import parse_module, print_op

ON = "enzyme.enable_checkpointing = true"
M = "memref<40xf64>"
BOUNDS = "%c0 = arith.constant 0 : index  %c1 = arith.constant 1 : index"
BOUNDS += "  %c40 = arith.constant 40 : index"


def carried(attributes=ON, trips=40):
    return f"""%r = affine.for %i = 0 to {trips} iter_args(%u = %x) -> f64 {{
      %s = math.sin %u : f64
      affine.yield %s : f64
    }} {{{attributes}}}"""


UNUSED_RESULT = f"""%r, %unused = scf.for %i = %c0 to %c40 step %c1 iter_args(%u = %x, %v = %x)
    -> (f64, f64) {{
  %s = math.sin %u : f64
  scf.yield %s, %v : f64, f64
}} {{{ON}}}"""
WHILE = f"""%n, %r, %same = scf.while (%i = %c0, %u = %x) : (index, f64) -> (index, f64, f64) {{
  %more = arith.cmpi slt, %i, %c40 : index
  scf.condition(%more) %i, %u, %x : index, f64, f64
}} do {{
^bb0(%j: index, %v: f64, %w: f64):
  %next = arith.addi %j, %c1 : index
  %s = math.sin %v : f64
  scf.yield %next, %s : index, f64
}} attributes {{{ON}}}"""
TENSORS = f"""%start = tensor.from_elements %x : tensor<1xf64>
%end = scf.for %i = %c0 to %c40 step %c1 iter_args(%u = %start) -> tensor<1xf64> {{
  %v = tensor.extract %u[%c0] : tensor<1xf64>
  %s = math.sin %v : f64
  %next = tensor.insert %s into %u[%c0] : tensor<1xf64>
  scf.yield %next : tensor<1xf64>
}} {{{ON}}}
%r = tensor.extract %end[%c0] : tensor<1xf64>"""
INDEPENDENT = f"""%a = memref.alloca() : {M}
%b = memref.alloca() : {M}
affine.for %i = 0 to 40 {{
  affine.store %x, %a[%i] : {M}
}}
affine.for %i = 0 to 40 {{
  %v = affine.load %a[%i] : {M}
  %s = math.sin %v : f64
  affine.store %s, %b[%i] : {M}
}} {{{ON}}}
%r = affine.load %b[7] : {M}"""


def program(loop):
    return f"""
    func.func private @g(%x: f64) -> f64 {{
      {BOUNDS}
      {loop}
      return %r : f64
    }}
    func.func @f(%x: f64) -> f64 {{
      %r = call @g(%x) : (f64) -> f64
      return %r : f64
    }}"""


def after(passes, text):
    module = parse_module(text)
    run_pipeline(module, passes, CompileOptions())
    verify(module)
    return "\n".join(map(print_op, module.body.ops))


def derivative(text):
    """The derivative's text, and whether it runs a loop again."""
    module, remarks = parse_module(text + slope("d", "f")), []
    with handling_diagnostics(remarks.append):
        run_pipeline(module, "enzyme", CompileOptions(remarks=True))
    return print_op(module), any("from snapshots" in remark.message for remark in remarks)


def slope_of_sines(x, count):
    return 1.0 if count == 0 else math.cos(x) * slope_of_sines(math.sin(x), count - 1)


@pytest.mark.parametrize(
    ("loop", "passes", "sines"),
    [
        (carried(), "lower-affine,inline", 40),
        (carried(), "affine-loop-unroll{unroll-factor=3}", 40),
        (UNUSED_RESULT, "canonicalize", 40),
        (WHILE, "canonicalize", 40),
        (TENSORS, "one-shot-bufferize,buffer-deallocation-pipeline", 40),
        (INDEPENDENT, "affine-loop-fusion,affine-parallelize,schedule-loops", 1),
        (INDEPENDENT, "affine-loop-tile{tile-size=8}", 1),
    ],
)
def test_met_after_a_pass(loop, passes, sines):
    text, is_replayed = derivative(after(passes, program(loop)))
    assert is_replayed
    assert compiled(text).d(0.7) == pytest.approx(slope_of_sines(0.7, sines), rel=1e-13)


@pytest.mark.parametrize(
    "passes", ["lower-affine,convert-scf-to-cf", "affine-loop-unroll{unroll-factor=-1}"]
)
@pytest.mark.parametrize("later", ["cse", "inline"])
def test_refused_after_a_pass_that_leaves_no_loop(passes, later):
    text = after(later, after(passes, program(carried())))
    blamed = passes.split(",")[-1].partition("{")[0]
    with pytest.raises(pyopt.CompileError, match=f'the pass "{blamed}" has taken apart'):
        derivative(text)


def test_forward_mode_needs_no_checkpoints():
    text = after("lower-affine,convert-scf-to-cf", program(carried())) + slope("d", "f", "fwddiff")
    assert compiled(text).d(0.7) == pytest.approx(slope_of_sines(0.7, 40), rel=1e-13)


@pytest.mark.parametrize("trips", [0, 1])
def test_a_loop_that_does_not_repeat_may_go(trips):
    text = after("lower-affine,canonicalize", program(carried(trips=trips)))
    assert "scf.for" not in text
    assert "enzyme" not in text


@pytest.mark.parametrize(
    ("attributes", "is_request"),
    [
        ("enzyme.enable_checkpointing", True),
        ("enzyme.enable_checkpointing = 1", True),
        ("enzyme.checkpoint_period = 4 : index", True),
        ("enzyme.binomial_checkpointing = true, enzyme.checkpoint_period = 4 : i32", True),
        (f"{ON}, enzyme.binomial_checkpointing = false", True),
        ("enzyme.enable_checkpointing = false, enzyme.checkpoint_period = 4", False),
        ("mine.checkpoint_file = 3, enzyme.disable_mincut", False),
    ],
)
def test_spelling(attributes, is_request):
    assert derivative(program(carried(attributes)))[1] == is_request


@pytest.mark.parametrize(
    ("loop", "message"),
    [
        (carried("enzyme.enable_checkpoint = true"), "did you mean 'enzyme.enable_checkpointing'"),
        (carried("enable_checkpointing = true"), "did you mean 'enzyme.enable_checkpointing'"),
        (carried("enzyme.checkpoint"), "did you mean 'enzyme.enable_checkpointing'"),
        (carried(f"{ON}, enzyme.chekpoint_period = 4"), "did you mean 'enzyme.checkpoint_period'"),
        (carried(f"{ON}, enzyme.binomial"), "did you mean 'enzyme.binomial_checkpointing'"),
        (carried('enzyme.enable_checkpointing = "true"'), "needs true or false"),
        (carried(f"{ON}, enzyme.checkpoint_period = 4.0"), "needs a number of checkpoints"),
        (carried(f"{ON}, enzyme.checkpoint_period"), "needs a number of checkpoints"),
        (carried("enzyme.binomial_checkpointing"), "2 or more"),
        (f"%r = math.sin %x {{{ON}}} : f64", "put the attributes on an affine.for"),
        (
            f"affine.parallel (%i) = (0) to (4) {{ }} {{{ON}}}  %r = math.sin %x : f64",
            "put the attributes on an affine.for",
        ),
    ],
)
def test_ill_formed_request(loop, message):
    with pytest.raises(pyopt.CompileError, match=rf":\d+:\d+: error: .*{message}"):
        derivative(program(loop))

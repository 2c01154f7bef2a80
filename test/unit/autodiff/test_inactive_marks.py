"""`enzyme.inactive` means the same after any pass."""

import numpy as np
import pytest
from autodiff_support import B, compiled, gradient

import pyopt

MARK, T, M = "{enzyme.inactive}", "tensor<2xf64>", "memref<2xf64>"
SINE = "%s = math.sin %x : f64"
# Each makes a %y from %x, in which no derivative may be left.
STOPPED = {
    "one trip": f"""%y = affine.for %i = 0 to 1 iter_args(%a = %x) -> f64 {{
        %s = math.sin %a : f64 affine.yield %s : f64 }} {MARK}""",
    "no trip": f"""%y = scf.for %i = %c0 to %c0 step %c1 iter_args(%a = %x) -> f64 {{
        %s = math.sin %a : f64 scf.yield %s : f64 }} {MARK}""",
    "known branch": f"""%y = scf.if %true -> f64 {{ {SINE} scf.yield %s : f64 }}
        else {{ scf.yield %x : f64 }} {MARK}""",
    "fold": f"%y = arith.mulf %x, %one {MARK} : f64",
    "looked through": f"%a = arith.negf %x {MARK} : f64 %y = arith.negf %a : f64",
    "load": f"affine.store %x, %t[0] : {M} %y = affine.load %t[0] {MARK} : {M}",
    "store": f"affine.store %x, %t[0] {MARK} : {M} %y = affine.load %t[0] : {M}",
    "stores in a loop": f"""linalg.fill ins(%x : f64) outs(%t : {M})
        affine.for %i = 0 to 1 {{ {SINE} affine.store %s, %t[%i] : {M} }} {MARK}
        %y = affine.load %t[0] : {M}""",
    "fill": f"linalg.fill {MARK} ins(%x : f64) outs(%t : {M}) %y = affine.load %t[1] : {M}",
    "view": f"""linalg.fill ins(%x : f64) outs(%t : {M})
        %v = memref.cast %t {MARK} : {M} to {B} %y = memref.load %v[%c1] : {B}""",
    "tensor": f"""%a = tensor.from_elements %x, %x : {T} %b = math.sin %a {MARK} : {T}
        %y = tensor.extract %b[%c1] : {T}""",
    "vector": f"""%a = vector.broadcast %x : f64 to vector<2x2xf64>
        %b = math.sin %a {MARK} : vector<2x2xf64>
        %y = vector.extract %b[1, 1] : f64 from vector<2x2xf64>""",
    "indirect call": f"""%g = func.constant @twice : (f64) -> f64
        %y = func.call_indirect %g(%x) {MARK} : (f64) -> f64""",
}
PIPELINES = [
    "canonicalize,cse,inline",
    "affine-loop-unroll,affine-scalrep,fold-memref-alias-ops,lower-vector-ops",
    "convert-elementwise-to-linalg,one-shot-bufferize,convert-linalg-to-affine-loops,schedule-loops",
    "lower-affine,convert-linalg-to-loops,convert-scf-to-cf",
]


def program(stopped):
    """It gives x * y, whose slope is y."""
    twice = (
        "func.func private @twice(%x: f64) -> f64 { %y = arith.addf %x, %x : f64 return %y : f64 }"
    )
    return twice + gradient(f"""
      %c1 = arith.constant 1 : index
      %one = arith.constant 1.0 : f64
      %true = arith.constant true
      %t = memref.alloca() : {M}
      %x = affine.load %m[0] : {B}
      {stopped}
      %r = arith.mulf %x, %y : f64""")


@pytest.mark.parametrize("pipeline", PIPELINES)
@pytest.mark.parametrize("stopped", STOPPED.values(), ids=STOPPED)
def test_the_gradient_stops_after_passes(stopped, pipeline):
    library = compiled(str(pyopt.run_passes(program(stopped), pipeline)))
    x, slope = np.array([0.7]), np.zeros(1)
    library.gradient(x, slope)
    assert slope[0] == pytest.approx(library.f(x) / 0.7)


def test_a_pass_that_leaves_the_op_alone_adds_nothing():
    text = program(STOPPED["stores in a loop"])
    assert str(pyopt.run_passes(text, "symbol-dce")).count("enzyme.inactive") == 1


def test_a_pass_that_differentiates_on_its_way_obeys_the_mark():
    text = program(STOPPED["stores in a loop"])
    x, slope = np.array([0.7]), np.zeros(1)
    compiled(str(pyopt.run_passes(text, "offload-to-gpu"))).gradient(x, slope)
    assert slope[0] == pytest.approx(np.sin(0.7))

"""A long row of early exits becomes a flat row of choices, and not a loop over its blocks."""

import math

import pytest

import pyopt
from pyopt.dialects import scf
from pyopt.passes import CompileOptions, run_pipeline
from pyopt.syntax import parse_module, print_op

STEPS = 40


def step(k):
    """Exits on either edge, with or without a block of its own, and leaves a buffer for later."""
    leave, stay = (f"^out{k}" if k % 3 else f"^end(%y{k} : f64)"), f"^b{k + 1}(%y{k} : f64)"
    test, edges = ("eq", f"{leave}, {stay}") if k % 2 else ("ne", f"{stay}, {leave}")
    out = f"^out{k}: %z{k} = arith.mulf %y{k}, %x{k} : f64 return %z{k} : f64" if k % 3 else ""
    return f"""^b{k}(%x{k}: f64):
      %m{k} = memref.alloca() : memref<f64>
      memref.store %x{k}, %m{k}[] : memref<f64>
      %old{k} = memref.load %m{max(k - 2, 0)}[] : memref<f64>
      %s{k} = math.sin %old{k} : f64
      %y{k} = arith.addf %x{k}, %s{k} : f64
      %k{k} = arith.constant {k} : i32
      %t{k} = arith.cmpi {test}, %stop, %k{k} : i32
      cf.cond_br %t{k}, {edges}
      {out}
    """


def row(steps):
    return f"""func.func @f(%x: f64, %stop: i32) -> f64 {{
      cf.br ^b0(%x : f64)
      {"".join(map(step, range(steps)))}
      ^b{steps}(%last: f64): cf.br ^end(%last : f64)
      ^end(%result: f64): return %result : f64
    }}"""


def expected(x, stop):
    """The value and its slope."""
    states = [(x, 1.0)]
    for k in range(min(stop + 1, STEPS)):
        (x, dx), (old, d_old) = states[k], states[max(k - 2, 0)]
        states.append((x + math.sin(old), dx + math.cos(old) * d_old))
    (x, dx), (y, dy) = states[-2:]
    return (y * x, dy * x + y * dx) if stop < STEPS and stop % 3 else (y, dy)


def lifted(text):
    module = parse_module(text, "in.mlir")
    run_pipeline(module, "lift-cf-to-scf", CompileOptions())
    return module


def test_the_lifted_row_computes_the_same():
    module = lifted(row(STEPS))
    assert not any(op.dialect == "cf" or isinstance(op, scf.WhileOp) for op in module.walk())
    before, after = (pyopt.compile(t, opt_level=0).f for t in (row(STEPS), print_op(module)))
    for stop in range(STEPS + 1):
        assert after(0.3, stop) == before(0.3, stop) == pytest.approx(expected(0.3, stop)[0])


@pytest.mark.parametrize("opt_level", [0, 2])
def test_the_slope_is_right_at_every_exit(opt_level):
    slope = pyopt.compile(row(STEPS), opt_level=opt_level).f.grad(0)
    for stop in range(STEPS + 1):
        assert slope(0.3, stop) == pytest.approx(expected(0.3, stop)[1])


def test_the_code_grows_as_the_row_does():
    sizes = [sum(len(op.operands) for op in lifted(row(n)).walk()) for n in (60, 120, 180)]
    assert sizes[2] - sizes[1] == sizes[1] - sizes[0]

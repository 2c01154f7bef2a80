"""Builds and compiles small programs that ask for derivatives."""

import numpy as np
import pytest

import pyopt
from pyopt.ir import handling_diagnostics
from pyopt.passes import CompileOptions, run_pipeline
from pyopt.syntax import parse_module

B = "memref<?xf64>"


def request(op, function, operands, types, results, activity, ret_activity, extra=""):
    def spell(kinds):
        return ", ".join(f"#enzyme.activity<enzyme_{kind}>" for kind in kinds.split())

    attributes = f"activity = [{spell(activity)}], ret_activity = [{spell(ret_activity)}]{extra}"
    return f"enzyme.{op} @{function}({operands}) {{{attributes}}} : ({types}) -> ({results})"


def slope(name, function, op="autodiff"):
    """A function that gives the derivative of a function of one float."""
    kinds = ("active", "activenoneed") if op == "autodiff" else ("dup", "dupnoneed")
    return f"""
    func.func @{name}(%x: f64) -> f64 {{
      %one = arith.constant 1.0 : f64
      %d = {request(op, function, "%x, %one", "f64, f64", "f64", *kinds)}
      return %d : f64
    }}"""


def gradient(body, activity="dup", extra=""):
    """@f takes a buffer and gives a float; @gradient adds to the buffer's shadow."""
    signature = f"{B}, {B}, f64", ""
    return f"""
    func.func @f(%m: {B} {{llvm.noalias}}) -> f64 {{
      %c0 = arith.constant 0 : index
      %zero = arith.constant 0.0 : f64
      %n = memref.dim %m, %c0 : {B}
      {body}
      return %r : f64
    }}
    func.func @gradient(%m: {B}, %dm: {B}) {{
      %one = arith.constant 1.0 : f64
      {request("autodiff", "f", "%m, %dm, %one", *signature, activity, "activenoneed", extra)}
      return
    }}"""


def differentiate(text, **options):
    module, diagnostics = parse_module(text), []
    with handling_diagnostics(diagnostics.append):
        run_pipeline(module, "enzyme", CompileOptions(**options))
    return module, [diagnostic.message for diagnostic in diagnostics]


def compiled(text):
    return pyopt.compile(text, opt_level=0)


def assert_gradient_is_right(text, *arguments, wrt=(0,), opt_level=0):
    """That of @f, along a random direction, against central differences."""
    f, rng = pyopt.compile(text, opt_level=opt_level).f, np.random.default_rng(0)
    directions = {at: rng.normal(size=np.shape(arguments[at])) for at in wrt}

    def moved(step):
        return [
            a + step * directions[n] if n in wrt else np.copy(a) for n, a in enumerate(arguments)
        ]

    def plain(values):
        return [value if np.ndim(value) else value.item() for value in values]

    value, gradients = f.value_and_grad(list(wrt))(*plain(moved(0)))
    assert value == pytest.approx(f(*plain(moved(0))))
    found = sum(np.vdot(g, d) for g, d in zip(gradients, directions.values(), strict=True))
    expected = (f(*plain(moved(1e-6))) - f(*plain(moved(-1e-6)))) / 2e-6
    assert found == pytest.approx(expected, rel=1e-5)

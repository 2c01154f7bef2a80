"""A wide derivative has loops over its lanes, and each lane is the derivative of width 1."""

import numpy as np
import pytest
from autodiff_support import B, differentiate, request
from fuzz_derivatives import check_program

import pyopt
from pyopt.dialects import func
from pyopt.dialects.enzyme import widened
from pyopt.syntax import parse_module

T = "tensor<?xf64>"
SIZES = f"""
%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%c2 = arith.constant 2 : index
%zero = arith.constant 0.0 : f64
%n = memref.dim %m, %c0 : {B}"""
ON_BUFFERS = {
    "a recurrence in place": f"""
        %r = affine.for %i = 0 to %n iter_args(%last = %zero) -> f64 {{
          %x = affine.load %m[%i] : {B}
          %sum = math.fma %x, %last, %x : f64
          %next = math.sin %sum : f64
          affine.store %next, %m[%i] : {B}
          affine.yield %next : f64
        }}""",
    "flat subscripts": f"""
        %d = arith.divui %n, %c2 : index
        %r = scf.for %i = %c0 to %c2 step %c1 iter_args(%outer = %zero) -> f64 {{
          %row = arith.muli %i, %d : index
          %sum = scf.for %j = %c0 to %d step %c1 iter_args(%inner = %zero) -> f64 {{
            %at = arith.addi %row, %j : index
            %x = memref.load %m[%at] : {B}
            %more = math.fma %x, %x, %inner : f64
            scf.yield %more : f64
          }}
          %wave = math.sin %sum : f64
          %next = math.fma %wave, %outer, %sum : f64
          scf.yield %next : f64
        }}""",
    "a structured op on a view": f"""
        %part = memref.subview %m[1] [3] [2] : {B} to memref<3xf64, strided<[2], offset: 1>>
        %cell = memref.alloc() : memref<f64>
        memref.store %zero, %cell[] : memref<f64>
        linalg.dot ins(%part, %part : memref<3xf64, strided<[2], offset: 1>>,
          memref<3xf64, strided<[2], offset: 1>>) outs(%cell : memref<f64>)
        %r = memref.load %cell[] : memref<f64>
        memref.dealloc %cell : memref<f64>""",
}
ON_A_TENSOR = f"""
func.func @f(%t: {T}) -> {T} {{
  %s = math.sin %t : {T}
  %r = arith.mulf %s, %t : {T}
  return %r : {T}
}}"""


def on_a_buffer(body):
    return f"func.func @f(%m: {B} {{llvm.noalias}}) -> f64 {{ {SIZES} {body} return %r : f64 }}"


def derivatives(primal, width):
    """@forward and @reverse take the argument and then derivatives, and give the value first."""
    type_ = parse_module(primal).find(func.FuncOp)[0].function_type
    (given,), (result,) = type_.inputs, type_.results
    d_given, d_result = (widened(type_, width) for type_ in (given, result))
    rows = [("forward", "fwddiff", [given, d_given], [result, d_result], "dup", "dup")]
    if "memref" in str(given):
        rows += [("reverse", "autodiff", [given, d_given, d_result], [result], "dup", "active")]
    else:
        rows += [("reverse", "autodiff", [given, d_result], [result, d_given], "active", "active")]
    for name, op, inputs, outputs, *kinds in rows:
        names = [f"%a{n}" for n in range(len(inputs))]
        types, results = (", ".join(map(str, row)) for row in (inputs, outputs))
        call = request(op, "f", ", ".join(names), types, results, *kinds, f", width = {width}")
        primal += f"""
        func.func @{name}({", ".join(map("{}: {}".format, names, inputs))}) -> ({results}) {{
          %r:{len(outputs)} = {call}
          return {", ".join(f"%r#{n}" for n in range(len(outputs)))} : {results}
        }}"""
    return primal


PROGRAMS = {name: on_a_buffer(body) for name, body in ON_BUFFERS.items()} | {"tensor": ON_A_TENSOR}


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_code_does_not_grow_with_the_width(name):
    narrow, wide = (differentiate(derivatives(PROGRAMS[name], width))[0] for width in (10, 100))
    assert len(wide.walk()) == len(narrow.walk())


@pytest.mark.parametrize("name", PROGRAMS)
def test_each_lane_is_the_derivative_of_width_one(name):
    narrow, wide = (pyopt.compile(derivatives(PROGRAMS[name], n), opt_level=0) for n in (1, 11))
    rng = np.random.default_rng(0)
    point, directions, seeds = rng.normal(size=8), rng.normal(size=(11, 8)), rng.normal(size=11)

    def outputs(library, direction, seed):
        x, dx, y, dy = (array.copy() for array in (point, direction, point, direction))
        value, slope = library.forward(x, dx)
        if name == "tensor":
            again, dy = library.reverse(y, dy)
        else:
            again = library.reverse(y, dy, seed)
        return np.hstack([value, again, x, y]), (slope, dx, dy)

    primal, lanes = outputs(wide, directions, seeds)
    for number, (direction, seed) in enumerate(zip(directions, seeds, strict=True)):
        expected_primal, expected = outputs(narrow, direction, seed)
        np.testing.assert_allclose(primal, expected_primal)
        np.testing.assert_allclose(np.hstack([d[number] for d in lanes]), np.hstack(expected))


def test_forward_mode_through_a_loop_that_carries_a_tensor():
    steps = (
        ON_A_TENSOR.replace("@f(", "@step(")
        + f"""
    func.func @f(%t: {T}) -> {T} {{
      %r = affine.for %i = 0 to 3 iter_args(%u = %t) -> {T} {{
        %v = func.call @step(%u) : ({T}) -> {T}
        affine.yield %v : {T}
      }}
      return %r : {T}
    }}"""
    )
    narrow, wide = (pyopt.compile(derivatives(steps, width), opt_level=0) for width in (1, 11))
    point = np.linspace(1, 2, 11)
    expected = np.diag(narrow.forward(point, np.ones(11))[1])
    np.testing.assert_allclose(wide.forward(point, np.eye(11))[1], expected)
    np.testing.assert_allclose(wide.reverse(point, np.eye(11))[1], expected)


@pytest.mark.parametrize("seed", [6])
def test_random_program(seed):
    assert check_program(seed, is_wide=True) > 0

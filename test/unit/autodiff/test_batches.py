"""Enzyme's ops on batches, its Jacobian and its atomics compute what NumPy does."""

import numpy as np
import pytest
from autodiff_support import compiled, request

import pyopt
from pyopt.ir import CompileError
from pyopt.syntax import parse_module, print_op

V, ANY, B = "tensor<3xf64>", "tensor<?xf64>", "tensor<2x4x3xf64>"


def jacobian(function, operands, types, results, activity, ret_activity):
    return request("jacobian", function, operands, types, results, activity, ret_activity)


def scaled(name, type_):
    """Gives s * sin(x), and s * x[0]."""
    return f"""func.func @{name}(%s: f64, %x: {type_}) -> ({type_}, f64) {{
      %y = linalg.map ins(%x : {type_}) outs(%x : {type_}) (%e: f64, %old: f64) {{
        %sine = math.sin %e : f64
        %product = arith.mulf %s, %sine : f64
        linalg.yield %product : f64
      }}
      %c0 = arith.constant 0 : index
      %first = tensor.extract %x[%c0] : {type_}
      %z = arith.mulf %s, %first : f64
      return %y, %z : {type_}, f64
    }}"""


BLOCKS = f"{ANY}, tensor<?x?xf64>, f64, {ANY}"
SLOPE = "%s, %x, %seed", f"f64, {B}, {B}", "f64", "active const", "activenoneed"
PROGRAM = f"""
{scaled("fixed", V)}
{scaled("any", ANY)}
func.func @batch(%s: f64, %x: {B}) -> {B} {{
  %all = "enzyme.broadcast"(%s) <{{shape = array<i64: 2, 4>}}> : (f64) -> tensor<2x4xf64>
  %y, %z = enzyme.batch @fixed(%all, %x) <batch_shape = [2, 4]>
    : (tensor<2x4xf64>, {B}) -> ({B}, tensor<2x4xf64>)
  return %y : {B}
}}
func.func @batch_slope(%s: f64, %x: {B}, %seed: {B}) -> f64 {{
  %d = {request("autodiff", "batch", *SLOPE)}
  return %d : f64
}}
func.func @stack(%s: f64, %t: f64, %x: {ANY}) -> ({ANY}, f64) {{
  %both = enzyme.concat(%s, %t) : (f64, f64) -> tensor<2xf64>
  %twice = "enzyme.broadcast"(%x) {{shape = array<i64: 2>}} : ({ANY}) -> tensor<2x?xf64>
  %y, %z = enzyme.batch @any(%both, %twice) {{batch_shape = array<i64: 2>}}
    : (tensor<2xf64>, tensor<2x?xf64>) -> (tensor<2x?xf64>, tensor<2xf64>)
  %row = enzyme.extract %y[1] : (tensor<2x?xf64>) -> {ANY}
  %number = enzyme.extract %z[0] : (tensor<2xf64>) -> f64
  return %row, %number : {ANY}, f64
}}
func.func @by_rows(%s: f64, %x: {ANY}) -> ({BLOCKS}) {{
  %j:4 = {jacobian("any", "%s, %x", f"f64, {ANY}", BLOCKS, "active active", "active active")}
  return %j#0, %j#1, %j#2, %j#3 : {BLOCKS}
}}
func.func @by_columns(%s: f64, %x: {V}) -> (tensor<3x3xf64>, {V}) {{
  %j:2 = {jacobian("fixed", "%s, %x", f"f64, {V}", f"tensor<3x3xf64>, {V}", "const dup", "dup dup")}
  return %j#0, %j#1 : tensor<3x3xf64>, {V}
}}
func.func @tally(%x: f64, %m: memref<4xf64>) {{
  affine.parallel (%i) = (0) to (4) {{
    %a = enzyme.affine_atomic_rmw addf %x, %m, (affine_map<(d) -> (d floordiv 2)>) [%i] monotonic
      fastmath<fast> <alignment = 8> : (f64, memref<4xf64>) -> f64
    %b = enzyme.atomic_rmw addf %x, %m[%i] : (f64, memref<4xf64>) -> f64
  }}
  return
}}"""


@pytest.fixture(scope="module")
def library():
    return compiled(print_op(parse_module(PROGRAM)))


def test_a_batch_is_computed_and_differentiated(library):
    x, seed = np.random.default_rng(0).normal(size=(2, 2, 4, 3))
    np.testing.assert_allclose(library.batch(2.0, x), 2 * np.sin(x))
    np.testing.assert_allclose(library.batch_slope(2.0, x, seed), (seed * np.sin(x)).sum())
    row, number = library.stack(2.0, 3.0, x[0, 0])
    np.testing.assert_allclose([*row, number], [*3 * np.sin(x[0, 0]), 2 * x[0, 0, 0]])


def test_jacobians_in_both_modes(library):
    x = np.array([0.3, 1.0, 2.0])
    expected = np.sin(x), np.diag(2 * np.cos(x)), x[0], [2, 0, 0]
    for found, block in zip(library.by_rows(2.0, x), expected, strict=True):
        np.testing.assert_allclose(found, block)
    for found, block in zip(library.by_columns(2.0, x), expected[1::2], strict=True):
        np.testing.assert_allclose(found, block)


def test_atomic_updates(library):
    library.tally(1.5, totals := np.zeros(4))
    assert list(totals) == [4.5, 4.5, 1.5, 1.5]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("batch_shape = [2, 4]", "batch_shape = [8]", "expects operands of the types"),
        ("%y[1]", "%y[2]", "out of bounds"),
        ("enzyme.atomic_rmw addf", "enzyme.atomic_rmw addi", "cannot update 'f64' by 'addi'"),
    ],
)
def test_misuse_is_refused(old, new, message):
    with pytest.raises(CompileError, match=message):
        pyopt.compile(PROGRAM.replace(old, new))

"""Derivatives of code in which two names, or two orders of derivative, meet in one place."""

import numpy as np
import pytest
from autodiff_support import B, compiled, gradient, request, slope

import pyopt

OPS = {"r": "autodiff", "f": "fwddiff"}


@pytest.mark.parametrize("inlining", ["", "{no_inline}"])
def test_second_derivatives_through_a_global(inlining):
    text = f"""
    memref.global "private" @g : memref<f64> = dense<0.0>
    func.func private @scale(%x: f64) -> f64 {{
      %g = memref.get_global @g : memref<f64>
      %old = memref.load %g[] : memref<f64>
      %new = arith.mulf %old, %x : f64
      memref.store %new, %g[] : memref<f64>
      return %new : f64
    }}
    func.func @cube(%x: f64) -> f64 {{
      %g = memref.get_global @g : memref<f64>
      memref.store %x, %g[] : memref<f64>
      %square = call @scale(%x) {inlining} : (f64) -> f64
      %cube = call @scale(%x) {inlining} : (f64) -> f64
      return %cube : f64
    }}"""
    text += "".join(slope(f"d{a}", "cube", op) for a, op in OPS.items())
    text += "".join(slope(f"d{a}{b}", f"d{a}", op) for a in OPS for b, op in OPS.items())
    library = compiled(text)
    assert [getattr(library, f"d{a}{b}")(5.0) for a in OPS for b in OPS] == [30.0] * 4


def test_strong_zero_keeps_the_curvature_at_a_minimum():
    kinds = "active", "activenoneed", ", strong_zero = true"
    text = f"""
    func.func @f(%x: f64) -> f64 {{
      %s = math.sin %x : f64
      %r = arith.mulf %s, %s : f64
      return %r : f64
    }}
    func.func @first(%x: f64) -> f64 {{
      %one = arith.constant 1.0 : f64
      %d = {request("autodiff", "f", "%x, %one", "f64, f64", "f64", *kinds)}
      return %d : f64
    }}"""
    assert compiled(text + slope("second", "first", "fwddiff")).second(0.0) == 2.0


def test_a_structured_op_that_reads_what_it_wrote():
    head, tail = "memref<2xf64, strided<[1]>>", "memref<2xf64, strided<[1], offset: 1>>"
    body = f"""
      %head = memref.subview %m[0][2][1] : {B} to {head}
      %tail = memref.subview %m[1][2][1] : {B} to {tail}
      linalg.mul ins(%head, %tail : {head}, {tail}) outs(%tail : {tail})
      %r = affine.load %m[2] : {B}"""
    compiled(gradient(body)).gradient(np.array([2.0, 3.0, 5.0]), shadow := np.zeros(3))
    assert list(shadow) == [15, 10, 6]


def test_width_with_an_argument_that_is_stored_in_a_memref():
    wide, seeds = "memref<2x?xf64>", "tensor<2xf64>"
    signature = f"{B}, {wide}, {seeds}", "", "dup", "activenoneed", ", width = 2"
    library = compiled(f"""
    func.func @f(%m: {B}) -> f64 {{
      %table = memref.alloca() : memref<{B}>
      memref.store %m, %table[] : memref<{B}>
      %held = memref.load %table[] : memref<{B}>
      %v = affine.load %held[1] : {B}
      %r = arith.mulf %v, %v : f64
      return %r : f64
    }}
    func.func @gradient(%m: {B}, %dm: {wide}) {{
      %seeds = arith.constant dense<[1.0, 10.0]> : {seeds}
      {request("autodiff", "f", "%m, %dm, %seeds", *signature)}
      return
    }}""")
    library.gradient(np.array([2.0, 3.0]), shadow := np.zeros((2, 2)))
    assert shadow.tolist() == [[0, 6], [0, 60]]


def test_one_buffer_for_two_noalias_arguments_that_are_only_read():
    signature = f"{B}, {B}, {B}, {B}, f64", "", "dup dup", "activenoneed"
    text = f"""
    func.func @dot(%a: {B} {{llvm.noalias}}, %b: {B} {{llvm.noalias}}) -> f64 {{
      %zero = arith.constant 0.0 : f64
      %r = affine.for %i = 0 to 64 iter_args(%sum = %zero) -> f64 {{
        %p = affine.load %a[%i] : {B}
        %q = affine.load %b[0] : {B}
        %next = math.fma %p, %q, %sum : f64
        affine.yield %next : f64
      }}
      return %r : f64
    }}
    func.func @gradient(%m: {B}, %dm: {B}) {{
      %one = arith.constant 1.0 : f64
      {request("autodiff", "dot", "%m, %dm, %m, %dm, %one", *signature)}
      return
    }}"""
    pyopt.compile(text, opt_level=3, fast_math=True).gradient(np.ones(64), shadow := np.zeros(64))
    assert list(shadow) == [65] + [1] * 63


def test_a_structured_op_works_in_place_through_two_arguments():
    signature = ", ".join([B] * 4), "", "dup dup", ""
    library = compiled(f"""
    func.func @f(%a: {B}, %b: {B}) {{
      linalg.mul ins(%a, %a : {B}, {B}) outs(%b : {B})
      return
    }}
    func.func @gradient(%a: {B}, %da: {B}, %b: {B}, %db: {B}) {{
      {request("autodiff", "f", "%a, %da, %b, %db", *signature)}
      return
    }}""")
    values, shadow = np.array([2.0, 3.0]), np.ones(2)
    library.gradient(values, shadow, values, shadow)
    assert (list(values), list(shadow)) == ([4, 9], [4, 6])


def test_a_replay_writes_through_a_carried_memref_what_it_reads_by_name():
    body = f"""
      %other = memref.alloca(%n) : {B}
      %last:2 = affine.for %i = 0 to 7 iter_args(%p = %m, %q = %other) -> ({B}, {B}) {{
        %v = affine.load %m[0] : {B}
        %square = arith.mulf %v, %v : f64
        affine.store %square, %p[0] : {B}
        affine.yield %q, %p : {B}, {B}
      }} {{enzyme.enable_checkpointing = true, enzyme.checkpoint_period = 2}}
      %r = affine.load %m[0] : {B}"""
    compiled(gradient(body)).gradient(np.array([2.0]), shadow := np.zeros(1))
    assert shadow[0] == 16 * 2**15


def test_reverse_mode_leaves_forward_mode_no_derivative_in_a_constant_global():
    text = """
    memref.global "private" constant @k : memref<f64> = dense<2.5>
    func.func @f(%x: f64) -> f64 {
      %zero = arith.constant 0.0 : f64
      %k = memref.get_global @k : memref<f64>
      %own = memref.alloca() : memref<f64>
      affine.store %x, %own[] : memref<f64>
      %is_negative = arith.cmpf olt, %x, %zero : f64
      %either = arith.select %is_negative, %own, %k : memref<f64>
      %v = affine.load %either[] : memref<f64>
      %r = arith.mulf %v, %x : f64
      return %r : f64
    }"""
    library = compiled(text + slope("reverse", "f") + slope("forward", "f", "fwddiff"))
    assert (library.reverse(3.0), library.forward(3.0)) == (2.5, 2.5)

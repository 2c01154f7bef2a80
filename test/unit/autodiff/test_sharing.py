"""Derivatives of code in which two names, or two orders of derivative, meet in one place."""

import numpy as np
import pytest
from autodiff_support import B, compiled, differentiate, gradient, request, slope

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


UNSEEN_USES = f"""
memref.global "private" @g : memref<f64> = dense<0.0>
func.func private @clear(%m: {B}, %v: f64) attributes {{enzyme.inactive}} {{
  affine.store %v, %m[0] : {B}
  return
}}
func.func private @peek(%m: {B}) -> f64 attributes {{enzyme.inactive}} {{
  %v = affine.load %m[0] : {B}
  return %v : f64
}}
func.func private @fetch() -> f64 attributes {{enzyme.adjoint = @fetch_adjoint}} {{
  %g = memref.get_global @g : memref<f64>
  %v = affine.load %g[] : memref<f64>
  return %v : f64
}}
func.func private @fetch_adjoint(f64)
func.func private @clear_deep(%m: {B}, %v: f64) attributes {{enzyme.inactive}} {{
  call @clear(%m, %v) : ({B}, f64) -> ()
  return
}}
func.func private @external({B}) attributes {{enzyme.inactive}}
func.func private @show({B} {{llvm.readonly}}) attributes {{enzyme.inactive}}
func.func private @same(%m: {B}) -> {B} attributes {{enzyme.inactive}} {{
  return %m : {B}
}}
func.func private @put(%v: f64) attributes {{no_inline}} {{
  %g = memref.get_global @g : memref<f64>
  affine.store %v, %g[] : memref<f64>
  return
}}
func.func private @put_by_rule(%v: f64) attributes {{enzyme.adjoint = @put_adjoint}} {{
  call @put(%v) : (f64) -> ()
  return
}}
func.func private @put_adjoint(f64) -> f64
func.func private @read_both(%a: {B}, %b: {B}) -> f64 attributes {{no_inline}} {{
  %p = affine.load %a[0] : {B}
  %q = affine.load %b[0] : {B}
  %r = arith.mulf %p, %q : f64
  return %r : f64
}}"""


@pytest.mark.parametrize(
    ("use", "warning"),
    [
        (f"call @clear(%m, %zero) : ({B}, f64) -> ()", "keeps the derivative"),
        (
            f"""%frozen = enzyme.ignore_derivatives %m : {B} -> {B}
            affine.store %zero, %frozen[0] : {B}""",
            "keeps the derivative",
        ),
        (
            """%g = memref.get_global @g : memref<f64>
            affine.store %r, %g[] : memref<f64>
            %v = call @fetch() : () -> f64""",
            "no derivative to @g",
        ),
        (f"%v = call @peek(%m) : ({B}) -> f64", None),
        ("%v = call @fetch() : () -> f64", None),
        (f"call @clear_deep(%m, %zero) : ({B}, f64) -> ()", "keeps the derivative"),
        (f"call @external(%m) : ({B}) -> ()", "'llvm.readonly'"),
        (f"call @show(%m) : ({B}) -> ()", None),
        (f"affine.store %zero, %m[0] {{enzyme.inactive}} : {B}", "keeps the derivative"),
        (
            f"%same = call @same(%m) : ({B}) -> {B}  affine.store %zero, %same[0] : {B}",
            "keeps the derivative",
        ),
        ("call @put(%r) : (f64) -> ()  %v = call @fetch() : () -> f64", "no derivative to @g"),
        ("call @put_by_rule(%r) : (f64) -> ()", None),
        (
            f"""call @put_by_rule(%r) : (f64) -> ()
            %g = memref.get_global @g : memref<f64>
            %v = affine.load %g[] : memref<f64>
            affine.store %v, %m[0] : {B}""",
            "no derivative to @g",
        ),
        (
            "call @put(%r) : (f64) -> ()  call @put(%zero) {enzyme.inactive} : (f64) -> ()",
            "keeps the derivative",
        ),
        (
            f"""%frozen = enzyme.ignore_derivatives %m : {B} -> {B}
            %v = call @read_both(%m, %frozen) : ({B}, {B}) -> f64
            affine.store %v, %m[0] : {B}""",
            None,
        ),
    ],
)
def test_warning_for_memory_that_is_used_out_of_sight(use, warning):
    _, messages = differentiate(UNSEEN_USES + gradient(f"%r = affine.load %m[0] : {B}\n{use}"))
    assert [warning in message for message in messages] == ([True] if warning else [])


def test_memory_from_an_inactive_call_is_constant():
    made = f"func.func private @make() -> {B} attributes {{enzyme.inactive}}"
    body = f"%v = affine.load %m[0] : {B}  %w = call @make() : () -> {B}"
    kept = f"affine.store %v, %w[0] : {B}  %r = affine.load %w[0] : {B}"
    (message,) = differentiate(made + gradient(body + kept))[1]
    assert "drops its derivative" in message
    mixed = f"""%is_low = arith.cmpf olt, %v, %zero : f64
      %either = arith.select %is_low, %w, %m : {B}
      %r = affine.load %either[0] : {B}"""
    with pytest.raises(pyopt.CompileError, match="has no shadow"):
        differentiate(made + gradient(body + mixed))


@pytest.mark.parametrize(
    ("operands", "kinds", "warning"),
    [
        ("%m, %dm, %m, %dm", "dup dup", None),
        ("%m, %dm, %m", "dup const", "are one buffer"),
        ("%m, %dm, %m, %other", "dup dup", "are one buffer"),
        ("%m, %dm, %g, %other", "dup dup", "use it through the argument alone"),
    ],
)
def test_warning_for_a_buffer_with_two_shadows(operands, kinds, warning):
    cell = "memref<f64>"
    types = ", ".join([cell] * len(operands.split()))
    _, messages = differentiate(f"""
    memref.global "private" @g : {cell} = dense<1.0>
    func.func @f(%a: {cell}, %b: {cell}) {{
      %g = memref.get_global @g : {cell}
      %p = affine.load %g[] : {cell}
      %q = affine.load %b[] : {cell}
      %r = arith.mulf %p, %q : f64
      affine.store %r, %a[] : {cell}
      return
    }}
    func.func @gradient(%m: {cell}, %dm: {cell}, %other: {cell}) {{
      %g = memref.get_global @g : {cell}
      {request("autodiff", "f", operands, types, "", kinds, "")}
      return
    }}""")
    assert [warning in message for message in messages] == ([True] if warning else [])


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

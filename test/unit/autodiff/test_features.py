"""Custom rules, second derivatives, checkpoint schedules, tapes and diagnostics."""

import math
import re
from functools import cache

import numpy as np
import pytest
from autodiff_support import B, compiled, differentiate, gradient, request, slope

import pyopt
from pyopt.dialects import arith, memref
from pyopt.dialects import math as math_dialect
from pyopt.ir import I64, Builder, MemRefType
from pyopt.syntax import print_op


def iterated(attributes="", extra=""):
    """x -> x sin(x sin(...)), five times, through a buffer."""
    return f"""
    func.func @f(%x: f64) -> f64 {{
      %m = memref.alloc() : memref<f64>
      affine.store %x, %m[] : memref<f64>
      affine.for %i = 0 to 5 {{
        %p = affine.load %m[] : memref<f64>
        %s = math.sin %p : f64
        %q = arith.mulf %s, %x : f64
        affine.store %q, %m[] : memref<f64>
        {extra}
      }} {attributes}
      %r = affine.load %m[] : memref<f64>
      memref.dealloc %m : memref<f64>
      return %r : f64
    }}"""


RECURSIVE = """
func.func @f(%x: f64) -> f64 {
  %limit = arith.constant 0.6 : f64
  %done = arith.cmpf olt, %x, %limit : f64
  %r = scf.if %done -> f64 {
    scf.yield %x : f64
  } else {
    %s = math.sin %x : f64
    %t = func.call @f(%s) : (f64) -> f64
    %p = arith.mulf %t, %x : f64
    scf.yield %p : f64
  }
  return %r : f64
}"""
BINOMIAL = "{enzyme.enable_checkpointing = true, enzyme.binomial_checkpointing, "
BINOMIAL += "enzyme.checkpoint_period = %d}"


@pytest.mark.parametrize("primal", [iterated(), iterated(BINOMIAL % 2), RECURSIVE])
def test_second_derivatives_in_every_order(primal):
    ops = {"r": "autodiff", "f": "fwddiff"}
    text = primal + "".join(slope(f"d{a}", "f", op) for a, op in ops.items())
    text += "".join(slope(f"d{a}{b}", f"d{a}", op) for a in ops for b, op in ops.items())
    library = compiled(text)
    expected = (library.f(1.2001) - 2 * library.f(1.2) + library.f(1.1999)) / 1e-8
    for name in ("drr", "drf", "dfr", "dff"):
        assert getattr(library, name)(1.2) == pytest.approx(expected, rel=1e-5)


def test_ignored_derivative_stays_ignored_after_optimization():
    text = """
    func.func @f(%x: f64) -> f64 {
      %y = enzyme.ignore_derivatives %x : f64 -> f64
      %s = arith.mulf %x, %x : f64
      %r = arith.mulf %s, %y : f64
      return %r : f64
    }""" + slope("first", "f")
    optimized = str(pyopt.run_passes(text, "enzyme", opt_level=3, fast_math=True))
    inner = optimized[optimized.index("{") + 1 : optimized.rindex("}")]
    assert compiled(inner + slope("second", "first")).second(5.0) == 10.0


def test_ignored_derivatives_of_a_tensor_and_of_a_memref():
    tensor = "tensor<?xf64>"
    body = f"""
      %frozen = enzyme.ignore_derivatives %m : {B} -> {B}
      %a = affine.load %frozen[0] : {B}
      %b = affine.load %m[1] : {B}
      %t = tensor.splat %b[%n] : {tensor}
      %still = enzyme.ignore_derivatives %t : {tensor} -> {tensor}
      %c = tensor.extract %still[%c0] : {tensor}
      %p = arith.mulf %a, %b : f64
      %r = arith.mulf %p, %c : f64"""
    compiled(gradient(body)).gradient(np.array([2.0, 3.0]), shadow := np.zeros(2))
    assert list(shadow) == [0, 6]


def test_custom_rules_and_inactive_functions():
    library = compiled(
        """
        func.func private @erf(f64) -> f64
            attributes {enzyme.tangent = @triple, enzyme.adjoint = @triple}
        func.func private @cos(f64) -> f64 attributes {enzyme.inactive}
        func.func private @triple(%x: f64, %d: f64) -> f64 {
          %three = arith.constant 3.0 : f64
          %r = arith.mulf %three, %d : f64
          return %r : f64
        }
        func.func @f(%x: f64) -> f64 {
          %a = call @erf(%x) : (f64) -> f64
          %b = call @cos(%x) : (f64) -> f64
          %r = arith.mulf %a, %b : f64
          return %r : f64
        }"""
        + slope("reverse", "f")
        + slope("forward", "f", "fwddiff")
    )
    assert library.reverse(0.5) == library.forward(0.5) == pytest.approx(3 * math.cos(0.5))


def test_custom_adjoint_sees_memory_as_the_call_did():
    text = gradient(f"""
      %r = func.call @head(%m) : ({B}) -> f64
      affine.store %zero, %m[0] : {B}""")
    text += f"""
    func.func private @head(%m: {B}) -> f64 attributes {{enzyme.adjoint = @head_adjoint}} {{
      %v = affine.load %m[0] : {B}
      return %v : f64
    }}
    func.func private @head_adjoint(%m: {B}, %dm: {B}, %seed: f64) {{
      %v = affine.load %m[0] : {B}
      affine.store %v, %dm[1] : {B}
      return
    }}"""
    values, shadow = np.array([7.0, 1.0]), np.zeros(2)
    compiled(text).gradient(values, shadow)
    assert (list(values), list(shadow)) == ([0, 1], [0, 7])


@cache
def fewest_steps(steps, slots):
    """By trying every schedule: the plain steps that it takes to reverse `steps` of them."""
    if slots == 1 or steps == 1:
        return steps * (steps - 1) // 2
    legs = range(1, steps)
    return min(m + fewest_steps(m, slots) + fewest_steps(steps - m, slots - 1) for m in legs)


@pytest.mark.parametrize("slots", [2, 3, 6])
def test_binomial_checkpointing_is_optimal(slots):
    body = f"""
      %x = affine.load %m[0] : {B}
      %r = affine.for %i = 0 to %n iter_args(%p = %x) -> f64 {{
        %e = math.exp %p : f64
        %q = arith.divf %x, %e : f64
        affine.yield %q : f64
      }}"""
    kept = f"affine.store %r, %m[0] : {B}"
    text = gradient(body + BINOMIAL % slots + kept)
    module, _ = differentiate(text + 'memref.global @steps : memref<i64> = dense<0>' + """
    func.func @take_steps() -> i64 {
      %zero = arith.constant 0 : i64
      %steps = memref.get_global @steps : memref<i64>
      %count = memref.atomic_rmw assign %zero, %steps[] : (i64, memref<i64>) -> i64
      return %count : i64
    }""")  # fmt: skip
    for step in module.find(math_dialect.ExpOp):
        b = Builder.before(step)
        steps = b.value(memref.GetGlobalOp("steps", MemRefType((), I64)))
        b.insert(memref.AtomicRMWOp("addi", arith.constant(b, I64, 1), steps, []))
    counting, taping = compiled(print_op(module)), compiled(gradient(body + kept))
    for trips in range(1, 45):
        found, expected = np.zeros((2, trips))
        counting.gradient(np.full(trips, 0.7), found)
        taping.gradient(np.full(trips, 0.7), expected)
        np.testing.assert_allclose(found, expected, rtol=1e-12)
        assert counting.take_steps() <= trips + fewest_steps(trips, slots)


def test_a_loop_is_checkpointed_in_a_callee_that_is_not_to_be_inlined():
    text = gradient(f"%r = call @power(%m) : ({B}) -> f64  affine.store %r, %m[1] : {B}")
    text += f"""
    func.func private @power(%m: {B}) -> f64 attributes {{no_inline}} {{
      affine.for %i = 0 to 3 {{
        %v = affine.load %m[0] : {B}
        %square = arith.mulf %v, %v : f64
        affine.store %square, %m[0] : {B}
      }} {BINOMIAL % 2}
      %r = affine.load %m[0] : {B}
      return %r : f64
    }}"""
    compiled(text).gradient(np.array([2.0, 0.0]), shadow := np.zeros(2))
    assert (differentiate(text)[1], shadow[0]) == ([], 8 * 2**7)


@pytest.mark.parametrize(
    "body",
    [
        f"""%t = bufferization.to_tensor %m restrict : {B} to tensor<?xf64>
        %s = arith.addf %t, %t : tensor<?xf64>
        %r = tensor.extract %s[%c0] : tensor<?xf64>""",
        f"""%v = vector.load %m[%c0] : {B}, vector<2xf64>
        %s = arith.addf %v, %v : vector<2xf64>
        %r = vector.extract %s[0] : f64 from vector<2xf64>""",
    ],
)
def test_atomic_add_covers_tensors_and_vectors(body):
    text = gradient(body, extra=", atomic_add = true")
    compiled(text).gradient(np.ones(2), shadow := np.ones(2))
    assert list(shadow) == [3, 1]
    assert differentiate(text)[0].find(memref.AtomicRMWOp)


def test_a_replay_prints_nothing():
    text = iterated("{enzyme.enable_checkpointing = true}", "vector.print %q : f64")
    module, warnings = differentiate(text + slope("d", "f"))
    assert print_op(module).count("vector.print") == 2
    assert not warnings


def test_a_loop_that_needs_an_external_result_is_refused():
    call = "%t = func.call @drand48() : () -> f64  affine.store %t, %m[] : memref<f64>"
    text = iterated("{enzyme.enable_checkpointing = true}", call) + slope("d", "f")
    with pytest.raises(pyopt.CompileError, match=r"(?s)cannot be checkpointed.*neither repeat nor"):
        differentiate(text + "func.func private @drand48() -> f64")


def taped(body):
    _, remarks = differentiate(gradient(body), remarks=True)
    return [remark for remark in remarks if remark.startswith("taped")]


SWEEP = f"""
  affine.for %i = 1 to %n {{
    %a = affine.load %m[%i - 1] : {B}
    %b = affine.load %m[%i OFFSET] : {B}
    %p = arith.mulf %a, %b : f64
    affine.store %p, %m[%i] : {B}
  }}
  %r = affine.load %m[symbol(%n) - 1] : {B}"""


def test_only_what_is_overwritten_is_taped():
    assert taped(SWEEP.replace("OFFSET", "- 1")) == []
    assert taped(SWEEP.replace("OFFSET", "")) == [
        "taped %b in (dim(%m, 0) - 1) x 8 bytes: %m is overwritten or freed later"
    ]


def test_noalias_holds_for_the_arguments_after_a_shadow():
    types = f"{B}, {B}, {B}, {B}"
    call = request("autodiff", "f", "%a, %da, %b, %db", types, "", "dup dup", "")
    text = f"""
    func.func @f(%a: {B}, %b: {B} {{llvm.noalias}}) {{
      affine.for %i = 0 to 8 {{
        %v = affine.load %b[%i] : {B}
        %s = arith.mulf %v, %v : f64
        affine.store %s, %a[0] : {B}
      }}
      return
    }}
    func.func @gradient(%a: {B}, %da: {B}, %b: {B}, %db: {B}) {{
      {call}
      return
    }}"""
    assert "memref.alloc" not in print_op(differentiate(text)[0])


def test_a_maximum_needs_no_tape_and_credits_the_first_of_equals():
    body = f"""
      %r = affine.for %i = 0 to %n iter_args(%best = %zero) -> f64 {{
        %v = affine.load %m[%i] : {B}
        %next = arith.maximumf %best, %v : f64
        affine.yield %next : f64
      }}"""
    shadow = np.zeros(4)
    compiled(gradient(body)).gradient(np.array([1.0, 3, 3, 2]), shadow)
    assert (taped(body), list(shadow)) == ([], [0, 1, 0, 0])


@pytest.mark.parametrize(
    ("index", "extra", "atomics"),
    [("%i", "", 0), ("%i floordiv 2", "", 1), ("%i", ", atomic_add = true", 1)],
)
def test_only_shared_elements_are_updated_atomically(index, extra, atomics):
    body = f"""
      %r = affine.parallel (%i) = (0) to (symbol(%n)) reduce ("addf") -> f64 {{
        %v = affine.load %m[{index}] : {B}
        affine.yield %v : f64
      }} {{note}}"""
    derivative = print_op(differentiate(gradient(body, extra=extra))[0]).split("@diffef")[-1]
    assert derivative.count("atomic_rmw") == atomics
    assert "affine.parallel" in derivative
    assert "{note}" in derivative


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("func.func private @f(f64) -> f64" + slope("d", "f"), "@f has no body"),
        (
            "func.func private @f(f64) -> f64 attributes {enzyme.adjoint = @d}" + slope("d", "f"),
            "must have the type '(f64, f64) -> f64'",
        ),
        (
            gradient(f"""%v = affine.load %m[0] : {B}  %i = arith.bitcast %v : f64 to i64
                %j = arith.addi %i, %i : i64  %r = arith.bitcast %j : i64 to f64"""),
            "cannot follow a float through its bits",
        ),
        (gradient("%r = arith.negf %zero : f64", "active"), "use enzyme_dup and pass a shadow"),
        (gradient("%r = arith.negf %zero : f64", "const"), "must have the type"),
        (gradient("%r = arith.negf %zero : f64", "dup dup"), "has 2 entries"),
        (iterated(BINOMIAL % 1) + slope("d", "f"), "2 or more"),
        (
            gradient(f"""%p = memref.extract_aligned_pointer_as_index %m : {B} -> index
                %r = func.call @norm(%p) : (index) -> f64""")
            + "func.func private @norm(index) -> f64",
            "the address of active memory",
        ),
        (slope("f", "f"), "leads back to it"),
    ],
)
def test_error(text, message):
    with pytest.raises(pyopt.CompileError, match=rf":\d+:\d+: error: .*{re.escape(message)}"):
        differentiate(text)


def test_independent_iterations_keep_one_tape_between_them():
    """A sum of minima, each over a buffer of its own."""
    body = f"""
      %far = arith.constant 1.0e30 : f64
      %r = affine.for %i = 0 to %n iter_args(%total = %zero) -> f64 {{
        %x = affine.load %m[%i] : {B}
        %gaps = memref.alloc(%n) : {B}
        affine.for %j = 0 to %n {{
          %y = affine.load %m[%j] : {B}
          %s = math.sin %y : f64
          %d = arith.subf %x, %s : f64
          %e = math.cosh %d : f64
          affine.store %e, %gaps[%j] : {B}
        }}
        %least = affine.for %j = 0 to %n iter_args(%best = %far) -> f64 {{
          %g = affine.load %gaps[%j] : {B}
          %q = arith.mulf %g, %g : f64
          %next = arith.minimumf %best, %q : f64
          affine.yield %next : f64
        }}
        memref.dealloc %gaps : {B}
        %sum = arith.addf %total, %least : f64
        affine.yield %sum : f64
      }}"""
    assert all(remark.count("dim(") == 1 for remark in taped(body))
    library, point = compiled(gradient(body)), np.array([0.3, -0.8, 1.7, 0.9])
    library.gradient(point, shadow := np.zeros(4))
    differences = [(library.f(point + h) - library.f(point - h)) / 2e-6 for h in 1e-6 * np.eye(4)]
    np.testing.assert_allclose(shadow, differences, rtol=1e-6)

"""--check-gradients passes right derivatives and fails wrong ones, in f32 and at any size."""

import re

import pytest

from pyopt.driver.cli import command

# The sum of body(x[i]), where the derivative of %v at one element, or at all, is scaled.
SUM = """
func.func @f(%x: memref<?xT>) -> T {
  %c0 = arith.constant 0 : index
  %n = memref.dim %x, %c0 : memref<?xT>
  %start = arith.constant START : T
  %zero = arith.constant 0.0 : T
  %k = arith.constant 0.6 : T
  %large = arith.constant 1000.0 : T
  %excess = arith.constant EXCESS : T
  %total = affine.for %i = 0 to %n iter_args(%sum = %start) -> T {
    %loaded = affine.load %x[%i] : memref<?xT>
    %frozen = arith.mulf %loaded, %excess {enzyme.inactive} : T
    %moving = arith.mulf %loaded, %excess : T
    %nothing = arith.subf %moving, %frozen : T
    %is_wrong = arith.cmpi WHERE, %i, %c0 : index
    %fault = arith.select %is_wrong, %nothing, %zero : T
    %v = arith.addf %loaded, %fault : T
    BODY
    %more = arith.addf %sum, %r : T
    affine.yield %more : T
  }
  return %total : T
}
"""
SINE = "%r = math.sin %v : T"


@pytest.fixture
def check(tmp_path, capsys):
    def status_and_verdicts(text, *flags):
        (path := tmp_path / "f.mlir").write_text(text)
        status = command.main([str(path), "--check-gradients", *flags], standalone_mode=False)
        return status, re.findall(r"(?m)^  %.*  (\S.*)$", capsys.readouterr().out)

    return status_and_verdicts


def summed(body, type_="f32", start=0.0, excess=0.0, where="uge"):
    text = SUM.replace("BODY", body).replace("WHERE", where)
    return text.replace("START", f"{start:f}").replace("EXCESS", f"{excess:f}").replace("T", type_)


@pytest.mark.parametrize("size", ["1", "2000"])
@pytest.mark.parametrize("type_", ["f32", "f64"])
@pytest.mark.parametrize(
    "body",
    [
        SINE,
        "%r = arith.minimumf %v, %k : T",
        "%p = arith.mulf %v, %large : T\n%r = math.sin %p : T",
        "%p = arith.addf %v, %large : T\n%q = arith.subf %p, %large : T\n%r = math.exp %q : T",
    ],
    ids=["smooth", "kinked", "rapid", "cancelling"],
)
def test_a_right_derivative_passes(check, body, type_, size):
    assert check(summed(body, type_), "--size", size) == (0, ["ok"])


@pytest.mark.parametrize("type_", ["f32", "f64"])
@pytest.mark.parametrize(
    ("size", "where", "excess"),
    [("1", "uge", 0.02), ("2000", "uge", 0.02), ("2000", "uge", -1), ("300", "eq", 0.5)],
)
def test_a_wrong_derivative_fails(check, type_, size, where, excess):
    text = summed(SINE, type_, excess=excess, where=where)
    assert check(text, "--size", size) == (1, ["MISMATCH"])


def test_a_fault_in_a_branch_for_negative_inputs_fails(check):
    body = """%negated = arith.negf %v {enzyme.inactive} : T
    %r = arith.maximumf %v, %negated : T"""
    assert check(summed(body)) == (1, ["MISMATCH with negative inputs"])


def test_the_least_precise_type_inside_sets_the_tolerance(check):
    body = "%p = arith.truncf %v : T to f32\n%q = math.sin %p : f32\n%r = arith.extf %q : f32 to T"
    assert check(summed(body, "f64")) == (0, ["ok"])


@pytest.mark.parametrize(("factor", "outcome"), [(3.0, (0, ["ok"])), (2.0, (1, ["MISMATCH"]))])
def test_a_custom_rule_for_one_mode_is_checked(check, factor, outcome):
    text = f"""
    func.func private @cbrt(f64) -> f64 attributes {{enzyme.adjoint = @rule}}
    func.func private @rule(%x: f64, %seed: f64) -> f64 {{
      %factor = arith.constant {factor} : f64
      %root = func.call @cbrt(%x) : (f64) -> f64
      %above = arith.mulf %root, %seed : f64
      %below = arith.mulf %x, %factor : f64
      %d = arith.divf %above, %below : f64
      return %d : f64
    }}
    func.func @f(%x: f64) -> f64 {{
      %root = func.call @cbrt(%x) : (f64) -> f64
      return %root : f64
    }}"""
    assert check(text) == outcome


def test_a_function_without_a_derivative_does_not_stop_the_others(check):
    endless = "func.func @g(%x: f64) -> f64 {\n cf.br ^again\n ^again: cf.br ^again }"
    assert check(endless + summed(SINE)) == (1, ["ok"])


def test_a_slope_that_is_only_rounding_is_zero(check):
    body = "%p = math.exp %v : T\n%q = math.log %p : T\n%r = arith.subf %q, %v : T"
    assert check(summed(body, "f64", start=1)) == (0, ["ok, but zero"])


@pytest.mark.parametrize(
    ("excess", "outcome"), [(0.0, (0, ["ok (in f64)"])), (0.1, (1, ["MISMATCH (in f64)"]))]
)
def test_differences_that_drown_in_rounding_are_taken_in_f64(check, excess, outcome):
    body = """%rates = arith.constant dense<[0.5, 30.0]> : vector<2xT>
    %rate = vector.extract %rates[1] : T from vector<2xT>
    %fast = arith.mulf %v, %rate : T
    %p = arith.extf %fast : T to f64
    %q = math.sin %p : f64
    %s = arith.truncf %q : f64 to T
    %r = arith.divf %s, %rate : T"""
    assert check(summed(body, start=2e4, excess=excess), "--size", "1") == outcome


def test_drowned_differences_confirm_nothing_if_the_width_matters(check):
    body = f"%bits = arith.bitcast %k : T to i32\n{SINE}"
    assert check(summed(body, start=2e5, excess=0.1), "--size", "1") == (1, ["UNCERTAIN"])


def test_a_cast_that_reaches_past_an_argument_is_reported(tmp_path, capsys):
    (path := tmp_path / "f.mlir").write_text("""
    func.func @f(%x: memref<4xf32>) -> f32 {
      %v = memref.reinterpret_cast %x to offset: [0], sizes: [5], strides: [1]
        : memref<4xf32> to memref<5xf32>
      %last = affine.load %v[4] : memref<5xf32>
      return %last : f32
    }""")
    assert command.main([str(path), "--check-gradients"], standalone_mode=False) == 1
    assert "bytes 16 to 20 are out of bounds for a buffer of size 16" in capsys.readouterr().err


@pytest.mark.parametrize("outfn", ["", "outfn=df"])
def test_the_subject_of_enzyme_wrap_is_checked(check, outfn):
    text = """
    func.func @f(%x: f64, %y: f64) -> f64 {
      %sine = math.sin %x : f64
      %product = arith.mulf %sine, %y : f64
      return %product : f64
    }"""
    wrap = "--enzyme-wrap=argTys=enzyme_active,enzyme_const retTys=enzyme_active"
    first = f"{wrap} mode=ReverseModeCombined infn=f {outfn}"
    assert check(text, first) == (0, ["ok"])
    second = first.replace("const", "const,enzyme_const").replace("f outfn=df", "df")
    assert check(text, first, "--cse", second) == (0, ["ok", "ok"])

"""A buffer that is read again and again keeps each version of an element once."""

import random

import numpy as np
import pytest
from autodiff_support import B, assert_gradient_is_right, differentiate, gradient

from pyopt.ir import handling_diagnostics
from pyopt.passes import CompileOptions, run_pipeline
from pyopt.syntax import parse_module

SQUARES = f"""
%r = affine.for %i = 0 to %n iter_args(%sum = %zero) -> f64 {{
  %x = affine.load %m[%i] : {B}
  %square = arith.mulf %x, %x : f64
  %more = arith.addf %sum, %square : f64
  affine.yield %more : f64
}}"""


def substitution(row="%i", lower="0", upper="affine_map<(i) -> (i)>(%i)", read="affine", at="%k"):
    """Each element becomes a function of itself and of some others."""
    return f"""
    affine.for %i = 0 to %n {{
      %own = affine.load %m[{row}] : {B}
      %s = affine.for %k = {lower} to {upper} iter_args(%t = %zero) -> f64 {{
        %product = arith.muli %k, %i : index
        %scattered = arith.remui %product, %n : index
        %x = {read}.load %m[{at}] : {B}
        %y = arith.mulf %x, %own : f64
        %u = arith.addf %t, %y : f64
        affine.yield %u : f64
      }}
      %new = math.sin %s : f64
      %kept = arith.addf %new, %own : f64
      affine.store %kept, %m[{row}] : {B}
    }}"""


BACKWARD = substitution("symbol(%n) - 1 - %i", "affine_map<(i)[n] -> (n - i)>(%i)[%n]", "%n")
SWEEPS = "affine.for %sweep = 0 to 3 {{ {} }}"
PROGRAMS = {
    "forward and back": substitution() + BACKWARD,
    "ahead of the stores": substitution(lower="affine_map<(i) -> (i + 1)>(%i)", upper="%n"),
    "both sides": SWEEPS.format(substitution(upper="%n")),
    "scattered": SWEEPS.format(substitution(read="memref", at="%scattered")),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_tape_is_no_larger_than_what_is_written(name):
    text = gradient(PROGRAMS[name] + SQUARES)
    tapes = [remark for remark in differentiate(text, remarks=True)[1] if "taped" in remark]
    assert tapes
    assert all(remark.count("dim(%m, 0)") == 1 for remark in tapes), tapes
    assert_gradient_is_right(text, np.linspace(-0.4, 0.5, 9))


def test_what_is_dear_to_compute_is_still_not_taped_for_each_pair():
    rows = substitution(upper="%n").replace(
        "%y = arith.mulf %x, %own : f64",
        "%p = math.powf %x, %own : f64 %q = math.erf %p : f64 %y = math.atan %q : f64",
    )
    text = gradient(rows + SQUARES)
    assert all(remark.count("dim(%m, 0)") <= 1 for remark in differentiate(text, remarks=True)[1])
    assert_gradient_is_right(text, np.linspace(2.5, 3, 9))


def test_a_window_that_moves_does_not_copy_the_buffer_each_time():
    text = gradient(f"""
    affine.for %t = 0 to affine_map<()[n] -> (n - 80)>()[%n] {{
      %s = affine.for %k = 0 to 80 iter_args(%sum = %zero) -> f64 {{
        %x = affine.load %m[%t + %k] : {B}
        %y = affine.load %m[%t - %k + 79] : {B}
        %more = math.fma %x, %y, %sum : f64
        affine.yield %more : f64
      }}
      affine.for %k = 0 to 80 {{
        %x = affine.load %m[%t + %k] : {B}
        %y = math.fma %x, %s, %x : f64
        affine.store %y, %m[%t + %k] : {B}
      }}
    }} {SQUARES}""")
    assert all(remark.count("dim(%m, 0)") <= 1 for remark in differentiate(text, remarks=True)[1])
    assert_gradient_is_right(text, np.linspace(-0.02, 0.03, 85))


@pytest.mark.parametrize(
    ("name", "last"),
    [("forward and back", "%total"), ("scattered", "%total"), ("forward and back", "%squared")],
)
def test_each_item_of_a_batch_keeps_its_own_row(name, last):
    rows = (PROGRAMS[name] + SQUARES).replace("%m[", "%m[%b - 1, ").replace(B, "memref<?x?xf64>")
    text = f"""
    func.func @f(%m: memref<?x?xf64> {{llvm.noalias}}) -> f64 {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %zero = arith.constant 0.0 : f64
      %count = memref.dim %m, %c0 : memref<?x?xf64>
      %n = memref.dim %m, %c1 : memref<?x?xf64>
      %total = affine.for %b = 1 to affine_map<()[n] -> (n + 1)>()[%count]
          iter_args(%before = %zero) -> f64 {{
        %row = affine.apply affine_map<(b) -> (b - 1)>(%b)
        {rows.replace("%b - 1, %scattered", "%row, %scattered")}
        %after = arith.addf %before, %r : f64
        affine.yield %after : f64
      }}
      %squared = arith.mulf %total, %total : f64
      return {last} : f64
    }}"""
    wrap = "enzyme-wrap{infn=f argTys=enzyme_dup retTys=enzyme_active mode=ReverseModeCombined}"
    remarks = []
    with handling_diagnostics(lambda diagnostic: remarks.append(diagnostic.message)):
        run_pipeline(parse_module(text), wrap, CompileOptions(remarks=True))
    most_rows = 0 if last == "%total" else 1
    assert all(r.count("dim(%m, 1)") <= 1 and r.count("dim(%m, 0)") <= most_rows for r in remarks)
    assert_gradient_is_right(text, np.linspace(-0.4, 0.5, 18).reshape(3, 6))


def random_nest(rng, counters=(), values=("%x",)):
    """Loads, stores, loops and branches in any order, all on %m."""
    lines, values = [], list(values)
    for _ in range(rng.randint(2, 4)):
        name, kind = f"%v{rng.getrandbits(40)}", rng.random()
        terms = [rng.choice(counters) if counters else "0" for _ in range(2)]
        at = rng.choice(["{0}", "{0}", "{0} + 1", "8 - {0}", "({0} + {1}) mod 7"]).format(*terms)
        if len(counters) < 3 and kind < (0.35 if counters else 1):
            upper = rng.choice(
                ["%trips", f"affine_map<(i) -> (i)>({terms[0]})"][: 1 + bool(counters)]
            )
            inner = random_nest(rng, (*counters, name), values)
            lines.append(f"affine.for {name} = 0 to {upper} {{ {inner} }}")
        elif kind < 0.8 and len(values) < 5:
            lines.append(f"{name} = affine.load %m[{at}] : {B}")
            lines.append(f"{name}p = arith.mulf {name}, {rng.choice(values)} : f64")
            values.append(f"{name}p")
            if len(counters) == 3:
                lines.append(f"{name}o = affine.load %total[] : memref<f64>")
                lines.append(f"{name}s = arith.addf {name}o, {name}p : f64")
                lines.append(f"affine.store {name}s, %total[] : memref<f64>")
        elif len(counters) < 3:
            store = f"{name} = math.cos {values[-1]} : f64 affine.store {name}, %m[{at}] : {B}"
            guarded = f"affine.if affine_set<(i) : (i mod 2 == 0)>({terms[1]}) {{ {store} }}"
            lines.append(guarded if rng.random() < 0.3 else store)
    return "\n".join(lines)


def random_program(seed):
    return gradient(f"""
    %total = memref.alloca() : memref<f64>
    affine.store %zero, %total[] : memref<f64>
    %x = affine.load %m[3] : {B}
    %trips = affine.apply affine_map<()[n] -> (n - 4)>()[%n]
    {random_nest(random.Random(seed))}
    {SQUARES.replace("%r =", "%squares =").replace("%x", "%element")}
    %summed = affine.load %total[] : memref<f64>
    %r = arith.addf %squares, %summed : f64""")


@pytest.mark.parametrize("seed", [0, 1])
def test_a_random_nest_in_place(seed):
    assert_gradient_is_right(random_program(seed), np.linspace(-0.9, 0.8, 9))

"""Differentiation does work in proportion to the program, and is right where it gives up."""

import cProfile
import pstats

import numpy as np
import pytest
from autodiff_support import B, compiled, differentiate, gradient, slope


def sweep(first, end):
    return f"""affine.for %i = {first} to {end} {{
      %a = affine.load %m[%i - 1] : {B}
      %b = affine.load %m[%i] : {B}
      %p = arith.addf %a, %b : f64
      %s = math.sin %p : f64
      affine.store %s, %m[%i] : {B}
    }}"""


def on_buffer(body):
    return gradient(f"{body}\n%r = affine.load %m[3] : {B}")


def on_scalar(steps, n):
    return f"""func.func @f(%v0: f64) -> f64 {{
      %half = arith.constant 0.5 : f64
      {"".join(steps)}
      return %v{n} : f64
    }}{slope("slope", "f")}"""


def loops(n):
    return on_buffer(sweep(1, 4) * n)


def accesses(n):
    updates = "".join(
        f"""%a{k} = affine.load %m[%i * {n} + {k}] : {B}
        %b{k} = math.sin %a{k} : f64
        affine.store %b{k}, %m[%i * {n} + {k}] : {B}
        """
        for k in range(n)
    )
    return on_buffer(f"affine.for %i = 0 to %n {{ {updates} }}")


def blocks(n):
    steps = (
        f"""%c{k} = arith.cmpf olt, %v{k}, %half : f64
        cf.cond_br %c{k}, ^then{k}, ^join{k}(%v{k} : f64)
        ^then{k}: %a{k} = math.cos %v{k} : f64
        cf.br ^join{k}(%a{k} : f64)
        ^join{k}(%v{k + 1}: f64):
        """
        for k in range(n)
    )
    return on_scalar(steps, n)


def calls(n):
    leaf = "func.func @g0(%x: f64) -> f64 { %y = math.sin %x : f64 return %y : f64 }"
    doubling = (
        f"""func.func @g{k + 1}(%x: f64) -> f64 {{
          %a = call @g{k}(%x) : (f64) -> f64
          %b = call @g{k}(%a) : (f64) -> f64
          return %b : f64
        }}"""
        for k in range(n)
    )
    return leaf + "".join(doubling) + on_scalar([f"%v1 = call @g{n}(%v0) : (f64) -> f64"], 1)


def work(text):
    """In calls, which unlike seconds are the same on each run."""
    profile = cProfile.Profile()
    profile.runcall(differentiate, text)
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize("program", [loops, accesses, blocks, calls])
def test_three_times_the_program_is_about_three_times_the_work(program):
    differentiate(program(2))
    assert work(program(36)) < 3.6 * work(program(12))


def test_a_chain_of_calls_that_is_not_inlined_has_the_right_slope():
    x, expected = 0.7, 1.0
    for _ in range(2**12):
        x, expected = np.sin(x), expected * np.cos(x)
    assert compiled(calls(12)).slope(0.7) == pytest.approx(expected)


def test_past_the_limit_on_questions_a_remark_names_the_nest_and_the_gradient_is_right():
    text = on_buffer("".join(sweep(4 * k + 1, 4 * k + 4) for k in range(40)))
    assert any("too complex" in remark for remark in differentiate(text, remarks=True)[1])
    library, start = compiled(text), np.linspace(0.1, 0.9, 160)
    found, step = np.zeros(160), np.eye(160)[:5] * 1e-6
    library.gradient(start.copy(), found)
    expected = [(library.f(start + h) - library.f(start - h)) / 2e-6 for h in step]
    assert found[:5] == pytest.approx(expected, abs=1e-8)

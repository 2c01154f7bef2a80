"""Derivatives of functions whose blocks branch at random, whether or not scf has their shape."""

import random

import pytest
from autodiff_support import compiled, slope


def function_of_blocks(rng, count):
    """Each block burns fuel, and a branch back needs some left."""
    lines = ["%fuel = arith.constant 9 : i32", "cf.br ^b0(%x, %fuel : f64, i32)"]
    for k in range(count):
        ahead, other = (min(k + rng.randint(1, 3), count) for _ in range(2))
        back = rng.randint(max(k - 2, 0), k)

        def to(block, k=k):
            return f"^b{block}(%{rng.choice('vww')}{k}, %left{k} : f64, i32)"

        ends = [
            f"cf.br {to(ahead)}",
            f"cf.cond_br %is_low{k}, {to(k + 1)}, {to(other)}",
            f"cf.cond_br %is_low{k}, {to(ahead)}, {to(other)}",
            f"cf.cond_br %has_fuel{k}, {to(back)}, {to(k + 1)}",
            f"cf.cond_br %is_spent{k}, {to(k + 1)}, {to(back)}",
            f"cf.cond_br %has_fuel{k}, ^aside{k}, {to(k + 1)}\n^aside{k}: cf.br {to(back)}",
            f"cf.cond_br %is_low{k}, ^out{k}, {to(k + 1)}\n^out{k}: return %w{k} : f64",
        ]
        lines.append(f"""^b{k}(%v{k}: f64, %fuel{k}: i32):
          %s{k} = math.{rng.choice(["sin", "cos"])} %v{k} : f64
          %w{k} = arith.addf %s{k}, {rng.choice(["%x", "%v0", "%s0"])} : f64
          %left{k} = arith.subi %fuel{k}, %one : i32
          %has_fuel{k} = arith.cmpi sgt, %left{k}, %one : i32
          %is_spent{k} = arith.cmpi sle, %left{k}, %one : i32
          %is_low{k} = arith.cmpf olt, %s{k}, %half : f64
          {rng.choice(ends)}""")
    body = "\n".join(lines)
    return f"""func.func @f(%x: f64) -> f64 {{
      %one = arith.constant 1 : i32
      %half = arith.constant 0.5 : f64
      {body}
    ^b{count}(%y: f64, %unused: i32):
      return %y : f64
    }}"""


@pytest.mark.parametrize("seed", range(16))
def test_both_modes_agree_with_differences(seed):
    text = function_of_blocks(random.Random(seed), 2 + seed % 6)
    library = compiled(text + slope("reverse", "f") + slope("forward", "f", "fwddiff"))
    for x in (0.23, 0.9, -1.7):
        expected = (library.f(x + 1e-7) - library.f(x - 1e-7)) / 2e-7
        assert [library.reverse(x), library.forward(x)] == pytest.approx([expected] * 2, abs=1e-5)

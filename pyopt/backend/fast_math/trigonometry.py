"""sin, cos and tan. One branch, for huge arguments, leads to the math library."""

from __future__ import annotations

import math

from pyopt.backend.fast_math.coefficients import PI, SIN
from pyopt.backend.fast_math.huge_angles import reduced_angle
from pyopt.backend.fast_math.lanes import Lanes
from pyopt.backend.llvm.code import AS_IS, Code, Parts, Range
from pyopt.backend.llvm.libm import libm
from pyopt.backend.llvm.unit import Unit, global_ref
from pyopt.backend.llvm.values import Val, index, vector_of

_LARGEST_INLINE = 2.0**20


def sin(x: Lanes) -> Lanes:
    return _vectorizable(x, "sin")


def cos(x: Lanes) -> Lanes:
    return _vectorizable(x, "cos")


def tan(x: Lanes) -> Lanes:
    return sin(x) / cos(x)


def _moderate(x: Lanes, name: str) -> Lanes:
    """sin(x) = (-1)^n sin(x - n pi), and cos(x) = (-1)^n sin(x - (n - 1/2) pi)."""
    element, wide = x.value.element, x.converted("double")
    if name == "sin":
        biased = wide.times_plus(1 / math.pi, wide.rounder)
        turns = biased - wide.rounder
    else:
        biased = wide.times_plus(1 / math.pi, 0.5) + wide.rounder
        turns = biased - wide.rounder - 0.5
    for piece in PI[element]:
        wide = turns.times_plus(-piece, wide)
    r = (wide.bits ^ biased.bits << 63).as_float.converted(element)
    z = r * r
    return r * z.polynomial(SIN[element]).times_plus(z, 1)


def _of_huge_angle(code: Code, name: str, angle: Val) -> Val:
    if not code.unit.target.is_device:
        return libm(code, name, angle)
    symbol = global_ref(f"local0.huge.{name}")
    if symbol not in code.unit.definitions:
        body = Code(code.unit)
        x = body.register("double")
        body.emit(f"ret {_moderate(Lanes(body, reduced_angle(body, name, x)), 'sin').value}")
        body.define(symbol, "internal double", [x], "noinline willreturn memory(none)")
    result = code.call("double", symbol, code.cast("fpext", angle, "double"))
    return code.cast("fptrunc", result, angle.type)


def _inline(x: Lanes, name: str) -> Lanes:
    code, result = x.code, _moderate(x, name).value
    is_huge = abs(x).compare("ogt", _LARGEST_INLINE)

    def fix_lane(lane: Val, so_far: Parts) -> Parts:
        return [
            code.insert(so_far[0], _of_huge_angle(code, name, code.extract(x.value, lane)), lane)
        ]

    def from_library() -> Parts:
        if not result.lanes:
            return [_of_huge_angle(code, name, x.value)]
        (exact,) = code.loop(
            Range(index(0), index(result.lanes)), [result], fix_lane, lambda: AS_IS
        )
        return [code.select(is_huge, exact, result)]  # no lane depends on its neighbors

    is_rare = code.intrinsic("expect", code.any_lane(is_huge), "i1 0")
    return x.holding(code.choose(is_rare, from_library, lambda: [result])[0])


def _vectorizable(x: Lanes, name: str) -> Lanes:
    """LLVM vectorizes no loop with that branch, but it does one with a call that has variants."""
    code, element = x.code, x.value.element
    widths = [bits // x.value.width for bits in code.unit.target.vectorizer_widths]
    if x.value.lanes or not widths:
        return _inline(x, name)
    scalar = _function(code.unit, name, 0, element)
    variants = ",".join(
        f"_ZGV_LLVM_N{lanes}v_{scalar}({_function(code.unit, name, lanes, element)})"
        for lanes in widths
    )
    traits = f'"vector-function-abi-variant"="{variants}"'
    return x.holding(code.call(element, global_ref(scalar), x.value, tail=traits))


def _function(unit: Unit, name: str, lanes: int, element: str) -> str:
    symbol_name = f"local0.{name}.{element}.{lanes}"
    symbol = global_ref(symbol_name)
    if symbol not in unit.definitions:
        code = Code(unit)
        x = code.register(vector_of(lanes, element))
        code.emit(f"ret {_inline(Lanes(code, x), name).value}")
        code.define(symbol, f"internal {x.type}", [x], "noinline willreturn memory(none)")
        unit.retained.append(symbol)
    return symbol_name

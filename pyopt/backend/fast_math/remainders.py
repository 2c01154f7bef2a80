"""C's `fmod`, for a device, which has no math library to do it."""

from __future__ import annotations

from pyopt.backend.fast_math.lanes import Lanes
from pyopt.backend.llvm.code import Code, Parts
from pyopt.backend.llvm.values import Val


def remainder(code: Code, dividend: Val, divisor: Val) -> Val:
    """Of scalars."""
    x, y = abs(Lanes(code, dividend)), abs(Lanes(code, divisor))
    is_defined = code.binary("and", x.compare("olt", float("inf")), y.compare("ogt", 0))
    has_quotient = code.binary("and", is_defined, x.compare("oge", y))
    otherwise = x.like(float("nan")).unless(is_defined, x)
    (rest,) = code.choose(has_quotient, lambda: _long_division(x, y), lambda: [otherwise.value])
    return code.intrinsic("copysign", rest, dividend)


def _long_division(x: Lanes, y: Lanes) -> Parts:
    """No step rounds, since what is left stays below twice the multiple that is taken from it."""
    code = x.code
    code.jump(doubling := code.label([y.value.type]), [y.value])
    (largest,) = map(y.holding, code.start(doubling))
    twice = largest + largest
    found = code.fork(twice.compare("ole", x))
    code.jump(doubling, [twice.value])
    code.start(found)
    code.jump(halving := code.label([y.value.type] * 2), [x.value, largest.value])
    rest, multiple = map(y.holding, code.start(halving))
    rest = rest.unless(rest.compare("oge", multiple), rest - multiple)
    done = code.fork(multiple.compare("ogt", y))
    code.jump(halving, [rest.value, (multiple * 0.5).value])
    code.start(done)
    return [rest.value]

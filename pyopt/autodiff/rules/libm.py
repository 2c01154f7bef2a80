"""Derivatives of the calls of libm's functions."""

from __future__ import annotations

from collections.abc import Callable
from math import log, pi

from pyopt.autodiff.analysis.callees import Callees
from pyopt.autodiff.rules.arith import remainder_slope
from pyopt.autodiff.rules.elementwise import Partials, same
from pyopt.autodiff.terms import Term
from pyopt.dialects import arith, func, math
from pyopt.dialects.func import libm
from pyopt.ir import F64, I32, FloatType, Region, number_attr

# ψ(z) is near log(z) - 1 / 2z - Σ c[k] / z^(2k + 2), where c[k] is B(2k + 2) / (2k + 2).
_DIGAMMA_SERIES = (1 / 12, -1 / 120, 1 / 252, -1 / 240, 1 / 132, -691 / 32760, 1 / 12, -3617 / 8160)
# From here on the series is exact in f64, and so are its first few derivatives.
_DIGAMMA_SHIFT = 12

# Calls the function of that name on terms.
_Call = Callable[..., Term]


def libm_partials(call: func.CallOp, callees: Callees) -> Partials | None:
    """None unless it calls libm. The functions that have an op have become that op by now."""
    name = libm.declared_by(callees.callee(call))

    def call_libm(other: str, *arguments: Term) -> Term:
        number = call.result.type_as(FloatType)
        symbol = _declare(libm.symbol_for(other, number), call, callees)
        twin = func.CallOp(symbol, [term.value for term in arguments], [number])
        return arguments[0].emitter.emit(twin, *arguments)

    return None if name is None else _partials(call_libm)[name]


def _partials(call: _Call) -> dict[str, Partials]:
    def bessel(name: str, order: Term | int, x: Term) -> Term:
        if isinstance(order, int):
            order = x.emitter.emit(arith.ConstantOp(number_attr(I32, order)))
        below, above = (call(name, order.apply(cls, 1), x) for cls in (arith.SubIOp, arith.AddIOp))
        return (below - above) * 0.5

    def scaled(name: str) -> Partials:
        return lambda d, r, x, n: call(name, d, n), None

    return {
        "lgamma": [lambda d, r, x: d * _digamma(x)],
        "tgamma": [lambda d, r, x: d * r * _digamma(x)],
        "hypot": [
            lambda d, r, x, y: d * (r == 0).select(0, x / r),
            lambda d, r, x, y: d * (r == 0).select(0, y / r),
        ],
        "exp10": [lambda d, r, x: d * r * log(10)],
        "fdim": [
            lambda d, r, x, y: d * _step(x, y),
            lambda d, r, x, y: -(d * _step(x, y)),
        ],
        "remainder": [same, remainder_slope],
        "nextafter": [same, None],
        "logb": [None],
        "ldexp": scaled("ldexp"),
        "scalbn": scaled("scalbn"),
        "j0": [lambda d, r, x: -(d * call("j1", x))],
        "y0": [lambda d, r, x: -(d * call("y1", x))],
        "j1": [lambda d, r, x: d * bessel("jn", 1, x)],
        "y1": [lambda d, r, x: d * bessel("yn", 1, x)],
        "jn": [None, lambda d, r, n, x: d * bessel("jn", n, x)],
        "yn": [None, lambda d, r, n, x: d * bessel("yn", n, x)],
    }


def _declare(symbol: str, user: func.CallOp, callees: Callees) -> str:
    found = callees.symbols.lookup(callees.module, symbol)
    if found is None:
        declaration = func.FuncOp(symbol, libm.type_of(symbol), Region(), private=True)
        declaration.loc = user.loc
        callees.symbols.add(callees.module, declaration)
    elif not (
        isinstance(found, func.FuncOp)
        and found.is_declaration
        and found.function_type is libm.type_of(symbol)
    ):
        error = user.error(f"cannot be differentiated: its derivative needs libm's '{symbol}'")
        raise error.with_note(found.loc, "this has that name; rename it")
    return symbol


def _step(x: Term, y: Term) -> Term:
    return (x == y).select(0.5, (x < y).select(0, x.lift(1)))


def _digamma(x: Term) -> Term:
    """Plain arithmetic, whose own derivatives are the polygamma functions."""
    if x.value.type is not F64:
        return _digamma(x.cast(arith.ExtFOp, F64)).cast(arith.TruncFOp, x.value.type)
    is_reflected = x < 0
    start = is_reflected.select(1 - x, x)
    inverse = 1 / (z := start + _DIGAMMA_SHIFT)
    series = x.lift(0)
    for coefficient in reversed(_DIGAMMA_SERIES):
        series = (series + coefficient) * (inverse * inverse)
    total = z.apply(math.LogOp) - inverse * 0.5 - series
    for offset in reversed(range(_DIGAMMA_SHIFT)):
        total = total - 1 / (start + offset)
    angle = (x - x.apply(math.RoundEvenOp)) * pi
    return is_reflected.select(
        total - angle.apply(math.CosOp) * pi / angle.apply(math.SinOp), total
    )

"""Derivatives of the math dialect."""

from __future__ import annotations

from math import inf, log, pi, sqrt

from pyopt.autodiff.expansions import expands
from pyopt.autodiff.marks import mark_inactive
from pyopt.autodiff.rules.elementwise import elementwise, same
from pyopt.autodiff.terms import Term
from pyopt.dialects import arith, math
from pyopt.dialects.enzyme import Request
from pyopt.ir import I64, INDEX, FloatType, Rewriter, element_type, with_element_type

for _steps in (math.CeilOp, math.FloorOp, math.RoundOp, math.RoundEvenOp, math.TruncOp):
    elementwise(_steps, None)

elementwise(math.AbsFOp, lambda d, r, x: (x == 0).select(0, (x < 0).select(-d, d)))
elementwise(math.SqrtOp, lambda d, r, x: _unless_zero(r, d * 0.5 / r))
elementwise(math.RsqrtOp, lambda d, r, x: d * (r * -0.5) / x)
elementwise(math.CbrtOp, lambda d, r, x: d / (r * r * 3))
elementwise(math.ExpOp, lambda d, r, x: d * r)
elementwise(math.Exp2Op, lambda d, r, x: d * (r * log(2)))
elementwise(math.ExpM1Op, lambda d, r, x: d * x.apply(math.ExpOp))
elementwise(math.LogOp, lambda d, r, x: d / x)
elementwise(math.Log2Op, lambda d, r, x: d * (1 / log(2)) / x)
elementwise(math.Log10Op, lambda d, r, x: d * (1 / log(10)) / x)
elementwise(math.Log1pOp, lambda d, r, x: d / (x + 1))
elementwise(math.SinOp, lambda d, r, x: d * x.apply(math.CosOp))
elementwise(math.CosOp, lambda d, r, x: -(d * x.apply(math.SinOp)))
elementwise(math.TanOp, lambda d, r, x: d * (r * r + 1))
elementwise(math.AsinOp, lambda d, r, x: d / ((1 - x) * (x + 1)).sqrt())
elementwise(math.AcosOp, lambda d, r, x: -(d / ((1 - x) * (x + 1)).sqrt()))
elementwise(math.AtanOp, lambda d, r, x: d / (x * x + 1))
elementwise(math.SinhOp, lambda d, r, x: d * x.apply(math.CoshOp))
elementwise(math.CoshOp, lambda d, r, x: d * x.apply(math.SinhOp))
elementwise(math.TanhOp, lambda d, r, x: d * _squared_sech(x, r))
elementwise(math.AsinhOp, lambda d, r, x: d / _hypot_with_one(x))
elementwise(math.AcoshOp, lambda d, r, x: d / ((x - 1).sqrt() * (x + 1).sqrt()))
elementwise(math.AtanhOp, lambda d, r, x: d / ((1 - x) * (x + 1)))
elementwise(math.ErfOp, lambda d, r, x: d * _gaussian(x))
elementwise(math.ErfcOp, lambda d, r, x: -(d * _gaussian(x)))
elementwise(
    math.Atan2Op,
    lambda d, r, y, x: d * _over_squared_norm(x, x, y),
    lambda d, r, y, x: -(d * _over_squared_norm(y, x, y)),
)
elementwise(math.CopySignOp, lambda d, r, x, y: d * (_sign(x) * _sign(y)), None)
elementwise(
    math.PowFOp,
    lambda d, r, x, y: d * _power_slope(r, x, y),
    lambda d, r, x, y: d * _unless_zero(x, _times(r, x.apply(math.LogOp))),
)
elementwise(math.FPowIOp, lambda d, r, x, n: d * _integer_power_slope(r, x, n), None)
elementwise(math.FmaOp, lambda d, r, x, y, z: d * y, lambda d, r, x, y, z: d * x, same)


def _unless_zero(x: Term, slope: Term) -> Term:
    return (x == 0).select(0, slope) if x.interval.may_be_zero else slope


def _times(factor: Term, other: Term) -> Term:
    """A product that is zero if `factor` is."""
    product = factor * other
    return product.zero_if_nan(factor == 0) if factor.interval.may_be_zero else product


def _power_slope(r: Term, x: Term, y: Term) -> Term:
    """`y - 1` would lose the digits of a small exponent."""
    is_ordinary = x.compare("one", 0) & (abs(x) < inf)
    lowered = _times(y, x.apply(math.PowFOp, y - 1))
    return ((abs(y) < 0.5) & is_ordinary).select(y * r / x, lowered)


def _squared_sech(x: Term, tanh: Term) -> Term:
    """The cheap formula is right only to the last place of 1, and loses the tails."""
    if "afn" in x.emitter.flags:
        return 1 - tanh * tanh
    decay = ((x < 0).select(x, -x) * 2).apply(math.ExpOp)
    return decay * 4 / ((decay + 1) * (decay + 1))


def _hypot_with_one(x: Term) -> Term:
    """Long before the square overflows, the one has ceased to count."""
    number = element_type(x.value.type)
    assert isinstance(number, FloatType)
    is_large = abs(x).compare("ogt", 2.0 ** (number.format.fraction_bits // 2 + 2))
    return is_large.select(abs(x), (x * x + 1).sqrt())


def _over_squared_norm(numerator: Term, x: Term, y: Term) -> Term:
    """`numerator / (x² + y²)`, at a scale where neither square overflows."""
    scale = abs(x).apply(arith.MaximumFOp, abs(y))
    assert scale.value.defining_op is not None
    mark_inactive(scale.value.defining_op)  # it cancels, so higher derivatives can skip it
    u, v = x / scale, y / scale
    return (scale == inf).select(0, numerator / scale / (u * u + v * v) / scale)


def _gaussian(x: Term) -> Term:
    return (-(x * x)).apply(math.ExpOp) * (2 / sqrt(pi))


def _sign(x: Term) -> Term:
    return x.lift(1).apply(math.CopySignOp, x)


def _integer_power_slope(r: Term, x: Term, n: Term) -> Term:
    """A negative `n` is not lowered, since it may be the least of its type."""
    lower = x.emitter.emit(math.FPowIOp(x.value, n.apply(arith.SubIOp, 1).value), x, n)
    if element_type(n.value.type) is INDEX:
        n = n.cast(arith.IndexCastOp, with_element_type(n.value.type, I64))
    factor = n.cast(arith.SIToFPOp, x.value.type)
    return _unless_zero(factor, factor * (factor < 0).select(r / x, lower))


@expands(math.ClampFOp)
def _as_extrema(op: math.ClampFOp, r: Rewriter, request: Request) -> bool:
    value, least, greatest = op.operands
    capped = r.value(arith.MinimumFOp(value, greatest, fastmath=op.fastmath))
    r.replace(op, arith.MaximumFOp(capped, least, fastmath=op.fastmath))
    return True


@expands(math.SincosOp)
def _separate(op: math.SincosOp, r: Rewriter, request: Request) -> bool:
    parts = (cls(op.operand, fastmath=op.fastmath) for cls in (math.SinOp, math.CosOp))
    r.replace(op, [r.value(part) for part in parts])
    return True

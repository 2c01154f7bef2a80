"""Derivatives of the math dialect."""

from __future__ import annotations

from math import log, pi, sqrt

from pyopt.autodiff.expansions import expands
from pyopt.autodiff.rules.elementwise import elementwise, same
from pyopt.autodiff.terms import Term
from pyopt.dialects import arith, math
from pyopt.dialects.enzyme import Request
from pyopt.ir import I64, INDEX, Rewriter, element_type, with_element_type

for _steps in (math.CeilOp, math.FloorOp, math.RoundOp, math.RoundEvenOp, math.TruncOp):
    elementwise(_steps, None)

elementwise(math.AbsFOp, lambda d, r, x: x.compare("oge", 0).where(d, -d))
elementwise(math.SqrtOp, lambda d, r, x: r.compare("oeq", 0).where(0, d * 0.5 / r))
elementwise(math.RsqrtOp, lambda d, r, x: d * (r * r * r * -0.5))
elementwise(math.CbrtOp, lambda d, r, x: d / (r * r * 3))
elementwise(math.ExpOp, lambda d, r, x: d * r)
elementwise(math.Exp2Op, lambda d, r, x: d * (r * log(2)))
elementwise(math.ExpM1Op, lambda d, r, x: d * x.apply(math.ExpOp))
elementwise(math.LogOp, lambda d, r, x: d / x)
elementwise(math.Log2Op, lambda d, r, x: d / (x * log(2)))
elementwise(math.Log10Op, lambda d, r, x: d / (x * log(10)))
elementwise(math.Log1pOp, lambda d, r, x: d / (x + 1))
elementwise(math.SinOp, lambda d, r, x: d * x.apply(math.CosOp))
elementwise(math.CosOp, lambda d, r, x: -(d * x.apply(math.SinOp)))
elementwise(math.TanOp, lambda d, r, x: d * (r * r + 1))
elementwise(math.AsinOp, lambda d, r, x: d / ((1 - x) * (x + 1)).sqrt())
elementwise(math.AcosOp, lambda d, r, x: -(d / ((1 - x) * (x + 1)).sqrt()))
elementwise(math.AtanOp, lambda d, r, x: d / (x * x + 1))
elementwise(math.SinhOp, lambda d, r, x: d * x.apply(math.CoshOp))
elementwise(math.CoshOp, lambda d, r, x: d * x.apply(math.SinhOp))
elementwise(math.TanhOp, lambda d, r, x: d * (1 - r * r))
elementwise(math.AsinhOp, lambda d, r, x: d / (x * x + 1).sqrt())
elementwise(math.AcoshOp, lambda d, r, x: d / ((x - 1) * (x + 1)).sqrt())
elementwise(math.AtanhOp, lambda d, r, x: d / ((1 - x) * (x + 1)))
elementwise(math.ErfOp, lambda d, r, x: d * _gaussian(x))
elementwise(math.ErfcOp, lambda d, r, x: -(d * _gaussian(x)))
elementwise(
    math.Atan2Op,
    lambda d, r, y, x: d * (x / (x * x + y * y)),
    lambda d, r, y, x: -(d * (y / (x * x + y * y))),
)
elementwise(math.CopySignOp, lambda d, r, x, y: d * (_sign(x) * _sign(y)), None)
elementwise(
    math.PowFOp,
    lambda d, r, x, y: d * (y * x.apply(math.PowFOp, y - 1)),
    lambda d, r, x, y: d * x.compare("oeq", 0).where(0, r * x.apply(math.LogOp)),
)
elementwise(math.FPowIOp, lambda d, r, x, n: d * _integer_power_slope(x, n), None)
elementwise(math.FmaOp, lambda d, r, x, y, z: d * y, lambda d, r, x, y, z: d * x, same)
elementwise(
    math.ClampFOp,
    lambda d, r, x, low, high: (x.compare("olt", low) | x.compare("ogt", high)).where(0, d),
    lambda d, r, x, low, high: x.compare("olt", low).where(d, 0),
    lambda d, r, x, low, high: x.compare("ogt", high).where(d, 0),
)


def _gaussian(x: Term) -> Term:
    return (-(x * x)).apply(math.ExpOp) * (2 / sqrt(pi))


def _sign(x: Term) -> Term:
    return x.lift(1).apply(math.CopySignOp, x)


def _integer_power_slope(x: Term, n: Term) -> Term:
    lower = x.emitter.emit(math.FPowIOp(x.value, n.apply(arith.SubIOp, 1).value), is_linear=False)
    if element_type(n.value.type) is INDEX:
        n = n.cast(arith.IndexCastOp, with_element_type(n.value.type, I64))
    factor = n.cast(arith.SIToFPOp, x.value.type)
    return factor.compare("oeq", 0).where(0, factor * lower)


@expands(math.SincosOp)
def _separate(op: math.SincosOp, r: Rewriter, request: Request) -> bool:
    parts = (cls(op.operand, fastmath=op.fastmath) for cls in (math.SinOp, math.CosOp))
    r.replace(op, [r.value(part) for part in parts])
    return True

"""Derivatives of the complex dialect.

A complex number counts as its two parts, so the adjoint of z is dL/dre(z) + i dL/dim(z).
"""

from __future__ import annotations

from functools import partial

from pyopt.autodiff.expansions import expands
from pyopt.autodiff.rules.elementwise import Partial, elementwise, pull_adjoint, push_tangents, same
from pyopt.autodiff.sweeps.forward import linear_tangent, tangent_rule
from pyopt.autodiff.sweeps.reverse import AdjointLane, adjoint_rule, transpose_rule
from pyopt.autodiff.terms import Term
from pyopt.build.scalars import Scalar
from pyopt.dialects import arith
from pyopt.dialects import complex as cx
from pyopt.dialects.enzyme import Request
from pyopt.ir import ComplexType, Operation, Rewriter, Value


def _by_slopes(cls: type[Operation], *partials: Partial | None) -> None:
    """Each formula multiplies by a complex number; a real result takes the real part of that.

    The transpose multiplies by the conjugate.
    """

    def forward(formula: Partial, d: Term, r: Term, *operands: Term) -> Term:
        scaled = formula(d, r, *operands)
        return scaled if r.is_complex else scaled.real

    def transposed(formula: Partial, d: Term, *primals: Term) -> Term:
        return formula(d.conjugate() if d.is_complex else d.with_imag(0), *primals).conjugate()

    tangent_rule(cls)(partial(push_tangents, [f and partial(forward, f) for f in partials]))
    adjoint_rule(cls)(partial(pull_adjoint, [f and partial(transposed, f) for f in partials]))


def _times_i(z: Term) -> Term:
    return (-z.imag).with_imag(z.real)


def _unless_zero(z: Term, slope: Term) -> Term:
    return (z == 0).select(0, slope)


def _over_square(d: Term, z: Term) -> Term:
    """The square alone may overflow."""
    return d / z / z


def _whole_power_slope(z: Term, n: Term) -> Term:
    lower = z.derive(cx.PowiOp(z.value, (n - 1).value), z, n)
    factor = n.cast(arith.SIToFPOp, z.value.type_as(ComplexType).element)
    return _unless_zero(n, lower * factor.with_imag(0))


elementwise(cx.AddOp, same, same)
elementwise(cx.SubOp, same, lambda d, r, z, w: -d)
elementwise(cx.NegOp, lambda d, r, z: -d)
elementwise(cx.ConjOp, lambda d, r, z: d.conjugate())

tangent_rule(cx.MulOp)(partial(push_tangents, [lambda d, r, z, w: d * w, lambda d, r, z, w: d * z]))
adjoint_rule(cx.MulOp)(
    partial(
        pull_adjoint, [lambda d, r, z, w: d * w.conjugate(), lambda d, r, z, w: d * z.conjugate()]
    )
)
_by_slopes(cx.DivOp, lambda d, r, z, w: d / w, lambda d, r, z, w: -(d * r / w))
_by_slopes(cx.ExpOp, lambda d, r, z: d * r)
_by_slopes(cx.Expm1Op, lambda d, r, z: d * z.apply(cx.ExpOp))
_by_slopes(cx.LogOp, lambda d, r, z: d / z)
_by_slopes(cx.Log1pOp, lambda d, r, z: d / (z + 1))
_by_slopes(cx.SqrtOp, lambda d, r, z: _unless_zero(r, d / (r + r)))
_by_slopes(cx.RsqrtOp, lambda d, r, z: -(d * r / (z + z)))
_by_slopes(cx.SinOp, lambda d, r, z: d * z.apply(cx.CosOp))
_by_slopes(cx.CosOp, lambda d, r, z: -(d * z.apply(cx.SinOp)))
_by_slopes(cx.TanOp, lambda d, r, z: _over_square(d, z.apply(cx.CosOp)))
_by_slopes(cx.TanhOp, lambda d, r, z: _over_square(d, _times_i(z).apply(cx.CosOp)))
_by_slopes(
    cx.PowOp,
    lambda d, r, z, w: d * _unless_zero(w, w * z ** (w - 1)),
    lambda d, r, z, w: d * _unless_zero(z, r * z.apply(cx.LogOp)),
)
_by_slopes(cx.PowiOp, lambda d, r, z, n: d * _whole_power_slope(z, n), None)
_by_slopes(
    cx.Atan2Op,
    lambda d, r, y, x: d * (x / (x + _times_i(y))) / (x - _times_i(y)),
    lambda d, r, y, x: -(d * (y / (x + _times_i(y))) / (x - _times_i(y))),
)
_by_slopes(cx.AbsOp, lambda d, r, z: d * z.apply(cx.SignOp).conjugate())
_by_slopes(cx.AngleOp, lambda d, r, z: d / _times_i(z))

tangent_rule(cx.CreateOp, cx.ReOp, cx.ImOp)(linear_tangent)


@transpose_rule(cx.CreateOp)
def _part(op: cx.CreateOp, lane: AdjointLane, d: Value) -> None:
    for operand, cls in zip(op.operands, (cx.ReOp, cx.ImOp), strict=True):
        if lane.wants(operand):
            lane.add(operand, lane.b.folded(cls(d)))


@transpose_rule(cx.ReOp, cx.ImOp)
def _pair(op: cx.RealValuedOp, lane: AdjointLane, d: Value) -> None:
    zero = arith.constant(lane.b, d.type, 0)
    parts = (d, zero) if isinstance(op, cx.ReOp) else (zero, d)
    lane.add(op.operand, lane.b.value(cx.CreateOp(*parts)))


@expands(cx.SignOp)
def _as_quotient(op: cx.SignOp, r: Rewriter, request: Request) -> bool:
    z = Scalar(r, op.operand)
    length = abs(z)
    r.replace(op, (z == 0).select(0, (z.real / length).with_imag(z.imag / length)).value)
    return True

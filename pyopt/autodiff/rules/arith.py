"""Derivatives of the arith dialect."""

from __future__ import annotations

from pyopt.autodiff.context import Context
from pyopt.autodiff.marks import RUNNING
from pyopt.autodiff.prepare.kinks import EXTREMA
from pyopt.autodiff.rules.elementwise import elementwise, same
from pyopt.autodiff.sweeps.extrema import follows
from pyopt.autodiff.sweeps.forward import TangentLane, linear_tangent, tangent_rule
from pyopt.autodiff.sweeps.reverse import AdjointLane, transpose_rule
from pyopt.autodiff.terms import Term
from pyopt.build.values import zeros_like
from pyopt.dialects import arith, math
from pyopt.ir import Value


def remainder_slope(d: Term, r: Term, x: Term, y: Term) -> Term:
    """The quotient comes from the remainder, since `x / y` may round up to the next piece."""
    return -(d * ((x - r) / y).apply(math.RoundEvenOp))


def _share(d: Term, r: Term, own: Term, other: Term, is_first: bool) -> Term:
    """What one operand of an extremum gets: half at a tie, unless the extremum is a running one."""
    op = r.value.defining_op
    assert op is not None
    if RUNNING not in op.attributes:
        at_tie = (own == other).select(d * 0.5, 0)
        return follows(type(op), own, other, at_tie=False).select(d, at_tie)
    if is_first:
        return follows(type(op), own, other, at_tie=True).select(d, 0)
    return follows(type(op), other, own, at_tie=True).select(0, d)


elementwise(arith.AddFOp, same, same)
elementwise(arith.SubFOp, same, lambda d, r, x, y: -d)
elementwise(arith.NegFOp, lambda d, r, x: -d)
elementwise(arith.MulFOp, lambda d, r, x, y: d * y, lambda d, r, x, y: d * x)
elementwise(arith.DivFOp, lambda d, r, x, y: d / y, lambda d, r, x, y: -(d * r / y))
elementwise(arith.RemFOp, same, remainder_slope)
for _cls in EXTREMA:
    elementwise(
        _cls,
        lambda d, r, x, y: _share(d, r, x, y, is_first=True),
        lambda d, r, x, y: _share(d, r, y, x, is_first=False),
    )

tangent_rule(arith.TruncFOp, arith.SelectOp)(linear_tangent)


def _unrounded(op: arith.CastOp, context: Context) -> Value | None:
    """The `x` of `extf(truncf(x))`, whose derivative need not be rounded with it."""
    inner = op.source.defined_by(arith.TruncFOp)
    is_round_trip = inner is not None and inner.source.type is op.result.type
    return inner.source if inner and is_round_trip and context.activity.is_active(inner) else None


@tangent_rule(arith.ExtFOp)
def _extend(op: arith.ExtFOp, lane: TangentLane) -> None:
    if (source := _unrounded(op, lane.context)) is not None:
        lane.tangents[op.result] = lane.of(source)
    else:
        linear_tangent(op, lane)


@transpose_rule(arith.ExtFOp, arith.TruncFOp)
def _convert_back(op: arith.CastOp, lane: AdjointLane, d: Value) -> None:
    if (source := _unrounded(op, lane.context)) is not None:
        lane.add(source, d)
        return
    inverse = arith.TruncFOp if isinstance(op, arith.ExtFOp) else arith.ExtFOp
    lane.add(op.source, lane.b.value(inverse(d, op.source.type)))


@transpose_rule(arith.SelectOp)
def _route(op: arith.SelectOp, lane: AdjointLane, d: Value) -> None:
    zero = zeros_like(lane.b, op.result)
    for value, choices in ((op.true_value, (d, zero)), (op.false_value, (zero, d))):
        if lane.wants(value):
            lane.add(value, lane.b.value(arith.SelectOp(op.condition, *choices)))

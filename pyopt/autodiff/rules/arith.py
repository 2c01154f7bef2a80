"""Derivatives of the arith dialect."""

from __future__ import annotations

from pyopt.autodiff.rules.elementwise import elementwise, same
from pyopt.autodiff.sweeps.extrema import takes_first
from pyopt.autodiff.sweeps.forward import linear_tangent, tangent_rule
from pyopt.autodiff.sweeps.reverse import AdjointLane, transpose_rule
from pyopt.build.values import zeros_like
from pyopt.dialects import arith, math
from pyopt.ir import Value

elementwise(arith.AddFOp, same, same)
elementwise(arith.SubFOp, same, lambda d, r, x, y: -d)
elementwise(arith.NegFOp, lambda d, r, x: -d)
elementwise(arith.MulFOp, lambda d, r, x, y: d * y, lambda d, r, x, y: d * x)
elementwise(arith.DivFOp, lambda d, r, x, y: d / y, lambda d, r, x, y: -(d / y * r))
elementwise(arith.RemFOp, same, lambda d, r, x, y: -(d * (x / y).apply(math.TruncOp)))


def _extremum(cls: type[arith.FloatBinaryOp]) -> None:
    elementwise(
        cls,
        lambda d, r, x, y: takes_first(cls, x, y).where(d, 0),
        lambda d, r, x, y: takes_first(cls, x, y).where(0, d),
    )


for _cls in (arith.MaximumFOp, arith.MaxNumFOp, arith.MinimumFOp, arith.MinNumFOp):
    _extremum(_cls)

tangent_rule(arith.ExtFOp, arith.TruncFOp, arith.SelectOp)(linear_tangent)


@transpose_rule(arith.ExtFOp, arith.TruncFOp)
def _convert_back(op: arith.CastOp, lane: AdjointLane, d: Value) -> None:
    inverse = arith.TruncFOp if isinstance(op, arith.ExtFOp) else arith.ExtFOp
    lane.add(op.source, lane.b.value(inverse(d, op.source.type)))


@transpose_rule(arith.SelectOp)
def _route(op: arith.SelectOp, lane: AdjointLane, d: Value) -> None:
    zero = zeros_like(lane.b, op.result)
    for value, choices in ((op.true_value, (d, zero)), (op.false_value, (zero, d))):
        if lane.wants(value):
            lane.add(value, lane.b.value(arith.SelectOp(op.condition, *choices)))

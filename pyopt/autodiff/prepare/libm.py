"""A call of a function of libm that has an op becomes that op, and shares its rule."""

from __future__ import annotations

from pyopt.autodiff.marks import is_inactive, mark_inactive
from pyopt.dialects import arith, func, math
from pyopt.ir import Rewriter

_OPS: dict[str, type[arith.SameTypeOp]] = {
    **{cls.name.removeprefix("math."): cls for cls in math.NAMED_AS_IN_C},
    "ceil": math.CeilOp,
    "copysign": math.CopySignOp,
    "fabs": math.AbsFOp,
    "floor": math.FloorOp,
    "fma": math.FmaOp,
    "fmax": arith.MaxNumFOp,
    "fmin": arith.MinNumFOp,
    "fmod": arith.RemFOp,
    "nearbyint": math.RoundEvenOp,
    "pow": math.PowFOp,
    "rint": math.RoundEvenOp,
    "round": math.RoundOp,
    "roundeven": math.RoundEvenOp,
    "sqrt": math.SqrtOp,
    "trunc": math.TruncOp,
}


def call_to_op(call: func.CallOp) -> bool:
    if (cls := _OPS.get(call.libm_function or "")) is None:
        return False
    op = cls(*call.arguments)
    if is_inactive(call):
        mark_inactive(op)
    Rewriter.before(call).replace(call, op)
    return True

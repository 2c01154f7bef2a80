"""Gives `log1p(exp(-|x|))`, the tail of a stable softplus, its higher derivatives at 0.

It is the smooth softplus less `max(x, 0)`. A slope of 0 for `|x|` gives its slope, but the chain
rule then loses its curvature. So `|x|` takes one side, and a linear term puts the slope right.
"""

from __future__ import annotations

from pyopt.autodiff.marks import is_inactive
from pyopt.build.scalars import Scalar
from pyopt.dialects import arith, func, linalg, math
from pyopt.ir import BlockArgument, Builder, Operation, Rewriter, Value

_STEPS = (math.Log1pOp, math.ExpOp, arith.NegFOp, math.AbsFOp)


def smooth_softplus(function: func.FuncOp) -> None:
    for last in function.find(math.Log1pOp):
        generic = last.parent_op
        if found := _steps_to(last.result):
            r = Rewriter.before(last)
            r.replace(last, _tail(r, *found))
        elif isinstance(generic, linalg.GenericOp) and len(generic.results) == 1:
            found = _steps_to(generic.result)
            if found and last in found[0]:
                _replace_generic(generic, *found)


def _replace_generic(op: linalg.GenericOp, steps: list[Operation], x: Value) -> None:
    r, maps = Rewriter.before(op), [op.indexing_maps[0]] * 2
    twin = r.insert(linalg.GenericOp([x], op.outs, maps, op.iterator_types))
    b = r.at(twin.body)
    b.insert(linalg.YieldOp([_tail(b, steps, twin.body.arguments[0])]))
    r.replace(op, twin.result)


def _steps_to(value: Value) -> tuple[list[Operation], Value] | None:
    """The ops of the tail, last first, and its `x`. On tensors each is a structured op."""
    steps: list[Operation] = []
    for cls in _STEPS:
        op = outer = value.defining_op
        if isinstance(outer, linalg.GenericOp) and len(outer.results) == 1:
            is_pointwise = all(map_.is_identity for map_ in outer.indexing_maps)
            op = outer.body.terminator.operands[0].defining_op if is_pointwise else None
        if outer is None or not isinstance(op, cls) or is_inactive(op) or is_inactive(outer):
            return None
        steps.append(op)
        value = op.operands[0]
        if isinstance(outer, linalg.GenericOp):
            if not isinstance(value, BlockArgument) or value.block is not outer.body:
                return None
            value = outer.operands[value.index]
    return steps, value


def _tail(b: Builder, steps: list[Operation], x: Value) -> Value:
    side = value = b.value(math.CopySignOp(x, arith.constant(b, x.type, 1)))
    for op in reversed(steps[:-1]):
        value = b.value(op.recreate([value]))
    at_zero = (Scalar(b, x) == 0).select(Scalar(b, side), 0)
    return (Scalar(b, value) + at_zero * 0.5).value

"""Spares a recurrence of a few scalars its tape: the loop carries its slopes in forward mode."""

from __future__ import annotations

from copy import copy

from pyopt.autodiff.context import Context, Slopes
from pyopt.autodiff.sweeps.forward import ForwardSweep, tangent_rules
from pyopt.autodiff.sweeps.reverse import ReverseSweep
from pyopt.autodiff.terms import Emitter, Term
from pyopt.dialects import arith
from pyopt.dialects.enzyme.checkpointing import CHECKPOINTING
from pyopt.ir import Builder, CallLike, FloatType, Operation, ParallelLike, Terminator, Value
from pyopt.ir.nesting import captured_values, defined_values


def reverse_by_slopes(loop: Operation, sweep: ReverseSweep, most_inputs: int) -> bool:
    """Says whether it could. Each input repeats the linear part of the loop's work."""
    context = sweep.context
    results: list[Value] = [result for result in loop.results if result in context.activity]
    if not any(result in context.slopes for result in results):
        used = dict.fromkeys((*loop.operands, *captured_values(loop)))
        inputs = [value for value in used if value in context.activity]
        if not 0 < len(inputs) <= most_inputs or not _is_scalar(loop, inputs, context):
            return False
        context.slopes |= _carry_slopes(loop, inputs, results, context)
    emitter = Emitter(sweep.b, sweep.b, sweep.flags, context.request.strong_zero)
    for lane in sweep.lanes:
        for result in results:
            adjoint = lane.take(result)
            for source, slope in context.slopes[result].items() if adjoint else ():
                assert adjoint is not None
                d = Term(emitter, adjoint, is_linear=True)
                lane.add(source, (d * Term(emitter, slope)).guarded(d, True).value)
    return True


def _is_scalar(loop: Operation, inputs: list[Value], context: Context) -> bool:
    """Whether all that is active in it are floats of one type, with rules for forward mode."""
    activity, type_ = context.activity, inputs[0].type
    values = (*inputs, *(value for op in loop.walk() for value in defined_values(op)))
    active = (op for op in loop.walk() if not isinstance(op, Terminator) and activity.is_active(op))
    return (
        isinstance(type_, FloatType)
        and all(value.type is type_ for value in values if value in activity)
        and not any(CHECKPOINTING in op.attributes for op in loop.walk())
        and all(
            tangent_rules.get(op) and not isinstance(op, CallLike | ParallelLike) for op in active
        )
    )


def _carry_slopes(
    loop: Operation, inputs: list[Value], results: list[Value], context: Context
) -> Slopes:
    one = arith.constant(Builder.before(loop), inputs[0].type, 1)
    forward = copy(context)
    forward.request = context.request._replace(mode="forward", width=len(inputs))
    forward.tangents = [{value: one} for value in inputs]
    ForwardSweep(forward).visit(loop)
    lanes = list(zip(inputs, forward.tangents, strict=True))
    return {result: {source: lane[result] for source, lane in lanes} for result in results}

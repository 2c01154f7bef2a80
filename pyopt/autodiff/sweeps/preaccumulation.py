"""Spares a recurrence of a few scalars its tape: the loop carries its slopes in forward mode."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from contextlib import nullcontext
from copy import copy

from pyopt.autodiff.analysis.activity import is_meeting
from pyopt.autodiff.context import Context, Slopes
from pyopt.autodiff.sweeps.forward import ForwardSweep, tangent_rules
from pyopt.autodiff.sweeps.reverse import AdjointLane, ReverseSweep
from pyopt.autodiff.terms import Emitter, Term
from pyopt.build.accesses import load, store
from pyopt.build.buffers import allocate
from pyopt.build.control import if_then
from pyopt.dialects import arith, cf
from pyopt.dialects.enzyme.checkpointing import CHECKPOINTING
from pyopt.ir import (
    I1,
    Builder,
    CallLike,
    FloatType,
    LoadLike,
    Operation,
    ParallelLike,
    Terminator,
    Value,
)
from pyopt.ir.nesting import defined_values
from pyopt.memory.variables import replace_by_values

# One number from outside a loop: a value, or all the loads of one element.
Input = Sequence[Value]


def reverse_by_slopes(loop: Operation, sweep: ReverseSweep, most_inputs: int) -> bool:
    """Says whether it could. Each input repeats the linear part of the loop's work."""
    context = sweep.context
    results: list[Value] = [result for result in loop.results if result in context.activity]
    if not any(result in context.slopes for result in results):
        inputs = _inputs(loop, context)
        if not results or not 0 < len(inputs) <= most_inputs:
            return False
        if not _is_scalar(loop, inputs, context):
            return False
        context.slopes |= _carry_slopes(loop, inputs, results, context)
        for same in (same for same in inputs if loop.defines_inside(same[0])):
            if (has_run := _carry_whether_run(loop, same)).defining_op is loop:  # else it is sure
                context.has_run[same[0]] = has_run
    emitter = Emitter(sweep.b, sweep.b, sweep.flags, context.request.strong_zero)
    for lane in sweep.lanes:
        for result in results:
            if (adjoint := lane.take(result)) is not None:
                for source, slope in context.slopes[result].items():
                    _credit(loop, lane, source, Term(emitter, adjoint, is_linear=True), slope)
    return True


def _credit(loop: Operation, lane: AdjointLane, source: Value, d: Term, slope: Value) -> None:
    lane.add(source, (d * Term(d.emitter, slope)).guarded(d, may_be_infinite=True).value)
    if (read := source.defining_op) is not None and loop.contains(read):
        has_run = lane.context.has_run.get(source)  # or else its subscripts may be out of bounds
        with lane.sweep.inside(if_then(lane.b, has_run).block) if has_run else nullcontext():
            lane.sweep.reverse_op(read)


def _inputs(loop: Operation, context: Context) -> list[Input]:
    found: dict[Hashable, list[Value]] = {}
    for op in filter(context.activity.is_active, loop.walk()):
        if isinstance(op, LoadLike) and not any(map(loop.defines_inside, op.operands)):
            found.setdefault((op.access[0], op.operands), []).append(op.result)
            continue
        ends = (block.terminator for region in op.regions for block in region.blocks)
        for value in (value for user in (op, *ends) for value in user.operands):
            if value in context.activity and not loop.defines_inside(value):
                found[value] = [value]
    return list(found.values())


def _is_scalar(loop: Operation, inputs: Sequence[Input], context: Context) -> bool:
    """Whether all that is active in it are floats of one type, with rules for forward mode."""
    activity, ops, type_ = context.activity, loop.walk(), inputs[0][0].type
    values = (*(same[0] for same in inputs), *(value for op in ops for value in defined_values(op)))
    active = (op for op in ops if not isinstance(op, Terminator) and activity.is_active(op))
    return (
        isinstance(type_, FloatType)
        and all(value.type is type_ for value in values if value in activity)
        and not any(CHECKPOINTING in op.attributes for op in ops)
        # A slope would mix those for the inputs of other threads with the thread's own.
        and not any(is_meeting(op) or op.name == "gpu.shuffle" for op in ops)
        and all(tangent_rules.get(o) and not isinstance(o, CallLike | ParallelLike) for o in active)
    )


def _carry_slopes(
    loop: Operation, inputs: Sequence[Input], results: Sequence[Value], context: Context
) -> Slopes:
    one = arith.constant(Builder.before(loop), results[0].type, 1)
    forward = copy(context)
    forward.request = context.request._replace(mode="forward", width=len(inputs))
    forward.tangents = [dict.fromkeys(same, one) for same in inputs]
    sweep = ForwardSweep(forward)
    sweep.seeded.update(value.defining_op for same in inputs for value in same)
    sweep.visit(loop)
    lanes = list(zip(inputs, forward.tangents, strict=True))
    return {result: {same[0]: lane[result] for same, lane in lanes} for result in results}


def _carry_whether_run(loop: Operation, loads: Input) -> Value:
    """Whether any has. A slope of zero would not tell, and may have a derivative of its own."""
    before, after = Builder.before(loop), Builder.after(loop)
    flag = allocate(before, [], I1)
    store(before, arith.constant(before, I1, 0), flag)
    for b in map(Builder.after_definition, loads):
        store(b, arith.constant(b, I1, 1), flag)
    reader = after.insert(cf.AssertOp(load(after, flag), ""))  # only a value in use is carried
    replace_by_values(dict.fromkeys(flag.users, flag), loop.block)
    (has_run,) = reader.operands
    for op in filter(None, (reader, flag.defining_op)):
        op.erase()
    return has_run

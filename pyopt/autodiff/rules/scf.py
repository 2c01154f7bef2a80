"""Derivatives of the scf dialect."""

from __future__ import annotations

from pyopt.analysis.index import Index
from pyopt.autodiff.expansions import expands
from pyopt.autodiff.marks import copy_user_attributes
from pyopt.autodiff.rules.branches import branch
from pyopt.autodiff.rules.loops import sequential_loop
from pyopt.autodiff.rules.parallel import parallel_loop
from pyopt.autodiff.sweeps.forward import ForwardSweep, tangent_rules
from pyopt.autodiff.sweeps.preaccumulation import reverse_by_slopes
from pyopt.autodiff.sweeps.reverse import ReverseSweep, adjoint_rules
from pyopt.autodiff.tape import Mirror
from pyopt.autodiff.tape.storage import count_trips, trip_counter
from pyopt.build.indices import compare, emit_value
from pyopt.dialects import scf
from pyopt.dialects.enzyme import Request
from pyopt.ir import INDEX, BlockArgument, Builder, OpResult, Rewriter, Value
from pyopt.ir.carried import append_operands
from pyopt.lowering.loops_to_scf import loop_to_scf
from pyopt.lowering.parallel_to_for import parallel_to_for

# More than for a loop that counts, since the other way is a tape that has to grow.
_MOST_INPUTS_WITH_SLOPES = 4

branch(scf.IfOp, scf.IndexSwitchOp, scf.ExecuteRegionOp)
sequential_loop(scf.ForOp)
parallel_loop(scf.ParallelOp)


@expands(scf.ForallOp)
def _as_plain_loop(op: scf.ForallOp, r: Rewriter, request: Request) -> bool:
    if op.outputs:
        parallel_to_for(op)
    else:
        loop_to_scf(op)
    return True


@tangent_rules(scf.WhileOp)
def _while_tangent(op: scf.WhileOp, sweep: ForwardSweep) -> None:
    before, after = op.before_body, op.after_body
    entering = [(lane, a) for a in before.arguments if sweep.wants(a) for lane in sweep.lanes]
    pairs = zip(after.arguments, op.results, strict=True)
    leaving = [(lane, p) for p in pairs if any(map(sweep.wants, p)) for lane in sweep.lanes]
    for lane, argument in entering:
        append_operands(op, [lane.of(op.inits[argument.index], Builder.before(op))])
        lane.tangents[argument] = before.add_argument(argument.type)
    for lane, (argument, result) in leaving:
        lane.tangents[argument] = after.add_argument(argument.type)
        lane.tangents[result] = op.add_result(result.type)
    sweep.run(before)
    sweep.run(after)
    test, end = op.condition_op, op.yield_op
    append_operands(
        test, [lane.of(test.args[a.index], Builder.before_end(before)) for lane, (a, _) in leaving]
    )
    append_operands(
        end, [lane.of(end.operands[a.index], Builder.before_end(after)) for lane, a in entering]
    )


@adjoint_rules(scf.WhileOp)
def _while_adjoint(op: scf.WhileOp, sweep: ReverseSweep) -> None:
    """The same alternation of the two regions, with the count of trips going down."""
    if reverse_by_slopes(op, sweep, _MOST_INPUTS_WITH_SLOPES):
        return
    before, after, b = op.before_body, op.after_body, sweep.b
    captured = sweep.captured_slots(op)
    entering = sweep.positions(before.arguments)
    leaving = sweep.positions(after.arguments, op.results)
    trips = count_trips(op)
    inits = [lane.take_or_zero(op.results[at]) for lane, at in leaving]
    totals = [lane.take_or_zero(value) for lane, value in captured]
    types = [INDEX, *(op.inits[at].type for _, at in entering), *(total.type for total in totals)]
    mirror = b.insert(scf.WhileOp([trips, *inits, *totals], types))
    copy_user_attributes(op, mirror)
    halves = (
        (before, mirror.before_body, op.condition_op.args, leaving, entering),
        (after, mirror.after_body, op.yield_op.operands, entering, leaving),
    )
    for block, twin, outputs, taken, given in halves:
        count, *adjoints = twin.arguments
        inner = b.at(twin)
        if block is before:
            more = compare(inner, "sgt", count, 0)
            inner.insert(scf.ConditionOp(more, [emit_value(inner, Index.of(count) - 1)]))
        else:
            inner.insert(scf.YieldOp([count]))
        sweep.mirrors[block] = Mirror(twin, {trip_counter(block): count})
        with sweep.inside(twin):
            targets = [*((lane, outputs[at]) for lane, at in taken), *captured]
            for (lane, value), adjoint in zip(targets, adjoints, strict=True):
                lane.add(value, adjoint)
            sweep.reverse_block(block)
            sources = [*((lane, block.arguments[at]) for lane, at in given), *captured]
            append_operands(twin.terminator, [lane.take_or_zero(value) for lane, value in sources])
    targets = [*((lane, op.inits[at]) for lane, at in entering), *captured]
    for (lane, value), result in zip(targets, mirror.results[1:], strict=True):
        lane.add(value, _init_if_unchanged(mirror, result))


def _init_if_unchanged(loop: scf.WhileOp, result: OpResult) -> Value:
    """The adjoint of a sum comes out as it went in, and a loop around need not carry it."""
    passed = loop.condition_op.args[result.index]
    if not isinstance(passed, BlockArgument) or passed.block is not loop.before_body:
        return result
    is_unchanged = loop.yield_op.operands[passed.index] is loop.after_body.arguments[result.index]
    return loop.inits[passed.index] if is_unchanged else result

"""Ways to reverse an outermost loop that keep only one iteration's tape."""

from __future__ import annotations

from contextlib import ExitStack

from pyopt.analysis.memory.aliasing import nested_effects
from pyopt.autodiff.analysis.callees import is_output
from pyopt.autodiff.analysis.iterations import carry_adjoints, is_plain, sum_adjoints
from pyopt.autodiff.analysis.primal_memory import PrimalMemory
from pyopt.autodiff.checkpoints.replay import replay_each_iteration
from pyopt.autodiff.checkpoints.state import CannotReplay, loop_state
from pyopt.autodiff.shadows import is_table
from pyopt.autodiff.sweeps.reverse import Redo, ReverseSweep
from pyopt.autodiff.tape import TapePlan
from pyopt.autodiff.tape.costs import Costs, nominal_bytes, size_in_bytes
from pyopt.build.values import is_tensor
from pyopt.dialects import cf
from pyopt.dialects.enzyme.checkpointing import CHECKPOINTING
from pyopt.ir import READ, LoopLike, MemRefType, Operation, ParallelLike, Value, remark
from pyopt.ir.nesting import ops_between

# Fusing hides a tape from the scheduler, which may want it as an array; so it has to gain enough.
_LEAST_GAIN_OF_FUSION = 0.35
# In bytes for each iteration. Fusing away more than that is worth it for the memory alone.
_BULKY_TAPE = 256


def fuse(loop: LoopLike, sweep: ReverseSweep, plan: TapePlan) -> Redo | None:
    """Reverses each iteration right after it, if no adjoint depends on the loop's outcome."""
    mirror = sweep.mirrors.get(loop.body)
    if sweep.is_split or mirror is None or not mirror.runs_forwards or not _can_retry(loop, sweep):
        return None
    is_bulky = plan.tape_cost > plan.costs.runs(loop.body) * _BULKY_TAPE
    gains_little = plan.cost < plan.costs.work(loop) * _LEAST_GAIN_OF_FUSION
    if gains_little and not is_bulky and (is_plain(loop) or not plan.cost):
        return None
    if not plan.tape_cost and _continues_larger_loop(loop, plan.costs):
        return None
    trial = mirror.block.parent_op
    assert trial is not None
    if (followers := _followers(loop, sweep, trial)) is None:
        return None

    def redo() -> None:
        body = loop.body.ops[:-1]
        sweep.b.insert(loop.detach())
        if isinstance(loop, ParallelLike):
            sum_adjoints(sweep, loop, loop, lambda: sweep.nested(body, is_replay=False))
        else:
            carry_adjoints(sweep, loop, loop, lambda: sweep.nested(body, is_replay=False))
        for op in followers:
            sweep.postponed.add(sweep.b.insert(op.detach()))
        if sweep.context.library.options.remarks:
            remark(loop.loc, "each iteration is reversed right after it runs, and needs no tape")

    return redo


def _can_retry(loop: LoopLike, sweep: ReverseSweep) -> bool:
    """Whether a trial leaves it fit for another reverse, and its accesses are all in sight."""
    ops, calls = loop.walk(), sweep.context.augmented
    operands = (v for op in ops for v in (calls[op].arguments if op in calls else op.operands))
    return not any(CHECKPOINTING in op.attributes for op in ops) and not any(
        map(is_table, operands)
    )


def _followers(loop: Operation, sweep: ReverseSweep, trial: Operation) -> list[Operation] | None:
    """The ops that must stay after `loop`, if it can move to where `trial` is."""
    moved, values = [loop], set[Value](loop.results)

    def depends(op: Operation) -> bool:
        uses = (value for nested in op.walk() for value in nested.operands)
        return not values.isdisjoint(uses) or any(_keep_order(o, op, sweep) for o in moved)

    primal = {*ops_between(loop.block, loop, sweep.turn), *sweep.postponed}
    for op in filter(depends, ops_between(loop.block, loop, trial.next)):
        if op not in primal or not _can_wait(op, sweep.memory):
            return None
        moved.append(op)
        values.update(op.results)
    return moved[1:]


def _keep_order(first: Operation, second: Operation, sweep: ReverseSweep) -> bool:
    """Prints show their order, and an assertion may guard any access after it."""
    memory, callees = sweep.memory, sweep.context.callees

    def shows(op: Operation) -> bool:
        return any(map(_is_seen, op.walk())) or callees.runs(op, _is_seen)

    if memory.interfere(first, second):
        return True
    if shows(first):
        return bool(memory.under(second)) or shows(second)
    return any(access.memref is None for access in memory.under(first)) and shows(second)


def _is_seen(op: Operation) -> bool:
    """Tests of bounds promise no order."""
    return is_output(op) and cf.OUT_OF_BOUNDS not in op.attributes


def _can_wait(op: Operation, memory: PrimalMemory) -> bool:
    """By then a replay may have rolled memory back, and its reverse has read its tapes."""
    read = (access.memref for access in memory.under(op) if access.kind is READ)
    has_tapes = bool(op.regions) and any(kind is not READ for kind, _ in nested_effects(op))
    return not has_tapes and all(buffer and memory.is_never_written(buffer) for buffer in read)


def _continues_larger_loop(loop: LoopLike, costs: Costs) -> bool:
    """Whether it adds to the sum of one, which could not be fused if this were."""
    earlier = (init.defined_by(LoopLike) for init in loop.carried_inits)
    return any(
        op and op.block is loop.block and costs.work(op) > costs.work(loop) for op in earlier
    )


def replay(loop: LoopLike, sweep: ReverseSweep, plan: TapePlan) -> Redo | None:
    """Keeps the state of each iteration and runs it again, if that costs less than the tape."""
    costs = plan.costs
    if sweep.is_split or not _can_retry(loop, sweep) or any(map(is_tensor, loop.iter_args)):
        return None
    if plan.tape_cost <= (work := costs.work(loop)):
        return None
    try:
        with ExitStack() as calls:
            for augmented in filter(None, map(sweep.context.augmented.get, loop.walk())):
                calls.enter_context(augmented.as_it_was())
            state = loop_state(loop, sweep.memory, sweep.context.callees)
    except CannotReplay:
        return None
    sizes = [nominal_bytes(buffer.type_as(MemRefType)) for buffer in state.changing]
    size = sum(sizes) + sum(size_in_bytes(value.type) for value in loop.iter_args)
    if plan.tape_cost <= work + costs.tape(loop.body, size):
        return None

    def redo() -> None:
        sweep.context.tape_cost += work + costs.tape(loop.body, size)
        replay_each_iteration(loop, sweep, state)

    return redo

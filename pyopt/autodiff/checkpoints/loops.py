"""Reads the checkpointing attributes, and gives the loops that have them one form."""

from __future__ import annotations

from itertools import takewhile

from pyopt.analysis.index import Index, axes_of
from pyopt.autodiff.analysis.activity import Activity
from pyopt.autodiff.analysis.callees import Callees, is_free
from pyopt.autodiff.analysis.primal_memory import PrimalMemory
from pyopt.autodiff.checkpoints.state import (
    CannotReplay,
    Snapshots,
    State,
    is_skipped_in_replay,
    loop_state,
)
from pyopt.autodiff.marks import mark_undone
from pyopt.autodiff.prepare.loops import run_iteration, serialize
from pyopt.autodiff.tape.storage import count_trips
from pyopt.build.control import for_each, if_else
from pyopt.build.indices import compare, emit_value
from pyopt.dialects import func, scf
from pyopt.dialects.enzyme.checkpointing import (
    CHECKPOINT_KEYS,
    CHECKPOINTING,
    UNDONE_BY,
    checkpointing_of,
)
from pyopt.ir import UNIT, Builder, LoopLike, Operation, ParallelLike, Rewriter, Value
from pyopt.ir.declarations.loops import is_sequential
from pyopt.ir.nesting import ops_between


def state_to_keep(loop: Operation, memory: PrimalMemory, callees: Callees) -> State:
    """An error if the loop cannot be run again."""
    try:
        return loop_state(loop, memory, callees)
    except CannotReplay as why:
        error = loop.error(
            "cannot be checkpointed, as its iterations cannot be run again; move what stands in "
            "the way out of the loop, or remove the checkpointing attributes to keep a full tape"
        )
        raise error.with_note(why.cause.loc, str(why)) from None


def drop_outputs(ops: list[Operation], callees: Callees) -> None:
    """From a copy of primal code."""
    for op in [nested for top in ops for nested in top.walk()]:
        if is_skipped_in_replay(op, callees):
            op.erase()


def prepare_checkpoints(function: func.FuncOp, activity: Activity, callees: Callees) -> None:
    """Leaves the attribute on counted loops only, and none with memory in a parallel loop."""
    if (blamed := function.attributes.get(UNDONE_BY)) is not None:
        raise function.error(
            f"has a loop that asks for checkpoints, which the pass {blamed} has taken apart; "
            "differentiate before that pass, or remove the checkpointing attributes"
        )
    for loop in reversed(function.walk()):
        if (kind := checkpointing_of(loop)) is None or not activity.is_active(loop):
            _forget_request(loop)
            continue
        loop.attributes[CHECKPOINTING] = UNIT
        # An arm may hold its own reverse, and free buffers after that. If not, the rule refuses.
        around = takewhile(lambda op: op is not function, loop.ancestors())
        root = loop.block if all(isinstance(op, scf.IfOp) for op in around) else function.body.entry
        ops = [op for op in root.ops if not is_free(op)]
        state = state_to_keep(loop, PrimalMemory(root, ops, callees), callees)
        for parent in list(loop.ancestors()) if state.written or state.stale else ():
            if isinstance(parent, ParallelLike):
                serialize(parent)
        if isinstance(loop, scf.WhileOp):
            loop = _counted(loop, state.written, callees)
        if kind.is_binomial and is_sequential(loop):  # any other has no rule, and is refused later
            _peel_last(loop)


def _forget_request(op: Operation) -> None:
    for key in CHECKPOINT_KEYS:
        op.attributes.pop(key, None)


def _counted(loop: scf.WhileOp, written: list[Value], callees: Callees) -> LoopLike:
    """A dry run counts the trips, and then a loop of that length does the work."""
    r = Rewriter.before(loop)
    previous = loop.prev
    saved = Snapshots(r, 1, (), written, callees.uses_device(loop))
    saved.save(r, 0)
    dry_run = r.clone(loop)
    drop_outputs([dry_run], callees)
    for op in dry_run.walk():
        _forget_request(op)
    trips = count_trips(dry_run)
    saved.restore(r, 0)
    saved.free(r)
    for op in ops_between(loop.block, previous, loop):
        if op.regions:
            mark_undone(op)
    (counted,) = for_each(r, [trips], loop.inits).ops
    counted.attributes |= loop.discardable_attributes
    b = Builder.before_end(counted.body)
    before, after = loop.before_body, loop.after_body
    _, *passed = b.clone_body(before, dict(zip(before.arguments, counted.iter_args, strict=True)))
    yielded = b.clone_body(after, dict(zip(after.arguments, passed, strict=True)))
    counted.body.terminator.set_operands(yielded)
    r.replace(loop, r.inline_body(before, counted.results)[1:])
    return counted


def _peel_last(loop: LoopLike) -> None:
    """The last iteration is taped as it first runs, which is how Revolve reaches its optimum."""
    r, (axis,) = Rewriter.before(loop), axes_of(loop)
    trips = Index.of(emit_value(r, axis.trips))
    most = for_each(r, [trips - 1], loop.carried_inits)
    most.ops[0].attributes |= loop.discardable_attributes
    most.carry_on(run_iteration(most.b, loop, Index.of(most.counter), most.carried)[1])

    def last(b: Builder) -> list[Value]:
        return run_iteration(b, loop, trips - 1, most.results)[1]

    r.replace(loop, if_else(r, compare(r, "sgt", trips, 0), last, most.results))

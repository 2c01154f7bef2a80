"""How adjoints pass through the iterations of a reversed loop, and whether their order matters."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal, TypeVar, get_args

from pyopt.analysis.memory.aliasing import is_memref
from pyopt.analysis.memory.footprints import MemoryEffect
from pyopt.autodiff.analysis.activity import Activity, is_meeting
from pyopt.autodiff.analysis.primal_memory import PrimalMemory, summed_load
from pyopt.autodiff.marks import RACY, SERIAL, TAKES_ADJOINT, UNORDERED, copy_user_attributes
from pyopt.autodiff.shadows import is_table
from pyopt.autodiff.sweeps.reverse import ReverseSweep
from pyopt.build.reductions import add_sum
from pyopt.build.values import zeros_like
from pyopt.dialects import affine, memref, scf
from pyopt.dialects.enzyme.checkpointing import CHECKPOINTING
from pyopt.ir import (
    ANY_TENSOR,
    FREE,
    INDEX,
    READ,
    Block,
    Builder,
    LoadLike,
    LoopLike,
    NoEffect,
    Operation,
    ParallelLike,
    Region,
    StoreLike,
    Terminator,
    Value,
)
from pyopt.ir.carried import append_operands, carry, set_inits
from pyopt.ir.declarations.loops import is_counted
from pyopt.ir.declarations.structured import IfLike

LoopT = TypeVar("LoopT", bound=LoopLike)
ShadowUse = Literal["adds", "reads", "changes"]


def empty_like(loop: LoopT, b: Builder) -> LoopT:
    """A new loop with the same bounds, which does and carries nothing."""
    body = Block([INDEX] * len(loop.induction_vars))
    inherent = {key: value for key, value in loop.attributes.items() if key in loop.schema.inherent}
    twin = loop.create(loop.operands, (), inherent, [Region(body)])
    copy_user_attributes(loop, twin)
    if isinstance(twin, affine.ParallelOp):
        twin.reductions = ()
    else:
        set_inits(twin, ())
    body.insert(type(loop.body.terminator).build())
    return b.insert(twin)


def carry_adjoints(
    sweep: ReverseSweep,
    loop: LoopLike,
    mirror: LoopLike,
    reverse_body: Callable[[], None],
    step: tuple[Sequence[Value], Sequence[Value]] | None = None,
    settled: Sequence[Value] = (),
) -> bool:
    """Fills `mirror`, which must hand each adjoint of `loop` from one iteration to the next.

    `step` is what an iteration takes and yields, if that is not as in `loop`. An adjoint that
    comes out as it went in, as that of a sum does, is not carried. Says whether any other is.
    The caller sees to the adjoints of the results in `settled`.
    """
    taken, yielded = step or (loop.iter_args, loop.body.terminator.operands)
    positions = sweep.positions(loop.iter_args, loop.results)
    carried = [(lane, at) for lane, at in positions if loop.results[at] not in settled]
    captured = sweep.captured_slots(loop)
    outer = [*((lane, loop.results[at]) for lane, at in carried), *captured]
    inits = [lane.take(value) for lane, value in outer]
    stand_ins = Block(value.type for _, value in outer).arguments
    with sweep.inside(mirror.body):
        targets = [*((lane, yielded[at]) for lane, at in carried), *captured]
        for (lane, value), stand_in in reversed(list(zip(targets, stand_ins, strict=True))):
            lane.add(value, stand_in)
        reverse_body()
        sources = [*((lane, taken[at]) for lane, at in carried), *captured]
        outcomes = [lane.take(value) for lane, value in sources]
    finals = [*((lane, loop.carried_inits[at]) for lane, at in carried), *captured]
    is_chained, before = False, Builder.before(mirror)
    results: list[Value | None] = []
    for number, (init, stand_in) in enumerate(zip(inits, stand_ins, strict=True)):
        outcome = outcomes[number]
        is_idle = outcome is None and init is None
        if outcome is stand_in or is_idle:
            replacement, result = init or zeros_like(before, outer[number][1]), init
        else:
            start = init or zeros_like(before, outer[number][1])
            replacement, result = carry(mirror, start)
            end = Builder.before_end(mirror.body)
            following = outcome or zeros_like(end, sources[number][1])
            append_operands(mirror.body.terminator, [following])
            is_chained |= number < len(carried)
        stand_in.replace_uses_with(replacement)
        outcomes = [replacement if other is stand_in else other for other in outcomes]
        results.append(result)
    for (lane, value), adjoint in zip(finals, results, strict=True):
        lane.add(value, adjoint)
    return is_chained


def sum_adjoints(
    sweep: ReverseSweep, loop: ParallelLike, mirror: ParallelLike, reverse_body: Callable[[], None]
) -> None:
    """Fills `mirror`, which must sum what each iteration adds to the adjoints from outside."""
    if RACY in loop.attributes:
        mirror.attributes[SERIAL] = loop.attributes[RACY]
    if UNORDERED in loop.attributes:
        mirror.attributes[UNORDERED] = loop.attributes[UNORDERED]
    captured = sweep.captured_slots(loop)
    before = [lane.take(value) for lane, value in captured]
    seeds = [(lane, at, lane.take(loop.results[at])) for lane, at in sweep.positions(loop.results)]
    with sweep.inside(mirror.body):
        for lane, at, seed in seeds:
            lane.add(loop.body.terminator.operands[at], seed)
        reverse_body()
        terms = [lane.take(value) for lane, value in captured]
    for (lane, value), old, term in zip(captured, before, terms, strict=True):
        lane.add(value, old)
        lane.add(value, term and add_sum(mirror, term, sweep.flags))
    if isinstance(loop, scf.ParallelOp):
        for lane, at, seed in seeds:
            lane.add(loop.init_vals[at], seed)


def shadow_uses(
    loop: Operation, memory: PrimalMemory, activity: Activity
) -> list[tuple[MemoryEffect, ShadowUse]]:
    """What the reverse of each active access in `loop` does to the shadow."""
    accesses = [
        access
        for access in memory.under(loop)
        if access.kind is not FREE
        and (access.memref in activity if access.memref else activity.reaches_memory(access.op))
        and activity.is_active(access.op)
    ]
    updates: dict[Operation, None] = {}
    for op in (access.op for access in accesses):
        if (old := summed_load(op, memory.aliases)) is not None:
            updates |= dict.fromkeys((op, old))
        elif isinstance(op, memref.AtomicRMWOp) and TAKES_ADJOINT not in op.attributes:
            updates[op] = None
    return [
        (access, "reads" if access.op in updates else "adds" if access.kind is READ else "changes")
        for access in accesses
    ]


def is_order_free(loop: LoopLike, sweep: ReverseSweep) -> bool:
    """Whether the iterations' work on shadows commutes."""
    memory, activity = sweep.memory, sweep.context.activity
    if any(argument in activity for argument in filter(is_memref, loop.iter_args)):
        return False
    # At a meeting, an iteration may take over from an earlier one of another thread.
    if any(CHECKPOINTING in op.attributes or is_meeting(op) for op in loop.walk()):
        return False
    uses = shadow_uses(loop, memory, activity)
    if any(access.memref is None for access, _ in uses):
        return False
    adds, reads, changes = ([a for a, how in uses if how == use] for use in get_args(ShadowUse))
    others = [access for access, how in uses if how != "changes"]
    return all(
        any(access.memref and memory.is_scratch(loop, access.memref) for access in pair)
        for firsts, seconds in ((others, changes), (changes, changes), (adds, reads))
        if firsts and seconds
        for pair in memory.meetings_across(loop, firsts, seconds)
    )


def is_plain(loop: Operation) -> bool:
    """Whether reversing it leaves the primal code as it is, so that another way may be tried."""
    on_memory = LoadLike | StoreLike | memref.AllocLikeOp | memref.DeallocOp
    kinds = NoEffect | Terminator | IfLike | on_memory
    return all(
        (isinstance(op, kinds) or is_counted(op))
        and CHECKPOINTING not in op.attributes
        and not any(isinstance(type_, ANY_TENSOR) for type_ in op.result_types)
        and not any(map(is_table, op.operands))
        for op in loop.walk()
    )

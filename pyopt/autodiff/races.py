"""Finds the reads that iterations of a parallel loop share, since their adjoints are writes."""

from __future__ import annotations

from itertools import combinations_with_replacement

from pyopt.autodiff.building import captured_values, is_memref
from pyopt.autodiff.context import Context
from pyopt.autodiff.counters import ParallelLoop
from pyopt.autodiff.footprints import Access
from pyopt.autodiff.iterations import shadow_uses
from pyopt.autodiff.marks import ATOMIC, RACY
from pyopt.autodiff.memory import Memory
from pyopt.dialects import affine, memref
from pyopt.ir import UNIT, FloatType, LoadLike, Operation


def mark_races(context: Context) -> None:
    """Makes their additions atomic, or else marks the loop as one whose reverse is not parallel.

    Optimized code takes the second way: an atomic addition costs more than threads gain, and the
    scheduler can still give each thread a sum of its own.
    """
    function, activity = context.function, context.activity
    loops = [
        op for op in function.walk() if isinstance(op, ParallelLoop) and activity.is_active(op)
    ]
    if not loops and not context.request.atomic_add:
        return
    memory = Memory(function.body.entry, function.body.entry.ops, context.callees)
    for loop in loops:
        racing = _racing(loop, memory, context)
        sums = [v for v in captured_values(loop) if v in activity and not is_memref(v)]
        has_plain_sums = all(isinstance(value.type, FloatType) for value in sums)
        wants_atomics = not context.library.options.opt_level and all(map(_is_scalar_load, racing))
        if not has_plain_sums or (racing and not wants_atomics):
            loop.attributes[RACY] = UNIT
        else:
            for op in racing:
                op.attributes[ATOMIC] = UNIT
    for load in function.find(LoadLike) if context.request.atomic_add else ():
        if activity.is_active(load) and not memory.aliases.is_local(load.accessed_memref):
            load.attributes[ATOMIC] = UNIT


def _racing(loop: Operation, memory: Memory, context: Context) -> list[Operation]:
    uses = shadow_uses(loop, memory, context.activity)
    adding: list[Access] = [access for access, how in uses if how == "adds"]
    racing: dict[Operation, None] = {}
    for first, second in combinations_with_replacement(adding, 2):
        is_known = first.op in racing and second.op in racing
        if not is_known and memory.meet_across(loop, first, second):
            racing |= dict.fromkeys((first.op, second.op))
    return list(racing)


def _is_scalar_load(op: Operation) -> bool:
    return isinstance(op, affine.LoadOp | memref.LoadOp) and isinstance(op.result.type, FloatType)

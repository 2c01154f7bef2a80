"""Finds the reads that iterations of a parallel loop share, since their adjoints are writes."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.analysis.memory.aliasing import is_memref
from pyopt.analysis.memory.footprints import Footprints, MemoryEffect
from pyopt.autodiff.analysis.iterations import is_plain, shadow_uses
from pyopt.autodiff.analysis.primal_memory import PrimalMemory
from pyopt.autodiff.context import Context
from pyopt.autodiff.marks import ATOMIC, RACY, UNORDERED, is_inactive
from pyopt.dialects import arith, func
from pyopt.ir import (
    I64,
    READ,
    UNIT,
    WRITE,
    ComplexType,
    FloatType,
    IndexedAccess,
    IntegerAttr,
    Operation,
    ParallelLike,
    VectorType,
    element_type,
)
from pyopt.ir.nesting import captured_values

Race = tuple[MemoryEffect, MemoryEffect]

# Blocks of iterations that keep their distance are this long, and long ones leave threads idle.
_DISTANCES = (4, 16, 64)


def mark_races(context: Context) -> None:
    """Marks each parallel loop, or its reads, with the way in which its reverse avoids a race."""
    function, activity = context.function, context.activity
    loops = [
        op for op in function.walk() if isinstance(op, ParallelLike) and activity.is_active(op)
    ]
    if not loops and not context.request.atomic_add:
        return
    memory = PrimalMemory(function.body.entry, function.body.entry.ops, context.callees)
    for loop in loops:
        sums = [v for v in captured_values(loop) if v in activity and not is_memref(v)]
        if not all(isinstance(value.type, FloatType | ComplexType) for value in sums):
            loop.attributes[RACY] = UNIT
        elif races := _races(loop, memory, context):
            _avoid(loop, races, context)
    # Threads of a kernel may all store one result, whose adjoint only one of them must take.
    shared_kinds = (READ, WRITE) if context.request.in_kernel else (READ,)
    for op, kind, buffer, _ in memory.accesses if context.request.atomic_add else ():
        is_shared = (
            kind in shared_kinds and buffer is not None and not memory.aliases.is_local(buffer)
        )
        if is_shared and activity.is_active(op):
            op.attributes[ATOMIC] = UNIT


def _races(loop: Operation, memory: PrimalMemory, context: Context) -> list[Race]:
    adding = [a for a, how in shadow_uses(loop, memory, context.activity) if how == "adds"]
    return list(memory.meetings_across(loop, adding, adding))


def _has_threads(loop: Operation, context: Context) -> bool:
    """Whether it is optimized for threads, which only an outermost parallel loop gets."""
    options = context.library.options
    is_nested = any(isinstance(parent, ParallelLike) for parent in loop.ancestors())
    return options.opt_level > 0 and options.threads != 1 and not is_nested


def _avoid(loop: ParallelLike, races: Sequence[Race], context: Context) -> None:
    """Optimized code takes atomic additions last, as each costs more than a few threads gain."""
    level, has_threads = context.library.options.opt_level, _has_threads(loop, context)
    reads = list(dict.fromkeys(access for race in races for access in race))
    if has_threads and (distance := _safe_distance(loop, races)) is not None:
        loop.attributes[RACY] = IntegerAttr(I64, distance)
    elif has_threads and level >= 3 and _suits_the_scheduler(loop, reads):
        loop.attributes[RACY] = UNIT
        for op in (loop, *(read.op for read in reads)):
            op.attributes[UNORDERED] = UNIT
    elif (has_threads or not level) and all(_has_atomics(read.op, context) for read in reads):
        for read in reads:
            read.op.attributes[ATOMIC] = UNIT
    else:
        loop.attributes[RACY] = UNIT


def _safe_distance(loop: ParallelLike, races: Sequence[Race]) -> int | None:
    """One along the first axis from which on no two iterations meet."""
    has_only_sums = all(combiner is arith.AddFOp for combiner in loop.combiners)
    footprints = Footprints(loop.block)
    for distance in _DISTANCES if has_only_sums else ():
        if not any(footprints.may_meet_apart(*race, loop, distance) for race in races):
            return distance
    return None


def _suits_the_scheduler(loop: ParallelLike, reads: Sequence[MemoryEffect]) -> bool:
    """It can give each thread a copy of a shadow, and test at run time for buffers that overlap."""
    types = (type_ for op in loop.walk() for type_ in op.result_types)
    is_scalar = not any(isinstance(type_, VectorType) for type_ in types)
    return is_scalar and is_plain(loop) and all(map(Footprints(loop.block).is_affine, reads))


def _has_atomics(op: Operation, context: Context) -> bool:
    """Whether the adjoint of `op` can make all its additions atomic."""
    if not isinstance(op, func.CallOp):
        return isinstance(op, IndexedAccess) and _is_in_numbers(op)
    callees = context.callees
    functions = (f for f in callees.reachable(op) if not is_inactive(f))
    accesses = (inner for inner in callees.ops_run_by(op) if isinstance(inner, IndexedAccess))
    has_rules = any(callees.has_own_rule(function, "reverse") for function in functions)
    return not has_rules and all(map(_is_in_numbers, accesses))


def _is_in_numbers(op: IndexedAccess) -> bool:
    is_scalable = any(isinstance(t, VectorType) and t.scalable_dims for t in op.result_types)
    return not is_scalable and not isinstance(element_type(op.accessed_memref.type), VectorType)

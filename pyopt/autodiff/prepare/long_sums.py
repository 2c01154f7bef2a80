"""The reads of 16-bit memory whose adjoints add many terms to one element of its shadow."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import accumulate
from math import inf
from operator import mul
from typing import NamedTuple

from pyopt.analysis.memory.aliasing import is_memref
from pyopt.analysis.memory.footprints import MemoryEffect
from pyopt.autodiff.analysis.activity import Activity
from pyopt.autodiff.analysis.callees import Callees
from pyopt.autodiff.analysis.iterations import shadow_uses
from pyopt.autodiff.analysis.primal_memory import PrimalMemory
from pyopt.autodiff.boxes import buffer_of
from pyopt.autodiff.prepare.halves import ADVICE, SUMS_IN_16_BITS, is_half, wide_buffers
from pyopt.dialects import func, linalg, memref, scf
from pyopt.dialects.arrays import cast_to
from pyopt.dialects.memref.layouts import are_cast_compatible
from pyopt.ir import BF16, F16, Builder, LoopLike, MemRefType, Operation, Value
from pyopt.ir.nesting import path_to

_MOST_TERMS = 16  # with no more, a sum loses only its last bits


class LongSum(NamedTuple):
    read: Operation
    buffer: Value
    # The ops that hold all its terms, the outermost first, and in which the buffer is constant.
    scopes: list[Operation]


def long_sums(function: func.FuncOp, activity: Activity, callees: Callees) -> Iterator[LongSum]:
    entry = function.body.entry
    memory = PrimalMemory(entry, entry.ops, callees)
    uses = (use for op in entry.ops for use in shadow_uses(op, memory, activity))
    for access in (access for access, how in uses if how == "adds"):
        given = [access.memref] if access.memref else filter(is_memref, access.op.operands)
        for buffer in (value for value in given if is_half(value) and value in activity):
            path = [*path_to(access.op.block, entry), access.op]
            counts = (_terms(access._replace(memref=buffer), op, memory, callees) for op in path)
            totals = enumerate(accumulate(counts, mul), 1)
            if depth := next((depth for depth, total in totals if total > _MOST_TERMS), 0):
                outer = (op for op in path[:depth] if not op.defines_inside(buffer))
                scopes = [op for op in outer if not memory.writes_in(op, buffer)]
                yield LongSum(access.op, buffer, scopes)


def _terms(read: MemoryEffect, op: Operation, memory: PrimalMemory, callees: Callees) -> float:
    """How often `op`, which is `read` or stands around it, may repeat it on one element."""
    assert read.memref is not None
    if isinstance(op, LoopLike | scf.WhileOp) and any(memory.meetings_across(op, [read], [read])):
        return (isinstance(op, LoopLike) and op.constant_trip_count) or inf
    if isinstance(op, linalg.StructuredOp):
        maps = (m for m, v in zip(op.indexing_maps, op.inputs, strict=False) if v is read.memref)
        is_pointwise = all(len(m.dim_positions or ()) == op.num_loops for m in maps)
        return 1 if is_pointwise and op is read.op else inf
    if isinstance(op, func.CallOp):
        return inf if callees.is_differentiated(op, "reverse") else 1
    is_kernel = op.dialect == "gpu" and op is not read.op
    return inf if is_kernel and not memory.is_private(op, read.memref) else 1


def spare_long_sums(
    function: func.FuncOp, analyse: Callable[[], Activity], callees: Callees
) -> None:
    """Those in a shadow that cannot become f32 go to that of a copy, or are an error."""

    def remaining(activity: Activity) -> list[LongSum]:
        wide = wide_buffers(function, activity, callees)
        return [s for s in long_sums(function, activity, callees) if s.buffer not in wide]

    activity, copies = analyse(), dict[tuple[Operation, Value], Value]()
    for call in function.find(func.CallOp):
        used = callees.mutable_globals(call) if callees.is_differentiated(call, "reverse") else ()
        for named in (g for g in used if g.type.element in (F16, BF16) and g.sym_name in activity):
            raise call.error(f"{SUMS_IN_16_BITS}; pass @{named.sym_name} to it as an argument")
    is_on_host = not any(op.dialect == "gpu" for op in function.walk())
    for read, buffer, scopes in (found := remaining(activity)):
        if is_on_host and scopes and isinstance(buffer.type, MemRefType):
            if (key := (scopes[0], buffer)) not in copies:
                copies[key] = buffer_of(Builder.before(scopes[0]), buffer)
                Builder.after(scopes[0]).insert(memref.DeallocOp(copies[key]))
            copy = copies[key]
            if not isinstance(read, func.CallOp):
                read.replace_operand(buffer, copy)
            elif are_cast_compatible(copy.type, buffer.type):
                read.replace_operand(buffer, cast_to(Builder.before(read), copy, buffer.type))
    for read, _, _ in remaining(analyse()) if found else ():
        raise read.error(f"{SUMS_IN_16_BITS}; {ADVICE}")

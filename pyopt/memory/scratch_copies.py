"""Spells out the copies of local buffers inside loops, so that those loops can be analysed."""

from __future__ import annotations

from pyopt.analysis.index import sizes_of
from pyopt.build.control import ForNest
from pyopt.build.indices import emit_all
from pyopt.dialects import memref
from pyopt.ir import Builder, IndexedAccess, LoopLike, MemRefType, Operation, Value
from pyopt.passes import CompileOptions, register_pass

_PLAIN_USERS = (IndexedAccess, memref.CopyOp, memref.DimOp, memref.DeallocOp)


@register_pass("convert-scratch-copies-to-loops")
def convert_scratch_copies(root: Operation, options: CompileOptions) -> None:
    """Inside a loop, replace a memref.copy to or from a local buffer by loops."""
    for op in root.find(memref.CopyOp):
        if scratch := _scratch_of(op):
            b = Builder.before(op)
            nest = ForNest(b, [(0, size, 1) for size in emit_all(b, sizes_of(scratch))])
            element = nest.b.value(memref.LoadOp(op.source, nest.counters))
            nest.b.insert(memref.StoreOp(element, op.target, nest.counters))
            op.erase()


def _scratch_of(op: Operation) -> Value | None:
    """The side of such a copy that has no views, and so overlaps nothing."""
    if not isinstance(op, memref.CopyOp) or not op.enclosing(LoopLike):
        return None
    if not all(isinstance(type_, MemRefType) for type_ in op.operand_types):
        return None
    local = (buffer for buffer in op.operands if buffer.defined_by(memref.AllocLikeOp))
    return next((b for b in local if all(isinstance(u, _PLAIN_USERS) for u in b.users)), None)

"""The canonicalizations of gpu ops that need alias analysis."""

from __future__ import annotations

from pyopt.analysis.memory.aliasing import (
    Aliases,
    Origin,
    must_alias,
    origin_of,
    underlying,
    viewed_value,
)
from pyopt.dialects import gpu, memref
from pyopt.ir import FREE, Effect, Operation, Rewriter, Value, canonicalizes

_Free = gpu.DeallocOp | memref.DeallocOp


@canonicalizes(gpu.MemcpyOp)
def erase_copy_onto_itself(op: gpu.MemcpyOp, rewriter: Rewriter) -> bool:
    if not must_alias(op.dst, op.src):
        return False
    op.erase_keeping_order(rewriter)
    return True


@canonicalizes(gpu.MemcpyOp, gpu.MemsetOp)
def erase_unread_write(op: gpu.MemcpyOp | gpu.MemsetOp, rewriter: Rewriter) -> bool:
    """A write to a local allocation that is otherwise only written so, or freed."""
    if not _is_never_read(underlying(op.dst)):
        return False
    op.erase_keeping_order(rewriter)
    return True


@canonicalizes(gpu.AllocOp, gpu.DeallocOp)
def erase_unused_allocation(op: gpu.AllocOp | gpu.DeallocOp, rewriter: Rewriter) -> bool:
    """One that is only freed, whether directly or through views."""
    allocation = underlying(op.memref).defining_op
    if not isinstance(allocation, gpu.AllocOp | memref.AllocOp):
        return False
    unused: list[Operation] = [allocation]
    for maker in unused:  # grows as it goes
        if not isinstance(maker, _Free):
            users = maker.result.users
            if not all(isinstance(user, _Free) or _is_view(user, maker.result) for user in users):
                return False
            unused += users
    for each in reversed(unused):
        if isinstance(each, gpu.AsyncOp):
            each.erase_keeping_order(rewriter)
        else:
            rewriter.erase(each)
    return True


def _is_view(user: Operation, source: Value) -> bool:
    return len(user.results) == 1 and viewed_value(user.result) is source and not user.effects()


def _is_never_read(root: Value) -> bool:
    if origin_of(root) is not Origin.ALLOCATION:
        return False
    return all(
        _ignores_contents(user, view) for view in Aliases().views(root) for user in view.users
    )


def _ignores_contents(user: Operation, view: Value) -> bool:
    if isinstance(user, gpu.MemcpyOp):
        return user.src is not view
    if isinstance(user, memref.DimOp):
        return True
    if isinstance(user, gpu.MemsetOp):
        return user.value is not view
    only_frees = isinstance(user, gpu.DeallocOp) or list(user.effects()) == [Effect(FREE, view)]
    return only_frees or _is_view(user, view)

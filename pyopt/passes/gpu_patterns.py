"""The canonicalizations of gpu ops that need alias analysis."""

from __future__ import annotations

from pyopt.analysis.aliasing import Aliases, Origin, must_alias, origin_of, underlying, viewed_value
from pyopt.dialects import gpu, memref
from pyopt.ir import FREE, Effect, Operation, Rewriter, Value, canonicalizes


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


@canonicalizes(gpu.AllocOp)
def erase_unused_allocation(op: gpu.AllocOp, rewriter: Rewriter) -> bool:
    frees = [user for user in op.memref.users if isinstance(user, gpu.DeallocOp)]
    if len(frees) < len(op.memref.users):
        return False
    for unused in (*frees, op):
        unused.erase_keeping_order(rewriter)
    return True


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
    is_view = bool(user.results) and viewed_value(user.result) is view and not user.effects()
    only_frees = isinstance(user, gpu.DeallocOp) or list(user.effects()) == [Effect(FREE, view)]
    return is_view or only_frees

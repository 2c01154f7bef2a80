"""Canonicalization patterns of the gpu dialect."""

from __future__ import annotations

from pyopt.dialects import arith, gpu, memref
from pyopt.ir import INDEX, IntegerAttr, MemRefType, Rewriter, Value, canonicalizes, constant_int


def _waits_for_nothing(token: Value) -> bool:
    wait = token.defined_by(gpu.WaitOp)
    return wait is not None and not wait.async_dependencies


@canonicalizes(gpu.WaitOp)
def erase_needless_wait(op: gpu.WaitOp, rewriter: Rewriter) -> bool:
    count = len(op.async_dependencies)
    if count == 0 if op.token is None else count == 1 or not op.token.users:
        op.erase_keeping_order(rewriter)
        return True
    return False


@canonicalizes(gpu.WaitOp)
def drop_finished_dependencies(op: gpu.WaitOp, rewriter: Rewriter) -> bool:
    kept = [token for token in dict.fromkeys(op.operands) if not _waits_for_nothing(token)]
    if len(kept) == len(op.operands):
        return False
    with rewriter.modifying(op):
        op.async_dependencies = kept
    return True


@canonicalizes(gpu.BarrierOp)
def merge_barriers(op: gpu.BarrierOp, rewriter: Rewriter) -> bool:
    if not isinstance(op.next, gpu.BarrierOp):
        return False
    rewriter.erase(op)
    return True


@canonicalizes(gpu.LaunchOp)
def position_on_unit_axis(op: gpu.LaunchOp, rewriter: Rewriter) -> bool:
    """Along an axis of extent 1, every position is 0."""
    pairs = zip(op.block_ids + op.thread_ids, op.grid_size + op.block_size, strict=True)
    known = [position for position, size in pairs if position.users and constant_int(size) == 1]
    if known:
        zero = rewriter.at_start(op.entry).value(arith.ConstantOp(IntegerAttr(INDEX, 0)))
        for position in known:
            rewriter.replace_uses(position, zero)
    return bool(known)


@canonicalizes(gpu.AllocOp)
def forward_sizes(op: gpu.AllocOp, rewriter: Rewriter) -> bool:
    """`memref.dim` of the buffer is the size that it was given."""
    sizes = dict(zip(op.memref.type_as(MemRefType).dynamic_dims, op.dynamic_sizes, strict=True))
    for user in op.memref.users:
        if isinstance(user, memref.DimOp) and (axis := constant_int(user.index)) in sizes:
            rewriter.replace(user, sizes[axis])
            return True
    return False

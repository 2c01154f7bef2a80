"""Patterns on vector reads and writes."""

from __future__ import annotations

from pyopt.dialects import vector
from pyopt.dialects.vector import dims_of
from pyopt.dialects.vector.folds.constants import uniform_truth
from pyopt.dialects.vector.folds.memory import earlier_writes, is_unconditional, same_window
from pyopt.ir import DenseElementsAttr, MemRefType, Rewriter, Value, canonicalizes, constant_value


@canonicalizes(vector.Masked)
def drop_masked_off_access(op: vector.Masked, rewriter: Rewriter) -> bool:
    if uniform_truth(op.mask) is not False:
        return False
    if isinstance(op, vector.MaskedLoadOp | vector.GatherOp | vector.ExpandLoadOp):
        rewriter.replace(op, op.pass_thru)
    else:
        rewriter.replace(op, [op.base] * len(op.results))
    return True


def _holds_rows(op: vector.MemoryOp) -> bool:
    base = op.base.type
    return (
        isinstance(base, MemRefType)
        and base.rank >= op.vector_type.rank
        and vector.has_contiguous_rows(base)
    )


@canonicalizes(vector.MaskedLoadOp, vector.MaskedStoreOp)
def drop_full_mask(op: vector.MaskedLoadOp | vector.MaskedStoreOp, rewriter: Rewriter) -> bool:
    if not uniform_truth(op.mask) or not _holds_rows(op):
        return False
    if isinstance(op, vector.MaskedLoadOp):
        rewriter.replace(
            op, vector.LoadOp(op.result.type, op.base, op.indices, alignment=op.alignment)
        )
    else:
        rewriter.replace(
            op, vector.StoreOp(op.value_to_store, op.base, op.indices, alignment=op.alignment)
        )
    return True


def _counts_from_zero(indices: Value) -> bool:
    constant, shape = constant_value(indices), vector.shape_of(indices)
    if isinstance(constant, DenseElementsAttr) and shape == (len(constant.data),):
        return (
            list(constant.data) == list(range(shape[0]))
            and not vector.type_of(indices).scalable_dims
        )
    return isinstance(indices.defining_op, vector.StepOp)


@canonicalizes(vector.GatherOp, vector.ScatterOp)
def access_consecutive_elements(op: vector.GatherOp | vector.ScatterOp, rewriter: Rewriter) -> bool:
    if not _counts_from_zero(op.indices) or not _holds_rows(op):
        return False
    masked = vector.MaskedLoadOp if isinstance(op, vector.GatherOp) else vector.MaskedStoreOp
    rewriter.replace(op, masked(op.base, op.offsets, op.mask, op.operands[-1]))
    return True


@canonicalizes(vector.TransferWriteOp)
def skip_overwritten_write(op: vector.TransferWriteOp, rewriter: Rewriter) -> bool:
    later = op
    for write in earlier_writes(op):
        if same_window(write, op) and op.mask in (None, write.mask):
            with rewriter.modifying(later):
                later.base = write.base
            return True
        if not write.result.has_one_use:  # another user would see the write go missing
            break
        later = write
    return False


@canonicalizes(vector.TransferReadOp)
def rearrange_written_vector(op: vector.TransferReadOp, rewriter: Rewriter) -> bool:
    """Reading all of a window back under another permutation is a broadcast and a transpose."""
    write = op.base.defined_by(vector.TransferWriteOp)
    if (
        write is None
        or write.indices != op.indices
        or op.mask is not None
        or not is_unconditional(write)
    ):
        return False
    if any(transfer.vector_type.element is not op.base_type.element for transfer in (op, write)):
        return False
    read_dims, dims = op.base_dims, dims_of(op.vector_type)
    written = dict(zip(write.base_dims, dims_of(write.vector_type), strict=True))
    read = dict(zip(read_dims, dims, strict=True))
    # Along any other dimension the write covered one element.
    expected: dict[int | None, vector.Dim] = {d: vector.Dim(1) for d in read if d is not None}
    expected |= written
    if any(read.get(along) != dim for along, dim in expected.items()):
        return False
    order = [dim for dim, along in enumerate(read_dims) if along not in written]
    order += map(read_dims.index, write.base_dims)
    widened = vector.vector_of([dims[dim] for dim in order], op.vector_type.element)
    broadcast = rewriter.value(vector.BroadcastOp(write.value_to_store, widened))
    rewriter.replace(
        op, vector.TransposeOp(broadcast, [order.index(dim) for dim in range(len(dims))])
    )
    return True

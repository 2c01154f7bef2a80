"""Bufferization of the ops that stand between tensors and memrefs."""

from __future__ import annotations

from pyopt.build.buffers import as_type, copy_of
from pyopt.dialects import bufferization, memref, tensor
from pyopt.dialects.arrays import cast_to, sizes_for
from pyopt.dialects.tensor.sizes import whole_slice
from pyopt.ir import ANY_MEMREF, MemRefType, Rewriter, TensorType
from pyopt.memory.buffer_types import buffer_type
from pyopt.memory.bufferize.rules import Use, bufferizers, decompositions, operand_uses

operand_uses.add(bufferization.ToBufferOp, lambda op, index: Use.TAKE)


@bufferizers(bufferization.AllocTensorOp)
def allocate(op: bufferization.AllocTensorOp, rewriter: Rewriter) -> None:
    if op.copy is None:
        type_ = buffer_type(op.result.type, op.memory_space)
        rewriter.replace(op, memref.AllocOp(type_, op.dynamic_sizes))
    else:
        assert isinstance(op.copy.type, ANY_MEMREF)
        type_ = buffer_type(op.result.type, op.memory_space or op.copy.type.memory_space)
        rewriter.replace(op, copy_of(rewriter, op.copy, type_))


def lends_buffer(op: bufferization.ToTensorOp) -> bool:
    """Whether the tensor lives in the op's memref, and not in a copy."""
    type_ = op.buffer.type
    return op.restrict and isinstance(type_, MemRefType) and type_.strided_layout is not None


@bufferizers(bufferization.ToTensorOp)
def lend_or_copy(op: bufferization.ToTensorOp, rewriter: Rewriter) -> None:
    rewriter.replace(op, op.buffer if lends_buffer(op) else copy_of(rewriter, op.buffer))


@bufferizers(bufferization.ToBufferOp)
def expose_buffer(op: bufferization.ToBufferOp, rewriter: Rewriter) -> None:
    rewriter.replace(op, as_type(rewriter, op.tensor, op.result.type))


@decompositions(bufferization.MaterializeInDestinationOp)
def insert_as_whole_slice(op: bufferization.MaterializeInDestinationOp, rewriter: Rewriter) -> bool:
    if not op.results:
        return False
    whole = cast_to(rewriter, op.source, op.dest.type)
    if isinstance(type_ := op.dest.type, TensorType):
        slice_ = whole_slice(rewriter, op.dest)
        slice_ = slice_._replace(sizes=sizes_for(rewriter, type_, slice_.sizes))
        whole = rewriter.value(tensor.InsertSliceOp(whole, op.dest, slice_))
    rewriter.replace(op, whole)
    return True


operand_uses.add(bufferization.MaterializeInDestinationOp, lambda op, index: Use.READ)


@bufferizers(bufferization.MaterializeInDestinationOp)
def copy_into_memref(op: bufferization.MaterializeInDestinationOp, rewriter: Rewriter) -> None:
    if op.source is not op.dest:
        rewriter.insert(memref.CopyOp(op.source, op.dest))
    rewriter.erase(op)

"""Canonicalization patterns of the bufferization dialect."""

from __future__ import annotations

from pyopt.dialects import bufferization, memref, tensor
from pyopt.dialects.slices import with_constants
from pyopt.dialects.tensor.patterns.common import replace_with_cast
from pyopt.ir import Rewriter, TensorType, canonicalizes, join_mixed, split_mixed


def _size_queries(op: bufferization.AllocTensorOp | bufferization.ToTensorOp) -> list[tensor.DimOp]:
    return [user for user in op.result.users if isinstance(user, tensor.DimOp)]


@canonicalizes(bufferization.AllocTensorOp)
def move_constant_sizes_into_type(op: bufferization.AllocTensorOp, rewriter: Rewriter) -> bool:
    if op.copy is not None:
        return False
    type_ = op.result.type_as(TensorType)
    shape, dynamic = split_mixed(with_constants(join_mixed(type_.shape, op.dynamic_sizes)))
    if shape == type_.shape:
        return False
    new = op.recreate(op.operands, [type_.replace(shape=shape)])
    new.dynamic_sizes = dynamic
    return replace_with_cast(op, new, rewriter)


@canonicalizes(bufferization.AllocTensorOp)
def sizes_of_allocation(op: bufferization.AllocTensorOp, rewriter: Rewriter) -> bool:
    changed = False
    for query in _size_queries(op):
        dynamic = op.result.type_as(TensorType).dynamic_dims if op.copy is None else ()
        if op.copy is not None:
            rewriter.replace(query, tensor.DimOp(op.copy, query.index))
        elif query.dimension in dynamic:
            rewriter.replace(query, op.dynamic_sizes[dynamic.index(query.dimension)])
        else:
            continue
        changed = True
    return changed


@canonicalizes(bufferization.ToTensorOp)
def sizes_of_buffer(op: bufferization.ToTensorOp, rewriter: Rewriter) -> bool:
    queries = _size_queries(op)
    for query in queries:
        rewriter.replace(query, memref.DimOp(op.buffer, query.index))
    return bool(queries)


@canonicalizes(bufferization.CloneOp)
def reuse_buffer_that_is_freed_next(op: bufferization.CloneOp, rewriter: Rewriter) -> bool:
    free = op.next
    if not isinstance(free, memref.DeallocOp) or free.memref is not op.input:
        return False
    if op.input.type is not op.result.type:
        return False
    rewriter.erase(free)
    rewriter.replace(op, op.input)
    return True

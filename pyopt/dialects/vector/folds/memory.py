"""Folds of vector reads and writes."""

from __future__ import annotations

from collections.abc import Iterator

from pyopt.dialects import memref, tensor, vector
from pyopt.dialects.vector.folds.constants import uniform_truth
from pyopt.ir import (
    CHANGED_IN_PLACE,
    FoldResult,
    MemRefType,
    Mixed,
    Operation,
    TensorType,
    as_static,
    constant_int,
    element_type,
    folds,
)


@folds(vector.ContiguousAccess, vector.TransferOp)
def skip_memref_cast(op: vector.MemoryOp) -> FoldResult:
    cast = op.base.defined_by(memref.CastOp)
    if cast is None or not isinstance(source := cast.source.type, MemRefType):
        return None
    if isinstance(op, vector.ContiguousAccess) and not vector.has_contiguous_rows(source):
        return None
    op.base = cast.source
    return CHANGED_IN_PLACE


@folds(vector.TransferReadOp)
def skip_tensor_cast(op: vector.TransferReadOp) -> FoldResult:
    cast = op.base.defined_by(tensor.CastOp)
    if cast is None or not isinstance(source := cast.operands[0].type, TensorType):
        return None
    if not {*source.dynamic_dims} <= {*op.base_type.dynamic_dims}:
        return None
    op.base = cast.operands[0]
    return CHANGED_IN_PLACE


@folds(vector.TransferOp)
def infer_in_bounds(op: vector.TransferOp) -> FoldResult:
    def fits(dim: int | None, extent: vector.Dim) -> bool:
        if dim is None:
            return True
        start, size = constant_int(op.indices[dim]), op.base_type.shape[dim]
        if start is None or size is None or extent.is_scalable:
            return False
        return 0 <= start <= size - extent.size

    proven = map(fits, op.base_dims, vector.dims_of(op.vector_type))
    in_bounds = tuple(known or new for known, new in zip(op.in_bounds, proven, strict=True))
    if in_bounds == op.in_bounds:
        return None
    op.in_bounds = in_bounds
    return CHANGED_IN_PLACE


@folds(vector.TransferOp)
def drop_full_mask(op: vector.TransferOp) -> FoldResult:
    if op.mask is None or not uniform_truth(op.mask):
        return None
    op.mask = None
    return CHANGED_IN_PLACE


def is_unconditional(op: vector.TransferOp) -> bool:
    return op.mask is None and all(op.in_bounds)


def same_window(a: vector.TransferOp, b: vector.TransferOp) -> bool:
    """Whether they address the same positions, with the same elements of their vectors."""
    same_start = list(map(as_static, a.indices)) == list(map(as_static, b.indices))
    return same_start and a.vector_type is b.vector_type and a.permutation_map is b.permutation_map


def _spans(op: vector.TransferOp) -> list[tuple[Mixed, int]]:
    extents = dict(zip(op.base_dims, op.vector_type.shape, strict=False))
    return [(as_static(start), extents.get(dim, 1)) for dim, start in enumerate(op.indices)]


def are_disjoint(a: vector.TransferOp, b: vector.TransferOp) -> bool:
    if any(
        op.vector_type.scalable_dims
        or op.vector_type.element is not element_type(op.base_type.element)
        for op in (a, b)
    ):
        return False
    return any(
        isinstance(first, int) and isinstance(second, int) and not -m < first - second < n
        for (first, m), (second, n) in zip(_spans(a), _spans(b), strict=True)
    )


def earlier_writes(op: vector.TransferOp) -> Iterator[vector.TransferWriteOp]:
    """The writes that made the tensor `op.base`, latest first, to the first that may overlap."""
    seen: set[Operation] = {op}
    write = op.base.defined_by(vector.TransferWriteOp)
    while write is not None and write not in seen:
        seen.add(write)
        yield write
        write = write.base.defined_by(vector.TransferWriteOp) if are_disjoint(write, op) else None


@folds(vector.TransferReadOp)
def forward_written_vector(op: vector.TransferReadOp) -> FoldResult:
    for write in earlier_writes(op):
        if same_window(write, op) and is_unconditional(write) and op.mask is None:
            return write.value_to_store
    return None


@folds(vector.TransferWriteOp)
def write_back_what_was_read(op: vector.TransferWriteOp) -> FoldResult:
    read = op.value_to_store.defined_by(vector.TransferReadOp)
    if read is None or not op.results or read.mask is not None or not same_window(read, op):
        return None
    if read.base is op.base:
        return op.base
    is_whole = _spans(op) == [(0, size) for size in op.base_type.shape]
    is_copy = is_whole and op.mask is None and op.vector_type.element is op.base_type.element
    return read.base if is_copy and read.base.type is op.base.type else None

"""Folds of the memref dialect."""

from __future__ import annotations

from pyopt.dialects import memref
from pyopt.dialects.memref.layouts import says_no_less
from pyopt.dialects.reshapes import ExpandingOp, ReassociativeOp
from pyopt.dialects.slices import without_dims
from pyopt.ir import (
    CHANGED_IN_PLACE,
    INDEX,
    AffineMap,
    FoldResult,
    IntegerAttr,
    MemRefType,
    Mixed,
    Operation,
    Value,
    as_static,
    constant_int,
    folds,
    join_mixed,
)

# The views whose base is that of their source.
_SAME_BASE = (
    memref.CastOp,
    memref.CollapseShapeOp,
    memref.ExpandShapeOp,
    memref.ReinterpretCastOp,
    memref.SubViewOp,
    memref.TransposeOp,
)


def ranked_cast_source(value: Value) -> Value | None:
    cast = value.defined_by(memref.CastOp)
    return cast.source if cast and isinstance(cast.source.type, MemRefType) else None


def better_typed_source(value: Value) -> Value | None:
    """What `value` is a cast of, if the cast only forgets."""
    source = ranked_cast_source(value)
    if source is None or not isinstance(value.type, MemRefType):
        return None
    return source if says_no_less(source.type_as(MemRefType), value.type) else None


def _bypass(op: Operation, index: int, source: Value | None) -> FoldResult:
    if source is None or source is op.operands[index]:
        return None
    op.set_operand(index, source)
    return CHANGED_IN_PLACE


@folds(memref.ElementAccessOp)
def access_before_cast(op: memref.ElementAccessOp) -> FoldResult:
    def innermost_stride(value: Value) -> tuple[int | None, ...]:
        layout = value.type_as(MemRefType).strided_layout
        return layout.strides[-1:] if layout else ()

    source = ranked_cast_source(op.memref)
    # A cast that promises contiguity is what lets a loop be vectorized.
    if source is None or innermost_stride(source) not in (innermost_stride(op.memref), (1,)):
        source = better_typed_source(op.memref)
    return _bypass(op, len(op.operands) - len(op.indices) - 1, source)


@folds(memref.DeallocOp, memref.RankOp)
def use_before_cast(op: Operation) -> FoldResult:
    return _bypass(op, 0, ranked_cast_source(op.operands[0]))


@folds(memref.ExtractStridedMetadataOp)
def describe_before_cast(op: memref.ExtractStridedMetadataOp) -> FoldResult:
    return _bypass(op, 0, better_typed_source(op.source))


@folds(memref.CopyOp)
def copy_before_cast(op: memref.CopyOp) -> FoldResult:
    for index, operand in enumerate(op.operands):
        if (source := better_typed_source(operand)) is not None:
            return _bypass(op, index, source)
    return None


@folds(memref.CastOp, memref.MemorySpaceCastOp)
def merge_casts(op: memref.CastOp | memref.MemorySpaceCastOp) -> FoldResult:
    if op.source.type is op.dest.type:
        return op.source
    if (inner := op.source.defined_by(type(op))) is None:
        return None
    if inner.source.type is op.dest.type:
        return inner.source
    if isinstance(op, memref.CastOp) and not memref.are_cast_compatible(
        inner.source.type, op.dest.type
    ):
        return None
    return _bypass(op, 0, inner.source)


@folds(memref.AssumeAlignmentOp)
def drop_weaker_promise(op: memref.AssumeAlignmentOp) -> FoldResult:
    inner = op.memref.defined_by(memref.AssumeAlignmentOp)
    return op.memref if inner and inner.alignment >= op.alignment else None


@folds(memref.RankOp)
def static_rank(op: memref.RankOp) -> FoldResult:
    type_ = op.memref.type
    return IntegerAttr(INDEX, type_.rank) if isinstance(type_, MemRefType) else None


def stated_size(value: Value, dim: int) -> Mixed | None:
    """The size of a dimension, if the type or the op that makes `value` states it."""
    shape = value.type_as(MemRefType).shape
    if shape[dim] is not None:
        return shape[dim]
    match op := value.defining_op:
        case memref.AllocLikeOp():
            return join_mixed(shape, op.dynamic_sizes)[dim]
        case memref.ViewOp():
            return join_mixed(shape, op.sizes)[dim]
        case memref.ReallocOp():
            return op.dynamic_result_size
        case memref.SubViewOp():
            return without_dims(op.mixed_sizes, op.dropped_dims)[dim]
        case memref.ReinterpretCastOp():
            return op.mixed_sizes[dim]
        case memref.ExpandShapeOp():
            return op.mixed_output_shape[dim]
    return None


@folds(memref.DimOp)
def known_dim(op: memref.DimOp) -> FoldResult:
    if op.dimension is not None and (size := stated_size(op.source, op.dimension)) is not None:
        return IntegerAttr(INDEX, size) if isinstance(size, int) else size
    source = ranked_cast_source(op.source)
    return _bypass(op, 0, source) if source and source.type_as(MemRefType).rank else None


def covers_source(op: memref.SubViewOp) -> bool:
    """Whether it holds every element of its source at the same indices."""

    def is_whole(dim: int, size: Mixed) -> bool:
        if (stated := stated_size(op.source, dim)) is not None:
            return as_static(stated) == as_static(size)
        query = size.defined_by(memref.DimOp) if isinstance(size, Value) else None
        return query is not None and query.source is op.source and query.dimension == dim

    return not op.dropped_dims and all(
        constant_int(offset) == 0 and constant_int(stride) == 1 and is_whole(dim, size)
        for dim, (offset, size, stride) in enumerate(zip(*op.slice, strict=True))
    )


@folds(memref.SubViewOp)
def whole_subview(op: memref.SubViewOp) -> FoldResult:
    return op.source if op.source.type is op.result.type and covers_source(op) else None


@folds(memref.ReinterpretCastOp)
def reinterpret_the_base(op: memref.ReinterpretCastOp) -> FoldResult:
    if isinstance(inner := op.source.defining_op, _SAME_BASE):
        return _bypass(op, 0, inner.view_source)
    layout = op.sliced_type.strided_layout
    assert layout is not None
    is_static = None not in (*op.sliced_type.shape, layout.offset, *layout.strides)
    return op.source if is_static and op.source.type is op.result.type else None


@folds(memref.TransposeOp)
def merge_transposes(op: memref.TransposeOp) -> FoldResult:
    if op.permutation.is_identity and op.source.type is op.result.type:
        return op.source
    if (inner := op.source.defined_by(memref.TransposeOp)) is None:
        return None
    op.permutation = AffineMap.projection(len(op.order), (inner.order[dim] for dim in op.order))
    return _bypass(op, 0, inner.source)


@folds(memref.ViewOp)
def view_of_same_bytes(op: memref.ViewOp) -> FoldResult:
    type_ = op.source.type_as(MemRefType)
    if type_ is op.result.type and type_.is_static and constant_int(op.byte_shift) == 0:
        return op.source
    source = ranked_cast_source(op.source)
    return _bypass(op, 0, source) if source and source.type_as(MemRefType).layout is None else None


@folds(memref.CollapseShapeOp, memref.ExpandShapeOp)
def undo_reshape(op: ReassociativeOp) -> FoldResult:
    type_ = op.result.type_as(MemRefType)
    if op.src.type is type_:
        return op.src
    inner = op.src.defined_by(ReassociativeOp)
    if inner is None or inner.src.type is not type_:
        return None
    if len(type_.dynamic_dims) < 2 and type_.layout is None:
        return inner.src
    if inner.reassociation != op.reassociation:
        return None
    # Two dynamic sizes in a group may share their product out differently the second time.
    dynamic = (sum(type_.shape[dim] is None for dim in group) for group in op.reassociation)
    return None if isinstance(op, ExpandingOp) and max(dynamic, default=0) > 1 else inner.src

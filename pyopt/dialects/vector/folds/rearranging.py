"""Folds that look through ops which only move elements."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from pyopt.dialects import vector
from pyopt.dialects.vector import dims_of, shape_of
from pyopt.dialects.vector.origins import Part, keeps_order, known_position, splat_source, trace
from pyopt.ir import (
    CHANGED_IN_PLACE,
    DenseElementsAttr,
    FoldResult,
    Mixed,
    Operation,
    Type,
    Value,
    VectorType,
    constant_value,
    folds,
)


def _read_from(op: Operation, source: Value) -> FoldResult:
    if source is op.operands[0]:
        return None
    op.set_operand(0, source)
    return CHANGED_IN_PLACE


@folds(
    vector.Conversion,
    vector.ExtractOp,
    vector.ExtractStridedSliceOp,
    vector.InsertOp,
    vector.InsertStridedSliceOp,
)
def pass_whole_vector(op: Operation) -> FoldResult:
    return op.operands[0] if op.operands[0].type is op.result.type else None


def _extract_instead(op: vector.ExtractOp, source: Value, position: Sequence[Mixed]) -> FoldResult:
    if source.type is op.result.type and not position:
        return source
    if source is op.source or not isinstance(source.type, VectorType):
        return None
    op.source, op.position = source, position
    return CHANGED_IN_PLACE


@folds(vector.ExtractOp)
def extract_from_origin(op: vector.ExtractOp) -> FoldResult:
    position = known_position(op)
    return None if position is None else _extract_instead(op, *trace(Part(op.source, position)))


def _repeats(op: vector.Conversion) -> bool:
    """Whether it acts as a broadcast, as a cast that adds leading dimensions of size 1 does."""
    source, target = op.source.type, op.result.type
    is_padding = pads_with_unit_dims(source, target) and vector.is_broadcastable(source, target)
    return is_padding or isinstance(op, vector.BroadcastOp)


@folds(vector.ExtractOp)
def extract_at_dynamic_position(op: vector.ExtractOp) -> FoldResult:
    match inner := op.source.defining_op:
        case vector.InsertOp() if inner.position == op.position:
            stored = inner.value_to_store
            return stored if stored.type is op.result.type else None
        case vector.ExtractOp() if len(inner.position) < len(shape_of(inner.source)):
            return _extract_instead(op, inner.source, inner.position + op.position)
        case vector.BroadcastOp() | vector.ShapeCastOp() if _repeats(inner):
            own, part = dims_of(inner.source.type), dims_of(op.source.type)[len(op.position) :]
            leading = len(own) - len(part)
            if leading >= 0 and own[leading:] == part:
                pairs = zip(op.position[len(op.position) - leading :], own, strict=False)
                position = [0 if dim == vector.Dim(1) else index for index, dim in pairs]
                return _extract_instead(op, inner.source, position)
    return None


@folds(vector.InsertOp)
def skip_overwritten_insert(op: vector.InsertOp) -> FoldResult:
    earlier = op.dest.defined_by(vector.InsertOp)
    if earlier is None or earlier is op or earlier.position[: len(op.position)] != op.position:
        return None
    op.dest = earlier.dest
    return CHANGED_IN_PLACE


@folds(vector.InsertOp, vector.InsertStridedSliceOp)
def insert_what_is_there(op: vector.InsertOp | vector.InsertStridedSliceOp) -> FoldResult:
    stored = op.value_to_store
    if (scalar := splat_source(stored)) is not None and scalar is splat_source(op.dest):
        return op.dest
    taken = stored.defining_op
    if isinstance(op, vector.InsertOp):
        same_place = isinstance(taken, vector.ExtractOp) and taken.position == op.position
    else:
        same_place = isinstance(taken, vector.ExtractStridedSliceOp) and taken.offsets == op.offsets
    return op.dest if taken and same_place and taken.operands[0] is op.dest else None


@folds(vector.ExtractStridedSliceOp)
def slice_from_origin(op: vector.ExtractStridedSliceOp) -> FoldResult:
    """Reads the window from the side of an insertion that holds all of it."""
    insert, sizes = op.source.defined_by(vector.InsertStridedSliceOp), shape_of(op.result)
    if insert is None:
        return None
    starts = (*op.offsets, *[0] * (len(sizes) - len(op.offsets)))
    shifted = tuple(start - offset for start, offset in zip(starts, insert.offsets, strict=True))
    spans = list(zip(shifted, sizes, insert.sizes, strict=True))
    if any(start + size <= 0 or start >= inserted for start, size, inserted in spans):
        return _read_from(op, insert.dest)
    is_inside = all(start >= 0 and start + size <= inserted for start, size, inserted in spans)
    if not is_inside or len(shape_of(insert.value_to_store)) != len(sizes):
        return None
    op.offsets = shifted[: len(op.offsets)]
    return _read_from(op, insert.value_to_store)


@folds(vector.ShuffleOp)
def pass_one_side(op: vector.ShuffleOp) -> FoldResult:
    for side, first in ((op.v1, 0), (op.v2, prod(shape_of(op.v1)[:1]))):
        if side.type is op.result.type and op.mask == tuple(range(first, first + len(op.mask))):
            return side
    return None


@folds(vector.BroadcastOp, vector.ShapeCastOp, vector.BitCastOp)
def merge_repeated_conversions(op: vector.Conversion) -> FoldResult:
    inner = op.source.defined_by(type(op))
    return _read_from(op, inner.source) if inner else None


@folds(vector.ShapeCastOp)
def skip_order_keeping_transpose(op: vector.ShapeCastOp) -> FoldResult:
    inner = op.source.defined_by(vector.TransposeOp)
    return _read_from(op, inner.vector) if inner and keeps_order(inner) else None


def pads_with_unit_dims(source: Type, target: Type) -> bool:
    """Whether two shapes differ only in leading dimensions of size 1."""
    short, long = sorted((dims_of(source), dims_of(target)), key=len)
    return long == [vector.Dim(1)] * (len(long) - len(short)) + short


@folds(vector.BroadcastOp)
def skip_cast_of_leading_dims(op: vector.BroadcastOp) -> FoldResult:
    cast = op.source.defined_by(vector.ShapeCastOp)
    if cast is None or not pads_with_unit_dims(cast.source.type, cast.result.type):
        return None
    return (
        _read_from(op, cast.source)
        if vector.is_broadcastable(cast.source.type, op.result.type)
        else None
    )


@folds(vector.TransposeOp)
def fold_transpose(op: vector.TransposeOp) -> FoldResult:
    if op.vector.type is op.result.type and keeps_order(op):
        return op.vector
    if (inner := op.vector.defined_by(vector.TransposeOp)) is None or inner is op:
        return None
    op.permutation = tuple(inner.permutation[dim] for dim in op.permutation)
    return _read_from(op, inner.vector)


@folds(vector.ToElementsOp)
def recover_elements(op: vector.ToElementsOp) -> FoldResult:
    if (scalar := splat_source(op.source)) is not None:
        return [scalar] * len(op.elements)
    if isinstance(constant := constant_value(op.source), DenseElementsAttr):
        return constant.elements()
    assembled = op.source.defined_by(vector.FromElementsOp)
    return assembled.elements if assembled else None


@folds(vector.FromElementsOp)
def recover_vector(op: vector.FromElementsOp) -> FoldResult:
    split = op.elements[0].defined_by(vector.ToElementsOp)
    is_whole = split and split.elements == op.elements and split.source.type is op.result.type
    return split.source if split and is_whole else None

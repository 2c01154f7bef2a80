"""Folds of the tensor dialect."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import tensor
from pyopt.dialects.slices import SliceOp, row_major_position
from pyopt.dialects.tensor.shapes import preserves_static_information
from pyopt.dialects.tensor.sizes import destination_of, stated_sizes
from pyopt.ir import (
    CHANGED_IN_PLACE,
    INDEX,
    DenseElementsAttr,
    FoldResult,
    IntegerAttr,
    Mixed,
    Operation,
    ScalarAttr,
    TensorType,
    Value,
    as_static,
    constant_int,
    constant_value,
    folds,
    splat_scalar,
)


def before_cast(value: Value) -> Value:
    """The source of a cast that only forgets sizes; any other value is its own."""
    cast = value.defined_by(tensor.CastOp)
    forgets = cast is not None and preserves_static_information(value.type, cast.source.type)
    return cast.source if cast and forgets else value


def _same_indices(a: Sequence[Mixed], b: Sequence[Mixed]) -> bool:
    return list(map(as_static, a)) == list(map(as_static, b))


def same_slice(a: SliceOp, b: SliceOp) -> bool:
    return all(map(_same_indices, a.slice, b.slice))


@folds(tensor.CastOp, tensor.BitcastOp, tensor.CollapseShapeOp, tensor.ExpandShapeOp)
def change_to_same_type(op: Operation) -> FoldResult:
    return op.operands[0] if op.operands[0].type is op.result.type else None


@folds(tensor.ConcatOp)
def concat_of_one(op: tensor.ConcatOp) -> FoldResult:
    return op.inputs[0] if op.operand_types == op.result_types else None


@folds(tensor.RankOp)
def static_rank(op: tensor.RankOp) -> FoldResult:
    type_ = op.tensor.type
    return IntegerAttr(INDEX, type_.rank) if isinstance(type_, TensorType) else None


@folds(tensor.DimOp)
def known_dim(op: tensor.DimOp) -> FoldResult:
    if (dim := op.dimension) is not None:
        size: Mixed | None = op.source.type_as(TensorType).shape[dim]
        if size is None and (sizes := stated_sizes(op.source)) is not None:
            size = sizes[dim]
        if size is not None:
            return IntegerAttr(INDEX, size) if isinstance(size, int) else size
    cast = op.source.defined_by(tensor.CastOp)
    earlier = destination_of(op.source) if cast is None else cast.source
    if earlier is None or earlier is op.source:
        return None
    if isinstance(earlier.type, TensorType) and not earlier.type.rank:
        return None
    op.source = earlier
    return CHANGED_IN_PLACE


@folds(tensor.ExtractOp)
def known_element(op: tensor.ExtractOp) -> FoldResult:
    constant, shape = constant_value(op.tensor), op.tensor.type_as(TensorType).shape
    position = row_major_position(map(constant_int, op.indices), shape)
    if isinstance(constant, DenseElementsAttr) and constant.is_numeric:
        is_known = constant.is_splat or position is not None
        return constant.element_at(position or 0) if is_known else None
    match op.tensor.defining_op:
        case tensor.SplatOp() as splat:
            return splat.input
        case tensor.FromElementsOp() as listed if position is not None:
            return listed.elements[position]
        case tensor.InsertOp() as insert if _same_indices(insert.indices, op.indices):
            return insert.scalar
        case tensor.CastOp() as cast if isinstance(cast.source.type, TensorType):
            op.tensor = cast.source
            return CHANGED_IN_PLACE
    return None


@folds(tensor.InsertOp)
def insert_into_equal_splat(op: tensor.InsertOp) -> FoldResult:
    scalar = constant_value(op.scalar)
    return (
        op.dest if scalar is not None and splat_scalar(constant_value(op.dest)) is scalar else None
    )


@folds(tensor.FromElementsOp, tensor.SplatOp)
def constant_elements(op: Operation) -> FoldResult:
    type_ = op.result.type_as(TensorType)
    scalars = [c for c in map(constant_value, op.operands) if isinstance(c, ScalarAttr)]
    if not type_.is_static or len(scalars) < len(op.operands) or not type_.num_elements:
        return None
    return DenseElementsAttr.of(type_, scalars)


@folds(tensor.CollapseShapeOp, tensor.ExpandShapeOp, tensor.ReshapeOp, tensor.ExtractSliceOp)
def reshaped_constant(op: Operation) -> FoldResult:
    constant, type_ = constant_value(op.operands[0]), op.result.type
    if not isinstance(constant, DenseElementsAttr) or not isinstance(type_, TensorType):
        return None
    if not type_.is_static or not type_.num_elements:
        return None
    keeps_all = not isinstance(op, tensor.ExtractSliceOp)
    return DenseElementsAttr(type_, constant.data) if keeps_all or constant.is_splat else None


@folds(tensor.ReshapeOp)
def needless_reshape(op: tensor.ReshapeOp) -> FoldResult:
    if (inner := op.source.defined_by(tensor.ReshapeOp)) is not None and inner is not op:
        op.source = inner.source
        return CHANGED_IN_PLACE
    type_ = op.result.type
    if op.source.type is not type_ or not isinstance(type_, TensorType):
        return None
    if type_.rank <= 1 or type_.is_static:
        return op.source
    listed = op.shape.defined_by(tensor.FromElementsOp)
    is_own_shape = listed and all(_is_size(n, op.source, d) for d, n in enumerate(listed.elements))
    return op.source if is_own_shape else None


def _is_size(size: Mixed, of: Value, dim: int) -> bool:
    if (known := of.type_as(TensorType).shape[dim]) is not None:
        return constant_int(size) == known
    if (stated := stated_sizes(of)) is not None and stated[dim] is size:
        return True
    query = size.defined_by(tensor.DimOp) if isinstance(size, Value) else None
    return query is not None and query.source is of and query.dimension == dim


def _is_whole(op: SliceOp, of: Value) -> bool:
    return all(
        constant_int(offset) == 0 and constant_int(stride) == 1 and _is_size(size, of, dim)
        for dim, (offset, size, stride) in enumerate(zip(*op.slice, strict=True))
    )


@folds(tensor.ExtractSliceOp)
def known_slice(op: tensor.ExtractSliceOp) -> FoldResult:
    if op.source.type is op.result.type and _is_whole(op, op.source):
        return op.source
    insert = op.source.defined_by(tensor.InsertSliceOp)
    if insert is not None and insert.source.type is op.result.type and same_slice(insert, op):
        return insert.source
    return None


@folds(tensor.InsertSliceOp)
def needless_insertion(op: tensor.InsertSliceOp) -> FoldResult:
    if op.source.type is op.result.type and _is_whole(op, op.dest):
        return op.source
    taken = op.source.defined_by(tensor.ExtractSliceOp)
    if 0 in op.static_sizes or (taken and taken.source is op.dest and same_slice(taken, op)):
        return op.dest
    earlier = op.dest.defined_by(tensor.InsertSliceOp)
    if earlier is None or earlier is op or not same_slice(earlier, op):
        return None
    op.dest = earlier.dest
    return CHANGED_IN_PLACE

"""Patterns for casts, sizes and single elements."""

from __future__ import annotations

from pyopt.dialects import arith, tensor
from pyopt.dialects.slices import with_constants
from pyopt.dialects.tensor.elements import SizedByOperands
from pyopt.dialects.tensor.folds import before_cast
from pyopt.dialects.tensor.patterns.common import replace_with_cast
from pyopt.dialects.tensor.shapes import may_have_same_shape, preserves_static_information
from pyopt.ir import (
    INDEX,
    Rewriter,
    Shape,
    TensorType,
    Type,
    Value,
    canonicalizes,
    has_no_effect,
    split_mixed,
)


def _known_sizes(*types: Type) -> Shape | None:
    """All that the types say about one tensor; None if they have no rank."""
    shapes = [type_.shape for type_ in types if isinstance(type_, TensorType)]
    columns = zip(*shapes, strict=False)
    sizes = tuple(next((size for size in column if size is not None), None) for column in columns)
    return sizes if shapes else None


@canonicalizes(tensor.CastOp, tensor.BitcastOp)
def merge_casts(op: tensor.CastOp | tensor.BitcastOp, rewriter: Rewriter) -> bool:
    """Unless the type in the middle says something about the shape that the others do not."""
    if (inner := op.source.defined_by(type(op))) is None or inner is op:
        return False
    first, last = inner.source.type, op.result.type
    if not may_have_same_shape(first, last):
        return False
    if _known_sizes(first, last) != _known_sizes(first, op.source.type, last):
        return False
    with rewriter.modifying(op):
        op.source = inner.source
    return True


@canonicalizes(tensor.CastOp)
def cast_of_empty(op: tensor.CastOp, rewriter: Rewriter) -> bool:
    empty = op.source.defined_by(tensor.EmptyOp)
    if empty is None or not preserves_static_information(op.source.type, op.result.type):
        return False
    sizes = (empty.mixed_sizes[dim] for dim in op.result.type_as(TensorType).dynamic_dims)
    rewriter.replace(op, tensor.EmptyOp.create(split_mixed(sizes)[1], op.result_types))
    return True


@canonicalizes(SizedByOperands)
def move_constant_sizes_into_type(op: SizedByOperands, rewriter: Rewriter) -> bool:
    shape, dynamic = split_mixed(with_constants(op.mixed_sizes))
    if shape == op.result_type.shape or isinstance(op, tensor.SplatOp):
        return False
    regions = [region.take() for region in op.regions]
    new = op.recreate(dynamic, [op.result_type.replace(shape=shape)], regions)
    return replace_with_cast(op, new, rewriter)


@canonicalizes(tensor.InsertOp)
def insert_before_cast(op: tensor.InsertOp, rewriter: Rewriter) -> bool:
    if (dest := before_cast(op.dest)) is op.dest:
        return False
    return replace_with_cast(op, tensor.InsertOp(op.scalar, dest, op.indices), rewriter)


@canonicalizes(tensor.DimOp)
def size_from_shape_operand(op: tensor.DimOp, rewriter: Rewriter) -> bool:
    if (reshape := op.source.defined_by(tensor.ReshapeOp)) is None:
        return False
    size = rewriter.value(tensor.ExtractOp(reshape.shape, [op.index]))
    rewriter.replace(op, size if size.type is INDEX else arith.IndexCastOp(size, INDEX))
    return True


@canonicalizes(tensor.ExtractOp)
def compute_one_element(op: tensor.ExtractOp, rewriter: Rewriter) -> bool:
    match op.tensor.defining_op:
        case tensor.GenerateOp() as generate if has_no_effect(generate):
            position: dict[Value, Value] = dict(
                zip(generate.body.arguments, op.indices, strict=True)
            )
            rewriter.replace(op, rewriter.clone_body(generate.body, position))
        case arith.IndexCastOp() as cast if isinstance(cast.source.type, TensorType):
            element = rewriter.value(tensor.ExtractOp(cast.source, op.indices))
            rewriter.replace(op, arith.IndexCastOp(element, op.result.type))
        case _:
            return False
    return True

"""The sizes of the tensors that ops make."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import affine, arith
from pyopt.dialects.arrays import size_of, sizes_of
from pyopt.dialects.slices import Slice, without_dims
from pyopt.dialects.tensor.elements import EmptyOp, SizedByOperands
from pyopt.dialects.tensor.shapes import ConcatOp, PadOp
from pyopt.dialects.tensor.views import ExpandShapeOp, ExtractSliceOp
from pyopt.ir import (
    AffineDim,
    Builder,
    DestinationStyle,
    Mixed,
    OpResult,
    TensorType,
    Value,
    as_expr,
)


def stated_sizes(tensor: Value) -> list[Mixed] | None:
    """The sizes, if the op that makes the tensor lists them."""
    match tensor.defining_op:
        case SizedByOperands() as op:
            return op.mixed_sizes
        case ExtractSliceOp() as op:
            return list(without_dims(op.mixed_sizes, op.dropped_dims))
        case ExpandShapeOp() as op:
            return op.mixed_output_shape
    return None


def destination_of(tensor: Value) -> Value | None:
    """The operand that `tensor` is an update of, and so has the shape of."""
    if isinstance(tensor, OpResult) and isinstance(op := tensor.defining_op, DestinationStyle):
        return op.destinations[tensor.index]
    return None


def whole_slice(builder: Builder, tensor: Value) -> Slice:
    sizes = sizes_of(builder, tensor)
    return Slice([0] * len(sizes), sizes, [1] * len(sizes))


def sum_of(builder: Builder, terms: Sequence[Mixed]) -> Mixed:
    total = sum(map(AffineDim, range(len(terms))), as_expr(0))
    return affine.composed_apply(builder, total, terms)


def padded_sizes(builder: Builder, op: PadOp) -> list[Mixed]:
    rows = zip(op.mixed_low, sizes_of(builder, op.source), op.mixed_high, strict=True)
    return [sum_of(builder, row) for row in rows]


def joined_sizes(builder: Builder, op: ConcatOp) -> list[Mixed]:
    sizes = sizes_of(builder, op.inputs[0])
    sizes[op.dim] = sum_of(builder, [size_of(builder, piece, op.dim) for piece in op.inputs])
    return sizes


def empty_of(builder: Builder, type_: TensorType, sizes: Sequence[Mixed]) -> Value:
    """An undefined tensor of exactly this type."""
    dynamic = [arith.index_value(builder, sizes[dim]) for dim in type_.dynamic_dims]
    return builder.value(EmptyOp.create(dynamic, [type_]))

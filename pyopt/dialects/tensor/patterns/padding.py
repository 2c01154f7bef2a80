"""Patterns for `tensor.pad` and `tensor.concat`."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import tensor
from pyopt.dialects.slices import static_part, with_constants
from pyopt.dialects.tensor.folds import before_cast
from pyopt.dialects.tensor.patterns.common import replace_with_cast
from pyopt.dialects.tensor.shapes import joined_shape, padded_shape, preserves_static_information
from pyopt.dialects.tensor.sizes import sum_of
from pyopt.ir import (
    Mixed,
    Rewriter,
    Shape,
    TensorType,
    Value,
    canonicalizes,
    constant_value,
    shapes_are_compatible,
)


def _merged(a: Shape, b: Shape) -> Shape:
    return tuple(y if x is None else x for x, y in zip(a, b, strict=True))


def _repad(
    op: tensor.PadOp, rewriter: Rewriter, source: Value, low: Sequence[Mixed], high: Sequence[Mixed]
) -> bool:
    """Replaces `op` with a pad that has the same body and the most static type."""
    type_ = op.result.type_as(TensorType)
    shape = padded_shape(source.type_as(TensorType).shape, static_part(low), static_part(high))
    if not shapes_are_compatible(shape, type_.shape) or any((size or 0) < 0 for size in shape):
        return False
    new = tensor.PadOp(source, low, high, type_.replace(shape=_merged(shape, type_.shape)))
    new.nofold = op.nofold
    new.attributes.update(op.discardable_attributes)
    new.region.blocks.clear()
    new.region.add(op.region.take().entry)
    return replace_with_cast(op, new, rewriter)


@canonicalizes(tensor.PadOp)
def drop_zero_padding(op: tensor.PadOp, rewriter: Rewriter) -> bool:
    if op.nofold:
        return False
    keeps_shape = op.source.type is op.result.type and op.result.type_as(TensorType).is_static
    is_zero = keeps_shape or set(op.static_low + op.static_high) <= {0}
    return is_zero and replace_with_cast(op, op.source, rewriter)


@canonicalizes(tensor.PadOp)
def sharpen_padding(op: tensor.PadOp, rewriter: Rewriter) -> bool:
    better = before_cast(op.source), with_constants(op.mixed_low), with_constants(op.mixed_high)
    return better != (op.source, op.mixed_low, op.mixed_high) and _repad(op, rewriter, *better)


@canonicalizes(tensor.PadOp)
def take_type_of_cast(op: tensor.PadOp, rewriter: Rewriter) -> bool:
    cast = next(iter(op.result.users)) if op.result.has_one_use else None
    if not isinstance(cast, tensor.CastOp) or cast.block is not op.block:
        return False
    if not preserves_static_information(op.result.type, cast.result.type):
        return False
    with rewriter.modifying(op):
        op.result.type = cast.result.type
    rewriter.replace(cast, op.result)
    return True


@canonicalizes(tensor.PadOp)
def merge_paddings(op: tensor.PadOp, rewriter: Rewriter) -> bool:
    inner = op.source.defined_by(tensor.PadOp)
    if inner is None or op.nofold or inner.nofold:
        return False
    a, b = op.padding_value, inner.padding_value
    if a is None or b is None or (constant_value(a) or a) is not (constant_value(b) or b):
        return False
    low = [sum_of(rewriter, pair) for pair in zip(inner.mixed_low, op.mixed_low, strict=True)]
    high = [sum_of(rewriter, pair) for pair in zip(inner.mixed_high, op.mixed_high, strict=True)]
    return _repad(op, rewriter, inner.source, low, high)


@canonicalizes(tensor.ConcatOp)
def sharpen_concat(op: tensor.ConcatOp, rewriter: Rewriter) -> bool:
    inputs, type_ = tuple(map(before_cast, op.inputs)), op.result.type_as(TensorType)
    shape = joined_shape(op.dim, inputs)
    others = [value.type_as(TensorType).shape for value in inputs]
    piece = (*shape[: op.dim], None, *shape[op.dim + 1 :])
    pieces_agree = all(shapes_are_compatible(piece, other) for other in others)
    if not pieces_agree or not shapes_are_compatible(shape, type_.shape):
        return False
    better = type_.replace(shape=_merged(shape, type_.shape))
    if better is type_ and inputs == op.inputs:
        return False
    return replace_with_cast(op, tensor.ConcatOp(op.dim, inputs, better), rewriter)

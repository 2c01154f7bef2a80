"""Patterns that make slices as static as their operands allow."""

from __future__ import annotations

from pyopt.dialects import tensor
from pyopt.dialects.arrays import cast_to
from pyopt.dialects.slices import Slice, static_part, with_dims, without_dims
from pyopt.dialects.tensor.folds import before_cast
from pyopt.dialects.tensor.patterns.common import replace_with_cast
from pyopt.dialects.tensor.shapes import preserves_static_information
from pyopt.dialects.tensor.views import TensorSliceOp
from pyopt.ir import Rewriter, TensorType, Type, Value, canonicalizes


def _sized_like(op: TensorSliceOp, tile: Type) -> Slice:
    """The slice of `op`, with every size that a better type for its tile gives."""
    assert isinstance(tile, TensorType)
    known = zip(with_dims(tile.shape, op.dropped_dims, 1), op.mixed_sizes, strict=True)
    return op.slice._replace(sizes=[size if static is None else static for static, size in known])


def _tile_type(op: TensorSliceOp, slice_: Slice) -> Type:
    shape = without_dims(static_part(slice_.sizes), op.dropped_dims)
    return op.tile.type_as(TensorType).replace(shape=shape)


def _sharpened(op: TensorSliceOp, slice_: Slice, whole: Value) -> tuple[Slice, Value] | None:
    """The most static slice and sliced tensor that are valid together, if they are new."""
    for better_slice in (slice_.with_constants(), slice_):
        for better in (before_cast(whole), whole):
            if not better_slice.out_of_bounds(better.type_as(TensorType).shape):
                return (
                    None if (better_slice, better) == (op.slice, whole) else (better_slice, better)
                )
    return None


@canonicalizes(tensor.ExtractSliceOp)
def sharpen_extraction(op: tensor.ExtractSliceOp, rewriter: Rewriter) -> bool:
    if (better := _sharpened(op, op.slice, op.source)) is None:
        return False
    slice_, source = better
    new = tensor.ExtractSliceOp(source, slice_, _tile_type(op, slice_))
    return replace_with_cast(op, new, rewriter)


@canonicalizes(tensor.CastOp)
def cast_of_extraction(op: tensor.CastOp, rewriter: Rewriter) -> bool:
    taken = op.source.defined_by(tensor.ExtractSliceOp)
    if taken is None or not preserves_static_information(op.source.type, op.result.type):
        return False
    slice_ = _sized_like(taken, op.result.type)
    if slice_.out_of_bounds(taken.sliced_type.shape):
        return False
    rewriter.replace(op, tensor.ExtractSliceOp(taken.source, slice_, op.result.type))
    return True


@canonicalizes(tensor.InsertSliceOp, tensor.ParallelInsertSliceOp)
def sharpen_insertion(
    op: tensor.InsertSliceOp | tensor.ParallelInsertSliceOp, rewriter: Rewriter
) -> bool:
    source = before_cast(op.source)
    if (better := _sharpened(op, _sized_like(op, source.type), op.dest)) is None:
        return False
    slice_, dest = better
    outside = rewriter if op.results else rewriter.at_op(next(op.ancestors()))
    new = type(op)(cast_to(outside, source, _tile_type(op, slice_)), dest, slice_)
    if op.results:
        return replace_with_cast(op, new, rewriter)
    rewriter.replace(op, new)
    return True

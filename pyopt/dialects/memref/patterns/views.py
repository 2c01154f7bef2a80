"""Patterns for subviews, reinterpretations and what they are asked."""

from __future__ import annotations

from pyopt.dialects import arith, memref
from pyopt.dialects.arrays import cast_to
from pyopt.dialects.memref.folds import better_typed_source, covers_source
from pyopt.dialects.memref.layouts import strides_of, subview_type
from pyopt.ir import (
    INDEX,
    Dominance,
    MemRefType,
    Operation,
    Rewriter,
    Value,
    as_static,
    canonicalizes,
)


def replace_with_cast(op: Operation, value: Value, b: Rewriter) -> bool:
    """Replaces `op` with `value` under its own type, if a cast can give that."""
    if not memref.are_cast_compatible(value.type, op.result.type):
        return False
    b.replace(op, cast_to(b, value, op.result.type))
    return True


def replace_with_better_typed(op: Operation, new: Operation, b: Rewriter) -> bool:
    """The same for the result of `new`, which is not inserted yet and goes if it cannot serve."""
    if not memref.are_cast_compatible(new.result.type, op.result.type):
        new.erase()
        return False
    new.attributes.update(op.discardable_attributes)
    return replace_with_cast(op, b.value(new), b)


@canonicalizes(memref.SubViewOp)
def sharpen_subview(op: memref.SubViewOp, b: Rewriter) -> bool:
    """Takes in constant operands, and what a cast of the source has forgotten."""
    source, slice_ = better_typed_source(op.source) or op.source, op.slice.with_constants()
    if source is op.source and slice_ == op.slice:
        return False
    type_ = source.type_as(MemRefType)
    if slice_.out_of_bounds(type_.shape) is not None:
        return False
    result = subview_type(type_, slice_, op.dropped_dims)
    new = memref.SubViewOp.build(source=source, result=result, **slice_.fields)
    return replace_with_better_typed(op, new, b)


@canonicalizes(memref.SubViewOp)
def cast_for_whole_subview(op: memref.SubViewOp, b: Rewriter) -> bool:
    return covers_source(op) and replace_with_cast(op, op.source, b)


@canonicalizes(memref.ReinterpretCastOp)
def undo_metadata_extraction(op: memref.ReinterpretCastOp, b: Rewriter) -> bool:
    metadata = op.source.defined_by(memref.ExtractStridedMetadataOp)
    if metadata is None:
        return False
    extracted = [
        value if static is None else static for value, static in _static_metadata(metadata)
    ]
    stated = [as_static(entry) for entries in op.slice for entry in entries]
    if stated != extracted or not replace_with_cast(op, metadata.source, b):
        with b.modifying(op):
            op.source = metadata.source
    return True


@canonicalizes(memref.ReinterpretCastOp)
def sharpen_reinterpret_cast(op: memref.ReinterpretCastOp, b: Rewriter) -> bool:
    if (slice_ := op.slice.with_constants()) == op.slice:
        return False
    (offset,), sizes, strides = slice_
    return replace_with_better_typed(
        op, memref.ReinterpretCastOp(op.source, offset, sizes, strides), b
    )


def _static_metadata(op: memref.ExtractStridedMetadataOp) -> list[tuple[Value, int | None]]:
    type_ = op.source.type_as(MemRefType)
    layout = strides_of(type_)
    return list(zip(op.results[1:], (layout.offset, *type_.shape, *layout.strides), strict=True))


@canonicalizes(memref.ExtractStridedMetadataOp)
def use_static_metadata(op: memref.ExtractStridedMetadataOp, b: Rewriter) -> bool:
    known = [(v, static) for v, static in _static_metadata(op) if v.users and static is not None]
    for value, static in known:
        b.replace_uses(value, arith.index_value(b, static))
        b.listener.modified(op)
    return bool(known)


@canonicalizes(memref.DimOp)
def load_size_of_reshape(op: memref.DimOp, b: Rewriter) -> bool:
    reshape = op.source.defined_by(memref.ReshapeOp)
    if reshape is None or not Dominance().is_available(op.index, reshape):
        return False
    if reshape.block is not op.block and op.dimension is None:
        return False  # the index may be in range only where the question is asked
    after = b.after_op(reshape)  # the shape may be overwritten later
    size = after.value(memref.LoadOp(reshape.shape, [op.index]))
    b.replace(op, size if size.type is INDEX else after.value(arith.IndexCastOp(size, INDEX)))
    return True

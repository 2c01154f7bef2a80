"""Patterns for ops whose input is a fill, and so has one value throughout."""

from __future__ import annotations

from pyopt.dialects import linalg, tensor
from pyopt.dialects.arrays import cast_to, sizes_of
from pyopt.dialects.linalg.structured import element_of
from pyopt.dialects.slices import Slice
from pyopt.dialects.tensor.sizes import empty_of, padded_sizes, sum_of
from pyopt.ir import (
    Mixed,
    Operation,
    Rewriter,
    TensorType,
    Value,
    canonicalizes,
    constant_value,
)


def _is_same(a: Value | None, b: Value) -> bool:
    """Whether the two are one value, or equal constants."""
    return a is b or (a is not None and constant_value(a) is (constant_value(b) or b))


def _replace_by_fill(op: Operation, rewriter: Rewriter, value: Value, output: Value) -> bool:
    filled = rewriter.value(linalg.FillOp(value, output))
    rewriter.replace(op, cast_to(rewriter, filled, op.result.type))
    return True


@canonicalizes(tensor.ExtractOp)
def extract_from_fill(op: tensor.ExtractOp, rewriter: Rewriter) -> bool:
    if (fill := op.tensor.defined_by(linalg.FillOp)) is None:
        return False
    rewriter.replace(op, fill.value)
    return True


@canonicalizes(linalg.CopyOp, linalg.TransposeOp, linalg.PackOp)
def move_of_fill(op: linalg.StructuredOp | linalg.PackOp, rewriter: Rewriter) -> bool:
    source, dest = op.operands[:2]
    fill = source.defined_by(linalg.FillOp)
    if fill is None or element_of(dest) is not fill.value.type:
        return False
    padding = op.padding_value if isinstance(op, linalg.PackOp) else None
    if padding is not None and not _is_same(padding, fill.value):
        return False
    return _replace_by_fill(op, rewriter, fill.value, dest)


@canonicalizes(linalg.CopyOp)
def copy_over_fill(op: linalg.CopyOp, rewriter: Rewriter) -> bool:
    if (fill := op.outputs[0].defined_by(linalg.FillOp)) is None:
        return False
    with rewriter.modifying(op):
        op.outs = [fill.output]
    return True


@canonicalizes(tensor.CollapseShapeOp, tensor.ExpandShapeOp)
def reshape_of_fill(op: Operation, rewriter: Rewriter) -> bool:
    if (fill := op.operands[0].defined_by(linalg.FillOp)) is None:
        return False
    reshaped = rewriter.value(op.recreate([fill.output, *op.operands[1:]]))
    return _replace_by_fill(op, rewriter, fill.value, reshaped)


@canonicalizes(tensor.ConcatOp)
def concat_of_fills(op: tensor.ConcatOp, rewriter: Rewriter) -> bool:
    fills = [fill for value in op.inputs if (fill := value.defined_by(linalg.FillOp))]
    if len(fills) < len(op.inputs) or not all(_is_same(f.value, fills[0].value) for f in fills):
        return False
    joined = rewriter.value(op.recreate(fill.output for fill in fills))
    return _replace_by_fill(op, rewriter, fills[0].value, joined)


@canonicalizes(tensor.PadOp)
def pad_of_fill(op: tensor.PadOp, rewriter: Rewriter) -> bool:
    fill = op.source.defined_by(linalg.FillOp)
    if fill is None or not _is_same(op.padding_value, fill.value):
        return False
    empty = empty_of(rewriter, op.result.type_as(TensorType), padded_sizes(rewriter, op))
    return _replace_by_fill(op, rewriter, fill.value, empty)


def are_apart(a: Slice, b: Slice) -> bool:
    """Whether in some dimension one slice is known to end before the other starts."""

    def ends_before(offset: Mixed, size: Mixed, stride: Mixed, other: Mixed, step: Mixed) -> bool:
        match offset, size, stride, other, step:
            case int(offset), int(size), int(stride), int(other), int(step):
                return min(stride, step) > 0 and offset + (size - 1) * stride < other
        return False

    return any(
        ends_before(*x, y[0], y[2]) or ends_before(*y, x[0], x[2])
        for x, y in zip(zip(*a, strict=True), zip(*b, strict=True), strict=True)
    )


@canonicalizes(tensor.InsertSliceOp)
def insert_pad_into_fill(op: tensor.InsertSliceOp, rewriter: Rewriter) -> bool:
    """The padding is there already, if nothing was inserted in its place since the fill."""
    pad, below = op.source.defined_by(tensor.PadOp), op.dest
    if pad is None or op.dropped_dims or any(stride != 1 for stride in op.mixed_strides):
        return False
    while (earlier := below.defined_by(tensor.InsertSliceOp)) and are_apart(
        earlier.slice, op.slice
    ):
        below = earlier.dest
    fill = below.defined_by(linalg.FillOp)
    if fill is None or not _is_same(pad.padding_value, fill.value):
        return False
    offsets = [
        sum_of(rewriter, [*pair]) for pair in zip(op.mixed_offsets, pad.mixed_low, strict=True)
    ]
    slice_ = Slice(offsets, sizes_of(rewriter, pad.source), op.mixed_strides)
    rewriter.replace(op, tensor.InsertSliceOp(pad.source, op.dest, slice_))
    return True

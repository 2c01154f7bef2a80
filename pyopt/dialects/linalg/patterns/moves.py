"""Patterns that drop or merge ops that only move elements."""

from __future__ import annotations

from pyopt.dialects import linalg, tensor
from pyopt.dialects.arrays import cast_to, size_of
from pyopt.dialects.linalg.primitives import inverse_permutation
from pyopt.dialects.linalg.structured import element_of, shape_of
from pyopt.ir import (
    BlockArgument,
    DestinationStyle,
    MemRefType,
    OpResult,
    Rewriter,
    TensorType,
    as_static,
    canonicalizes,
    shapes_are_compatible,
)


@canonicalizes(linalg.StructuredOp)
def erase_without_iterations(op: linalg.StructuredOp, rewriter: Rewriter) -> bool:
    if not any(isinstance(t, MemRefType) and 0 in t.shape for t in op.operand_types):
        return False
    rewriter.erase(op)
    return True


@canonicalizes(linalg.GenericOp, linalg.BroadcastOp)
def forward_identity(op: linalg.StructuredOp, rewriter: Rewriter) -> bool:
    """Each output is one of the operands, element for element."""
    if op.body.first is not op.body.last or len(set(op.indexing_maps)) != 1:
        return False
    yielded = op.body.terminator.operands
    sources = [
        op.operands[value.index]
        for value in yielded
        if isinstance(value, BlockArgument) and value.block is op.body
    ]
    if len(sources) != len(yielded) or op.indexing_maps[0].dim_positions is None:
        return False
    if not op.results:
        if tuple(sources) != op.outputs:
            return False
        rewriter.erase(op)
        return True
    pairs = list(zip(sources, op.result_types, strict=True))
    for source, type_ in pairs:
        assert isinstance(type_, TensorType)
        is_tensor = isinstance(source.type, TensorType)
        if not is_tensor or not shapes_are_compatible(shape_of(source), type_.shape):
            return False
    rewriter.replace(op, [cast_to(rewriter, *pair) for pair in pairs])
    return True


@canonicalizes(linalg.CopyOp)
def erase_self_copy(op: linalg.CopyOp, rewriter: Rewriter) -> bool:
    if op.inputs != op.outputs:
        return False
    rewriter.replace(op, op.inputs[: len(op.results)])
    return True


@canonicalizes(linalg.TransposeOp)
def merge_transposes(op: linalg.TransposeOp, rewriter: Rewriter) -> bool:
    if (inner := op.input.defined_by(linalg.TransposeOp)) is None:
        return False
    order = [inner.permutation[dim] for dim in op.permutation]
    rewriter.replace(op, linalg.TransposeOp(inner.input, op.init, order))
    return True


@canonicalizes(linalg.TransposeOp)
def transpose_before_broadcast(op: linalg.TransposeOp, rewriter: Rewriter) -> bool:
    """So that there are fewer elements to transpose."""
    broadcast = op.input.defined_by(linalg.BroadcastOp)
    if broadcast is None or not op.input.has_one_use:
        return False
    source, added = broadcast.input, broadcast.dimensions
    kept = [dim for dim in op.permutation if dim not in added]
    order = [sorted(kept).index(dim) for dim in kept]
    sizes = [size_of(rewriter, source, dim) for dim in order]
    init = rewriter.value(tensor.EmptyOp(sizes, element_of(source)))
    transposed = rewriter.value(linalg.TransposeOp(source, init, order))
    moved = sorted(inverse_permutation(op.permutation)[dim] for dim in added)
    rewriter.replace(op, linalg.BroadcastOp(transposed, op.init, moved))
    return True


@canonicalizes(linalg.BroadcastOp)
def merge_broadcasts(op: linalg.BroadcastOp, rewriter: Rewriter) -> bool:
    if (inner := op.input.defined_by(linalg.BroadcastOp)) is None:
        return False
    kept = [dim for dim in range(op.num_loops) if dim not in op.dimensions]
    added = sorted([*op.dimensions, *(kept[dim] for dim in inner.dimensions)])
    rewriter.replace(op, linalg.BroadcastOp(inner.input, op.init, added))
    return True


@canonicalizes(linalg.RelayoutOp)
def cancel_relayouts(op: linalg.RelayoutOp, rewriter: Rewriter) -> bool:
    inner = op.source.defined_by(linalg.RelayoutOp)
    if inner is None or type(inner) is type(op) or inner.source.type is not op.dest.type:
        return False
    if any(isinstance(x, linalg.PackOp) and x.padding_value is not None for x in (op, inner)):
        return False
    layouts = {
        (tuple(x.outer_order), x.inner_dims_pos, tuple(map(as_static, x.tiles)))
        for x in (op, inner)
    }
    if len(layouts) > 1:
        return False
    rewriter.replace(op, inner.source)
    return True


@canonicalizes(linalg.PackOp)
def drop_unused_padding(op: linalg.PackOp, rewriter: Rewriter) -> bool:
    if op.padding_value is None or None in op.static_inner_tiles or op.has_partial_tile:
        return False
    if not op.source.type_as(TensorType).is_static:
        return False
    with rewriter.modifying(op):
        op.padding_value = None
    return True


@canonicalizes(linalg.UnPackOp)
def unpack_over_earlier_destination(op: linalg.UnPackOp, rewriter: Rewriter) -> bool:
    """What was written to the destination is overwritten."""
    dest = op.dest
    if not isinstance(dest, OpResult) or not isinstance(dest.defining_op, DestinationStyle):
        return False
    with rewriter.modifying(op):
        op.dest = dest.defining_op.destinations[dest.index]
    return True


@canonicalizes(tensor.ExtractSliceOp)
def unpack_only_the_slice(op: tensor.ExtractSliceOp, rewriter: Rewriter) -> bool:
    """An unpack can drop the end of its last tiles by itself."""
    unpack = op.source.defined_by(linalg.UnPackOp)
    if unpack is None or not op.source.has_one_use or op.dropped_dims:
        return False
    if any(offset != 0 for offset in op.mixed_offsets) or any(s != 1 for s in op.mixed_strides):
        return False
    packed = unpack.packed_shape(shape_of(op.result))
    if None in packed or packed != shape_of(unpack.source):
        return False
    dest = rewriter.value(op.recreate([unpack.dest, *op.operands[1:]]))
    rewriter.replace(op, linalg.with_operands(unpack, [unpack.source, dest, *unpack.operands[2:]]))
    return True

"""Patterns that turn a chain of rearrangements into a simpler one."""

from __future__ import annotations

from itertools import dropwhile
from math import prod

from pyopt.dialects import vector
from pyopt.dialects.vector import Dim, dims_of, shape_of
from pyopt.dialects.vector.folds.constants import data_operands
from pyopt.dialects.vector.folds.rearranging import pads_with_unit_dims
from pyopt.dialects.vector.origins import (
    Part,
    Position,
    is_fixed,
    keeps_order,
    known_position,
    linearize,
    positions,
    splat_source,
    step_back,
)
from pyopt.ir import Operation, Rewriter, Type, Value, VectorType, canonicalizes


@canonicalizes(
    *(vector.ExtractOp, vector.ExtractStridedSliceOp, vector.TransposeOp, vector.ShapeCastOp),
    *(vector.ShuffleOp, vector.FromElementsOp),
)
def rearrange_splat(op: Operation, rewriter: Rewriter) -> bool:
    scalar, *others = {splat_source(operand) for operand in data_operands(op)}
    if scalar is None or others or not isinstance(op.result.type, VectorType):
        return False
    rewriter.replace(op, vector.BroadcastOp(scalar, op.result.type))
    return True


@canonicalizes(vector.ExtractOp)
def extract_from_broadcast(op: vector.ExtractOp, rewriter: Rewriter) -> bool:
    broadcast, part = op.source.defined_by(vector.BroadcastOp), op.result.type
    if broadcast is None or not isinstance(part, VectorType):
        return False
    if not vector.is_broadcastable(broadcast.source.type, part):
        return False
    rewriter.replace(op, vector.BroadcastOp(broadcast.source, part))
    return True


@canonicalizes(vector.ExtractOp)
def extract_all_of_shape_cast(op: vector.ExtractOp, rewriter: Rewriter) -> bool:
    cast, part = op.source.defined_by(vector.ShapeCastOp), op.result.type
    if (
        cast is None
        or not isinstance(part, VectorType)
        or not pads_with_unit_dims(op.source.type, part)
    ):
        return False
    rewriter.replace(op, vector.ShapeCastOp(cast.source, part))
    return True


@canonicalizes(vector.ShapeCastOp)
def extract_past_unit_dims(op: vector.ShapeCastOp, rewriter: Rewriter) -> bool:
    extract, dims = op.source.defined_by(vector.ExtractOp), dims_of(op.result.type)
    dropped = len(shape_of(op.source)) - len(dims)
    if extract is None or not dims or dims_of(op.source.type) != [Dim(1)] * dropped + dims:
        return False
    rewriter.replace(op, vector.ExtractOp(extract.source, extract.position + [0] * dropped))
    return True


@canonicalizes(vector.ExtractOp, vector.ShapeCastOp, vector.TransposeOp)
def assemble_rearranged_elements(op: Operation, rewriter: Rewriter) -> bool:
    source, type_ = op.operands[0].defined_by(vector.FromElementsOp), op.result.type
    if source is None or not isinstance(type_, VectorType) or not is_fixed(op.result):
        return False
    parts = [step_back(Part(op.result, position)) for position in positions(type_.shape)]
    if None in parts:
        return False
    shape = shape_of(source.result)
    elements = [source.elements[linearize(part.position, shape)] for part in parts if part]
    rewriter.replace(op, vector.FromElementsOp(type_, elements))
    return True


@canonicalizes(vector.FromElementsOp)
def reshape_extracted_elements(op: vector.FromElementsOp, rewriter: Rewriter) -> bool:
    """Elements that were taken in order from a whole vector, or from a part of one."""
    extracts = [element.defined_by(vector.ExtractOp) for element in op.elements]
    if (first := extracts[0]) is None or (start := known_position(first)) is None:
        return False
    shape, count = shape_of(first.source), len(extracts)
    split = next((dim for dim in range(len(shape)) if prod(shape[dim:]) == count), None)
    if split is None or not is_fixed(first.source):
        return False
    wanted = [Part(first.source, start[:split] + rest) for rest in positions(shape[split:])]
    if wanted != [extract and (extract.source, known_position(extract)) for extract in extracts]:
        return False
    part = rewriter.folded(vector.ExtractOp(first.source, start[:split]))
    rewriter.replace(op, vector.ShapeCastOp(part, op.result.type))
    return True


@canonicalizes(vector.ToElementsOp)
def split_before_broadcasting(op: vector.ToElementsOp, rewriter: Rewriter) -> bool:
    broadcast = op.source.defined_by(vector.BroadcastOp)
    if broadcast is None or not isinstance(broadcast.source.type, VectorType):
        return False
    few, shape = rewriter.insert(vector.ToElementsOp(broadcast.source)), shape_of(broadcast.source)
    parts = [step_back(Part(op.source, position)) for position in positions(shape_of(op.source))]
    rewriter.replace(op, [few.elements[linearize(part.position, shape)] for part in parts if part])
    return True


@canonicalizes(vector.InsertOp)
def broadcast_sole_part(op: vector.InsertOp, rewriter: Rewriter) -> bool:
    stored = op.value_to_store
    if not isinstance(stored.type, VectorType) or not pads_with_unit_dims(
        stored.type, op.dest.type
    ):
        return False
    rewriter.replace(op, vector.BroadcastOp(stored, op.dest.type))
    return True


@canonicalizes(vector.InsertOp)
def assemble_inserted_elements(op: vector.InsertOp, rewriter: Rewriter) -> bool:
    """A chain of insertions that sets every element leaves nothing of the vector it began with."""
    is_extended = any(
        isinstance(user, vector.InsertOp) and user.dest is op.result for user in op.result.users
    )
    if is_extended or not is_fixed(op.result):
        return False
    shape = shape_of(op.result)
    chain: dict[Position, Value] = {}
    link: vector.InsertOp | None = op
    while link is not None and (position := known_position(link)) is not None:
        if len(position) != len(shape) or (link is not op and not link.result.has_one_use):
            break
        chain.setdefault(position, link.value_to_store)
        link = link.dest.defined_by(vector.InsertOp)
    if len(chain) != prod(shape):
        return False
    rewriter.replace(op, vector.FromElementsOp(op.result.type, [chain[at] for at in sorted(chain)]))
    return True


@canonicalizes(vector.ShuffleOp)
def broadcast_chosen_scalar(op: vector.ShuffleOp, rewriter: Rewriter) -> bool:
    if shape_of(op.v1) or op.mask not in ((0,), (1,)):
        return False
    rewriter.replace(op, vector.BroadcastOp(op.operands[op.mask[0]], op.result.type))
    return True


@canonicalizes(vector.ExtractStridedSliceOp)
def slice_before_broadcasting(op: vector.ExtractStridedSliceOp, rewriter: Rewriter) -> bool:
    if (broadcast := op.source.defined_by(vector.BroadcastOp)) is None:
        return False
    source, sizes = broadcast.source, shape_of(op.result)
    if not vector.is_broadcastable(source.type, op.result.type):
        own = shape_of(source)
        starts = (*op.offsets, *[0] * (len(sizes) - len(op.offsets)))[-len(own) :]
        offsets = [start % size for start, size in zip(starts, own, strict=True)]
        window = list(map(min, sizes[-len(own) :], own))
        source = rewriter.value(vector.ExtractStridedSliceOp(source, offsets, window))
    rewriter.replace(op, vector.BroadcastOp(source, op.result.type))
    return True


@canonicalizes(vector.ExtractStridedSliceOp)
def extract_contiguous_slice(op: vector.ExtractStridedSliceOp, rewriter: Rewriter) -> bool:
    """A window that has one step in each leading dimension and all of the others."""
    shape, sizes = shape_of(op.source), shape_of(op.result)
    leading = next((dim for dim, size in enumerate(sizes) if size != 1), len(sizes))
    if leading == len(sizes) or sizes[leading:] != shape[leading:] or not is_fixed(op.source):
        return False
    part = rewriter.value(vector.ExtractOp(op.source, (*op.offsets, *[0] * leading)[:leading]))
    rewriter.replace(op, vector.ShapeCastOp(part, op.result.type))
    return True


def _significant_dims(type_: Type) -> list[Dim]:
    return list(dropwhile(Dim(1).__eq__, dims_of(type_)))


@canonicalizes(vector.ShapeCastOp)
def merge_cast_into_broadcast(op: vector.ShapeCastOp, rewriter: Rewriter) -> bool:
    if (broadcast := op.source.defined_by(vector.BroadcastOp)) is None:
        return False
    source, target = broadcast.source, op.result.type
    if isinstance(source.type, VectorType) and pads_with_unit_dims(source.type, op.source.type):
        rewriter.replace(op, vector.ShapeCastOp(source, target))
        return True
    # The cast must regroup only dimensions along which the broadcast repeats all of its source.
    tail = len(_significant_dims(source.type))
    keeps_tail = not tail or dims_of(op.source.type)[-tail:] == dims_of(target)[-tail:]
    if not keeps_tail or not vector.is_broadcastable(source.type, target):
        return False
    rewriter.replace(op, vector.BroadcastOp(source, target))
    return True


@canonicalizes(vector.TransposeOp)
def merge_transpose_into_shape_cast(op: vector.TransposeOp, rewriter: Rewriter) -> bool:
    if (cast := op.vector.defined_by(vector.ShapeCastOp)) is None or not keeps_order(op):
        return False
    rewriter.replace(op, vector.ShapeCastOp(cast.source, op.result.type))
    return True


@canonicalizes(vector.TransposeOp)
def merge_transpose_into_broadcast(op: vector.TransposeOp, rewriter: Rewriter) -> bool:
    """Reordering dimensions along which nothing varies changes nothing."""
    if (broadcast := op.vector.defined_by(vector.BroadcastOp)) is None:
        return False
    own, order = dims_of(broadcast.source.type), op.permutation
    varying = [dim for dim, size in enumerate(own, len(order) - len(own)) if size != Dim(1)]
    if any(order[dim] != dim for dim in varying):
        return False
    rewriter.replace(op, vector.BroadcastOp(broadcast.source, op.result.type))
    return True

"""Pads the operands of a structured op to static sizes, and spells out padding and packing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pyopt.analysis.index import Index, IndexReader, Variable, evaluate_map, size_of, sizes_of
from pyopt.analysis.index.limits import upper_limit
from pyopt.build.indices import emit_all
from pyopt.build.values import typed_sizes
from pyopt.dialects import arith, linalg, tensor
from pyopt.dialects.arrays import cast_to, sizes_for
from pyopt.dialects.linalg.primitives import inverse_permutation
from pyopt.dialects.linalg.structured import element_of, with_operands
from pyopt.dialects.slices import Slice
from pyopt.dialects.tensor.sizes import empty_of, padded_sizes
from pyopt.ir import Builder, Mixed, Operation, Rewriter, TensorType, TypedAttr, Value
from pyopt.tiling.interface import Refusal


class Padded(NamedTuple):
    op: linalg.StructuredOp
    pads: list[tensor.PadOp]
    corners: list[Value]  # the part of each result that the original op gave


def pad_operands(
    op: linalg.StructuredOp, multiples: Mapping[int, int], values: Sequence[TypedAttr]
) -> Padded:
    """A copy of `op`, before it, in which each loop of `multiples` has a static size.

    That size is the loop's greatest, rounded up to the multiple. `values` fill the operands.
    """
    if not op.is_on_tensors:
        raise Refusal("it is on memrefs")
    b, trips = (
        Builder.before(op),
        [size_of(op.operands[n], dim) for (n, dim), *_ in op.loop_extents],
    )
    for loop, multiple in multiples.items():
        if not 0 <= loop < len(trips) or multiple < 1:
            raise Refusal(f"it cannot pad loop {loop} to a multiple of {multiple}")
        if (most := _static_limit(trips[loop])) is None or most < 1:
            raise Refusal(f"loop {loop} has no static limit above 0; tile it first")
        trips[loop] = Index(-(-most // multiple) * multiple)
    probe = [Index.of(Variable("padded") if loop in multiples else 0) for loop in range(len(trips))]
    wanted: dict[int, list[Index]] = {}
    for number, (operand, map_) in enumerate(zip(op.operands, op.indexing_maps, strict=True)):
        moves = [bool(index.variables) for index in evaluate_map(map_, probe)]
        if any(moves):
            if number >= len(values) or values[number].type is not element_of(operand):
                raise Refusal(f"operand #{number} needs a padding value of its element type")
            ends = evaluate_map(map_, [trip - 1 for trip in trips])
            own = zip(ends, moves, sizes_of(operand), strict=True)
            wanted[number] = [end + 1 if is_padded else size for end, is_padded, size in own]
    operands, pads = list(op.operands), []
    for number, sizes in wanted.items():
        pads.append(_pad_to(b, operands[number], sizes, b.value(arith.ConstantOp(values[number]))))
        operands[number] = pads[-1].result
    twin = b.insert(with_operands(op, operands))
    corners = [_corner(b, *pair) for pair in zip(twin.results, op.outputs, strict=True)]
    return Padded(twin, pads, [corner.result for corner in corners])


def _static_limit(size: Index) -> int | None:
    limits = (size, upper_limit(size, IndexReader().range) or size)
    found = (each.static for limit in limits for each in limit.alternatives("min"))
    return min((number for number in found if number is not None), default=None)


def _pad_to(b: Builder, source: Value, sizes: Sequence[Index], value: Value) -> tensor.PadOp:
    high = emit_all(b, (new - old for new, old in zip(sizes, sizes_of(source), strict=True)))
    type_ = source.type_as(TensorType).replace(shape=tuple(size.static for size in sizes))
    pad = b.insert(tensor.PadOp(source, [0] * len(high), high, type_))
    b.at(pad.body).insert(tensor.YieldOp(value))
    return pad


def _box(b: Builder, offsets: Sequence[Mixed], like: Value) -> Slice:
    sizes = sizes_for(b, like.type_as(TensorType), emit_all(b, sizes_of(like)))
    return Slice(offsets, sizes, [1] * len(sizes))


def _corner(b: Builder, whole: Value, like: Value) -> tensor.ExtractSliceOp:
    offsets = [0] * like.type_as(TensorType).rank
    return b.insert(tensor.ExtractSliceOp(whole, _box(b, offsets, like)))


def decompose_pad(op: tensor.PadOp, r: Rewriter) -> list[Operation]:
    """Replaces a padding with one value by a fill and an insertion, which it gives."""
    (value,) = r.clone_body(op.body, {})
    empty = empty_of(r, op.result.type_as(TensorType), padded_sizes(r, op))
    fill = r.insert(linalg.FillOp(value, empty))
    insertion = tensor.InsertSliceOp(op.source, fill.result, _box(r, op.mixed_low, op.source))
    r.replace(op, insertion)
    return [fill, insertion]


def _split_dims(op: linalg.RelayoutOp) -> list[list[int]]:
    """For each plain dimension, the packed ones that it becomes."""
    groups = [[outer] for outer in inverse_permutation(op.outer_order)]
    for inner, dim in enumerate(op.inner_dims_pos, len(groups)):
        groups[dim].append(inner)
    return groups


def _consecutive(groups: Sequence[Sequence[int]]) -> list[list[int]]:
    order = [dim for group in groups for dim in group]
    return [list(map(order.index, group)) for group in groups]


def lower_pack(op: linalg.PackOp, r: Rewriter) -> list[Operation]:
    """Replaces it by a padding, an expansion and a transpose, which it gives."""
    groups, packed = _split_dims(op), list(map(Index.of, typed_sizes(op.dest, r)))
    order = [dim for group in groups for dim in group]
    whole = [packed[outer] * (packed[inner[0]] if inner else 1) for outer, *inner in groups]
    value = op.padding_value or arith.constant(r, element_of(op.source), 0)
    pad = _pad_to(r, op.source, whole, value)
    sizes = [packed[dim] for dim in order]
    split = r.insert(tensor.ExpandShapeOp(pad.result, _consecutive(groups), emit_all(r, sizes)))
    transpose = linalg.TransposeOp(split.result, op.dest, inverse_permutation(order))
    r.replace(op, transpose)
    return [pad, split, transpose]


def lower_unpack(op: linalg.UnPackOp, r: Rewriter) -> list[Operation]:
    """Replaces it by an empty tensor, a transpose, a collapse and a slice, which it gives."""
    groups, packed = _split_dims(op), typed_sizes(op.source, r)
    order = [dim for group in groups for dim in group]
    empty = r.insert(tensor.EmptyOp([packed[dim] for dim in order], element_of(op.source)))
    transpose = r.insert(linalg.TransposeOp(op.source, empty.result, order))
    whole = r.insert(tensor.CollapseShapeOp(transpose.result, _consecutive(groups)))
    corner = _corner(r, whole.result, op.dest)
    r.replace(op, cast_to(r, corner.result, op.result.type))
    return [empty, transpose, whole, corner]

"""Lowers transposes, strided slices and interleavings."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from pyopt.dialects import vector
from pyopt.dialects.vector import shape_of, type_of
from pyopt.dialects.vector.origins import Position, linearize, positions
from pyopt.ir import Builder, Rewriter, Value
from pyopt.lowering.vectors.rows import converted, from_rows, lowers, part_at


def transposed(b: Builder, source: Value, order: Sequence[int]) -> Value:
    """What `vector.transpose` gives."""
    shape = shape_of(source)
    type_ = type_of(source).replace(shape=tuple(shape[dim] for dim in order))
    significant = [dim for dim in order if shape[dim] > 1]
    if significant == sorted(significant):
        return converted(b, vector.ShapeCastOp, source, type_)

    def origin(position: Position) -> Position:
        return tuple(position[order.index(dim)] for dim in range(len(position)))

    if order[-1] == len(order) - 1:
        return from_rows(b, type_, lambda position: part_at(b, source, origin(position)))
    if len(shape) == 2 and shape[0].bit_count() == 1:
        return converted(b, vector.ShapeCastOp, _interleave_rows(b, source), type_)
    elements = b.insert(vector.ToElementsOp(source)).elements
    reordered = [elements[linearize(origin(at), shape)] for at in positions(type_.shape)]
    return b.value(vector.FromElementsOp(type_, reordered))


def _interleave_rows(b: Builder, matrix: Value) -> Value:
    """Puts 2**n rows in column-major order, by n perfect shuffles of the two halves."""
    count, length = shape_of(matrix)
    rows = [part_at(b, matrix, [row]) for row in range(count)]
    zipped = [lane + side for lane in range(length) for side in (0, length)]
    for _ in range(count.bit_length() - 1):
        rows = [
            b.value(vector.ShuffleOp(upper, lower, half))
            for upper, lower in zip(rows, rows[count // 2 :], strict=False)
            for half in (zipped[:length], zipped[length:])
        ]
    return from_rows(b, type_of(matrix), lambda position: rows[position[0]])


@lowers(vector.TransposeOp)
def lower_transpose(op: vector.TransposeOp, b: Rewriter) -> None:
    b.replace(op, transposed(b, op.vector, op.permutation))


@lowers(vector.InterleaveOp)
def lower_interleave(op: vector.InterleaveOp, b: Rewriter) -> None:
    length = shape_of(op.result)[-1] // 2
    picks = [lane + side for lane in range(length) for side in (0, length)]

    def zipped(position: Position) -> Value:
        lhs, rhs = (part_at(b, whole, position) if position else whole for whole in op.operands)
        return b.value(vector.ShuffleOp(lhs, rhs, picks))

    b.replace(op, from_rows(b, type_of(op.result), zipped))


@lowers(vector.DeinterleaveOp)
def lower_deinterleave(op: vector.DeinterleaveOp, b: Rewriter) -> None:
    def every_other(first: int, position: Position) -> Value:
        row = part_at(b, op.source, position)
        return b.value(vector.ShuffleOp(row, row, range(first, shape_of(row)[0], 2)))

    b.replace(op, [from_rows(b, type_of(op.res1), partial(every_other, n)) for n in range(2)])


def _shifted(position: Position, offsets: Sequence[int]) -> list[int]:
    return [index + offset for index, offset in zip(position, offsets, strict=True)]


@lowers(vector.ExtractStridedSliceOp)
def lower_extract_slice(op: vector.ExtractStridedSliceOp, b: Rewriter) -> None:
    type_ = type_of(op.result)
    *outer, first_lane = *op.offsets, *[0] * (type_.rank - len(op.offsets))

    def sliced_row(position: Position) -> Value:
        row, length = part_at(b, op.source, _shifted(position, outer)), type_.shape[-1]
        if shape_of(row) == (length,):
            return row
        return b.value(vector.ShuffleOp(row, row, range(first_lane, first_lane + length)))

    b.replace(op, from_rows(b, type_, sliced_row))


@lowers(vector.InsertStridedSliceOp)
def lower_insert_slice(op: vector.InsertStridedSliceOp, b: Rewriter) -> None:
    (*outer, first_lane), whole = op.offsets, op.dest
    if not outer:
        return
    missing = len(op.sizes) - len(shape_of(op.value_to_store))
    for position in positions(op.sizes[:-1]):
        row, place = part_at(b, op.value_to_store, position[missing:]), _shifted(position, outer)
        if op.sizes[-1] < shape_of(whole)[-1]:
            row = b.value(
                vector.InsertStridedSliceOp(row, part_at(b, op.dest, place), [first_lane])
            )
        whole = b.value(vector.InsertOp(row, whole, place))
    b.replace(op, whole)


@lowers(vector.InsertOp)
def refuse_misfitting_insert(op: vector.InsertOp, b: Rewriter) -> None:
    """MLIR verifies only the rank of what is inserted."""
    if shape_of(op.value_to_store) != shape_of(op.dest)[len(op.static_position) :]:
        raise op.error(f"cannot fit '{op.value_to_store.type}' into a part of '{op.dest.type}'")

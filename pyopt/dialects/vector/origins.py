"""Traces a part of a vector back through the ops that only rearrange elements."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from math import prod
from typing import Any, NamedTuple

from pyopt.dialects import vector
from pyopt.dialects.vector import dims_of, shape_of
from pyopt.ir import OpTable, Value, VectorType

Position = tuple[int, ...]


class Part(NamedTuple):
    """What `vector.extract` would give of `value` at `position`; a scalar is its own part."""

    value: Value
    position: Position = ()


def positions(shape: Sequence[int]) -> Iterator[Position]:
    """In row-major order."""
    return product(*map(range, shape))


def linearize(position: Sequence[int], shape: Sequence[int]) -> int:
    number = 0
    for index, size in zip(position, shape, strict=True):
        number = number * size + index
    return number


def delinearize(number: int, shape: Sequence[int]) -> Position:
    return tuple(number // prod(shape[dim + 1 :]) % size for dim, size in enumerate(shape))


def known_position(op: vector.Positioned) -> Position | None:
    """The position, unless an index is dynamic or poison."""
    known = tuple(index for index in op.static_position if index is not None and index >= 0)
    return known if len(known) == len(op.static_position) else None


def is_fixed(value: Value) -> bool:
    return not any(dim.is_scalable for dim in dims_of(value.type))


def _ends_alike(source: Value, result: Value, count: int) -> bool:
    own, wanted = dims_of(source.type), dims_of(result.type)
    return not count or own[-count:] == wanted[-count:]


# Each rule gives the part of an operand that the result has at a position, if there is one.
origins: OpTable[Callable[[Any, Position], Part | None]] = OpTable()


@origins(vector.ExtractOp)
def _of_extract(op: vector.ExtractOp, position: Position) -> Part | None:
    if (prefix := known_position(op)) is None:
        return None
    return Part(op.source, (prefix + position)[: len(shape_of(op.source))])


@origins(vector.InsertOp)
def _of_insert(op: vector.InsertOp, position: Position) -> Part | None:
    place, stored = known_position(op), op.value_to_store
    if place is None or dims_of(stored.type) != dims_of(op.dest.type)[len(place) :]:
        return None
    if position[: len(place)] == place:
        return Part(stored, position[len(place) :])
    return None if place[: len(position)] == position else Part(op.dest, position)


@origins(vector.ExtractStridedSliceOp)
def _of_window(op: vector.ExtractStridedSliceOp, position: Position) -> Part | None:
    if shape_of(op.source)[len(position) :] != shape_of(op.result)[len(position) :]:
        return None
    offsets = (*op.offsets, *[0] * len(position))
    return Part(op.source, tuple(i + offset for i, offset in zip(position, offsets, strict=False)))


@origins(vector.InsertStridedSliceOp)
def _of_replaced_window(op: vector.InsertStridedSliceOp, position: Position) -> Part | None:
    inner = tuple(i - offset for i, offset in zip(position, op.offsets, strict=False))
    if not all(0 <= i < size for i, size in zip(inner, op.sizes, strict=False)):
        return Part(op.dest, position)
    missing = len(op.sizes) - len(shape_of(op.value_to_store))
    fills_part = op.sizes[len(inner) :] == shape_of(op.dest)[len(inner) :]
    return (
        Part(op.value_to_store, inner[missing:]) if fills_part and len(inner) >= missing else None
    )


@origins(vector.TransposeOp)
def _of_transpose(op: vector.TransposeOp, position: Position) -> Part | None:
    order, count = op.permutation, len(position)
    if order[count:] != tuple(range(count, len(order))):
        return None
    return Part(op.vector, tuple(position[order.index(dim)] for dim in range(count)))


@origins(vector.BroadcastOp)
def _of_broadcast(op: vector.BroadcastOp, position: Position) -> Part | None:
    own, rank = shape_of(op.source), len(shape_of(op.result))
    if not _ends_alike(op.source, op.result, rank - len(position)):
        return None
    pairs = zip(position[rank - len(own) :], own, strict=False)
    return Part(op.source, tuple(index % size for index, size in pairs))


@origins(vector.ShapeCastOp)
def _of_shape_cast(op: vector.ShapeCastOp, position: Position) -> Part | None:
    own, shape = shape_of(op.source), shape_of(op.result)
    leading = len(own) - len(shape) + len(position)
    if not _ends_alike(op.source, op.result, len(shape) - len(position)):
        return None
    outer_dims = dims_of(op.source.type)[:leading] + dims_of(op.result.type)[: len(position)]
    if any(dim.is_scalable for dim in outer_dims):
        return None
    return Part(op.source, delinearize(linearize(position, shape[: len(position)]), own[:leading]))


@origins(vector.ShuffleOp)
def _of_shuffle(op: vector.ShuffleOp, position: Position) -> Part | None:
    if not position or (index := op.mask[position[0]]) == vector.POISON_INDEX:
        return None
    if not (shape := shape_of(op.v1)):
        return Part(op.operands[index])
    source, row = (op.v1, index) if index < shape[0] else (op.v2, index - shape[0])
    return Part(source, (row, *position[1:]))


@origins(vector.FromElementsOp)
def _of_elements(op: vector.FromElementsOp, position: Position) -> Part | None:
    shape = shape_of(op.result)
    return Part(op.elements[linearize(position, shape)]) if len(position) == len(shape) else None


def step_back(part: Part) -> Part | None:
    """The same part in an operand of the op that gives `part.value`."""
    op = part.value.defining_op
    if op is None or not isinstance(part.value.type, VectorType):
        return None
    rule = origins.get(op)
    return rule(op, part.position) if rule else None


def trace(part: Part) -> Part:
    """The earliest place where the part is found whole."""
    seen = {part}  # unreachable code may form cycles
    while (earlier := step_back(part)) is not None and earlier not in seen:
        seen.add(part := earlier)
    return part


def splat_source(value: Value) -> Value | None:
    """The scalar that `value` is, or is a broadcast of."""
    broadcast = value.defined_by(vector.BroadcastOp)
    source = broadcast.source if broadcast else value
    return None if isinstance(source.type, VectorType) else source


def keeps_order(op: vector.TransposeOp) -> bool:
    """Whether it moves only dimensions of size 1, and so is a shape cast."""
    dims = dims_of(op.vector.type)
    moved = [dim for dim in op.permutation if dims[dim] != vector.Dim(1)]
    return moved == sorted(moved)

"""Vector ops that only move elements."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence

from pyopt.backend.llvm.code import Code, Parts
from pyopt.backend.llvm.types import part_types, row_length
from pyopt.backend.llvm.values import Val, index, poison
from pyopt.backend.runtime.checks import check_index
from pyopt.backend.runtime.faults import is_checked
from pyopt.backend.translation.translator import Translator, translates
from pyopt.dialects import vector
from pyopt.ir import Mixed, Operation, VectorType


def _result_type(op: Operation) -> VectorType:
    return op.result.type_as(VectorType)


def _gather_row(code: Code, rows: Parts, lanes: Sequence[tuple[int, int]]) -> Val:
    """A row of the given (row, lane) pairs, in one shuffle or two for each row that it draws on."""
    sources = list(dict.fromkeys(row for row, _ in lanes))
    result = None
    for source in sources:
        picked = [lane if row == source else -1 for row, lane in lanes]
        is_whole = picked == list(range(rows[source].lanes))
        part = rows[source] if is_whole else code.shuffle(rows[source], picked)
        merged = (at + len(lanes) * (row == source) for at, (row, _) in enumerate(lanes))
        result = part if result is None else code.shuffle(result, merged, part)
    assert result is not None
    return result


def _chunks(items: Sequence[Val], length: int) -> Iterable[Parts]:
    return (items[start : start + length] for start in range(0, len(items), length))


@translates(vector.ShapeCastOp)
def _shape_cast(t: Translator, op: vector.ShapeCastOp) -> Parts:
    rows, type_ = t.values[op.source], _result_type(op)
    length = row_length(type_)
    return [
        _gather_row(t, rows, [divmod(at, rows[0].lanes) for at in range(start, start + length)])
        for start in range(0, type_.num_elements, length)
    ]


@translates(vector.BroadcastOp)
def _broadcast(t: Translator, op: vector.BroadcastOp) -> Parts:
    rows, type_, source = t.values[op.source], _result_type(op), op.source.type
    length = row_length(type_)
    if not isinstance(source, VectorType):
        return [t.splat(rows[0], length)] * len(part_types(type_))
    if rows[0].lanes != length:
        rows = [t.shuffle(row, [0] * length) for row in rows]
    outer = (1,) * (type_.rank - max(source.rank, 1)) + source.shape[:-1]
    return [
        rows[_linear(outer, [at % size for at, size in zip(position, outer, strict=True)])]
        for position in itertools.product(*map(range, type_.shape[:-1]))
    ]


def _linear(shape: Sequence[int], position: Sequence[int]) -> int:
    return sum(at * math.prod(shape[dim + 1 :]) for dim, at in enumerate(position))


@translates(vector.BitCastOp)
def _bitcast(t: Translator, op: vector.BitCastOp) -> Parts:
    row_type = part_types(op.result.type)[0]
    return [t.bitcast(row, row_type) for row in t.values[op.source]]


@translates(vector.ShuffleOp)
def _shuffle(t: Translator, op: vector.ShuffleOp) -> Parts:
    rows, type_ = t.parts(op.operands), _result_type(op)
    if type_.rank > 1:
        slices = list(_chunks(rows, math.prod(type_.shape[1:-1])))
        missing = [poison(row.type) for row in slices[0]]
        return [row for at in op.mask for row in (slices[at] if at >= 0 else missing)]
    first, second = rows
    if first.type == second.type:
        return [t.shuffle(first, op.mask, second)]
    lanes = [(0, at) if at < first.lanes else (1, at - first.lanes) for at in op.mask]
    return [_gather_row(t, rows, lanes)]


@translates(vector.FromElementsOp)
def _from_elements(t: Translator, op: vector.FromElementsOp) -> Parts:
    return [t.vector(row) for row in _chunks(t.each(op.elements), row_length(_result_type(op)))]


@translates(vector.ToElementsOp)
def _to_elements(t: Translator, op: vector.ToElementsOp) -> Parts:
    return [element for row in t.values[op.source] for element in t.elements(row)]


def _locate(
    t: Translator, op: Operation, type_: VectorType, position: Sequence[Mixed]
) -> tuple[Val, int, Val]:
    """Which group of rows a position lies in, how many rows a group has, and the lane."""
    coordinates = t.each(position)
    if is_checked(t):
        for dim, coordinate in enumerate(coordinates):
            if coordinate.number is None:
                check_index(t, op, coordinate, index(type_.shape[dim]), dim)
    lane = coordinates.pop() if len(coordinates) == type_.rank > 0 else index(0)
    group = index(0)
    for size, coordinate in zip(type_.shape, coordinates, strict=False):
        group = t.add(t.multiply(group, index(size)), coordinate)
    return group, math.prod(type_.shape[len(coordinates) : -1]), lane


def _pick(code: Code, groups: Sequence[Parts], which: Val) -> Parts:
    if which.number is not None:
        return groups[which.number % len(groups)]  # a position out of bounds may give anything
    picked = groups[0]
    for number, group in enumerate(groups[1:], 1):
        is_this = code.compare("eq", which, number)
        picked = [code.select(is_this, *rows) for rows in zip(group, picked, strict=True)]
    return picked


@translates(vector.ExtractOp)
def _extract(t: Translator, op: vector.ExtractOp) -> Parts:
    type_ = op.source.type_as(VectorType)
    which, length, lane = _locate(t, op, type_, op.position)
    rows = _pick(t, list(_chunks(t.values[op.source], length)), which)
    if len(op.position) < type_.rank:
        return rows
    element = t.extract(rows[0], lane)
    return [t.vector([element]) if isinstance(op.result.type, VectorType) else element]


@translates(vector.InsertOp)
def _insert(t: Translator, op: vector.InsertOp) -> Parts:
    type_, new = _result_type(op), t.values[op.value_to_store]
    which, length, lane = _locate(t, op, type_, op.position)
    groups = list(_chunks(t.values[op.dest], length))
    if len(op.position) == type_.rank:
        element = t.extract(new[0], index(0)) if new[0].lanes else new[0]
        new = [t.insert(_pick(t, groups, which)[0], element, lane)]
    for number, old in enumerate(groups):
        if which.number is None:
            is_this = t.compare("eq", which, number)
            groups[number] = [t.select(is_this, *rows) for rows in zip(new, old, strict=True)]
        elif which.number == number:
            groups[number] = new
    return [row for group in groups for row in group]


@translates(vector.ExtractStridedSliceOp)
def _extract_slice(t: Translator, op: vector.ExtractStridedSliceOp) -> Val:
    start = op.offsets[0] if op.offsets else 0
    return t.shuffle(t[op.source], range(start, start + _result_type(op).num_elements))


@translates(vector.InsertStridedSliceOp)
def _insert_slice(t: Translator, op: vector.InsertStridedSliceOp) -> Val:
    old, new, start = t[op.dest], t[op.value_to_store], op.offsets[-1]
    lanes = [(1, at - start) if 0 <= at - start < new.lanes else (0, at) for at in range(old.lanes)]
    return _gather_row(t, [old, new], lanes)

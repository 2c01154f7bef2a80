"""Lowers contractions, outer products and reductions of several dimensions.

Each element of the accumulator takes its terms one by one, in row-major order of the iterators.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import NamedTuple

from pyopt.dialects import arith, vector
from pyopt.dialects.vector import shape_of, type_of
from pyopt.dialects.vector.origins import Position, positions
from pyopt.ir import (
    FLOAT_LIKE,
    Builder,
    Rewriter,
    Value,
    VectorType,
    element_type,
    with_element_type,
)
from pyopt.lowering.vectors.movement import transposed
from pyopt.lowering.vectors.rows import converted, from_rows, lowers, part_at, row_type

_Point = dict[int, int]  # the step of each iterator


class _Indexed(NamedTuple):
    """A scalar or vector, and the iterator that runs along each of its dimensions."""

    value: Value
    iterators: Sequence[int]


def _row_reader(
    b: Builder, factor: _Indexed, lane: int, row: VectorType
) -> Callable[[_Point], Value]:
    """Gives the row of `factor` at a point, as iterator `lane` runs."""
    value, iterators = factor
    outer = [iterator for iterator in iterators if iterator != lane]
    if lane in iterators:
        value = transposed(b, value, [iterators.index(iterator) for iterator in (*outer, lane)])

    @cache
    def row_at(position: Position) -> Value:
        return converted(b, vector.BroadcastOp, part_at(b, value, position), row)

    return lambda point: row_at(tuple(point[iterator] for iterator in outer))


def product(b: Builder, rows: Sequence[Value]) -> Value:
    multiply = arith.MulFOp if FLOAT_LIKE.accepts(rows[0].type) else arith.MulIOp
    return reduce(lambda lhs, rhs: b.value(multiply(lhs, rhs)), rows)


def _accumulate(
    b: Builder, op: vector.Combining, factors: Sequence[_Indexed], acc: _Indexed
) -> Value:
    """Combines into `acc` the product of the factors at every point of their iterators."""
    extents = {
        it: size for value, its in factors for it, size in zip(its, shape_of(value), strict=True)
    }
    lane = acc.iterators[-1] if acc.iterators else max(extents)
    reduced = sorted(extents.keys() - {lane, *acc.iterators})
    row = VectorType((extents[lane],), element_type(acc.value.type))
    readers = [_row_reader(b, factor, lane, row) for factor in factors]
    combiner = op.combiner

    def total_at(position: Position) -> Value:
        total = part_at(b, acc.value, position)
        for steps in positions([extents[iterator] for iterator in reduced]):
            point = dict(zip([*acc.iterators[:-1], *reduced], position + steps, strict=True))
            rows = [read(point) for read in readers]
            if not acc.iterators:
                total = b.value(vector.ReductionOp(op.kind, product(b, rows), total))
            elif combiner is arith.AddFOp and len(rows) == 2:
                total = b.value(vector.FMAOp(*rows, total))
            else:
                total = b.value(combiner(total, product(b, rows)))
        return total

    if acc.iterators:
        return from_rows(b, type_of(acc.value), total_at)
    return converted(b, vector.BroadcastOp, total_at(()), acc.value.type)


def promoted(b: Builder, op: vector.ContractionOp, factor: Value) -> Value:
    """`factor` with the accumulator's element type."""
    source, target = element_type(factor.type), element_type(op.acc.type)
    if source is target:
        return factor
    for cast in (arith.ExtFOp, arith.TruncFOp, arith.ExtSIOp, arith.TruncIOp, arith.SIToFPOp):
        takes, gives = cast.schema.operands[0].constraint, cast.schema.results[0].constraint
        if takes.accepts(source) and gives.accepts(target) and cast.converts(source, target):
            return b.value(cast(factor, with_element_type(factor.type, target)))
    raise op.error(f"cannot accumulate products of '{source}' in '{target}'")


@lowers(vector.ContractionOp)
def lower_contraction(op: vector.ContractionOp, b: Rewriter) -> None:
    operands = promoted(b, op, op.lhs), promoted(b, op, op.rhs), op.acc
    *factors, acc = map(_Indexed, operands, op.iterators)
    b.replace(op, _accumulate(b, op, factors, acc))


@lowers(vector.MultiDimReductionOp)
def lower_multi_reduction(op: vector.MultiDimReductionOp, b: Rewriter) -> None:
    source = _Indexed(op.source, range(len(shape_of(op.source))))
    b.replace(op, _accumulate(b, op, [source], _Indexed(op.acc, op.kept_dims)))


@lowers(vector.OuterProductOp)
def lower_outer_product(op: vector.OuterProductOp, b: Rewriter) -> None:
    type_ = type_of(op.result)
    iterators = range(type_.rank)
    factors = _Indexed(op.lhs, iterators[:1]), _Indexed(op.rhs, iterators[1:])
    if op.acc is not None:
        b.replace(op, _accumulate(b, op, factors, _Indexed(op.acc, iterators)))
        return
    readers = [_row_reader(b, factor, iterators[-1], row_type(type_)) for factor in factors]

    def product_at(position: Position) -> Value:
        return product(b, [read(dict(enumerate(position))) for read in readers])

    b.replace(op, from_rows(b, type_, product_at))

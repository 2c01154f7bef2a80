"""Takes n-D vectors apart into rows, and puts them together again."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from pyopt.dialects import arith, ub, vector
from pyopt.dialects.vector.origins import Position, positions
from pyopt.ir import Builder, OpTable, Rewriter, Type, Value, VectorType

# A rule replaces its op, unless that is simple already. It makes only ops that need no rule.
lowers: OpTable[Callable[[Any, Rewriter], None]] = OpTable()


def part_at(b: Builder, whole: Value, position: Sequence[int]) -> Value:
    """A row, an element or any other part. A 0-D vector gives its element."""
    return b.value(vector.ExtractOp(whole, position)) if position or _is_0d(whole.type) else whole


def _is_0d(type_: Type) -> bool:
    return isinstance(type_, VectorType) and not type_.rank


def assemble(
    b: Builder, type_: VectorType, depth: int, part_for: Callable[[Position], Value]
) -> Value:
    """A vector made of one part for each position in its first `depth` dimensions."""
    if not depth:
        return part_for(())
    whole = b.value(ub.PoisonOp(type_))
    for position in positions(type_.shape[:depth]):
        whole = b.value(vector.InsertOp(part_for(position), whole, position))
    return whole


def from_rows(b: Builder, type_: VectorType, row_for: Callable[[Position], Value]) -> Value:
    return assemble(b, type_, type_.rank - 1, row_for)


def row_type(type_: VectorType) -> VectorType:
    return VectorType(type_.shape[-1:], type_.element)


def converted(b: Builder, cls: type[vector.Conversion], value: Value, type_: Type) -> Value:
    return value if value.type is type_ else b.value(cls(value, type_))


def spread(b: Builder, value: Value, dims: Sequence[int], type_: VectorType) -> Value:
    """A vector in which those of `value` are the dimensions `dims`, and which repeats it."""
    order = [*(dim for dim in range(type_.rank) if dim not in dims), *dims]
    repeated = type_.replace(shape=tuple(type_.shape[dim] for dim in order))
    value = converted(b, vector.BroadcastOp, value, repeated)
    if order == sorted(order):
        return value
    return b.value(vector.TransposeOp(value, list(map(order.index, range(type_.rank)))))


def moved(
    b: Builder, indices: Sequence[Value], dims: Sequence[int], steps: Position
) -> list[Value]:
    """`indices`, after a number of steps along each of `dims`."""
    result = list(indices)
    for dim, step in zip(dims, steps, strict=False):
        if step:
            result[dim] = b.folded(arith.AddIOp(result[dim], arith.index_value(b, step)))
    return result

"""Single questions, each with a reader of its own, for passes that change the IR as they ask."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

from pyopt.analysis.index.algebra import Index, Leaf, maximum
from pyopt.analysis.index.axes import Axis
from pyopt.analysis.index.limits import Limits, is_at_most, upper_limit
from pyopt.analysis.index.reader import IndexReader, nesting_of
from pyopt.ir import AffineMap, IntegerSet, LoopLike, Mixed, Operation, ShapedType, Value, as_static
from pyopt.ir.carried import control_operands
from pyopt.ir.declarations.loops import counting_loop


def index_of(value: Mixed) -> Index:
    return IndexReader().read(value)


def as_index(entry: Mixed) -> Index:
    """A constant as its number, and any other value as itself."""
    return Index.of(as_static(entry))


def as_indices(entries: Iterable[Mixed]) -> list[Index]:
    return list(map(as_index, entries))


def size_of(array: Value, dim: int) -> Index:
    return IndexReader().size(array, dim)


def sizes_of(array: Value) -> list[Index]:
    return [size_of(array, dim) for dim in range(array.type_as(ShapedType).rank)]


def apply_map(map_: AffineMap | IntegerSet, operands: Sequence[Value]) -> list[Index]:
    return IndexReader().apply(map_, operands)


def axes_of(loop: LoopLike) -> list[Axis]:
    return IndexReader().axes(loop)


def is_natural(index: Index) -> bool:
    """Whether `index` is known not to be negative, given the bounds of the loops it counts."""
    return is_at_most(-index, 0, IndexReader().range)


def known_divisor(index: Index) -> int:
    """A number that divides every value of `index`, given the steps of the loops it counts."""
    divisor = index.constant
    for term, factor in index.terms.items():
        if isinstance(term, Value) and (axis := IndexReader().axis(term)):
            factor *= math.gcd(known_divisor(axis.first), known_divisor(axis.step))
        divisor = math.gcd(divisor, factor)
    return divisor


def most_trips(axis: Axis, scope: Operation) -> Index | None:
    """A limit on the trips of a loop in `scope` that is known before `scope` runs."""
    reader = IndexReader()

    def range_inside(leaf: Leaf) -> Limits | None:
        if not (inside := list(filter(scope.defines_inside, Index.of(leaf).values))):
            return None
        own, depth = reader.axis(leaf), nesting_of(inside[0])
        return Limits(own.first, own.end - 1, depth) if own else Limits(depth=depth)

    span = upper_limit(axis.end - axis.first, range_inside) if axis.is_exact else None
    if span is None or any(map(scope.defines_inside, axis.step.values)):
        return None
    # A division in `scope` may be by zero when `scope` does not reach it.
    may_trap = any(term.may_trap for term in span.nonlinear_terms())
    loop = counting_loop(axis.counter)
    if may_trap and loop and any(map(scope.defines_inside, control_operands(loop))):
        return None
    return maximum(span.ceildiv(axis.step), 0)

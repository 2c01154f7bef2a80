"""Writes a stable merge sort."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pyopt.build.accesses import load, store
from pyopt.build.buffers import allocate
from pyopt.build.control import for_each, for_range, if_else
from pyopt.build.scalars import Natural, Scalar
from pyopt.build.values import tensor_of
from pyopt.dialects import math, memref
from pyopt.ir import INDEX, Builder, Mixed, Value

# Whether the element at the first indices may stand before that at the second. For equal ones,
# either answer will do.
Comparison = Callable[[Builder, Sequence[Value], Sequence[Value]], Value]


def sorting_order(b: Builder, sizes: Sequence[Mixed], dim: int, precedes: Comparison) -> Value:
    """A tensor that tells, for each place, the index along `dim` of the element that goes there."""
    length, order = Natural.of(b, sizes[dim]), allocate(b, sizes, INDEX)
    work = allocate(b, [2, sizes[dim]], INDEX)  # each round merges one row into the other
    rounds = (64 - (length.maximum(1) - 1).to("i64").apply(math.CountLeadingZerosOp)).to("index")
    last_row = rounds & 1
    lines = for_each(b, [*sizes[:dim], *sizes[dim + 1 :]])

    def at(index: Value) -> list[Value]:
        return [*lines.counters[:dim], index, *lines.counters[dim:]]

    def stays_first(b: Builder, left: Value, right: Value) -> Value:
        is_before = Scalar(b, precedes(b, at(left), at(right)))
        return (is_before | ~Scalar(b, precedes(b, at(right), at(left)))).value

    start = for_each(lines.b, [sizes[dim]])
    store(start.b, start.counter, work, 0, start.counter)
    each = for_range(lines.b, 0, rounds.value)
    _merge_runs(each.b, work, length.value, Natural(each.b, each.counter), stays_first)
    end = for_each(lines.b, [sizes[dim]])
    store(end.b, load(end.b, work, last_row.value, end.counter), order, *at(end.counter))
    result = tensor_of(b, order)
    for buffer in (work, order):
        b.insert(memref.DeallocOp(buffer))
    return result


def _merge_runs(
    b: Builder,
    work: Value,
    length: Value,
    round_: Natural,
    stays_first: Callable[[Builder, Value, Value], Value],
) -> None:
    """Joins the sorted runs of `2 ** round_` elements in pairs."""
    width, source, target = 1 << round_, round_ & 1, ~round_ & 1
    pairs = for_range(b, 0, length, (width * 2).value)
    start = Natural(pairs.b, pairs.counter)
    middle = (start + width).minimum(length)
    end = (middle + width).minimum(length)
    steps = for_range(pairs.b, start.value, end.value, inits=[start.value, middle.value])
    b = steps.b
    left, right = (Natural(b, value) for value in steps.carried)

    def entry(b: Builder, place: Scalar) -> Value:
        return b.value(memref.LoadOp(work, [source.value, place.value]))

    has_left = left < middle
    (choice,) = if_else(
        b,
        (has_left & (right < end)).value,
        lambda b: [stays_first(b, entry(b, left), entry(b, right))],
        [has_left.value],
    )
    takes_left = Natural(b, choice)
    taken = entry(b, takes_left.select(left, right))
    b.insert(memref.StoreOp(taken, work, [target.value, steps.counter]))
    following = takes_left.select(left + 1, left), takes_left.select(right, right + 1)
    steps.carry_on([place.value for place in following])

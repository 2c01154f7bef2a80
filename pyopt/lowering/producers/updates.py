"""Spells the ops of tm_tensor as loops on tensors, which then need no derivatives of their own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from pyopt.build.control import for_each, if_else
from pyopt.build.scalars import Scalar, index_cast
from pyopt.build.values import generated_tensor, typed_sizes
from pyopt.dialects import arith, math, tensor, tm_tensor
from pyopt.dialects.arrays import cast_to
from pyopt.ir import Builder, OpTable, Value, element_type
from pyopt.lowering.producers.sorting import sorting_order

lowerings: OpTable[Callable[[Any, Builder], Sequence[Value]]] = OpTable()


def _apply_region(op: tm_tensor.UpdatingOp, b: Builder, *arguments: Value) -> Value:
    body = op.region.entry
    return b.clone_body(body, dict(zip(body.arguments, arguments, strict=True)))[0]


def _element(b: Builder, array: Value, indices: Sequence[Value]) -> Value:
    return b.value(tensor.ExtractOp(array, indices))


def _moved(indices: Sequence[Value], dim: int, index: Value) -> list[Value]:
    return [*indices[:dim], index, *indices[dim + 1 :]]


@lowerings(tm_tensor.ScanOp)
def _scan(op: tm_tensor.ScanOp, b: Builder) -> Sequence[Value]:
    (source,), dim = op.inputs, op.dimension
    sizes = typed_sizes(source, b)
    length = sizes.pop(dim)
    lines = for_each(b, sizes, op.outputs)
    results, lasts = lines.carried
    steps = for_each(lines.b, [length], [results, _element(lines.b, lasts, lines.counters)])
    (results, running), step = steps.carried, Scalar(steps.b, steps.counter)

    def at(index: Value) -> list[Value]:
        return [*lines.counters[:dim], index, *lines.counters[dim:]]

    def start(b: Builder) -> list[Value]:
        return [_element(b, source, at(step.value)) if op.inclusive else running]

    def go_on(b: Builder) -> list[Value]:
        index = Scalar(b, step.value) - (not op.inclusive)
        return [_apply_region(op, b, running, _element(b, source, at(index.value)))]

    (new,) = if_else(steps.b, (step == 0).value, start, go_on)
    stored = steps.b.value(tensor.InsertOp(new, results, at(step.value)))
    results, last = steps.carry_on([stored, new])
    return lines.carry_on([results, lines.b.value(tensor.InsertOp(last, lasts, lines.counters))])


@lowerings(tm_tensor.ScatterOp)
def _scatter(op: tm_tensor.ScatterOp, b: Builder) -> Sequence[Value]:
    updates, indices = op.inputs
    count, *window = typed_sizes(updates, b)
    sizes = typed_sizes(op.outputs[0], b)
    rows = for_each(b, [count], op.outputs)
    starts = {}
    for column, dim in enumerate(op.dimension_map):
        index = _element(rows.b, indices, [rows.counter, arith.index_value(rows.b, column)])
        # torch-mlir hands on the negative indices of `index_put`, which count from the end.
        start = Scalar(rows.b, index_cast(rows.b, index))
        starts[dim] = (start < 0).select(start + sizes[dim], start).value
    box = for_each(rows.b, window, rows.carried)
    b, (whole,) = box.b, box.carried
    rank = len(sizes)
    for dim, counter in enumerate(box.counters, rank - len(window)):
        starts[dim] = (Scalar(b, counter) + starts.get(dim, 0)).value
    at = [starts[dim] for dim in range(rank)]
    update = _element(b, updates, [rows.counter, *box.counters])
    new = _apply_region(op, b, update, _element(b, whole, at))
    return rows.carry_on(box.carry_on([b.value(tensor.InsertOp(new, whole, at))]))


@lowerings(tm_tensor.SortOp)
def _sort(op: tm_tensor.SortOp, b: Builder) -> Sequence[Value]:
    return _sorted(op, b, op.outputs, compared=op.outputs)


@lowerings(tm_tensor.TopkOp)
def _topk(op: tm_tensor.TopkOp, b: Builder) -> Sequence[Value]:
    values, *given = op.inputs
    integer = element_type(op.outputs[1].type)
    indices = given or [
        generated_tensor(
            b,
            typed_sizes(values, b),
            integer,
            lambda b, at: index_cast(b, at[op.dimension], integer),
        )
    ]
    # The outputs hold the best so far, or else placeholders, which lose a tie.
    pairs = zip([values, *indices], op.outputs, strict=True)
    joined = [b.value(tensor.ConcatOp(op.dimension, pair)) for pair in pairs]
    return _sorted(op, b, joined, compared=joined[:1])


def _with_nan_greatest(b: Builder, outcome: Value) -> Value:
    """PyTorch sorts so, but exports a plain comparison, by which a NaN would upset the rest."""
    test = outcome.defined_by(arith.CmpFOp)
    if test is None or test.predicate not in ("olt", "ole", "ogt", "oge"):
        return outcome
    greater = test.rhs if test.predicate in ("olt", "ole") else test.lhs
    return (Scalar(b, outcome) | b.value(math.IsNaNOp(greater))).value


def _sorted(
    op: tm_tensor.AlongDimensionOp, b: Builder, arrays: Sequence[Value], compared: Sequence[Value]
) -> list[Value]:
    """As much of each array as its output holds. The order is sorted, and the rest gathered."""

    def precedes(b: Builder, *places: Sequence[Value]) -> Value:
        outcome = _apply_region(op, b, *(_element(b, a, at) for a in compared for at in places))
        return _with_nan_greatest(b, outcome)

    dim = op.dimension
    order = sorting_order(b, typed_sizes(arrays[0], b), dim, precedes)

    def gathered(array: Value, like: Value) -> Value:
        def element(b: Builder, at: Sequence[Value]) -> Value:
            return _element(b, array, _moved(at, dim, _element(b, order, at)))

        new = generated_tensor(b, typed_sizes(like, b), element_type(like.type), element)
        return cast_to(b, new, like.type)

    return list(map(gathered, arrays, op.outputs))

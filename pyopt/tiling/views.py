"""Looks through the slices and casts that stand between a producer and its consumer."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from pyopt.analysis.index import index_of
from pyopt.build.indices import emit_all
from pyopt.dialects import tensor
from pyopt.dialects.slices import Slice, with_dims
from pyopt.ir import DestinationStyle, Operation, Rewriter, TensorType, Value
from pyopt.tiling.interface import Refusal

View = tensor.ExtractSliceOp | tensor.CastOp


def _view_of(value: Value) -> View | None:
    op = value.defining_op
    return op if isinstance(op, View) and isinstance(op.source.type, TensorType) else None


def behind_views(value: Value) -> Value:
    while (view := _view_of(value)) is not None:
        value = view.source
    return value


def skip_views(op: tensor.ExtractSliceOp) -> None:
    """Takes the same elements straight from the tensor behind the source of `op`."""
    while (view := _view_of(op.source)) is not None:
        b = Rewriter.before(op)
        slice_ = op.slice if isinstance(view, tensor.CastOp) else _composed(b, view, op.slice)
        if slice_.out_of_bounds(view.source.type_as(TensorType).shape):  # so it never runs
            return
        direct = tensor.ExtractSliceOp(view.source, slice_, op.result.type)
        b.replace(op, direct)
        op = direct
        if not view.result.users:
            view.erase()


def _composed(b: Rewriter, outer: tensor.ExtractSliceOp, inner: Slice) -> Slice:
    offsets, sizes, strides = (
        with_dims(entries, outer.dropped_dims, filler)
        for entries, filler in zip(inner, (0, 1, 1), strict=True)
    )
    scales = list(map(index_of, outer.mixed_strides))
    starts = zip(outer.mixed_offsets, offsets, scales, strict=True)
    return Slice(
        emit_all(b, (index_of(start) + index_of(more) * scale for start, more, scale in starts)),
        sizes,
        emit_all(b, (index_of(n) * scale for n, scale in zip(strides, scales, strict=True))),
    )


def users_past_casts(value: Value) -> Iterator[Operation]:
    for user in value.users:
        yield from user.result.users if isinstance(user, tensor.CastOp) else (user,)


@contextmanager
def reading_past_casts(consumer: Operation, producer: Operation) -> Iterator[None]:
    """Gives `consumer` the results of `producer` in place of casts of them, unless it is refused.

    A destination keeps its cast, since its type is that of a result.
    """
    operands = list(consumer.operands)
    if isinstance(consumer, DestinationStyle):
        for number, operand in enumerate(operands):
            cast, is_input = (
                operand.defined_by(tensor.CastOp),
                number not in consumer.destination_indices,
            )
            if cast and is_input and cast.source.defining_op is producer:
                consumer.set_operand(number, cast.source)
    try:
        yield
    except Refusal:
        consumer.set_operands(operands)
        raise


def erase_unused_casts(value: Value) -> None:
    for user in list(value.users):
        if isinstance(user, tensor.CastOp) and not user.result.users:
            user.erase()

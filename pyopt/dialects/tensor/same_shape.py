"""Follows a tensor back to an earlier one with its shape."""

from __future__ import annotations

from pyopt.dialects.tensor.shapes import CastOp
from pyopt.ir import (
    DestinationStyle,
    LoopLike,
    OpResult,
    ParallelLike,
    TensorType,
    Terminator,
    Value,
)
from pyopt.ir.declarations.loops import is_sequential


def shape_source(array: Value) -> Value | None:
    """An earlier tensor that is sure to have the same shape."""
    if isinstance(array, OpResult):
        op = array.defining_op
        if isinstance(op, DestinationStyle):
            return [v for v in op.destinations if isinstance(v.type, TensorType)][array.index]
        if isinstance(op, CastOp) and isinstance(op.source.type, TensorType):
            return op.source
        return _carried_shape(op, array.index) if is_sequential(op) else None
    loop = array.block.parent_op
    if not (is_sequential(loop) or isinstance(loop, ParallelLike)):
        return None
    number = list[Value](loop.iter_args).index(array)
    is_shared = isinstance(loop, DestinationStyle)  # it is only ever written into
    return loop.carried_inits[number] if is_shared else _carried_shape(loop, number)


def _carried_shape(loop: LoopLike, number: int) -> Value | None:
    """The init, if each iteration yields a tensor of the shape that it was given."""
    # A loop that is still being built has no terminator.
    last = loop.body.last
    value = last.operands[number] if isinstance(last, Terminator) else None
    while isinstance(value, OpResult):
        value = shape_source(value)
    return loop.carried_inits[number] if value is loop.iter_args[number] else None

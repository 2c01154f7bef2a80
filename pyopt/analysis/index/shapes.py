"""Follows a tensor back to an earlier one with its shape."""

from __future__ import annotations

from pyopt.dialects import scf, tensor
from pyopt.ir import DestinationStyle, OpResult, TensorType, Value


def shape_source(array: Value) -> Value | None:
    """An earlier tensor that is sure to have the same shape."""
    if isinstance(array, OpResult):
        op = array.defining_op
        if isinstance(op, DestinationStyle):
            return [v for v in op.destinations if isinstance(v.type, TensorType)][array.index]
        if isinstance(op, tensor.CastOp) and isinstance(op.source.type, TensorType):
            return op.source
        return _carried_shape(op, array.index) if isinstance(op, scf.ForOp) else None
    loop = array.block.parent_op
    if not isinstance(loop, scf.ForOp | scf.ForallOp):
        return None
    number = list[Value](loop.iter_args).index(array)
    return _carried_shape(loop, number) if isinstance(loop, scf.ForOp) else loop.outputs[number]


def _carried_shape(loop: scf.ForOp, number: int) -> Value | None:
    """The init, if each iteration yields a tensor of the shape that it was given."""
    # A loop that is still being built has no terminator.
    last = loop.body.last
    value = last.operands[number] if isinstance(last, scf.YieldOp) else None
    while isinstance(value, OpResult):
        value = shape_source(value)
    return loop.init_args[number] if value is loop.iter_args[number] else None

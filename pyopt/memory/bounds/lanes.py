"""Tests each active lane of a vector access whose lanes no formula describes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from pyopt.analysis.index import Index, Size
from pyopt.build.indices import emit_value
from pyopt.build.scalars import index_cast
from pyopt.dialects import arith, vector
from pyopt.dialects.vector.origins import positions
from pyopt.ir import (
    INDEX,
    Builder,
    DenseElementsAttr,
    MemRefType,
    Value,
    VectorType,
    element_type,
)
from pyopt.memory.bounds.claims import transfer_window


def emit_lanes_pass(b: Builder, op: Any) -> Value:
    """For a masked or scattered access, or a masked transfer."""
    shape = op.mask.type.shape
    row = VectorType((math.prod(shape),), INDEX)

    def flat(value: Value) -> Value:
        type_ = row.replace(element=element_type(value.type))
        return value if value.type is type_ else b.value(vector.ShapeCastOp(value, type_))

    def spread(scalar: Value) -> Value:
        return b.value(vector.BroadcastOp(scalar, row))

    def lane_numbers(dim: int) -> Value:
        numbers = tuple(position[dim] for position in positions(shape))
        return b.value(arith.ConstantOp(DenseElementsAttr(row, numbers)))

    is_scattered = isinstance(op, vector.GatherOp | vector.ScatterOp)
    at = [spread(start) for start in (op.offsets if is_scattered else op.indices)]
    sizes = [
        spread(emit_value(b, Index.of(Size(op.base, dim) if size is None else size)))
        for dim, size in enumerate(op.base.type.shape)
    ]
    active, dims = flat(op.mask), range(len(at))
    if is_scattered:
        steps = flat(op.indices)
        steps = index_cast(b, steps, row)
        at[-1] = b.value(arith.AddIOp(at[-1], steps))
    elif isinstance(op, vector.PackedAccess):
        count = b.value(vector.ReductionOp("add", b.value(arith.IndexCastUIOp(active, row))))
        lanes = b.value(vector.StepOp(row))
        active = b.value(arith.CmpIOp("ult", lanes, spread(count)))
        at[-1:] = [b.value(arith.AddIOp(start, lanes)) for start in at[-1:]]
    else:
        window = transfer_window(op) if isinstance(op, vector.TransferOp) else {}
        moving = list(window) if isinstance(op, vector.TransferOp) else dims[-len(shape) :]
        for along, dim in enumerate(moving):
            at[dim] = b.value(arith.AddIOp(at[dim], lane_numbers(along)))
            if dim in window and not window[dim][1]:
                is_before_end = b.value(arith.CmpIOp("slt", at[dim], sizes[dim]))
                active = b.value(arith.AndIOp(active, is_before_end))
    is_dense = not isinstance(op.base.type, MemRefType) or op.base.type.layout is None
    if is_dense and at and not isinstance(op, vector.TransferOp):
        at, sizes = _linearized(b, at, sizes)
    passes = arith.constant(b, active.type, 1)
    inactive = b.value(arith.XOrIOp(active, passes))
    for position, size in zip(at, sizes, strict=True):
        passes = b.value(arith.AndIOp(passes, b.value(arith.CmpIOp("ult", position, size))))
    return b.value(vector.ReductionOp("and", b.value(arith.OrIOp(passes, inactive))))


def _linearized(
    b: Builder, at: Sequence[Value], sizes: Sequence[Value]
) -> tuple[list[Value], list[Value]]:
    """Lanes may run on into other rows."""
    position, count = at[0], sizes[0]
    for inner, size in zip(at[1:], sizes[1:], strict=True):
        position = b.value(arith.AddIOp(b.value(arith.MulIOp(position, size)), inner))
        count = b.value(arith.MulIOp(count, size))
    return [position], [count]

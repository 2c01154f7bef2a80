"""Folds of the gpu dialect."""

from __future__ import annotations

from pyopt.dialects import gpu
from pyopt.dialects.memref.folds import ranked_cast_source
from pyopt.ir import CHANGED_IN_PLACE, FoldResult, MemRefType, folds, shapes_are_compatible


@folds(gpu.MemcpyOp, gpu.MemsetOp)
def write_before_cast(op: gpu.MemcpyOp | gpu.MemsetOp) -> FoldResult:
    operands = tuple(ranked_cast_source(value) or value for value in op.operands)
    shapes = [value.type.shape for value in operands if isinstance(value.type, MemRefType)]
    if operands == op.operands or not shapes_are_compatible(shapes[0], shapes[-1]):
        return None
    op.set_operands(operands)
    return CHANGED_IN_PLACE

"""Folds of the bufferization dialect."""

from __future__ import annotations

from pyopt.dialects import bufferization
from pyopt.ir import FoldResult, folds


@folds(bufferization.ToTensorOp)
def tensor_of_its_own_buffer(op: bufferization.ToTensorOp) -> FoldResult:
    """Only if nothing can have written to the buffer."""
    inner = op.buffer.defined_by(bufferization.ToBufferOp)
    if inner is None or inner.tensor.type is not op.result.type:
        return None
    return inner.tensor if inner.read_only or inner.next is op else None

"""Bufferization of the barrier to derivatives."""

from __future__ import annotations

from pyopt.build.buffers import copy_of
from pyopt.dialects import enzyme
from pyopt.ir import Rewriter
from pyopt.memory.bufferize.rules import bufferizers


@bufferizers(enzyme.IgnoreDerivativesOp)
def copy_without_derivative(op: enzyme.IgnoreDerivativesOp, rewriter: Rewriter) -> None:
    """An ignored memref has no shadow, so active values could not be written to it in place."""
    ignored = rewriter.insert(op.recreate(op.operands, op.operand_types))
    rewriter.replace(op, copy_of(rewriter, ignored.result))

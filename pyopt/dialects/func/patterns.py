"""Canonicalization patterns of the func dialect."""

from __future__ import annotations

from pyopt.dialects.func import CallIndirectOp, CallOp, ConstantOp
from pyopt.ir import Rewriter, canonicalizes


@canonicalizes(CallIndirectOp)
def call_known_function_directly(op: CallIndirectOp, rewriter: Rewriter) -> bool:
    if (constant := op.callee.defined_by(ConstantOp)) is None:
        return False
    rewriter.replace(op, CallOp(constant.value, op.arguments, op.result_types))
    return True

"""Folds of the builtin dialect."""

from __future__ import annotations

from pyopt.dialects.builtin import UnrealizedConversionCastOp
from pyopt.ir import FoldResult, folds


@folds(UnrealizedConversionCastOp)
def cancel_conversions(op: UnrealizedConversionCastOp) -> FoldResult:
    if op.operand_types == op.result_types:
        return op.inputs
    inverse = op.inputs[0].defined_by(UnrealizedConversionCastOp) if op.inputs else None
    if inverse and inverse.outputs == op.inputs and inverse.operand_types == op.result_types:
        return inverse.inputs
    return None

"""Folds of the linalg dialect."""

from __future__ import annotations

from pyopt.dialects import linalg
from pyopt.ir import (
    INDEX,
    DenseElementsAttr,
    FoldResult,
    IntegerAttr,
    TensorType,
    constant_value,
    folds,
    splat_scalar,
)


@folds(linalg.IndexOp)
def index_of_single_iteration(op: linalg.IndexOp) -> FoldResult:
    parent = op.parent_op
    is_single = isinstance(parent, linalg.StructuredOp) and parent.static_loop_ranges[op.dim] == 1
    return IntegerAttr(INDEX, 0) if is_single else None


@folds(linalg.TransposeOp)
def identity_transpose(op: linalg.TransposeOp) -> FoldResult:
    is_identity = list(op.permutation) == sorted(op.permutation)
    return op.input if is_identity and op.result_types == (op.input.type,) else None


@folds(linalg.RelayoutOp)
def relayout_of_splat(op: linalg.RelayoutOp) -> FoldResult:
    splat, type_ = splat_scalar(constant_value(op.source)), op.result.type_as(TensorType)
    if splat is None or not type_.is_static or splat.type is not type_.element:
        return None
    padding = op.padding_value if isinstance(op, linalg.PackOp) else None
    if padding is not None and constant_value(padding) is not splat:
        return None
    return DenseElementsAttr.of(type_, [splat])

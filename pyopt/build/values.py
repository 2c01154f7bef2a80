"""Writes values that are made from nothing: zeros, filled tensors and placeholders."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import arith, linalg, tensor, ub
from pyopt.ir import ANY_MEMREF, Builder, Mixed, TensorType, Type, Value


def filled_tensor(b: Builder, sizes: Sequence[Mixed], scalar: Value) -> Value:
    return b.value(linalg.FillOp(scalar, b.value(tensor.EmptyOp(sizes, scalar.type))))


def placeholder(b: Builder, type_: Type) -> Value:
    """A value that is passed along but never looked at."""
    if isinstance(type_, TensorType):
        sizes = [arith.index_value(b, 0) if size is None else size for size in type_.shape]
        return filled_tensor(b, sizes, arith.constant(b, type_.element, 0))
    if isinstance(type_, ANY_MEMREF):
        return b.value(ub.PoisonOp(type_))
    try:
        return arith.constant(b, type_, 0)
    except ValueError:
        return b.value(ub.PoisonOp(type_))

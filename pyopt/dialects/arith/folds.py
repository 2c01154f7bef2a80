"""Folds of the arith dialect."""

from __future__ import annotations

from pyopt.dialects import arith
from pyopt.ir import Attribute, Operation, Type, TypedAttr, materializers


@materializers(arith.ConstantOp)
def materialize_constant(value: Attribute, type_: Type) -> Operation | None:
    return arith.ConstantOp(value) if isinstance(value, TypedAttr) and value.type is type_ else None

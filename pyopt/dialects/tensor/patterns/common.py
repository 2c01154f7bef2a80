"""What the patterns that make types more static share."""

from __future__ import annotations

from pyopt.dialects.arrays import cast_to
from pyopt.dialects.tensor.shapes import may_have_same_shape
from pyopt.ir import (
    Operation,
    Rewriter,
    Value,
)


def replace_with_cast(op: Operation, new: Operation | Value, rewriter: Rewriter) -> bool:
    """Keeps the type that users see. Refuses a shape that contradicts it, as in dead code."""
    value, type_ = new.result if isinstance(new, Operation) else new, op.result.type
    if not may_have_same_shape(value.type, type_):
        if isinstance(new, Operation):
            new.erase()
        return False
    if isinstance(new, Operation):
        rewriter.insert(new)
    rewriter.replace(op, cast_to(rewriter, value, type_))
    return True

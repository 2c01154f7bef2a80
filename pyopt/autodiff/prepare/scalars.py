"""Turns a scalar that lives in a private buffer into values that loops carry.

Sums and extrema are then recognized, and need neither a shadow nor a tape.
"""

from __future__ import annotations

from pyopt.autodiff.marks import is_inactive
from pyopt.dialects import func, memref
from pyopt.ir import (
    ComplexType,
    FloatType,
    MemRefType,
)
from pyopt.memory.promotion import promote


def promote_scalars(function: func.FuncOp) -> None:
    for allocation in function.find(memref.AllocLikeOp):
        type_ = allocation.result.type_as(MemRefType)
        if type_.rank == 0 and isinstance(type_.element, FloatType | ComplexType):
            promote(allocation, through_branches=False, must_stay=is_inactive)

"""The binary ops by which loops, atomics and vectors reduce many values to one."""

from __future__ import annotations

import math

from pyopt.dialects.arith import arithmetic as ops
from pyopt.dialects.arith.base import SameTypeOp
from pyopt.ir import (
    Operation,
    Type,
    TypedAttr,
    bit_width,
    element_type,
    number_attr,
    numbered_cases,
)

# The kinds of atomic update, in the order of their numbers. `assign` keeps the new value.
RMW_OPS: dict[str, type[SameTypeOp] | None] = {
    "addf": ops.AddFOp,
    "addi": ops.AddIOp,
    "andi": ops.AndIOp,
    "assign": None,
    "maximumf": ops.MaximumFOp,
    "maxnumf": ops.MaxNumFOp,
    "maxs": ops.MaxSIOp,
    "maxu": ops.MaxUIOp,
    "minimumf": ops.MinimumFOp,
    "minnumf": ops.MinNumFOp,
    "mins": ops.MinSIOp,
    "minu": ops.MinUIOp,
    "mulf": ops.MulFOp,
    "muli": ops.MulIOp,
    "ori": ops.OrIOp,
    "xori": ops.XOrIOp,
}
RMW_KIND = numbered_cases(*RMW_OPS)

_IDENTITIES: dict[type[Operation], float] = {
    **dict.fromkeys((ops.AddIOp, ops.OrIOp, ops.XOrIOp, ops.MaxUIOp), 0),
    **dict.fromkeys((ops.MulIOp, ops.MulFOp), 1),
    **dict.fromkeys((ops.AndIOp, ops.MinUIOp), -1),
    **dict.fromkeys((ops.MaxNumFOp, ops.MinNumFOp), math.nan),
    ops.AddFOp: -0.0,
    ops.MaximumFOp: -math.inf,
    ops.MinimumFOp: math.inf,
}


def identity_of(combiner: type[Operation], type_: Type) -> TypedAttr | None:
    """The constant that `combiner` joins to any value without changing it, if it has one."""
    if combiner in (ops.MaxSIOp, ops.MinSIOp):
        least = -(1 << bit_width(element_type(type_)) >> 1)
        return number_attr(type_, least if combiner is ops.MaxSIOp else ~least)
    return number_attr(type_, _IDENTITIES[combiner]) if combiner in _IDENTITIES else None

"""Reads the reductions of parallel loops."""

from __future__ import annotations

from pyopt.dialects import arith, scf
from pyopt.ir import (
    FloatType,
    Operation,
    ParallelLike,
)
from pyopt.loops.ir import (
    Operator,
)
from pyopt.loops.reading.outside import UnsupportedError


def parallel_combiners(op: Operation) -> list[Operator]:
    """The operators by which a parallel loop reduces, marked as free to reassociate."""
    if isinstance(op, scf.ForallOp) and op.mapping:
        raise UnsupportedError(op, "is mapped to a device")
    combiners = []
    classes = op.combiners if isinstance(op, ParallelLike) else ()
    for cls, type_ in zip(classes, op.result_types, strict=False):
        if cls is None or cls not in arith.RMW_OPS.values():
            raise UnsupportedError(op, "reduces by an unknown operator")
        flags = (("fastmath", arith.FastMathAttr(frozenset({"reassoc"}))),)
        combiners.append(Operator(cls, type_, flags if isinstance(type_, FloatType) else ()))
    return combiners

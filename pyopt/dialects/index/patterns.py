"""Canonicalization patterns of the index dialect."""

from __future__ import annotations

from pyopt.dialects import index
from pyopt.ir import Commutative, Rewriter, canonicalizes, constant_int


@canonicalizes(index.BinaryOp)
def merge_constant_operands(op: index.BinaryOp, rewriter: Rewriter) -> bool:
    """(x + 1) + 2 is x + 3. Every commutative op of this dialect is also associative."""
    inner = op.lhs.defined_by(type(op))
    if inner is None or inner is op or not isinstance(op, Commutative):
        return False
    if constant_int(op.rhs) is None or constant_int(inner.rhs) is None:
        return False
    rewriter.replace(op, type(op)(inner.lhs, rewriter.folded(type(op)(inner.rhs, op.rhs))))
    return True


@canonicalizes(index.CmpOp)
def compare_without_subtracting(op: index.CmpOp, rewriter: Rewriter) -> bool:
    """x - y == 0 is x == y. This fails for the orderings, since the difference may wrap."""
    for value, zero in (op.operands, op.operands[::-1]):
        difference = value.defined_by(index.SubOp)
        if difference and constant_int(zero) == 0 and op.predicate in ("eq", "ne"):
            rewriter.replace(op, index.CmpOp(op.predicate, difference.lhs, difference.rhs))
            return True
    return False

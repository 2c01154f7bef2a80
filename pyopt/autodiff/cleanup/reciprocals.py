"""A derivative divides by what its primal op divided by; one reciprocal can serve them all."""

from __future__ import annotations

from collections import defaultdict

from pyopt.dialects import arith
from pyopt.ir import ANY_TENSOR, Block, Operation, Rewriter, Value, constant_value


def share_reciprocals(root: Operation) -> None:
    """Where the flags allow it, turns the divisions of a block by one value into products."""
    groups: dict[tuple[Block, Value], list[arith.DivFOp]] = defaultdict(list)
    for op in root.find(arith.DivFOp):
        if "arcp" in op.fastmath.flags and constant_value(op.rhs) is None:
            groups[op.block, op.rhs].append(op)
    for first, *others in groups.values():
        if others and not isinstance(first.result.type, ANY_TENSOR):
            r = Rewriter.before(first)
            one = arith.constant(r, first.result.type, 1)
            reciprocal = r.value(arith.DivFOp(one, first.rhs, fastmath=first.fastmath))
            for op in (first, *others):
                r.replace(op, arith.MulFOp(op.lhs, reciprocal, fastmath=op.fastmath))

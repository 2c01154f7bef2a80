"""Replaces several divisions by one divisor with products by its reciprocal, where flags allow."""

from __future__ import annotations

from collections import Counter

from pyopt.dialects import arith
from pyopt.ir import number_attr
from pyopt.loops.ir import Apply, Constant, Expr, Node, Rewrite, Statement, subexpressions


def share_reciprocals(node: Node) -> Node:
    """a / r + b / r  ->  a * (1 / r) + b * (1 / r), within the statements of one body."""
    if isinstance(node, Statement):
        return node
    exprs = subexpressions(child.value for child in node.body if isinstance(child, Statement))
    divisions = [expr for expr in exprs if isinstance(expr, Apply) and _may_invert(expr)]
    uses = Counter(division.operands[1] for division in divisions)
    products: dict[Expr, Expr] = {}
    for division in divisions:  # operands first
        if uses[division.operands[1]] > 1:
            dividend, divisor = map(Rewrite(expressions=products), division.operands)
            one = Constant(number_attr(division.type, 1))
            multiply, reciprocal = (
                division.operator._replace(op=arith.MulFOp),
                division.operator(one, divisor),
            )
            products[division] = reciprocal if dividend is one else multiply(dividend, reciprocal)
    rewrite = Rewrite(expressions=products)
    return node.with_body(
        child.rewritten(rewrite)
        if products and isinstance(child, Statement)
        else share_reciprocals(child)
        for child in node.body
    )


def _may_invert(expr: Apply) -> bool:
    return expr.operator.op is arith.DivFOp and "arcp" in expr.operator.fastmath

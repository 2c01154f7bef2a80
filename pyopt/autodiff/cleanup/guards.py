"""Shortens the guards against zero times infinity, once no higher derivative can need them."""

from __future__ import annotations

from pyopt.dialects import arith
from pyopt.ir import FloatAttr, Operation, Value, constant_value, splat_scalar
from pyopt.passes import CompileOptions, register_pass


@register_pass("shorten-guards")
def shorten_guards(root: Operation, options: CompileOptions) -> None:
    """Drop the test for NaN from `select(d == 0 and isnan(d * x), 0, d * x)`, under `nsz`."""
    for select in root.find(arith.SelectOp):
        both = select.condition.defined_by(arith.AndIOp)
        if both is None or not _is_zero(select.true_value):
            continue
        for first, second in (both.operands, both.operands[::-1]):
            product, nan = select.false_value, second.defined_by(arith.CmpFOp)
            tests_nan = nan and nan.predicate == "uno" and nan.operands == (product, product)
            if tests_nan and _has_a_zero_factor(product, first):
                select.replace_operand(both.result, first)


def _has_a_zero_factor(product: Value, condition: Value) -> bool:
    """Whether `condition` holds only then."""
    if either := condition.defined_by(arith.OrIOp):
        return all(_has_a_zero_factor(product, case) for case in either.operands)
    test = condition.defined_by(arith.CmpFOp)
    if test is None or test.predicate != "oeq":
        return False
    return _is_zero(test.rhs) and _is_multiple(product, test.lhs)


def _is_multiple(value: Value, factor: Value, depth: int = 4) -> bool:
    """Whether it is NaN, or a zero whose sign does not matter, wherever `factor` is zero."""
    op = value.defining_op
    if value is factor or not depth:
        return value is factor
    if isinstance(op, arith.SelectOp):
        return all(_is_zero(v) or _is_multiple(v, factor, depth - 1) for v in op.operands[1:])
    if not isinstance(op, arith.MulFOp | arith.DivFOp | arith.NegFOp):
        return False
    scaled = op.operands if isinstance(op, arith.MulFOp) else op.operands[:1]
    return "nsz" in op.fastmath.flags and any(_is_multiple(v, factor, depth - 1) for v in scaled)


def _is_zero(value: Value) -> bool:
    number = splat_scalar(constant_value(value))
    return isinstance(number, FloatAttr) and number.value == 0

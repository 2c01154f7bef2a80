"""Patterns on comparisons and selections."""

from __future__ import annotations

import math
from fractions import Fraction

from pyopt.dialects import arith
from pyopt.dialects.arith.folds.constants import float_constant, unsigned_constant
from pyopt.dialects.arith.folds.exact import exact_value, is_exact_conversion, is_nan
from pyopt.dialects.arith.folds.integers import complemented
from pyopt.ir import I1, INTEGER, Rewriter, bit_width, canonicalizes, element_type

_NEGATED = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "gt": "le", "le": "gt"}
_NEGATED_ORDERING = {"false": "true", "true": "false", "ord": "uno", "uno": "ord"}


@canonicalizes(arith.XOrIOp)
def negate_comparison(op: arith.XOrIOp, rewriter: Rewriter) -> bool:
    test = op.lhs.defining_op
    if not isinstance(test, arith.CmpIOp | arith.CmpFOp) or complemented(op.result) is None:
        return False
    negated, word = test.recreate(test.operands), test.predicate
    if isinstance(test, arith.CmpIOp):
        negated.predicate = word[:-2] + _NEGATED[word[-2:]]
    else:
        negated.predicate = _NEGATED_ORDERING.get(word) or "ou"[word[0] == "o"] + _NEGATED[word[1:]]
    rewriter.replace(op, negated)
    return True


def _integer_test(relation: str, bound: Fraction | float, least: int, most: int) -> bool | int:
    """For x from `least` to `most`: the answer to `x relation bound`, or an equal whole bound."""
    if not least <= bound <= most:
        return relation in (("ne", "gt", "ge") if bound < least else ("ne", "lt", "le"))
    if relation in ("eq", "ne"):
        return int(bound) if bound == int(bound) else relation == "ne"
    return math.ceil(bound) if relation in ("lt", "ge") else math.floor(bound)


@canonicalizes(arith.CmpFOp)
def compare_converted_integer(op: arith.CmpFOp, rewriter: Rewriter) -> bool:
    """float(x) < 2.5 is x < 3, if the conversion is exact."""
    conversion, bound = op.lhs.defining_op, float_constant(op.rhs)
    if (
        not isinstance(conversion, arith.SIToFPOp | arith.UIToFPOp)
        or bound is None
        or is_nan(bound)
    ):
        return False
    integer, is_signed = conversion.source, isinstance(conversion, arith.SIToFPOp)
    relation, value, scalar = op.predicate[1:], exact_value(bound), element_type(integer.type)
    # Rounding moves no integer across a bound that lies where all integers are exact.
    limit = 1 << min(bound.type.format.fraction_bits, bound.type.format.bias)
    is_safe = -limit < value < limit and bound.type.format.nan == "ieee"
    if not is_safe and not is_exact_conversion(scalar, bound.type, is_signed):
        return False
    count = 1 << bit_width(scalar)
    least = -(count // 2) if is_signed else 0
    if relation in _NEGATED:
        outcome = _integer_test(relation, value, least, least + count - 1)
    else:
        outcome = op.predicate in ("ord", "true")
    if isinstance(outcome, bool):
        rewriter.replace(op, arith.constant(rewriter, op.result.type, outcome))
    else:
        prefix = "" if relation in ("eq", "ne") else "s" if is_signed else "u"
        whole = arith.constant(rewriter, integer.type, outcome)
        rewriter.replace(op, arith.CmpIOp(prefix + relation, integer, whole))
    return True


@canonicalizes(arith.SelectOp)
def simplify_selection(op: arith.SelectOp, rewriter: Rewriter) -> bool:
    """Looks through a negated condition, and through nested choices on the same one."""
    condition, if_true, if_false = op.operands
    if (positive := complemented(condition)) is not None:
        condition, if_true, if_false = positive, if_false, if_true
    if (inner := if_true.defined_by(arith.SelectOp)) and inner.condition is condition:
        if_true = inner.true_value
    if (inner := if_false.defined_by(arith.SelectOp)) and inner.condition is condition:
        if_false = inner.false_value
    if (condition, if_true, if_false) == op.operands:
        return False
    with rewriter.modifying(op):
        op.set_operands([condition, if_true, if_false])
    return True


@canonicalizes(arith.SelectOp)
def extend_condition(op: arith.SelectOp, rewriter: Rewriter) -> bool:
    """A choice between 1 and 0 is the condition itself, widened."""
    choices = unsigned_constant(op.true_value), unsigned_constant(op.false_value)
    bit, type_ = op.condition, op.result.type
    is_negation = choices == (0, 1) and bit.type is type_
    if not is_negation and not (
        choices in ((1, 0), (0, 1)) and bit.type is I1 and INTEGER.accepts(type_)
    ):
        return False
    if choices == (0, 1):
        bit = rewriter.value(arith.XOrIOp(bit, arith.constant(rewriter, bit.type, 1)))
    rewriter.replace(op, bit if bit.type is type_ else arith.ExtUIOp(bit, type_))
    return True

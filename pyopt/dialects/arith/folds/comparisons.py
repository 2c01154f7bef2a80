"""Folds of comparisons and selections."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from pyopt.dialects import arith, ub
from pyopt.dialects.arith.folds.constants import (
    bits_of,
    evaluate_op,
    filled,
    float_constant,
    unsigned_constant,
)
from pyopt.dialects.arith.folds.exact import exact_value, is_nan
from pyopt.ir import (
    CHANGED_IN_PLACE,
    I1,
    FloatAttr,
    FoldResult,
    IntegerAttr,
    Operation,
    constant_value,
    folds,
)

# By the last two letters of a predicate.
_RELATIONS: dict[str, Callable[[Any, Any], bool]] = {
    name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}
_MIRRORED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}


def mirrored(predicate: str) -> str:
    """The integer predicate that holds for the swapped operands."""
    return predicate[:-2] + _MIRRORED.get(predicate[-2:], predicate[-2:])


def compare_integers(predicate: str, a: IntegerAttr, b: IntegerAttr) -> bool:
    pair = (a.unsigned, b.unsigned) if predicate[0] == "u" else (a.signed, b.signed)
    return _RELATIONS[predicate[-2:]](*pair)


def compare_floats(predicate: str, a: FloatAttr, b: FloatAttr) -> bool:
    if is_nan(a) or is_nan(b):
        return predicate[0] == "u" or predicate == "true"
    if predicate[1:] in _RELATIONS:
        return _RELATIONS[predicate[1:]](exact_value(a), exact_value(b))
    return predicate in ("ord", "true")


def fold_integer_comparison(predicate: str, op: Operation) -> FoldResult:
    lhs, rhs = op.operands
    if lhs is rhs:
        return filled(op.result.type, _RELATIONS[predicate[-2:]](0, 0))
    return evaluate_op(partial(compare_integers, predicate), op)


@folds(arith.CmpIOp)
def fold_cmpi(op: arith.CmpIOp) -> FoldResult:
    if (outcome := fold_integer_comparison(op.predicate, op)) is not None:
        return outcome
    if constant_value(op.lhs) is not None and constant_value(op.rhs) is None:
        op.predicate = mirrored(op.predicate)
        op.set_operands(reversed(op.operands))
        return CHANGED_IN_PLACE
    return None


@folds(arith.CmpIOp)
def compare_bool_with_truth(op: arith.CmpIOp) -> FoldResult:
    test, tested = (op.predicate, unsigned_constant(op.rhs)), op.lhs
    if test == ("ne", 0) and isinstance(tested.defining_op, arith.ExtSIOp | arith.ExtUIOp):
        tested = tested.defining_op.source
    return tested if test in (("ne", 0), ("eq", 1)) and tested.type is op.result.type else None


@folds(arith.CmpFOp)
def fold_cmpf(op: arith.CmpFOp) -> FoldResult:
    if op.predicate in ("true", "false"):
        return filled(op.result.type, op.predicate == "true")
    for number in map(float_constant, op.operands):
        if number is not None and is_nan(number):
            return filled(op.result.type, compare_floats(op.predicate, number, number))
    return evaluate_op(partial(compare_floats, op.predicate), op)


@folds(arith.SelectOp)
def fold_select(op: arith.SelectOp) -> FoldResult:
    condition, if_true, if_false = op.operands
    known = unsigned_constant(condition)
    if if_true is if_false or known == 1 or (known is None and ub.is_poison(if_false)):
        return if_true
    if known == 0 or ub.is_poison(if_true):
        return if_false
    if condition.type is op.result.type and (
        unsigned_constant(if_true),
        unsigned_constant(if_false),
    ) == (1, 0):
        return condition
    if condition.type is I1 and not ub.is_poison(condition):
        return None
    return evaluate_op(lambda chosen, a, b: bits_of(a if chosen.value else b), op)


@folds(arith.SelectOp)
def select_among_equals(op: arith.SelectOp) -> FoldResult:
    """a == b ? a : b is b."""
    test = op.condition.defined_by(arith.CmpIOp)
    if test is None or {*test.operands} != {op.true_value, op.false_value}:
        return None
    return {"eq": op.false_value, "ne": op.true_value}.get(test.predicate)

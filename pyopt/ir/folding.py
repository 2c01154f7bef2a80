"""Folds: simplifications that create no op."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from pyopt.ir.attributes.base import Attribute, Type
from pyopt.ir.graph import Operation, Value
from pyopt.ir.registry import OpTable, find_op_class

Folded = Value | Attribute
# A fold gives an existing value or a constant for each result, or None if it does not apply.
# One that has changed the op in place gives CHANGED_IN_PLACE.
FoldResult = Folded | Sequence[Folded] | None
CHANGED_IN_PLACE: Sequence[Folded] = ()

folds: OpTable[Callable[[Any], FoldResult]] = OpTable("pyopt.dialects.{}.folds")

# How the folds of some ops turn a constant into an op, where `arith.constant` will not do.
materializers: OpTable[Callable[[Attribute, Type], Operation | None]] = OpTable(
    "pyopt.dialects.{}.folds"
)


def fold(op: Operation) -> Sequence[Folded] | None:
    """The outcome of the first fold that applies."""
    for rule in folds.all(op):
        outcome = rule(op)
        if outcome is not None:
            folded = [outcome] if isinstance(outcome, Value | Attribute) else outcome
            if not any(value in op.results for value in folded):  # a cycle in unreachable code
                return folded
    return None


def materialize(folded_op: Operation, value: Attribute, type_: Type) -> Operation | None:
    """A new constant op for a result of `folded_op`, or None if no op can hold `value`."""
    fallback = find_op_class("arith.constant")
    assert fallback is not None
    for rule in (*materializers.all(folded_op), *materializers.for_class(fallback)):
        if (constant := rule(value, type_)) is not None:
            constant.loc = folded_op.loc
            return constant
    return None

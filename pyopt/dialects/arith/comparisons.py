"""Comparisons, and the choice between two values."""

from __future__ import annotations

from typing import Any, ClassVar

from pyopt.dialects.arith.base import HasFastMath, Predicate
from pyopt.ir import (
    BOOL_LIKE,
    FLOAT_LIKE,
    I1,
    INTEGER_OR_INDEX_LIKE,
    Attr,
    Elementwise,
    Flow,
    ForwardsValues,
    Operand,
    Pure,
    Result,
    Value,
    numbered_cases,
    with_element_type,
)

INTEGER_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
FLOAT_PREDICATES = (
    *("false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord"),
    *("ueq", "ugt", "uge", "ult", "ule", "une", "uno", "true"),
)


class Comparison(Predicate):
    predicates: ClassVar[tuple[str, ...]]

    def __init__(self, predicate: str, lhs: Value, rhs: Value, **attributes: Any) -> None:
        result = with_element_type(lhs.type, I1)
        super().__init__(predicate=predicate, lhs=lhs, rhs=rhs, result=result, **attributes)


class CmpIOp(Comparison, name="arith.cmpi"):
    """Compares integers, as signed (`slt`) or unsigned (`ult`)."""

    predicates = INTEGER_PREDICATES
    predicate = Attr(numbered_cases(*predicates))
    lhs = Operand(INTEGER_OR_INDEX_LIKE)
    rhs = Operand(INTEGER_OR_INDEX_LIKE)


class CmpFOp(Comparison, HasFastMath, name="arith.cmpf"):
    """Compares floats; a NaN fails an ordered test (`olt`) and passes an unordered one (`ult`)."""

    predicates = FLOAT_PREDICATES
    predicate = Attr(numbered_cases(*predicates))
    lhs = Operand(FLOAT_LIKE)
    rhs = Operand(FLOAT_LIKE)


class SelectOp(Elementwise, ForwardsValues, Pure, name="arith.select"):
    """One of two values, chosen as a whole or element by element."""

    condition = Operand(BOOL_LIKE)
    true_value = Operand()
    false_value = Operand()
    result = Result()

    def __init__(self, condition: Value, true_value: Value, false_value: Value) -> None:
        super().__init__(
            condition=condition,
            true_value=true_value,
            false_value=false_value,
            result=true_value.type,
        )

    def flows(self) -> list[Flow]:
        return [(self.true_value, self.result), (self.false_value, self.result)]

    def verify_signature(self) -> None:
        type_ = self.result.type
        if not self.true_value.type is self.false_value.type is type_:
            raise self.error(
                "failed to verify that all of {true_value, false_value, result} have same type"
            )
        if self.condition.type not in (I1, with_element_type(type_, I1)):
            raise self.error("failed to verify that condition is signless i1 or has matching shape")

"""Lifts a rule for scalars and 1-D vectors to n-D vectors, and to f16 and bf16."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from pyopt.backend.llvm.code import Parts
from pyopt.backend.llvm.conversions import narrow, widen
from pyopt.backend.llvm.values import Val
from pyopt.backend.translation.translator import Translator, translates
from pyopt.ir import Operation, element_type

# Takes the translator, the op and one row of each operand. Gives one row of each result.
RowRule = TypeVar("RowRule", bound=Callable[..., Val | Parts])


def translates_rows(
    *classes: type[Operation], as_bits: bool = False
) -> Callable[[RowRule], RowRule]:
    """The rule gets floats that it can compute with, and may return ones that are too wide.

    With `as_bits` it gets and returns f16 and bf16 as they are held.
    """

    def register(rule: RowRule) -> RowRule:
        @translates(*classes)
        def translate(t: Translator, op: Operation) -> Parts:
            sources = [element_type(type_) for type_ in op.operand_types]
            results: list[list[Val]] = [[] for _ in op.results]
            for row in zip(*(t.values[operand] for operand in op.operands), strict=True):
                operands = row if as_bits else map(widen, [t] * len(row), sources, row)
                computed = rule(t, op, *operands)
                parts = [computed] if isinstance(computed, Val) else computed
                for rows, type_, part in zip(results, op.result_types, parts, strict=True):
                    rows.append(part if as_bits else narrow(t, element_type(type_), part))
            return [part for rows in results for part in rows]

        return rule

    return register

"""Where dialects register their custom syntax."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from pyopt.ir import Block, OpTable

Function = TypeVar("Function", bound=Callable[..., object])

DIALECT_SYNTAX = "pyopt.syntax.dialects.{}"

RULES: dict[str, Callable[..., object]] = {}
GRAMMAR_EXTENSIONS: list[str] = []


# Whether an op must be printed in the generic form, though its class has a custom one.
needs_generic_form: OpTable[Callable[[Any], bool]] = OpTable(DIALECT_SYNTAX)
# Names for an op's leading results, and for the leading arguments of a block of the op.
result_names: OpTable[Callable[[Any], Sequence[str]]] = OpTable(DIALECT_SYNTAX)
argument_names: OpTable[Callable[[Any, Block], Sequence[str]]] = OpTable(DIALECT_SYNTAX)


def rule(function: Function) -> Function:
    """Makes `function` build the value of the grammar rule or alias that has its name.

    It gets the reader and then the rule's kept children. A ValueError that it raises is reported
    as an error in the op being read.
    """
    if RULES.setdefault(function.__name__, function) is not function:
        raise ValueError(f"the grammar rule '{function.__name__}' has a builder already")
    return function


def extend_grammar(text: str) -> None:
    """Adds a plug-in's rules to the grammar."""
    GRAMMAR_EXTENSIONS.append(text)

"""Functions written for one op class, which spare each op the reading of its format."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from types import CodeType
from typing import Any


class FunctionSource:
    def __init__(self) -> None:
        self._statements: list[str] = []
        self._globals: dict[str, Any] = {}

    def name(self, constant: object) -> str:
        """A name by which the function can use an object."""
        name = f"_{len(self._globals)}"
        self._globals[name] = constant
        return name

    def add(self, statement: str) -> None:
        self._statements.append(statement)

    def compile(self, parameters: Sequence[str], result: str) -> Callable[..., Any]:
        header = f"def from_format({', '.join(parameters)}):"
        exec(_code("\n ".join([header, *self._statements, f"return {result}"])), self._globals)
        function: Callable[..., Any] = self._globals["from_format"]
        return function


@cache  # many classes have the same text
def _code(text: str) -> CodeType:
    return compile(text, "<op format>", "exec")

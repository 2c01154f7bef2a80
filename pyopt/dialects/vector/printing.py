"""Output, for tests and debugging."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyopt.ir import (
    STRING_ATTR,
    WRITE,
    Attr,
    Effect,
    EnumAttr,
    FloatType,
    IndexType,
    IntegerType,
    Operation,
    OptionalAttr,
    OptionalOperand,
    Value,
    VectorType,
    enum_of,
    of_class,
)


class PunctuationAttr(EnumAttr):
    mnemonic = "vector.punctuation"
    cases = ("no_punctuation", "newline", "comma", "open", "close")


_PRINTABLE = of_class("vector or number", VectorType, IntegerType, IndexType, FloatType)


class PrintOp(Operation, name="vector.print"):
    """Prints a number, a vector or a string to standard output."""

    source = OptionalOperand(_PRINTABLE)
    punctuation = Attr(enum_of(PunctuationAttr), default="newline")
    string_literal = OptionalAttr(STRING_ATTR, "stringLiteral")

    def __init__(self, source: Value | None = None, **attributes: Any) -> None:
        super().__init__(source=source, **attributes)

    def effects(self) -> Sequence[Effect]:
        return (Effect(WRITE),)

    def verify(self) -> None:
        if self.string_literal is not None and (self.operands or self.punctuation != "newline"):
            raise self.error(
                "failed to verify that `source` or `punctuation` are not set when printing strings"
            )

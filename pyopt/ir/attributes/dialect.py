"""Bases for the attributes and types that dialects define."""

from __future__ import annotations

from typing import ClassVar, Self

from pyopt.ir.attributes.base import Attribute, Speller, Type

# Keyed by sigil and mnemonic: "#arith.fastmath", "!gpu.async.token".
DIALECT_ATTRIBUTES: dict[str, type[DialectAttr]] = {}


class DialectAttr(Attribute):
    """Spelled `#dialect.name<body>`. Setting `mnemonic` in a subclass registers it."""

    mnemonic: ClassVar[str]
    sigil: ClassVar[str] = "#"

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "mnemonic" in vars(cls):
            DIALECT_ATTRIBUTES[cls.sigil + cls.mnemonic] = cls

    @classmethod
    def from_body(cls, body: str) -> Self:
        """Reads what stands between the angle brackets. Raises ValueError if it is wrong."""
        if body:
            raise ValueError(f"'{cls.sigil}{cls.mnemonic}' takes no parameters")
        return cls()

    @property
    def body(self) -> str:
        return ""

    def spell(self, nested: Speller) -> str:
        return self.sigil + self.mnemonic + (f"<{self.body}>" if self.body else "")


class DialectType(DialectAttr, Type):
    """Spelled `!dialect.name<body>`."""

    sigil: ClassVar[str] = "!"


class EnumAttr(DialectAttr):
    """One of a fixed set of words."""

    cases: ClassVar[tuple[str, ...]]
    value: str

    def normal_form(self) -> Self:
        if self.value not in self.cases:
            raise ValueError(f"expected one of {', '.join(self.cases)}, not '{self.value}'")
        return self

    @classmethod
    def from_body(cls, body: str) -> Self:
        return cls(body.strip())

    @property
    def body(self) -> str:
        return self.value


class FlagsAttr(DialectAttr):
    """Any subset of a fixed set of words; `none` is the empty one."""

    cases: ClassVar[tuple[str, ...]]
    name_for_all: ClassVar[str | None] = None
    separator: ClassVar[str] = ", "
    flags: frozenset[str] = frozenset()

    @classmethod
    def from_body(cls, body: str) -> Self:
        words = {word.strip() for word in body.split(",")} - {"none"}
        for word in sorted(words - {*cls.cases, cls.name_for_all}):
            raise ValueError(f"expected some of {', '.join(cls.cases)}, not '{word}'")
        return cls(frozenset(cls.cases if cls.name_for_all in words else words))

    @property
    def body(self) -> str:
        if self.name_for_all and len(self.flags) == len(self.cases):
            return self.name_for_all
        return self.separator.join(case for case in self.cases if case in self.flags) or "none"

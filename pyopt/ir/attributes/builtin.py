"""The builtin scalar and aggregate attributes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Self

from pyopt.ir.attributes.base import Attribute, Speller, Type
from pyopt.ir.attributes.spelling import bare_or_quoted, quote
from pyopt.ir.attributes.types import F64, I1, I64, FloatType, IndexType, IntegerType

_MOST_BITS_IN_DECIMAL = 13_000  # Python refuses to convert much longer numbers


class TypedAttr(Attribute):
    """An attribute that can be the value of a constant."""

    type: Type


class IntegerAttr(TypedAttr):
    """`value` wraps to the type: signed, except for i1 and the unsigned types."""

    type: IntegerType | IndexType
    value: int

    def normal_form(self) -> Self:
        wrapped = wrap_integer(self.type, self.value)
        vars(self)["value"] = int(self.value)  # True and 1 share an instance
        return self if wrapped == self.value else type(self)(self.type, wrapped)

    @property
    def unsigned(self) -> int:
        return self.value & ((1 << self.type.width) - 1)

    @property
    def signed(self) -> int:
        return _to_signed(self.unsigned, self.type.width)

    def spell(self, nested: Speller) -> str:
        literal = spell_scalar(self.type, self.value)
        return literal if self.type is I1 else f"{literal} : {nested(self.type)}"


class FloatAttr(TypedAttr):
    """Held as a bit pattern, so that NaN payloads and the sign of zero survive."""

    type: FloatType
    bits: int

    @staticmethod
    def of(type_: FloatType, value: float) -> FloatAttr:
        return FloatAttr(type_, type_.format.encode(float(value)))

    @property
    def value(self) -> float:
        return self.type.format.decode(self.bits)

    def spell(self, nested: Speller) -> str:
        return f"{spell_scalar(self.type, self.bits)} : {nested(self.type)}"


class StringAttr(Attribute):
    value: str
    type: Type | None = None

    def spell(self, nested: Speller) -> str:
        return quote(self.value) + ("" if self.type is None else f" : {nested(self.type)}")


class UnitAttr(Attribute):
    def spell(self, nested: Speller) -> str:
        return "unit"


class ArrayAttr(Attribute):
    elements: tuple[Attribute, ...]

    def spell(self, nested: Speller) -> str:
        return f"[{', '.join(spell_untyped(element, nested) for element in self.elements)}]"


class DictAttr(Attribute):
    """`entries` are sorted by name; `of` sees to that."""

    entries: tuple[tuple[str, Attribute], ...]

    @staticmethod
    def of(entries: Mapping[str, Attribute]) -> DictAttr:
        return DictAttr(tuple(sorted(entries.items())))

    def get(self, name: str) -> Attribute | None:
        return dict(self.entries).get(name)

    def spell(self, nested: Speller) -> str:
        return spell_entries(self.entries, nested)


class SymbolRefAttr(Attribute):
    root: str
    nested: tuple[str, ...] = ()

    def spell(self, nested: Speller) -> str:
        return "::".join(f"@{bare_or_quoted(name)}" for name in (self.root, *self.nested))


class DenseArrayAttr(Attribute):
    """`array<i64: 1, 2>`. Floats are held as bit patterns."""

    element: IntegerType | FloatType
    values: tuple[int, ...]

    def spell(self, nested: Speller) -> str:
        values = ", ".join(spell_scalar(self.element, value) for value in self.values)
        return f"array<{self.element}: {values}>" if values else f"array<{self.element}>"


class DistinctAttr(Attribute):
    """An attribute that equals only those with the same `identity`."""

    identity: int
    referenced: Attribute

    def spell(self, nested: Speller) -> str:
        body = "" if self.referenced is UNIT else nested(self.referenced)
        return f"distinct[{self.identity}]<{body}>"


class OpaqueAttr(Attribute):
    """An attribute of an unknown dialect, kept as written."""

    text: str
    type: Type | None = None

    def spell(self, nested: Speller) -> str:
        return self.text + ("" if self.type is None else f" : {nested(self.type)}")


class MetadataAttr(Attribute):
    """LLVM's hints, debug information and data layouts: text, and the aliased attributes in it."""

    parts: tuple[str | Attribute, ...]

    def spell(self, nested: Speller) -> str:
        return "".join(part if isinstance(part, str) else nested(part) for part in self.parts)


def _to_signed(unsigned: int, width: int) -> int:
    return unsigned - (1 << width) if width and unsigned >> (width - 1) else unsigned


def wrap_integer(type_: IntegerType | IndexType, value: int) -> int:
    unsigned = value & ((1 << type_.width) - 1)
    if type_ is I1 or (isinstance(type_, IntegerType) and type_.sign == "u"):
        return unsigned
    return _to_signed(unsigned, type_.width)


def spell_scalar(type_: Type, raw: int) -> str:
    """The literal for an integer, or for a float's bit pattern."""
    if isinstance(type_, FloatType):
        return type_.format.spell(raw)
    if type_ is I1:
        return "true" if raw else "false"
    return hex(raw) if raw.bit_length() > _MOST_BITS_IN_DECIMAL else str(raw)


def spell_untyped(attribute: Attribute, nested: Speller) -> str:
    """Leaves out the type of a number where it is the one that a bare literal gets."""
    if isinstance(attribute, IntegerAttr) and attribute.type is I64:
        return str(attribute.value)
    if isinstance(attribute, FloatAttr) and attribute.type is F64:
        literal = spell_scalar(F64, attribute.bits)
        if not literal.startswith("0x"):
            return literal
    return nested(attribute)


def spell_entries(entries: Iterable[tuple[str, Attribute]], nested: Speller) -> str:
    def entry(name: str, value: Attribute) -> str:
        return bare_or_quoted(name) + ("" if value is UNIT else f" = {nested(value)}")

    return f"{{{', '.join(entry(name, value) for name, value in entries)}}}"


UNIT = UnitAttr()
TRUE, FALSE = IntegerAttr(I1, 1), IntegerAttr(I1, 0)

"""Writes the function that prints an op as its format says.

For ` $memref[$indices]$attrs : type($memref)` it is, in effect:

    def print(op, p):
        element = f"{p.value(op.memref)}[{p.values(op.indices)}]"
        return f" {element}{p.attrs(op)} : {p.type_of(op.memref)}"
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pyopt.ir import (
    Attribute,
    DenseArrayAttr,
    EnumAttr,
    IntegerAttr,
    Operation,
    StringAttr,
    join_mixed,
    quote,
)
from pyopt.ir.declarations.schema import AttrField, Group, OperandGroup, RegionGroup
from pyopt.syntax.formats.language import Clause, Format, Optional, Slot, slots_of
from pyopt.syntax.formats.source import FunctionSource


def printer_for(cls: type[Operation], format_: Format) -> Callable[..., str]:
    if cls not in format_.printers:
        format_.printers[cls] = _Printer(cls, format_).write()
    return format_.printers[cls]


def _is_stated(field: AttrField, op: Operation) -> bool:
    """Not if it is absent, at its default or an empty list."""
    attribute = op.attributes.get(field.key, field.default)
    return attribute is not field.default and field.kind.decode(attribute) != ()


def _spell(field: AttrField, op: Operation, spell_attribute: Callable[[Attribute], str]) -> str:
    """A flag is its name; words, numbers and strings have no type or brackets."""
    attribute = op.attributes.get(field.key, field.default)
    assert attribute is not None
    value = field.kind.decode(attribute)
    if value is not attribute:
        match attribute:
            case IntegerAttr() | EnumAttr():
                return str(value).lower() if isinstance(value, bool) else str(value)
            case DenseArrayAttr():
                return ", ".join(map(str, value))
            case StringAttr():
                return quote(value)
    return field.name if value is True else spell_attribute(attribute)


def _access(group: Group) -> str:
    """The group's value or values, without a call if its place is known."""
    if group.arity != "one" or group.fixed is None or isinstance(group, RegionGroup):
        return f"op.{group.name}"
    return f"op.{'operands' if isinstance(group, OperandGroup) else 'results'}[{group.fixed.start}]"


class _Printer:
    def __init__(self, cls: type[Operation], format_: Format) -> None:
        self._cls = cls
        self._format = format_
        self._parts = format_.parts(cls)
        self._source = FunctionSource()

    def write(self) -> Callable[..., str]:
        return self._source.compile(["op", "p"], self._text(self._parts))

    def _text(self, parts: Sequence[str | Slot | Optional]) -> str:
        template = "".join(p.replace("%", "%%") if isinstance(p, str) else "%s" for p in parts)
        fillings = [
            self._slot(part) if isinstance(part, Slot) else self._optional(part)
            for part in parts
            if not isinstance(part, str)
        ]
        return f"{template!r} % ({''.join(f'{filling},' for filling in fillings)})"

    def _optional(self, group: Optional) -> str:
        anchor, name = slots_of(group.parts)[0], self._source.name
        field = self._format.attribute_of(self._cls, anchor)
        condition = f"{name(_is_stated)}({name(field)}, op)" if field else f"op.{anchor.name}"
        return f"({self._text(group.parts)} if {condition} else '')"

    def _slot(self, slot: Slot) -> str:
        name = self._source.name
        match slot.meaning:
            case None:
                return "p.functional_type(op)" if slot.name == "op" else self._dictionary(slot)
            case Clause() as clause:
                return f"{name(clause.print)}(op)"
            case AttrField() if slot.style == "symbol":
                return f"p.symbol(op.{slot.name})"
            case AttrField() as field:
                return f"{name(_spell)}({name(field)}, op, p.attribute)"
            case RegionGroup() as group if group.arity == "many":
                return f"', '.join(map(p.region, op.{slot.name}))"
            case RegionGroup():
                return f"p.region(op.{slot.name})"
        assert isinstance(slot.meaning, Group)
        return self._values(slot, slot.meaning)

    def _values(self, slot: Slot, group: Group) -> str:
        values, is_list = _access(group), group.arity == "many"
        if static := self._format.attribute_of(self._cls, slot):
            if slot.style == "affine":
                return f"p.affine_indices(op.{static.name}, {values})"
            return f"p.mixed({self._source.name(join_mixed)}(op.{static.name}, {values}))"
        if slot.style == "arrow":
            return f"p.arrow_types([value.type for value in {values}])"
        if slot.style == "type":
            return f"p.types_of({values})" if is_list else f"p.type({values}.type)"
        return f"p.values({values})" if is_list else f"p.value({values})"

    def _dictionary(self, slot: Slot) -> str:
        """The attributes that no other slot shows."""
        shown: set[str] = set()
        for other in slots_of(self._parts):
            if isinstance(other.meaning, Clause):
                shown |= self._cls.schema.inherent.intersection(other.meaning.keys)
            elif field := self._format.attribute_of(self._cls, other):
                shown.add(field.key)
        keys, keyword = self._source.name(shown), slot.name == "keyword_attrs"
        return f"('' if op.attributes.keys() <= {keys} else p.attrs(op, *{keys}, {keyword=}))"

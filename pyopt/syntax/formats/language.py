"""What a format says, matched against the declaration of an op class.

A format is the text that is printed after the op's name, with slots: `$field`, `type($field)` and
a few more, which docs/plugins.md lists. The slots stand for the kept children of the op's grammar
rule, in order.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from pyopt.ir import Attribute, Operands, Operation, Results, ShapedType, Type
from pyopt.ir.declarations.schema import AttrField, Field, Group

_PARTS = re.compile(r"\b(type|arrow|mixed|affine|symbol)\(\$(\w+)\)|\$(\w+)|([{}])")
# The slots that stand for no one field.
_WHOLE_OP = {("", "attrs"), ("", "keyword_attrs"), ("type", "op")}


class TypeFrom(NamedTuple):
    """The type or types that `convert` makes of the stated type of `field`."""

    field: str
    convert: Callable[[Any], Type | Sequence[Type]]


class Clause(NamedTuple):
    """Attributes with a syntax of their own. `read` makes them from the slot's child."""

    keys: Sequence[str]
    read: Callable[[type[Operation], Any], Mapping[str, Attribute]]
    print: Callable[[Any], str]


class Slot(NamedTuple):
    style: str
    name: str
    meaning: Field | Clause | None  # None for the op as a whole


class Optional(NamedTuple):
    """Printed if the field of its first slot is there."""

    parts: list[str | Slot]


class Format:
    """`given` has the clauses, and the types that the text leaves out: a field's, or a TypeFrom."""

    def __init__(self, text: str, given: Mapping[str, str | TypeFrom | Clause]) -> None:
        self.text = text
        self.given = given
        self.printers: dict[type[Operation], Callable[..., str]] = {}  # each written at first use

    def parts(self, cls: type[Operation]) -> list[str | Slot | Optional]:
        parts: list[str | Slot | Optional] = []
        group: Optional | None = None
        at = 0
        for match in _PARTS.finditer(self.text):
            current = parts if group is None else group.parts
            current.append(self.text[at : match.start()])
            at = match.end()
            style, styled, plain, brace = match.groups("")
            if not brace:
                current.append(slot := self._slot(cls, style, styled or plain))
                if group is None and _may_be_absent(slot.meaning):
                    raise self.error(cls, f"needs braces around the optional '{slot.name}'")
            elif group is None and brace == "{":
                parts.append(group := Optional([]))
            elif group is not None and brace == "}" and slots_of(group.parts):
                group = None
            else:
                raise self.error(cls, "needs its braces in pairs, each around a slot")
        if group is not None:
            raise self.error(cls, "lacks a '}'")
        return [*parts, self.text[at:]]

    def _slot(self, cls: type[Operation], style: str, name: str) -> Slot:
        if isinstance(clause := self.given.get(name), Clause):
            return Slot(style, name, clause)
        if (style, name) in _WHOLE_OP:
            return Slot(style, name, None)
        field = self.field(cls, name)
        return Slot(style, field.name, field)

    def field(self, cls: type[Operation], name: str) -> Field:
        """Undeclared, `operand` and `result` are the first, and `operands` and `results` all."""
        schema = cls.schema
        if name in ("operands", "results"):
            everything = Operands() if name == "operands" else Results()
            everything.name = name
            return everything
        if name in schema.fields:
            return schema.fields[name]
        if name == "operand" and schema.operands:
            return schema.operands[0]
        if name == "result" and schema.results:
            return schema.results[0]
        raise self.error(cls, f"names '{name}', which is no field of it")

    def attribute_of(self, cls: type[Operation], slot: Slot) -> AttrField | None:
        """The attribute that a slot states, alone or with the operands that fill its gaps."""
        field = slot.meaning
        if slot.style == "affine":
            field = self.field(cls, "map")
        elif slot.style == "mixed":
            field = self.field(cls, f"static_{slot.name.removeprefix('dynamic_')}")
        return field if isinstance(field, AttrField) else None

    def error(self, cls: type[Operation], message: str) -> ValueError:
        return ValueError(f"the format of '{cls.name}' {message}")


def _may_be_absent(field: object) -> bool:
    if isinstance(field, AttrField):
        return not field.required and field.default is None
    return isinstance(field, Group) and field.arity == "optional"


def slots_of(parts: Sequence[str | Slot | Optional]) -> list[Slot]:
    flat = (each for part in parts for each in (part.parts if type(part) is Optional else [part]))
    return [part for part in flat if isinstance(part, Slot)]


def element_of(field: str) -> TypeFrom:
    """The element type of a ranked tensor, memref or vector."""

    def element(type_: Type) -> Type:
        if not isinstance(type_, ShapedType):
            message = f"expected a ranked type for '{field}', got '{type_}'"
            raise ValueError(f"invalid kind of type specified: {message}")
        return type_.element

    return TypeFrom(field, element)

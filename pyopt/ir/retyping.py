"""Replaces a type wherever it occurs: in values, in other types and in attributes."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from pyopt.ir.attributes.base import Attribute
from pyopt.ir.graph import Operation
from pyopt.ir.nesting import defined_values

# Gets a type or attribute, and the whole converter. Gives None to have its parts converted.
Conversion = Callable[[Attribute, Callable[[Any], Any]], Attribute | None]


def converter(conversion: Conversion) -> Callable[[Any], Any]:
    @cache
    def convert(attribute: Attribute) -> Attribute:
        new = conversion(attribute, convert)
        return type(attribute)(*in_parts(attribute.field_values)) if new is None else new

    def in_parts(part: Any) -> Any:
        if isinstance(part, tuple):
            return tuple(map(in_parts, part))
        return convert(part) if isinstance(part, Attribute) else part

    return convert


def retype(root: Operation, convert: Callable[[Any], Any]) -> None:
    for op in root.walk():
        for value in defined_values(op):
            value.type = convert(value.type)
        op.attributes = {key: convert(attribute) for key, attribute in op.attributes.items()}

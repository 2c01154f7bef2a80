"""Spells attributes for the printer, under aliases where mlir-opt uses them."""

from __future__ import annotations

from collections import Counter

from pyopt.ir import (
    UNIT,
    AffineMap,
    Attribute,
    DistinctAttr,
    IntegerSet,
    LocationAttr,
    TupleType,
)

_LONGEST_PLAIN_TUPLE = 16


def _alias_stem(attribute: Attribute) -> str | None:
    match attribute:
        case AffineMap():
            return "#map"
        case IntegerSet():
            return "#set"
        case LocationAttr():
            return "#loc"
        case DistinctAttr(_, referenced) if referenced is not UNIT:
            return "#distinct"
        case TupleType(elements) if len(elements) > _LONGEST_PLAIN_TUPLE:
            return "!tuple"
    return None


class Spellings(dict[Attribute, str]):
    """The text of each attribute, made at its first use."""

    def __init__(self, use_aliases: bool) -> None:
        self._use_aliases = use_aliases
        self._counts: Counter[str] = Counter()
        self._definitions: list[str] = []
        self._distinct = 0

    def __missing__(self, attribute: Attribute) -> str:
        shown = attribute
        if isinstance(attribute, DistinctAttr):
            shown = DistinctAttr(self._distinct, attribute.referenced)
            self._distinct += 1
        text = shown.spell(self.__getitem__)
        if self._use_aliases and (stem := _alias_stem(attribute)):
            alias = f"{stem}{self._counts[stem] or ''}"
            self._counts[stem] += 1
            self._definitions.append(f"{alias} = {text}\n")
            text = alias
        self[attribute] = text
        return text

    def definitions(self) -> str:
        return "".join(sorted(self._definitions, key=lambda line: line[:4] == "#set"))

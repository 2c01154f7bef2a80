"""Decides which attributes are printed under an alias, and numbers those as mlir-opt does."""

from __future__ import annotations

from collections import Counter

from pyopt.ir import (
    UNIT,
    AffineMap,
    Attribute,
    DistinctAttr,
    IntegerSet,
    LocationAttr,
    MetadataAttr,
    TupleType,
    TypedAttr,
)

_LONGEST_PLAIN_TUPLE = 16
# Metadata that refers to more of its kind, and would grow fast if it were spelled out.
_GRAPHS = ("#llvm.di_", "#llvm.tbaa_", "#llvm.alias_", "#llvm.loop_")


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
        case MetadataAttr((str(text), *_)) if text.startswith(_GRAPHS):
            return "#" + text.partition("<")[0].removeprefix("#llvm.")
        case TupleType(elements) if len(elements) > _LONGEST_PLAIN_TUPLE:
            return "!tuple"
    return None


def _parts(attribute: Attribute) -> list[Attribute]:
    """The attributes directly inside `attribute`, in the order of its text."""
    if isinstance(attribute, TypedAttr):  # spelling its data may take long
        return [attribute.type]
    parts: list[Attribute] = []

    def note(part: Attribute) -> str:
        parts.append(part)
        return ""

    attribute.spell(note)
    return parts


class AliasNames:
    """`names` are provisional until `settle`, since shallower aliases take the lower numbers."""

    def __init__(self) -> None:
        self.names: dict[Attribute, str] = {}
        # Those that only the locations of ops use are defined after the ops.
        self.is_deferred: dict[Attribute, bool] = {}
        self._depths: dict[Attribute, int] = {}
        self._stems: dict[Attribute, str] = {}
        self._counts: Counter[str] = Counter()

    def visit(self, attribute: Attribute, is_deferred: bool = False) -> int:
        """Notes a use of `attribute`, and gives how deep the aliases in it lie."""
        if self.is_deferred.get(attribute) in (False, is_deferred):
            return self._depths[attribute]
        self.is_deferred[attribute] = is_deferred
        if (stem := _alias_stem(attribute)) and attribute not in self._stems:
            self._stems[attribute] = stem
            self._name(attribute)
        inner = max([self.visit(part, is_deferred) for part in _parts(attribute)], default=0)
        self._depths[attribute] = depth = inner + 1 if inner or stem else 0
        return depth

    def _name(self, attribute: Attribute) -> None:
        stem = self._stems[attribute]
        self.names[attribute] = f"{stem}{self._counts[stem] or ''}"
        self._counts[stem] += 1

    def settle(self) -> bool:
        """Puts `names` in the order of their definitions. True if that renamed any."""
        provisional, self.names, self._counts = self.names, {}, Counter()
        for attribute in sorted(provisional, key=lambda a: (self._depths[a], self._stems[a])):
            self._name(attribute)
        return self.names != provisional

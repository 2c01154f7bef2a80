"""The options of the printer, and the text of attributes under them."""

from __future__ import annotations

from typing import NamedTuple

from pyopt.ir import (
    Attribute,
    DenseElementsAttr,
    DenseResourceAttr,
    DistinctAttr,
    LocationAttr,
    SparseElementsAttr,
    Speller,
)
from pyopt.ir.attributes.elements import MOST_ELEMENTS_IN_DECIMAL
from pyopt.syntax.printing.aliases import AliasNames


class PrintOptions(NamedTuple):
    generic: bool = False
    debug_info: bool = False
    local_scope: bool = False  # no aliases
    unique_names: bool = False  # not even sibling regions share a value's name
    source_names: bool = False  # values keep the names that they were given
    skip_regions: bool = False
    elide_above: int | None = None  # this and the next count a constant's elements
    hex_above: int = MOST_ELEMENTS_IN_DECIMAL  # negative for never


class Spellings(dict[Attribute, str]):
    """The text of each attribute, made at its first use. `aliases` is None to use none."""

    def __init__(self, options: PrintOptions, aliases: AliasNames | None) -> None:
        self._options = options
        self._aliases = aliases
        self._spelled_out: set[Attribute] = set()
        self._distinct_numbers: dict[Attribute, int] = {}
        self.blobs: dict[str, bytes] = {}

    def __missing__(self, attribute: Attribute) -> str:
        if self._aliases is not None:
            self._aliases.visit(attribute)
        text = self[attribute] = self.with_known_aliases(attribute)
        return text

    def with_known_aliases(self, attribute: Attribute) -> str:
        """For the places that use an alias only if some other place brings it in."""
        if self._aliases is not None and attribute in self._aliases.names:
            return self._aliases.names[attribute]
        self._spelled_out.add(attribute)
        return self._spell(attribute, self.with_known_aliases)

    def of_op_location(self, location: LocationAttr) -> str:
        if self._aliases is None:
            return self[location]
        self._aliases.visit(location, is_deferred=True)
        return f"loc({self._aliases.names[location]})"

    def of_argument_location(self, location: LocationAttr) -> str:
        if self._aliases is not None:
            self._aliases.visit(location)
        return self._spell(location, self.with_known_aliases)

    def settle(self) -> bool:
        """Ends the choice of aliases. True if the texts given so far are void and forgotten."""
        if self._aliases is None:
            return False
        names, is_void = self._aliases.names, self._aliases.settle()
        # The definitions come first, so what they hold takes the first numbers and places.
        has_order = bool(self._distinct_numbers or self.blobs) and bool(names)
        if is_void := is_void or has_order or not self._spelled_out.isdisjoint(names):
            self.clear()
            self._distinct_numbers.clear()
            self.blobs.clear()
        return is_void

    def definitions(self, deferred: bool) -> str:
        if self._aliases is None:
            return ""
        return "".join(
            f"{name} = {self._spell(attribute, self.with_known_aliases)}\n"
            for attribute, name in self._aliases.names.items()
            if self._aliases.is_deferred[attribute] == deferred
        )

    def _spell(self, attribute: Attribute, nested: Speller) -> str:
        match attribute:
            case DenseElementsAttr(type_) | SparseElementsAttr(type_):
                if self._is_elided(attribute):
                    return f"dense_resource<__elided__> : {nested(type_)}"
                return attribute.spell(nested, self._options.hex_above)
            case DenseResourceAttr(_, key, blob) if blob:
                self.blobs[key] = blob
            case DistinctAttr(_, referenced):
                number = self._distinct_numbers.setdefault(attribute, len(self._distinct_numbers))
                return DistinctAttr(number, referenced).spell(nested)
        return attribute.spell(nested)

    def _is_elided(self, attribute: DenseElementsAttr | SparseElementsAttr) -> bool:
        if isinstance(attribute, SparseElementsAttr):
            return self._is_elided(attribute.indices) or self._is_elided(attribute.values)
        limit = self._options.elide_above
        return limit is not None and not attribute.is_splat and len(attribute.data) > limit

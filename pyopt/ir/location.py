"""Where an op came from: its place in the text that was read, and any `loc(...)` stated there."""

from __future__ import annotations

import re
from bisect import bisect_right
from functools import cached_property

from pyopt.ir.attributes.base import Attribute, Speller
from pyopt.ir.attributes.spelling import quote


class Source:
    """A file's text."""

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.text = text

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]

    def line_and_column(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    def line_text(self, line: int) -> str:
        start = self._line_starts[line - 1]
        end = self.text.find("\n", start)
        return self.text[start : end if end >= 0 else None]


class LocationAttr(Attribute):
    """A `loc(...)`."""

    def spell_body(self, nested: Speller) -> str:
        raise NotImplementedError

    def spell(self, nested: Speller) -> str:
        return f"loc({self.spell_body(nested)})"


class UnknownLoc(LocationAttr):
    def spell_body(self, nested: Speller) -> str:
        return "unknown"


class FileLoc(LocationAttr):
    file: str
    line: int
    column: int = 0
    end: tuple[int, int] | None = None

    def spell_body(self, nested: Speller) -> str:
        start = f"{quote(self.file)}:{self.line}:{self.column}"
        if self.end is None or self.end == (self.line, self.column):
            return start
        line, column = self.end
        return f"{start} to {'' if line == self.line else line}:{column}"


class NameLoc(LocationAttr):
    name: str
    child: LocationAttr

    def spell_body(self, nested: Speller) -> str:
        if isinstance(self.child, UnknownLoc):
            return quote(self.name)
        return f"{quote(self.name)}({_inner(self.child, nested)})"


class CallSiteLoc(LocationAttr):
    callee: LocationAttr
    caller: LocationAttr

    def spell_body(self, nested: Speller) -> str:
        return f"callsite({_inner(self.callee, nested)} at {_inner(self.caller, nested)})"


class FusedLoc(LocationAttr):
    parts: tuple[LocationAttr, ...]
    metadata: Attribute | None = None

    def spell_body(self, nested: Speller) -> str:
        metadata = "" if self.metadata is None else f"<{nested(self.metadata)}>"
        return f"fused{metadata}[{', '.join(_inner(part, nested) for part in self.parts)}]"


def _inner(location: LocationAttr, nested: Speller) -> str:
    """A nested location: its alias, or its text without the `loc(...)` around it."""
    text = nested(location)
    return text if text.startswith("#") else text[len("loc(") : -1]


class Location:
    """Diagnostics point at the text even where it states another location or none."""

    __slots__ = ("offset", "source", "stated")

    def __init__(
        self, source: Source | None = None, offset: int = 0, stated: LocationAttr | None = None
    ) -> None:
        self.source = source
        self.offset = offset
        self.stated = stated

    @property
    def position(self) -> FileLoc | None:
        """The place in the text that was read."""
        if self.source is None:
            return None
        return FileLoc(self.source.name, *self.source.line_and_column(self.offset))

    @property
    def attribute(self) -> LocationAttr:
        """What is printed as debug information."""
        return self.stated or self.position or UnknownLoc()

    def __str__(self) -> str:
        place = self.position or self.stated
        if isinstance(place, FileLoc):
            return f"{place.file}:{place.line}:{place.column}"
        return "<unknown>:0:0"


UNKNOWN_LOCATION = Location()

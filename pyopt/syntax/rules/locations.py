"""Builders for `loc(...)`."""

from __future__ import annotations

from functools import cache

from pyopt.ir import Attribute, CallSiteLoc, FileLoc, FusedLoc, LocationAttr, NameLoc, UnknownLoc
from pyopt.syntax.parsing.reader import DeferredLoc, Reader
from pyopt.syntax.registry import rule


@rule
def location_attr(r: Reader, location: LocationAttr) -> LocationAttr:
    if not r.is_within_limits(location):
        raise ValueError("location is too large or deep")
    return location


@rule
def aliased_loc(r: Reader, attribute: Attribute) -> LocationAttr:
    if not isinstance(attribute, LocationAttr):
        raise ValueError(f"expected location, but found '{attribute}'")
    return attribute


@rule
def unknown_loc(r: Reader) -> LocationAttr:
    return UnknownLoc()


@rule
def name_loc(r: Reader, name: str, child: LocationAttr | None) -> LocationAttr:
    return NameLoc(name, child or UnknownLoc())


@rule
def file_loc(
    r: Reader, file: str, line: int, column: int = 0, end: tuple[int | None, int] | None = None
) -> LocationAttr:
    if min(line, column) < 0:
        raise ValueError("expected a line and a column that are not negative")
    return FileLoc(file, line, column, end and (line if end[0] is None else end[0], end[1]))


@rule
def call_site_loc(r: Reader, callee: LocationAttr, caller: LocationAttr) -> LocationAttr:
    return CallSiteLoc(callee, caller)


@rule
def fused_loc(r: Reader, metadata: Attribute | None, parts: list[LocationAttr]) -> LocationAttr:
    flat: dict[LocationAttr, None] = {}
    for part in parts:
        is_alike = isinstance(part, FusedLoc) and part.metadata is metadata
        flat |= dict.fromkeys(part.parts if isinstance(part, FusedLoc) and is_alike else [part])
    flat.pop(UnknownLoc(), None)
    known = tuple(flat) or (UnknownLoc(),)
    return known[0] if len(known) == 1 and metadata is None else FusedLoc(known, metadata)


def resolve_deferred_locations(r: Reader) -> None:
    """Fills in the aliases that were used before the file defined them."""

    @cache
    def resolve(location: LocationAttr) -> LocationAttr:
        match location:
            case DeferredLoc(alias, offset):
                if not isinstance(target := r.aliases.get(alias), LocationAttr):
                    raise r.error(offset, f"location alias '{alias}' was never defined")
                return target
            case NameLoc(name, child):
                return NameLoc(name, resolve(child))
            case CallSiteLoc(callee, caller):
                return CallSiteLoc(resolve(callee), resolve(caller))
            case FusedLoc(parts, metadata):
                return fused_loc(r, metadata, list(map(resolve, parts)))
        return location

    for location in r.stated_locations:
        location.stated = location.stated and resolve(location.stated)

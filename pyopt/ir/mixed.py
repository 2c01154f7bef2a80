"""Lists of indices in which some are static numbers and the others are operands."""

from __future__ import annotations

from collections.abc import Iterable

from pyopt.ir.declarations.traits import constant_int
from pyopt.ir.graph import Value

Mixed = int | Value


def join_mixed(static: Iterable[int | None], dynamic: Iterable[Value]) -> list[Mixed]:
    """Fills the gaps in `static` from `dynamic`."""
    operands = iter(dynamic)
    return [next(operands) if entry is None else entry for entry in static]


def split_mixed(entries: Iterable[Mixed]) -> tuple[tuple[int | None, ...], list[Value]]:
    """The inverse of `join_mixed`."""
    entries = list(entries)
    static = tuple(entry if isinstance(entry, int) else None for entry in entries)
    return static, [entry for entry in entries if isinstance(entry, Value)]


def as_static(entry: Mixed) -> Mixed:
    """The number, if `entry` is a constant; else `entry`."""
    known = constant_int(entry)
    return entry if known is None else known

"""Custom syntax that `affine.prefetch` and `memref.prefetch` share."""

from __future__ import annotations

from pyopt.dialects.prefetching import Prefetching
from pyopt.ir import BOOL_ATTR, I32_ATTR, Operation
from pyopt.syntax import Attrs, Clause

_KEYS = ("isWrite", "localityHint", "isDataCache")


def _read_hints(cls: type[Operation], hints: tuple[str, int, str]) -> Attrs:
    access, locality, cache = hints
    if access not in ("read", "write"):
        raise ValueError("rw specifier has to be 'read' or 'write'")
    if cache not in ("data", "instr"):
        raise ValueError("cache type has to be 'data' or 'instr'")
    is_write, is_data = map(BOOL_ATTR.encode, (access == "write", cache == "data"))
    return dict(zip(_KEYS, (is_write, I32_ATTR.encode(locality), is_data), strict=True))


def _print_hints(op: Prefetching) -> str:
    access, cache = "write" if op.is_write else "read", "data" if op.is_data_cache else "instr"
    return f"{access}, locality<{op.locality_hint}>, {cache}"


# `read, locality<3>, data`
HINTS = Clause(_KEYS, _read_hints, _print_hints)

"""Custom syntax that `affine.prefetch` and `memref.prefetch` share."""

from __future__ import annotations

from pyopt.dialects.prefetching import Prefetching
from pyopt.syntax import Printer, Reader, rule

Hints = tuple[bool, int, bool]


@rule
def prefetch_hints(r: Reader, access: str, locality: int, cache: str) -> Hints:
    if access not in ("read", "write"):
        raise ValueError("rw specifier has to be 'read' or 'write'")
    if cache not in ("data", "instr"):
        raise ValueError("cache type has to be 'data' or 'instr'")
    return access == "write", locality, cache == "data"


def print_hints(op: Prefetching, p: Printer) -> str:
    """`read, locality<3>, data` and the attribute dictionary."""
    access, cache = "write" if op.is_write else "read", "data" if op.is_data_cache else "instr"
    return f"{access}, locality<{op.locality_hint}>, {cache}{p.attrs(op, *op.schema.inherent)}"

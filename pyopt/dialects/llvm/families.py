"""Declares ops that differ from one another only in their names."""

from __future__ import annotations

from pyopt.ir import Operation


def declare(names: str, *bases: type[Operation], prefix: str = "llvm.", **members: object) -> None:
    """An op for each word of `names`. `opcode` is that word."""
    for opcode in names.split():
        summary = f"LLVM's `{opcode}` {'instruction' if prefix == 'llvm.' else 'intrinsic'}."
        body = {"opcode": opcode, "__doc__": summary, "__module__": bases[0].__module__, **members}
        type(f"{opcode.title().replace('.', '')}Op", bases, body, name=prefix + opcode)

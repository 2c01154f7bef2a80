"""How C returns a struct, by the System V ABI for x86-64 and by AAPCS64."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from pyopt.backend.llvm.values import struct_of

_FLOAT_SIZES = {"half": 2, "float": 4, "double": 8}
_WORD = 8


class StructReturn(NamedTuple):
    """In a register for each field, in registers that each hold several, or through a pointer."""

    type: str
    way: Literal["fields", "words", "memory"]


def _size(field: str) -> int:
    if field[0] == "<":
        return 4 * _WORD  # vectors always come back through memory
    if field[0] == "i":
        return 1 << (-(-int(field[1:]) // 8) - 1).bit_length()
    return _FLOAT_SIZES.get(field, _WORD)


def _words(fields: Sequence[str]) -> list[list[str]]:
    """The fields that lie in each eight bytes of the struct."""
    words: dict[int, list[str]] = {}
    end = 0
    for field in fields:
        size = _size(field)
        start = -(-end // size) * size
        end = start + size
        for word in range(start // _WORD, -(-end // _WORD)):
            words.setdefault(word, []).append(field)
    return list(words.values())


def c_struct_return(architecture: str, fields: Sequence[str]) -> StructReturn:
    by_field, words = StructReturn(struct_of(fields), "fields"), _words(fields)
    is_arm = architecture == "aarch64"
    if is_arm and len(fields) <= 4 and len(set(fields)) == 1 and fields[0] in _FLOAT_SIZES:
        return by_field
    if len(words) > 2:
        return StructReturn(by_field.type, "memory")
    has_floats = any(field in _FLOAT_SIZES for field in fields)
    has_bool = "i1" in fields  # LLVM leaves the other bits of its register open
    if len(words) == len(fields) and not has_bool and not (is_arm and has_floats):
        return by_field
    registers = [
        "double" if not is_arm and all(field in _FLOAT_SIZES for field in word) else "i64"
        for word in words
    ]
    return StructReturn(struct_of(registers), "words")


def llvm_returns_as_c(architecture: str, fields: Sequence[str]) -> bool:
    """Whether C can call a function that returns `fields` as a plain LLVM struct."""
    way = c_struct_return(architecture, fields).way
    if way != "memory":
        return way == "fields"
    # LLVM falls back on a hidden pointer only once it runs out of registers.
    integers = sum(field == "ptr" or field[0] == "i" for field in fields)
    return integers > (8 if architecture == "aarch64" else 3)

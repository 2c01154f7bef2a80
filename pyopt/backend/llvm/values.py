"""Values of LLVM IR, as the text that spells them."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

FLOAT_TYPES = ("float", "double")


class Val(NamedTuple):
    """A register or a constant. It prints as an operand: `i64 %3`."""

    type: str
    ref: str

    def __str__(self) -> str:
        return f"{self.type} {self.ref}"

    @property
    def lanes(self) -> int:
        """How many elements a vector has; 0 for a scalar."""
        return int(self.type[1 : self.type.index(" ")]) if _is_vector(self.type) else 0

    @property
    def element(self) -> str:
        return element_of(self.type)

    @property
    def is_float(self) -> bool:
        return self.element in FLOAT_TYPES

    @property
    def is_register(self) -> bool:
        return self.ref[0] == "%"

    @property
    def width(self) -> int:
        """The bits of one integer or float element."""
        element = self.element
        return {"half": 16, "float": 32, "double": 64}.get(element) or int(element[1:])

    @property
    def number(self) -> int | None:
        """The value of a scalar integer constant."""
        return int(self.ref) if self.ref.lstrip("-").isdigit() else None

    def shaped(self, element: str) -> str:
        """The type with as many lanes, of `element`."""
        return vector_of(self.lanes, element)


def vector_of(lanes: int, element: str) -> str:
    return f"<{lanes} x {element}>" if lanes else element


def _is_vector(type_: str) -> bool:
    return type_[0] == "<" and type_[1] != "{"  # which starts a packed struct


def element_of(type_: str) -> str:
    return type_[type_.index("x") + 2 : -1] if _is_vector(type_) else type_


def struct_of(types: Iterable[str]) -> str:
    return f"{{ {', '.join(types)} }}"


def spell_number(element: str, number: float) -> str:
    if element not in FLOAT_TYPES:
        # Python refuses to write very long integers in decimal.
        if abs(number) < 2**64:
            return str(int(number))
        return f"u0x{int(number) % 2 ** int(element[1:]):X}"
    if element == "float":
        (number,) = struct.unpack("f", struct.pack("f", number))
    return "0x" + struct.pack(">d", number).hex().upper()


def splat_literal(type_: str, literal: str) -> Val:
    return Val(type_, f"splat ({element_of(type_)} {literal})" if type_[0] == "<" else literal)


def constant(type_: str, number: float) -> Val:
    """`number` as a scalar, or in every lane."""
    return splat_literal(type_, spell_number(element_of(type_), number))


def vector_literal(element: str, literals: Iterable[object]) -> Val:
    lanes = [f"{element} {literal}" for literal in literals]
    return Val(vector_of(len(lanes), element), f"<{', '.join(lanes)}>")


@lru_cache(maxsize=4096)
def index(number: int) -> Val:
    return Val("i64", str((number + 2**63) % 2**64 - 2**63))


def int32(number: int) -> Val:
    return Val("i32", str(number))


def poison(type_: str) -> Val:
    return Val(type_, "poison")


def zero(type_: str) -> Val:
    return Val(type_, "zeroinitializer")


def spell_bytes(data: bytes) -> str:
    """A quoted string in which no byte has a meaning of its own."""
    return f'"{data.decode("latin-1").translate(_ESCAPES)}"'


_ESCAPES = [
    chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\' else f"\\{byte:02X}"
    for byte in range(256)
]
TRUE, FALSE, NULL = Val("i1", "1"), Val("i1", "0"), Val("ptr", "null")

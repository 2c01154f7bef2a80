"""Turns any name from the input into an identifier that means nothing else in C or C++."""

from __future__ import annotations

import re

from pyopt.ir import to_bytes

_TAKEN_WORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await
    co_return co_yield compl concept const const_cast consteval constexpr constinit continue
    decltype default delete do double dynamic_cast else enum explicit export extern false float for
    friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or
    or_eq private protected public register reinterpret_cast requires restrict return short signed
    sizeof static static_assert static_cast struct switch template this thread_local throw true try
    typedef typeid typename typeof typeof_unqual union unsigned using virtual void volatile while
    xor xor_eq
    EOF I NAN INFINITY NULL complex errno imaginary linux main noreturn stderr stdin stdout unix
"""
_TAKEN = frozenset(_TAKEN_WORDS.split())
# The implementation's names, those of <stdint.h>, and the header's own.
_RESERVED = re.compile(r"_[A-Z_].*|(u?int|w?char|size|ptrdiff)\w*_t|[A-Z0-9_]+_(MIN|MAX|C|WIDTH)")


class Namespace:
    """Hands out distinct identifiers."""

    def __init__(self) -> None:
        self._used: set[str] = set()

    def claim(self, wanted: str, prefix: str = "arg") -> str:
        """`wanted`, as far as C allows. `prefix` goes before a name that cannot stand alone."""
        name = re.sub(r"[^A-Za-z0-9_]", "_", wanted)
        if not name or name[0].isdigit():
            name = prefix + name
        elif _RESERVED.fullmatch(name) or name.lower().startswith("pyopt_"):
            name = f"{prefix}_{name.lstrip('_')}_"
        while name in _TAKEN or name in self._used:
            name += "_"
        self._used.add(name)
        return name


def c_string(text: str) -> str:
    """A literal that is also safe inside a comment."""
    characters = (
        chr(byte) if re.fullmatch(r"[\w .,<>\[\]:$-]", chr(byte), re.ASCII) else f"\\{byte:03o}"
        for byte in to_bytes(text)
    )
    return f'"{"".join(characters)}"'

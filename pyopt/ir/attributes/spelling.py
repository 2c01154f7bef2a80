"""How MLIR spells strings and names."""

import re

_BARE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_$.]*")
_NEEDS_ESCAPE = re.compile(r"[^ !#-\[\]-~]")  # all but printable ASCII, the quote and the backslash
_ESCAPE = rb"(?s)\\([0-9A-Fa-f]{2}|.?)"
_NAMED_ESCAPES = {b"n": b"\n", b"t": b"\t", b'"': b'"', b"\\": b"\\"}


def to_bytes(text: str) -> bytes:
    """The bytes of an MLIR string. Those that are not UTF-8 are held as lone surrogates."""
    return text.encode("utf-8", "surrogateescape")


def quote(text: str) -> str:
    def escape(match: re.Match[str]) -> str:
        if match[0] == "\\":
            return "\\\\"
        return "".join(f"\\{byte:02X}" for byte in to_bytes(match[0]))

    return f'"{_NEEDS_ESCAPE.sub(escape, text)}"'


def unquote(literal: str) -> str:
    def unescape(match: re.Match[bytes]) -> bytes:
        if len(match[1]) == 2:
            return bytes([int(match[1], 16)])
        if match[1] not in _NAMED_ESCAPES:
            raise ValueError("unknown escape in string literal")
        return _NAMED_ESCAPES[match[1]]

    body = literal[1:-1]
    if "\\" not in body:
        return body
    return re.sub(_ESCAPE, unescape, to_bytes(body)).decode("utf-8", "surrogateescape")


def bare_or_quoted(name: str) -> str:
    return name if _BARE_NAME.fullmatch(name) else quote(name)


def extent(size: int | None) -> str:
    return "?" if size is None else str(size)

"""Tokens, and the patterns that cut MLIR text into them."""

from __future__ import annotations

import re
from typing import Any


class Token:
    """Lighter than Lark's own: the line and column are worked out only for a diagnostic."""

    __slots__ = ("offset", "type", "value")

    def __init__(self, type_: str, value: Any, offset: int) -> None:
        self.type = type_
        self.value = value
        self.offset = offset


_BLANKS = r"[\s\x00]*+"
_SPACE = rf"{_BLANKS}(?://[^\n]*+{_BLANKS})*+"
_SUFFIX = r"(?:[0-9]+|[A-Za-z_$.-][\w$.-]*+)"
_WORD = r"[A-Za-z_][\w$.]*+"
_STRING = r'"(?:[^"\\\n]++|\\.)*+"'
_RESULT = rf"%{_SUFFIX}(?:{_SPACE}:{_SPACE}[0-9]+)?{_SPACE}"

# A match costs more than a token, so a comma or colon comes with the token after it, the name of
# an op with its one result, and a plain shaped type in one piece. Where no group but the first
# takes part, RARE_TOKEN comes next.
COMMON_TOKEN = re.compile(
    rf"{_BLANKS}(?:(,|:(?!:)){_BLANKS}|)(?:"
    rf"(?P<value>%{_SUFFIX}(?:#[0-9]+|))(?: = (?P<op_name>{_WORD})|)"
    rf"|(?P<word>(?:memref|tensor|vector)<[\w?]*+>|{_WORD})"
    r"|(?P<mark>[()\[\]}=<>,+*?|]|\{(?!-#)|::?|->?|\.\.\.)"
    r"|(?P<number>[0-9]+\.[0-9]*(?:[eE][-+]?[0-9]+)?|0x[0-9A-Fa-f]+|[0-9]+)|)",
    re.ASCII,
)
RARE_TOKEN = re.compile(
    r"(?P<comment>//[^\n]*+)|(?P<RESOURCES>\{-#)"
    rf"|(?P<STRING>{_STRING})|(?P<SYMBOL>@(?:{_WORD}|{_STRING}))"
    rf"|(?P<BLOCK>\^{_SUFFIX})|(?P<sigil>[#!]{_SUFFIX})|(?P<end>\Z)|(?P<other>(?s:.))",
    re.ASCII,
)
RESULT_LIST = re.compile(rf"({_RESULT}(?:,{_SPACE}{_RESULT})*+=){_SPACE}", re.ASCII)
RESULT = re.compile(rf"//.*|(%{_SUFFIX})(?:{_SPACE}:{_SPACE}([0-9]+))?", re.ASCII)
DIMENSIONS = re.compile(rf"(?:{_SPACE}(?:[0-9]+|[?*]|\[\s*[0-9]+\s*\]){_SPACE}x)*", re.ASCII)
EQUALS = re.compile(rf"{_SPACE}=")
OPENING = re.compile(rf"{_SPACE}[<(]")

_NESTING = re.compile(rf"{_STRING}|//[^\n]*|->|[<>(){{}}\[\]]")
_CLOSER = {"<": ">", "(": ")", "[": "]", "{": "}"}


def find_closing(text: str, opening: int) -> int | None:
    """The offset just past the bracket that matches the one at `opening`.

    Angle brackets inside any other kind are not counted, since there they may be comparisons.
    """
    expected: list[str] = []
    for match in _NESTING.finditer(text, opening):
        mark = match[0]
        if mark in _CLOSER:
            if mark != "<" or not expected or expected[-1] == ">":
                expected.append(_CLOSER[mark])
        elif mark == expected[-1]:
            expected.pop()
            if not expected:
                return match.end()
        elif mark in ")]}":
            break
    return None

"""Cuts text into the tokens that the parser's current state accepts.

A word is a keyword only where the grammar expects that keyword. Every op starts with a HEAD
token, which holds its result list and so keeps the table small.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterator

from pyopt.ir import (
    DIALECT_ATTRIBUTES,
    FLOAT_FORMATS,
    INDEX,
    MAX_BRACKET_NESTING,
    Attribute,
    FloatType,
    IntegerType,
    LocationAttr,
    NoneType,
    OpaqueAttr,
    OpaqueType,
    Operation,
    Type,
    find_op_class,
    is_known_dialect,
    load_dialect,
    unquote,
)
from pyopt.syntax.parsing.errors import unknown_op
from pyopt.syntax.parsing.reader import Reader
from pyopt.syntax.parsing.runtime import Grammar
from pyopt.syntax.parsing.tokens import (
    DIMENSIONS,
    EQUALS,
    OPENING,
    PLAIN_HEAD,
    RESULT_LIST,
    TOKEN,
    Token,
    find_closing,
)
from pyopt.syntax.printing.printer import shapes

_KINDS = {number: kind for kind, number in TOKEN.groupindex.items()}
_BRACKETED = {
    **dict.fromkeys(("memref", "tensor", "vector", "complex", "tuple"), "TYPE"),
    **dict.fromkeys(("affine_map", "affine_set", "strided", "array"), "ATTR"),
    "loc": "LOC",
}
_INTEGER_TYPE = re.compile(r"([su]?)i([0-9]+)")
_SIMPLE_TYPE_BODY = re.compile(r"<[\w?]*>")
_FUNCTION_CONSTANT = re.compile(r"constant\s*[@{/]")  # any other is the old arith.constant
_UNPREFIXED_OPS = {
    **{name: f"func.{name}" for name in ("return", "call", "call_indirect", "constant")},
    **{name: f"builtin.{name}" for name in ("module", "unrealized_conversion_cast")},
}


def scalar_type(word: str) -> Type | None:
    if word in FLOAT_FORMATS:
        return FloatType(word)
    if match := _INTEGER_TYPE.fullmatch(word):
        return IntegerType(int(match[2]), match[1])  # type: ignore[arg-type]
    return {"index": INDEX, "none": NoneType()}.get(word)


class Lexer:
    """`read_bracketed` parses the text between two offsets as a type, attribute or location."""

    def __init__(
        self, grammar: Grammar, reader: Reader, read_bracketed: Callable[[int, int], Attribute]
    ) -> None:
        self._literals = grammar.literals
        self._reader = reader
        self._text = reader.source.text
        self._read_bracketed = read_bracketed
        self._known: dict[str, Attribute] = {}
        self._op_tokens: dict[str, tuple[str, type[Operation]]] = {}

    def tokens(self, at: int, end: int, expected: Callable[[], Container[str]]) -> Iterator[Token]:
        """The tokens from `at` to `end`, then `$END`. Each is fed before the next is made."""
        text, literals, known, next_match = self._text, self._literals, self._known, TOKEN.match
        separators = {mark: Token(literals[mark], mark, at) for mark in ",:"}
        depth, start = 0, at
        while True:
            if (match := next_match(text, at, end)) is None:  # the last token ran past the end
                raise self._reader.error(start, "expected this to end before the split marker")
            if separator := match[1]:
                token = separators[separator]  # no builder keeps one, so it serves again
                token.offset = match.start(1)
                yield token
            group: int = match.lastindex  # type: ignore[assignment]  # every alternative is one
            kind, spelling = _KINDS[group], match[group]
            start, at = match.span(group)
            if kind == "VALUE":
                if separator == "," or "HEAD" not in expected():
                    yield Token("VALUE", spelling, start)
                elif head := PLAIN_HEAD.match(text, start, end):
                    start, at = head.span(2)
                    yield Token("HEAD", head[1], start)
                    yield self._op_name(head[2], start)
                elif head := RESULT_LIST.match(text, start, end):
                    at = head.end()
                    yield Token("HEAD", head[1], at)
                else:
                    yield Token("VALUE", spelling, start)
            elif kind == "word":
                accepted = expected()
                if spelling in known and "TYPE" in accepted:
                    yield Token("TYPE", known[spelling], start)
                elif literals.get(spelling, "") in accepted:
                    yield Token(literals[spelling], spelling, start)
                elif "MODULE_OP" in accepted:
                    yield self._op_name(spelling, start)
                elif "." not in spelling and (
                    builtin := self._builtin(spelling, start, at, accepted)
                ):
                    token, at = builtin
                    yield token
                elif "HEAD" in accepted:
                    yield Token("HEAD", "", start)
                    yield self._op_name(spelling, start)
                else:
                    yield Token("BARE_ID", spelling, start)
            elif kind == "bracket":
                if (depth := depth + (1 if spelling in "([{" else -1)) > MAX_BRACKET_NESTING:
                    message = f"brackets are nested more than {MAX_BRACKET_NESTING} deep"
                    raise self._reader.error(start, message)
                yield Token(literals[spelling], spelling, start)
            elif kind == "mark":
                yield Token(literals.get(spelling, spelling), spelling, start)
            elif kind == "angle":
                yield Token(literals[spelling], spelling, start)
                if "DIMS" in expected() and (dims := DIMENSIONS.match(text, at, end)):
                    yield Token("DIMS", dims[0], at)
                    at = dims.end()
            elif kind == "INT" or kind == "FLOAT":
                yield Token(kind, spelling, start)
            elif kind == "end":
                yield Token("$END", "", start)
                return
            elif kind != "comment":
                if kind == "STRING" and "HEAD" in expected() and OPENING.match(text, at):
                    yield Token("HEAD", "", start)
                token, at = self._rarer_token(kind, start, at, expected())
                yield token

    def _rarer_token(
        self, kind: str, start: int, at: int, accepted: Container[str]
    ) -> tuple[Token, int]:
        text = self._text
        spelling = text[start:at]
        try:
            if kind == "sigil":
                return self._sigil(spelling, start, at, accepted)
            if kind == "STRING":
                return Token(kind, unquote(spelling), start), at
            if kind == "SYMBOL":
                name = unquote(spelling[1:]) if spelling[1] == '"' else spelling[1:]
                return Token(kind, name, start), at
        except ValueError as error:
            raise self._reader.error(start, str(error)) from None
        if kind == "RESOURCES":
            if (closing := text.find("#-}", at)) < 0:
                raise self._reader.error(start, "expected '#-}' to end the file's metadata")
            return Token(kind, text[at:closing], start), closing + len("#-}")
        if spelling == '"':
            raise self._reader.error(start, "expected '\"' in string literal")
        if kind == "other":
            raise self._reader.error(start, f"unexpected character {spelling!r}")
        return Token(kind, spelling, start), at

    def _op_name(self, name: str, offset: int) -> Token:
        if name == "constant" and not _FUNCTION_CONSTANT.match(self._text, offset):
            raise self._reader.error(offset, unknown_op(name, is_custom=True))
        if name not in self._op_tokens:
            cls = find_op_class(_UNPREFIXED_OPS.get(name, name))
            if cls is None:
                raise self._reader.error(offset, unknown_op(name, is_custom=True))
            if not (shape := shapes.for_class(cls)):
                message = f"'{name}' has no custom form; write it in the generic form"
                raise self._reader.error(offset, message)
            self._op_tokens[name] = shape[0].terminal, cls
        terminal, cls = self._op_tokens[name]
        return Token(terminal, cls, offset)

    def _builtin(
        self, word: str, start: int, at: int, accepted: Container[str]
    ) -> tuple[Token, int] | None:
        """The type, attribute or location that `word` starts, if one may stand here."""
        kind = _BRACKETED.get(word, "TYPE")
        if kind not in accepted:
            return None
        if word not in _BRACKETED:
            try:
                scalar = self._known.get(word) or scalar_type(word)
            except ValueError as error:
                raise self._reader.error(start, str(error)) from None
            if scalar is None:
                return None
            self._known[word] = scalar
            return Token(kind, scalar, start), at
        if simple := _SIMPLE_TYPE_BODY.match(self._text, at):
            end = simple.end()
        elif opening := OPENING.match(self._text, at):
            end = self._closing(opening.end() - 1)
        else:
            return None
        spelling = self._text[start:end]
        if spelling not in self._known:
            self._known[spelling] = self._read_bracketed(start, end)
        return Token(kind, self._known[spelling], start), end

    def _closing(self, opening: int) -> int:
        if (end := find_closing(self._text, opening)) is None:
            raise self._reader.error(opening, f"unbalanced '{self._text[opening]}'")
        return end

    def _sigil(self, name: str, start: int, at: int, accepted: Container[str]) -> tuple[Token, int]:
        """An alias definition, an alias, or a dialect's attribute or type."""
        kind = "ATTR" if name[0] == "#" else "TYPE"
        if f"{kind}_DEF" in accepted and (equals := EQUALS.match(self._text, at)):
            return Token(f"{kind}_DEF", name, start), equals.end()
        end = self._closing(at) if self._text.startswith("<", at) else at
        if "." in name or end > at:
            return Token(kind, self._dialect_attribute(name, self._text[at:end]), start), end
        value = self._reader.alias(name, start, may_be_deferred="KEYWORD_UNKNOWN" in accepted)
        is_location = isinstance(value, LocationAttr) and kind not in accepted
        return Token("LOC" if is_location else kind, value, start), at

    def _dialect_attribute(self, name: str, brackets: str) -> Attribute:
        dialect, body = name[1:].partition(".")[0], brackets[1:-1].strip()
        if not is_known_dialect(dialect):
            if not self._reader.allow_unregistered:
                raise ValueError(
                    f"'{name}' belongs to the unknown dialect '{dialect}'; "
                    "--allow-unregistered-dialect passes it through"
                )
            return _opaque(name, brackets)
        load_dialect(dialect)
        if "." not in name:  # `#dialect<name body>` and `#dialect<name<body>>`
            mnemonic, body = re.split(r"(?![\w.])", body, maxsplit=1)
            name, body = f"{name}.{mnemonic}", re.sub(r"(?s)^\s*<(.*)>$", r"\1", body)
        if name not in DIALECT_ATTRIBUTES:
            raise ValueError(f"unknown {'type' if name[0] == '!' else 'attribute'} '{name}'")
        return DIALECT_ATTRIBUTES[name].from_body(body.strip())


def _opaque(name: str, brackets: str) -> Attribute:
    """Spelled with a dot where the body allows that, as mlir-opt does."""
    dialect, _, mnemonic = name.partition(".")
    body = mnemonic + brackets if mnemonic else brackets[1:-1]
    is_simple = re.fullmatch(r"(?s)[A-Za-z][\w.]*(<.*>)?", body)
    text = f"{dialect}.{body}" if is_simple else f"{dialect}<{body}>"
    return OpaqueAttr(text) if name[0] == "#" else OpaqueType(text)

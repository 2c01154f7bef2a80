"""Cuts text into the tokens that the parser's current state accepts.

A word is a keyword only where the grammar expects that keyword. Every op starts with a HEAD
token, which holds its result list and so keeps the table small.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Sequence

from lark.exceptions import UnexpectedToken

from pyopt.ir import (
    DIALECT_ATTRIBUTES,
    FLOAT_FORMATS,
    INDEX,
    MAX_BRACKET_NESTING,
    Attribute,
    FloatType,
    IntegerType,
    LocationAttr,
    MetadataAttr,
    NoneType,
    OpaqueAttr,
    OpaqueType,
    Type,
    find_op_class,
    is_known_dialect,
    load_dialect,
    unquote,
)
from pyopt.ir.diagnostics import lowering_advice
from pyopt.ir.registry import import_for_dialect
from pyopt.syntax.parsing.errors import unknown_op
from pyopt.syntax.parsing.reader import Reader
from pyopt.syntax.parsing.runtime import Grammar
from pyopt.syntax.parsing.tokens import (
    COMMON_TOKEN,
    DIMENSIONS,
    EQUALS,
    OPENING,
    RARE_TOKEN,
    RESULT_LIST,
    Token,
    find_closing,
)
from pyopt.syntax.printing.printer import shapes
from pyopt.syntax.registry import DIALECT_SYNTAX

States = Sequence[Container[str]]

_NESTING = dict.fromkeys("([{", 1) | dict.fromkeys(")]}", -1)
_LLVM_TYPE = "!llvm."
_METADATA = ("#llvm.", "#dlti.")
_STRING_OR_ALIAS = r'"(?:[^"\\]|\\.)*+"|([#!][\w$-]++)(?![.<])'
_BRACKETED = {
    **dict.fromkeys(("memref", "tensor", "vector", "complex", "tuple"), "TYPE"),
    **dict.fromkeys(("affine_map", "affine_set", "strided", "array"), "ATTR"),
    "loc": "LOC",
}
_FUNCTION_CONSTANT = r"constant\s*[@{/]"  # any other is the old arith.constant
_UNPREFIXED_OPS = {
    **{name: f"func.{name}" for name in ("return", "call", "call_indirect", "constant")},
    **{name: f"builtin.{name}" for name in ("module", "unrealized_conversion_cast")},
}


def scalar_type(word: str) -> Type | None:
    if word in FLOAT_FORMATS:
        return FloatType(word)
    if match := re.fullmatch(r"([su]?)i([0-9]+)", word):
        return IntegerType(int(match[2]), match[1])  # type: ignore[arg-type]
    return {"index": INDEX, "none": NoneType()}.get(word)


class Lexer:
    """`read_bracketed` parses the text between two offsets from a start rule of the grammar."""

    def __init__(
        self, grammar: Grammar, reader: Reader, read_bracketed: Callable[[str, int, int], Attribute]
    ) -> None:
        terminals = grammar.literals
        self._literals = {text: Token(terminal, text, 0) for text, terminal in terminals.items()}
        self._reader = reader
        self._text = reader.source.text
        self._read_bracketed = read_bracketed
        self._known: dict[str, Attribute] = {}
        self._op_tokens: dict[str, Token] = {}

    def run(
        self, at: int, end: int, feed: Callable[..., object], states: States, stack: Sequence[int]
    ) -> object:
        """Feeds the tokens from `at` to `end`, and gives the parser's answer to `$END`.

        What the parser accepts next is `states[stack[-1]]`.
        """
        text, known, next_match = self._text, self._known, COMMON_TOKEN.match
        # The parser keeps no more than the value of these, so each serves again.
        literals, op_tokens = self._literals, self._op_tokens
        type_token, of_type = Token("TYPE", None, at), Token("OF_TYPE", None, at)
        start, depth = at, 0
        while True:
            if (match := next_match(text, at, end)) is None:  # the last token ran past the end
                raise self._reader.error(start, "expected this to end before the split marker")
            separator, value, op_name, word, mark, number = match.groups()
            at = match.end()
            if separator:
                if word in known and separator == ":" and "OF_TYPE" in states[stack[-1]]:
                    of_type.value = known[word]
                    try:
                        feed(of_type)
                        continue
                    except UnexpectedToken:  # the state serves rules with a plain colon too
                        pass
                token = literals[separator]
                token.offset = match.start(1)
                feed(token)
            if value:
                start = match.start(2)
                if separator == "," or "HEAD" not in states[stack[-1]]:
                    token, at = Token("VALUE", value, start), start + len(value)
                elif op_name and "#" not in value:
                    start = at - len(op_name)
                    feed(Token("HEAD", value, start))
                    token = op_tokens.get(op_name) or self._op_name(op_name, start)
                    token.offset = start
                elif head := RESULT_LIST.match(text, start, end):
                    token = Token("HEAD", head[1], at := head.end())
                else:
                    token, at = Token("VALUE", value, start), start + len(value)
            elif word:
                start, accepted = at - len(word), states[stack[-1]]
                if word in known and "TYPE" in accepted:
                    token = type_token
                    token.value, token.offset = known[word], start
                elif word in literals and (token := literals[word]).type in accepted:
                    token.offset = start
                else:
                    token, at = self._word(word.partition("<")[0], start, accepted, feed)
            elif mark:
                token = literals[mark]
                token.offset = start = at - len(mark)
                if mark in _NESTING:
                    if (depth := depth + _NESTING[mark]) > MAX_BRACKET_NESTING:
                        message = f"brackets are nested more than {MAX_BRACKET_NESTING} deep"
                        raise self._reader.error(start, message)
                elif mark == "<":
                    feed(token)
                    dims = "DIMS" in states[stack[-1]] and DIMENSIONS.match(text, at, end)
                    if not dims:
                        continue
                    token, at = Token("DIMS", dims[0], at), dims.end()
            elif number:
                token = Token("FLOAT" if "." in number else "INT", number, at - len(number))
            else:
                rare = RARE_TOKEN.match(text, at, end)
                assert rare is not None and rare.lastgroup is not None
                kind, (start, at) = rare.lastgroup, rare.span()
                if kind == "end":
                    return feed(Token("$END", "", start), True)
                if kind == "comment":
                    continue
                if kind == "STRING" and "HEAD" in states[stack[-1]] and OPENING.match(text, at):
                    feed(Token("HEAD", "", start))
                token, at = self._rarer_token(kind, start, at, states[stack[-1]])
            feed(token)

    def _word(
        self, word: str, start: int, accepted: Container[str], feed: Callable[[Token], object]
    ) -> tuple[Token, int]:
        at = start + len(word)
        if word in self._literals and (terminal := self._literals[word].type) in accepted:
            return Token(terminal, word, start), at
        if "MODULE_OP" in accepted:
            return self._op_name(word, start), at
        if "." not in word and (builtin := self._builtin(word, start, at, accepted)):
            return builtin
        if "HEAD" in accepted:
            feed(Token("HEAD", "", start))
            return self._op_name(word, start), at
        return Token("BARE_ID", word, start), at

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
        if name == "constant" and not re.compile(_FUNCTION_CONSTANT).match(self._text, offset):
            raise self._reader.error(offset, unknown_op(name, is_custom=True))
        if (token := self._op_tokens.get(name)) is None:
            cls = find_op_class(_UNPREFIXED_OPS.get(name, name))
            if cls is None:
                raise self._reader.error(offset, unknown_op(name, is_custom=True))
            if not (shape := shapes.for_class(cls)):
                message = f"'{name}' has no custom form; write it in the generic form"
                raise self._reader.error(offset, message)
            token = Token(shape[0].terminal, cls, offset)
            if name != "constant":  # which needs a look at what follows each time
                self._op_tokens[name] = token
        token.offset = offset
        return token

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
        if not (opening := OPENING.match(self._text, at)):
            return None
        end = self._closing(opening.end() - 1)
        spelling = self._text[start:end]
        if spelling not in self._known:
            self._known[spelling] = self._read_bracketed("bracketed", start, end)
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
        if name.startswith(_LLVM_TYPE):
            return Token(kind, self._llvm_type(start, end), start), end
        if name.startswith(_METADATA) and not _is_declared(name):
            return Token(kind, self._metadata(start, end), start), end
        if "." in name or end > at:
            return Token(kind, self._dialect_attribute(name, self._text[at:end]), start), end
        value = self._reader.alias(name, start, may_be_deferred="KEYWORD_UNKNOWN" in accepted)
        is_location = isinstance(value, LocationAttr) and kind not in accepted
        return Token("LOC" if is_location else kind, value, start), at

    def _llvm_type(self, start: int, end: int) -> Attribute:
        if (spelling := self._text[start:end]) not in self._known:
            import_for_dialect(DIALECT_SYNTAX, "llvm")
            body = start + len(_LLVM_TYPE)
            self._known[spelling] = self._read_bracketed("llvm_type", body, end)
        return self._known[spelling]

    def _metadata(self, start: int, end: int) -> Attribute:
        parts: list[str | Attribute] = []
        for match in re.compile(_STRING_OR_ALIAS).finditer(self._text, start, end):
            if alias := match[1]:
                parts += self._text[start : match.start()], self._reader.alias(alias, match.start())
                start = match.end()
        return MetadataAttr((*parts, self._text[start:end]))

    def _dialect_attribute(self, name: str, brackets: str) -> Attribute:
        dialect, body = name[1:].partition(".")[0], brackets[1:-1].strip()
        if not is_known_dialect(dialect):
            if not self._reader.allow_unregistered:
                advice = (
                    lowering_advice(dialect) or "; --allow-unregistered-dialect passes it through"
                )
                raise ValueError(f"'{name}' belongs to the unknown dialect '{dialect}'{advice}")
            return _opaque(name, brackets)
        load_dialect(dialect)
        if "." not in name:  # `#dialect<name body>` and `#dialect<name<body>>`
            mnemonic, body = re.split(r"(?![\w.])", body, maxsplit=1)
            name, body = f"{name}.{mnemonic}", re.sub(r"(?s)^\s*<(.*)>$", r"\1", body)
        if name not in DIALECT_ATTRIBUTES:
            raise ValueError(f"unknown {'type' if name[0] == '!' else 'attribute'} '{name}'")
        return DIALECT_ATTRIBUTES[name].from_body(body.strip())


def _is_declared(name: str) -> bool:
    load_dialect(name[1:].partition(".")[0])
    return name in DIALECT_ATTRIBUTES


def _opaque(name: str, brackets: str) -> Attribute:
    """Spelled with a dot where the body allows that, as mlir-opt does."""
    dialect, _, mnemonic = name.partition(".")
    body = mnemonic + brackets if mnemonic else brackets[1:-1]
    is_simple = re.fullmatch(r"(?s)[A-Za-z][\w.]*(<.*>)?", body)
    text = f"{dialect}.{body}" if is_simple else f"{dialect}<{body}>"
    return OpaqueAttr(text) if name[0] == "#" else OpaqueType(text)

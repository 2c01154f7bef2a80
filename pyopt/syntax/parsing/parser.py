"""Reads MLIR text into an op graph."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from lark.exceptions import UnexpectedToken

from pyopt.dialects.builtin import ModuleOp
from pyopt.ir import MAX_TYPE_NESTING, Attribute, Block, FileLoc, Source, verify
from pyopt.syntax.parsing.errors import blamed_offset, unexpected_token
from pyopt.syntax.parsing.lexer import Lexer
from pyopt.syntax.parsing.reader import Reader
from pyopt.syntax.parsing.runtime import Automaton, load_grammar
from pyopt.syntax.parsing.tokens import Token
from pyopt.syntax.registry import GRAMMAR_EXTENSIONS
from pyopt.syntax.rules.locations import resolve_deferred_locations


class _Parser:
    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._grammar = load_grammar(tuple(GRAMMAR_EXTENSIONS))
        self._automaton = Automaton(self._grammar, reader)
        self._lexer = Lexer(self._grammar, reader, self._read_bracketed)
        self._depth = 0

    def _read_bracketed(self, rule: str, start: int, end: int) -> Attribute:
        if self._depth >= MAX_TYPE_NESTING:
            raise self._reader.error(start, f"types are nested more than {MAX_TYPE_NESTING} deep")
        self._depth += 1
        attribute: Attribute = self.run(rule, start, end)
        self._depth -= 1
        return attribute

    def run(self, rule: str, start: int, end: int) -> Any:
        state = self._automaton.start(rule)
        states, stack = self._automaton.states, state.state_stack
        try:
            return self._lexer.run(start, end, state.feed_token, states, stack)
        except UnexpectedToken as error:
            token: Any = error.token
            expected = self._automaton.viable(stack, error.expected)
            message = unexpected_token(token, expected, self._grammar.literals)
            offset = blamed_offset(self._reader.source.text, start, token, expected)
            raise self._reader.error(offset, message) from None
        except ValueError as error:
            raise self._reader.error(_innermost_op(state.value_stack, start), str(error)) from None


def _innermost_op(stack: Iterable[object], default: int) -> int:
    starts = ("HEAD", "ATTR_DEF", "TYPE_DEF")
    offsets = [item.offset for item in stack if isinstance(item, Token) and item.type in starts]
    return offsets[-1] if offsets else default


def parse_source(
    source: Source, start: int = 0, end: int | None = None, *, allow_unregistered: bool = False
) -> ModuleOp:
    """The verified module in a part of `source`. Ops at the top level get a module around them."""
    end = len(source.text) if end is None else end
    reader = Reader(source, start, end, allow_unregistered)
    _Parser(reader).run("file", start, end)
    region = reader.close_region()
    resolve_deferred_locations(reader)
    body = region.entry if region.blocks else region.add(Block())
    if isinstance(body.first, ModuleOp) and body.first is body.last:
        module = body.first.detach()
    else:
        module = ModuleOp(region)
        module.is_implicit = True
        module.loc = reader.location(start, FileLoc(source.name, 0, 0))
    module.external_resources = reader.foreign_resources
    verify(module)
    return module


def parse_module(
    text: str, name: str = "<string>", *, allow_unregistered: bool = False
) -> ModuleOp:
    return parse_source(Source(name, text), allow_unregistered=allow_unregistered)

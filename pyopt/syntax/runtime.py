"""Hands the packed table to Lark's LALR runtime, decoding states and rules on first use."""

from __future__ import annotations

import marshal
from collections.abc import Callable, Sequence
from functools import cache
from operator import attrgetter, itemgetter
from types import SimpleNamespace
from typing import Any

from lark.parsers.lalr_analysis import IntParseTable, Reduce, Shift
from lark.parsers.lalr_parser_state import ParseConf, ParserState

from pyopt.syntax.registry import RULES
from pyopt.syntax.table import PackedTable, load_table

# Builders get the values of these tokens, and of op names; the other tokens arrive whole.
UNWRAPPED_TERMINALS = ("TYPE", "ATTR", "LOC", "STRING", "SYMBOL", "BARE_ID", "DIMS")

Callback = Callable[[list[Any]], object]


class Rule:
    """As much of a Lark rule as its runtime reads, and what is needed to bind a builder."""

    def __init__(self, packed: bytes) -> None:
        origin, length, self.callback, self.is_alias, self.kept = marshal.loads(packed)
        self.origin = SimpleNamespace(name=origin)
        self.expansion = (None,) * length


class _States(dict[int, dict[str, tuple[object, object]]]):
    def __init__(self, packed: PackedTable) -> None:
        self._states = packed.states
        self._reduction = cache(lambda number: (Reduce, Rule(packed.rules[number])))

    def __missing__(self, state: int) -> dict[str, tuple[object, object]]:
        self[state] = {
            symbol: (Shift, target) if target >= 0 else self._reduction(~target)
            for symbol, target in marshal.loads(self._states[state]).items()
        }
        return self[state]


class Grammar:
    def __init__(self, extensions: Sequence[str]) -> None:
        packed = load_table(extensions)
        self.states = _States(packed)
        self.literals = packed.literals
        self.op_terminals = packed.op_terminals
        self._table = IntParseTable(self.states, packed.start_states, packed.end_states)  # type: ignore[no-untyped-call]

    def start(self, rule: str, callbacks: Callbacks) -> ParserState[int]:
        return ParserState(ParseConf(self._table, callbacks, rule), None)  # type: ignore[arg-type]


@cache
def load_grammar(extensions: tuple[str, ...]) -> Grammar:
    return Grammar(extensions)


def default_value(reader: object, *children: object) -> object:
    return children if len(children) > 1 else children[0] if children else None


class Callbacks(dict[Rule | str, Callback]):
    """The builders of the rules, bound to one reader."""

    def __init__(self, grammar: Grammar, reader: object) -> None:
        unwrapped = (*UNWRAPPED_TERMINALS, *grammar.op_terminals)
        super().__init__(dict.fromkeys(unwrapped, attrgetter("value")))
        self._reader = reader

    def __missing__(self, rule: Rule) -> Callback:
        self[rule] = callback = self._bind(rule)
        return callback

    def _bind(self, rule: Rule) -> Callback:
        build = RULES[rule.callback] if rule.is_alias else RULES.get(rule.callback, default_value)
        reader, kept = self._reader, rule.kept
        if None in kept:
            return lambda parts: build(reader, *[None if i is None else parts[i] for i in kept])
        if len(kept) == 1 and build is default_value:
            return itemgetter(*kept)
        if len(kept) == len(rule.expansion):
            return lambda parts: build(reader, *parts)
        return lambda parts: build(reader, *[parts[i] for i in kept])

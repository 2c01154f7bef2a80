"""Hands the packed table to Lark's LALR runtime, decoding states and rules on first use."""

from __future__ import annotations

import marshal
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from operator import attrgetter, itemgetter
from typing import Any

from lark.parsers.lalr_analysis import IntParseTable, Reduce, Shift
from lark.parsers.lalr_parser_state import ParseConf, ParserState

from pyopt.syntax.formats.registry import OP_BUILDERS
from pyopt.syntax.parsing.table import load_table
from pyopt.syntax.registry import RULES

# Builders get the values of these tokens, and of op names; the other tokens arrive whole.
UNWRAPPED_TERMINALS = ("TYPE", "OF_TYPE", "ATTR", "LOC", "STRING", "SYMBOL", "BARE_ID", "DIMS")

Callback = Callable[[list[Any]], object]


class _Origin:
    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name


class Rule:
    """As much of a Lark rule as its runtime reads, and what is needed to bind a builder."""

    __slots__ = ("callback", "expansion", "is_alias", "kept", "origin")

    def __init__(self, packed: bytes) -> None:
        origin, length, self.callback, self.is_alias, self.kept = marshal.loads(packed)
        self.origin = _Origin(origin)
        self.expansion = (None,) * length


Actions = dict[str, tuple[object, int | Rule]]


class Grammar:
    """The table, of which each state is decoded once in a process."""

    def __init__(self, extensions: Sequence[str]) -> None:
        self.packed = packed = load_table(extensions)
        self.literals = packed.literals
        self.op_terminals = packed.op_terminals
        self._action = cache(self._decode_action)
        self.decode = cache(self._decode)

    def _decode_action(self, target: int) -> Any:
        return (Shift, target) if target >= 0 else (Reduce, Rule(self.packed.rules[~target]))

    def _decode(self, state: int) -> tuple[Actions, list[Rule]]:
        """A state's actions, and the rules that it reduces by."""
        targets = marshal.loads(self.packed.states[state])
        actions = dict(zip(targets, map(self._action, targets.values()), strict=True))
        return actions, [self._action(t)[1] for t in set(targets.values()) if t < 0]


@cache
def load_grammar(extensions: tuple[str, ...]) -> Grammar:
    return Grammar(extensions)


def default_value(reader: object, *children: object) -> object:
    return children if len(children) > 1 else children[0] if children else None


class _Unvisited:
    """Stands for a state until its first use, and then puts the real one in its place."""

    __slots__ = ("_state", "_visit")

    def __init__(self, visit: Callable[[int], Actions], state: int) -> None:
        self._visit = visit
        self._state = state

    def __getitem__(self, symbol: str) -> object:
        return self._visit(self._state)[symbol]

    def __contains__(self, symbol: object) -> bool:
        return symbol in self._visit(self._state)


class Automaton:
    """The table bound to one reader.

    Lark's loop gets a plain list and plain dicts: a lazy subclass would slow it by a third.
    """

    def __init__(self, grammar: Grammar, reader: object) -> None:
        self._grammar = grammar
        self._reader = reader
        visit, packed = self._visit, grammar.packed
        self.states: list[Any] = [_Unvisited(visit, state) for state in range(len(packed.states))]
        unwrapped = (*UNWRAPPED_TERMINALS, *grammar.op_terminals)
        self._callbacks: dict[Any, Any] = dict.fromkeys(unwrapped, attrgetter("value"))
        self._table = IntParseTable(self.states, packed.start_states, packed.end_states)  # type: ignore[no-untyped-call]

    def start(self, rule: str) -> ParserState[int]:
        return ParserState(ParseConf(self._table, self._callbacks, rule), None)  # type: ignore[arg-type]

    def viable(self, stack: Sequence[int], terminals: Iterable[str]) -> set[str]:
        """Those that can come next. A state also lists some that fit only its other contexts."""
        return {terminal for terminal in terminals if self._shifts(list(stack), terminal)}

    def _shifts(self, stack: list[int], terminal: str) -> bool:
        while terminal in self.states[stack[-1]]:
            action, rule = self.states[stack[-1]][terminal]
            if action is Shift:
                return True
            del stack[len(stack) - len(rule.expansion) :]
            stack.append(self.states[stack[-1]][rule.origin.name][1])
        return False

    def _visit(self, state: int) -> Actions:
        actions, rules = self._grammar.decode(state)
        self.states[state] = actions
        for rule in rules:
            if rule not in self._callbacks:
                self._callbacks[rule] = self._bind(rule)
        return actions

    def _bind(self, rule: Rule) -> Callback:
        build: object
        if is_by_class := rule.callback == "op":  # its first child is the op's class
            build = OP_BUILDERS
        else:
            build = (
                RULES[rule.callback] if rule.is_alias else RULES.get(rule.callback, default_value)
            )
        if build is default_value and len(rule.kept) == 1 and rule.kept[0] is not None:
            return itemgetter(rule.kept[0])
        caller = _caller(len(rule.kept), is_by_class, None in rule.kept)
        return caller(build, self._reader, *[-1 if i is None else i for i in rule.kept])


@cache
def _caller(count: int, is_by_class: bool, has_absent: bool) -> Callable[..., Callback]:
    """Passes a builder its children one by one, since a call with `*` is several times slower.

    It takes the builder, the reader and the children's positions, with -1 for an absent one.
    """
    positions = [f"i{number}" for number in range(count)]
    builder = "build[parts[0]]" if is_by_class else "build"
    call = f"{builder}(r, {', '.join(f'parts[{i}]' for i in positions)})"
    body = f"parts.append(None) or {call}" if has_absent else call
    bind: Callable[..., Callback] = eval(
        f"lambda build, r, {','.join(positions)}: lambda parts: {body}"
    )
    return bind

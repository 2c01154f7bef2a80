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
UNWRAPPED_TERMINALS = ("TYPE", "ATTR", "LOC", "STRING", "SYMBOL", "BARE_ID", "DIMS")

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
        self._reduction = cache(lambda number: (Reduce, Rule(packed.rules[number])))
        self.decode = cache(self._decode)

    def _decode(self, state: int) -> tuple[Actions, list[Rule]]:
        """A state's actions, and the rules that it reduces by."""
        targets = marshal.loads(self.packed.states[state])
        actions: Actions = {
            symbol: (Shift, target) if target >= 0 else self._reduction(~target)
            for symbol, target in targets.items()
        }
        return actions, [self._reduction(~t)[1] for t in set(targets.values()) if t < 0]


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
        self._callbacks.update((rule, self._bind(rule)) for rule in rules)
        return actions

    def _bind(self, rule: Rule) -> Callback:
        if rule.callback == "op":  # its first child is the op's class
            return _caller(rule.kept, "build[parts[0]]")(OP_BUILDERS, self._reader)
        build = RULES[rule.callback] if rule.is_alias else RULES.get(rule.callback, default_value)
        if build is default_value and len(rule.kept) == 1 and rule.kept[0] is not None:
            return itemgetter(rule.kept[0])
        return _caller(rule.kept, "build")(build, self._reader)


@cache
def _caller(kept: tuple[int | None, ...], builder: str) -> Callable[[object, object], Callback]:
    """Passes a builder its children one by one, since a call with `*` is several times slower."""
    children = "".join(", None" if i is None else f", parts[{i:d}]" for i in kept)
    bind: Callable[..., Callback] = eval(f"lambda build, r: lambda parts: {builder}(r{children})")
    return bind

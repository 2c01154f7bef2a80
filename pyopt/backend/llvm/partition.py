"""Cuts a unit into modules that LLVM can compile at the same time.

The cuts depend on the program alone. A local symbol that two modules share is hidden in them, and
becomes local again when they are joined.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from pyopt.backend.llvm.machine import Effort
from pyopt.backend.llvm.unit import Unit, global_ref
from pyopt.backend.llvm.values import Val

_SYMBOL = re.compile(r'@"[^"]*"')
_VARIANT = re.compile(r"_ZGV_LLVM_[\w.]+\(([\w.]+)\)")  # a function that the vectorizer may call
_LOCAL = re.compile(r'(define |@"[^"]*" = )(internal|private) ')
_CONSTANT = re.compile(r'@"[^"]*" = \w* (unnamed_addr )?constant ')
_ATTACHMENT = re.compile(r"(!dbg !\d+)? *\{$")
_LONGEST_COPIED_CONSTANT = 4096  # characters


class PartialModule(NamedTuple):
    text: str
    effort: Effort


def partition(unit: Unit) -> list[PartialModule]:
    """One module for each function of `unit.apart`, after one for all the rest."""
    graph = _Graph(unit)
    contents = [graph.reach([root], effort is Effort.COLD) for root, effort in unit.apart.items()]
    shared = {symbol for content in contents for symbol in content.declared} | set(unit.apart)
    roots = [
        symbol
        for symbol, text in unit.definitions.items()
        if symbol not in unit.apart and (symbol in shared or not _LOCAL.match(text))
    ]
    rest = graph.reach(roots, is_cold=False, takes_all=True)
    modules = [PartialModule(graph.text(rest, roots), Effort.FULL)]
    for (root, effort), content in zip(unit.apart.items(), contents, strict=True):
        modules.append(PartialModule(graph.text(content, [root]), effort))
    return modules


def _hidden(definition: str) -> str:
    local = _LOCAL.match(definition)
    return f"{local[1]}hidden {definition[local.end() :]}" if local else definition


class _Content(NamedTuple):
    defined: list[Val]
    declared: list[Val]


class _Graph:
    """Which symbols each definition refers to."""

    def __init__(self, unit: Unit) -> None:
        self._unit = unit

    def reach(self, roots: list[Val], is_cold: bool, takes_all: bool = False) -> _Content:
        unit, content, seen = self._unit, _Content(list(roots), []), set(roots)
        for symbol in content.defined:  # grows as it goes
            for used in self._references(symbol):
                if used in seen:
                    continue
                seen.add(used)
                is_free = used in unit.definitions and used not in unit.apart
                is_taken = is_free and (takes_all or self._may_be_copied(used, is_cold))
                (content.defined if is_taken else content.declared).append(used)
        return content

    def _references(self, symbol: Val) -> Iterable[Val]:
        text = self._unit.definitions[symbol]
        if not text.startswith(("define", '@"llvm.global_dtors"')):
            return ()  # no other data holds an address
        variants = map(global_ref, _VARIANT.findall(text))
        return [*(Val("ptr", ref) for ref in dict.fromkeys(_SYMBOL.findall(text))), *variants]

    def _may_be_copied(self, symbol: Val, is_cold: bool) -> bool:
        unit, text = self._unit, self._unit.definitions[symbol]
        if not _LOCAL.match(text):
            return False
        if text.startswith("define"):
            return not (is_cold or symbol in unit.unique or symbol in unit.retained)
        return bool(_CONSTANT.match(text)) and len(text) <= _LONGEST_COPIED_CONSTANT

    def text(self, content: _Content, roots: Iterable[Val]) -> str:
        unit = self._unit
        entries = {symbol: unit.definitions[symbol] for symbol in content.defined}
        entries |= {root: _hidden(entries[root]) for root in roots}
        entries |= {symbol: self._declaration(symbol) for symbol in content.declared}
        return unit.text_of(entries)

    def _declaration(self, symbol: Val) -> str:
        if (text := self._unit.definitions.get(symbol)) is None:
            return self._unit.declarations[symbol]
        local = _LOCAL.match(text)
        if not text.startswith("define"):
            kind = "constant" if _CONSTANT.match(text) else "global"
            return f"{symbol.ref} = external {'hidden' * bool(local)} {kind} [0 x i8]"
        header = text[local.end() if local else len("define") : text.index("\n")]
        return f"declare {'hidden' * bool(local)} {_ATTACHMENT.sub('', header)}"

"""Builds the LALR table with Lark, and stores it packed so that a run decodes only what it uses.

This module and `runtime` are the only ones that touch Lark's internals, which is why Lark is
pinned. It imports nothing from pyopt, since the wheel's build hook loads it by path.
"""

from __future__ import annotations

import marshal
import os
import re
import sys
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import lark

START_RULES = ("file", "bracketed", "llvm_type")
PREBUILT_NAME = "table.bin"
_PACKING_VERSION = 4
_CHECKSUM_BYTES = 4


class PackedTable(NamedTuple):
    # Each maps a symbol to a state to shift to, or to the complement of a rule to reduce by.
    states: list[bytes]
    # Each holds a rule's origin, length and callback name, whether that is an alias, and the
    # positions of the children that it keeps, with None for an absent `[x]`.
    rules: list[bytes]
    start_states: dict[str, int]
    end_states: dict[str, int]
    literals: dict[str, str]  # the terminal of each keyword and punctuation mark
    op_terminals: list[str]


def grammar_directory() -> str:
    """Inside the package in a wheel, and beside it in a checkout."""
    package = os.path.abspath(os.path.join(__file__, os.pardir, os.pardir, os.pardir))
    installed = os.path.join(package, "grammar")
    return installed if os.path.isdir(installed) else os.path.join(package, os.pardir, "grammar")


def grammar_text(extensions: Sequence[str] = ()) -> str:
    directory = grammar_directory()
    names = [name for name in os.listdir(directory) if name.endswith(".lark")]
    parts = []
    for name in sorted(names, key=lambda name: (name != "core.lark", name)):
        with open(os.path.join(directory, name), encoding="utf-8") as file:
            parts.append(file.read())
    return "\n".join([*parts, *extensions])


def _op_terminals(text: str) -> list[str]:
    return sorted(set(re.findall(r"\b[A-Z][A-Z0-9_]*_OP\b", re.sub("//.*", "", text))))


def build_lark(text: str, lexer: type[lark.lexer.Lexer] | None = None, **options: Any) -> lark.Lark:
    class NoLexer(lark.lexer.Lexer):
        def __init__(self, conf: object) -> None:
            pass

        def lex(self, lexer_state: object, parser_state: object) -> Any:
            raise NotImplementedError

    # Left to itself, Lark would name the keyword "loc" LOC, which is another terminal.
    keywords = sorted(set(re.findall(r'"([a-z_]+)"', text)))
    named = "".join(f'KEYWORD_{word.upper()}: "{word}"\n' for word in keywords)
    declared = f"{text}\n{named}%declare {' '.join(_op_terminals(text))}\n"
    return lark.Lark(
        declared,
        parser="lalr",
        lexer=lexer or NoLexer,
        start=list(START_RULES),
        strict=True,
        **options,
    )


def _pack_rule(rule: Any) -> bytes:
    if any(not symbol.is_term and symbol.name.startswith("_") for symbol in rule.expansion):
        raise lark.GrammarError(f"{rule}: use comma_list or recursion in place of `*` and `+`")
    symbols = iter(enumerate(rule.expansion))
    kept: list[int | None] = []
    for is_absent in rule.options.empty_indices or [False] * len(rule.expansion):
        if is_absent:
            kept.append(None)
            continue
        position, symbol = next(symbols)
        if not (symbol.is_term and symbol.filter_out):
            kept.append(position)
    origin = str(rule.origin.name)
    callback = str(rule.alias or rule.options.template_source or origin)
    return marshal.dumps((origin, len(rule.expansion), callback, bool(rule.alias), tuple(kept)))


def _skip_unit_rules(states: list[dict[str, int]], rules: Sequence[Any]) -> None:
    """Where a symbol can only be reduced by a rule `?name: symbol`, goes straight to `name`."""
    becomes = {}
    for state, actions in enumerate(states):
        if len(targets := set(actions.values())) == 1 and (target := targets.pop()) < 0:
            rule = rules[~target]
            if rule.options.expand1 and len(rule.expansion) == 1 and not rule.alias:
                becomes[state] = str(rule.origin.name)
    for actions in states:
        for symbol, target in actions.items():
            while target in becomes:
                target = actions[becomes[target]]
            actions[symbol] = target


def build_table(text: str) -> PackedTable:
    parser = build_lark(text)
    table = parser.parser.parser._parse_table
    numbers = {rule: number for number, rule in enumerate(parser.rules)}
    states = [
        {
            sys.intern(str(symbol)): target if isinstance(target, int) else ~numbers[target]
            for symbol, (_, target) in table.states[state].items()
        }
        for state in range(len(table.states))
    ]
    _skip_unit_rules(states, parser.rules)
    return PackedTable(
        [marshal.dumps(actions) for actions in states],
        [_pack_rule(rule) for rule in parser.rules],
        {str(name): state for name, state in table.start_states.items()},
        {str(name): state for name, state in table.end_states.items()},
        {str(terminal.pattern.value): str(terminal.name) for terminal in parser.terminals},
        _op_terminals(text),
    )


def _stamp(text: str) -> str:
    """All that a stored table depends on."""
    return f"{_PACKING_VERSION} {marshal.version}\n{text}"


def serialize(text: str, table: PackedTable) -> bytes:
    payload = marshal.dumps((_stamp(text), *table))
    return _checksum(payload) + payload


def _checksum(payload: bytes) -> bytes:
    return zlib.crc32(payload).to_bytes(_CHECKSUM_BYTES)


def _read(path: str, text: str) -> PackedTable | None:
    try:
        with open(path, "rb") as file:
            checksum, payload = file.read(_CHECKSUM_BYTES), file.read()
    except OSError:
        return None
    if not payload or checksum != _checksum(payload):  # marshal trusts what it reads
        return None
    stamp, *parts = marshal.loads(payload)
    return PackedTable(*parts) if stamp == _stamp(text) else None


def _write_atomically(path: str, data: bytes) -> None:
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    temporary = f"{path}.{os.getpid()}"
    try:
        with open(temporary, "wb") as file:
            file.write(data)
        os.replace(temporary, path)
    finally:
        if os.path.exists(temporary):
            os.unlink(temporary)


def load_table(extensions: Sequence[str] = ()) -> PackedTable:
    """The installed table if it fits the grammar, else one from the cache, else a new one."""
    text = grammar_text(extensions)
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    cached = os.path.join(cache, "pyopt", f"table-{zlib.crc32(_stamp(text).encode()):08x}.bin")
    table = _read(os.path.join(grammar_directory(), PREBUILT_NAME), text) or _read(cached, text)
    if table is None:
        table = build_table(text)
        try:
            _write_atomically(cached, serialize(text, table))
        except OSError as error:
            print(f"pyopt: warning: cannot cache the parser table: {error}", file=sys.stderr)
    return table

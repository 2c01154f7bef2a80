"""The wording of syntax errors."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from pyopt.ir import all_op_classes, did_you_mean, is_known_dialect
from pyopt.syntax.tokens import Token

_DESCRIPTIONS = {
    "HEAD": "an operation",
    "MODULE_OP": "an operation name",
    "VALUE": "an SSA value",
    "BLOCK": "a block name",
    "SYMBOL": "a symbol name",
    "BARE_ID": "an identifier",
    "STRING": "a string",
    "INT": "an integer",
    "FLOAT": "a float",
    "TYPE": "a type",
    "ATTR": "attribute value",
}
_MOST_ALTERNATIVES = 6
_OUT_OF_SCOPE = ("llvm", "complex")


def unexpected_token(token: Token, expected: Iterable[str], literals: Mapping[str, str]) -> str:
    spellings = {terminal: f"'{text}'" for text, terminal in literals.items()} | _DESCRIPTIONS
    terminals = set(expected)
    if "KEYWORD_DENSE" in terminals:
        terminals = {"ATTR"}
    elif "MODULE_OP" in terminals:
        terminals = {"MODULE_OP"}
    wanted = sorted(spellings[terminal] for terminal in terminals if terminal in spellings)
    if token.type == "$END":
        found = "the end of the input"
    elif token.type == "HEAD":
        found = "the next operation"
    elif isinstance(token.value, type):
        found = "an operation name"
    else:
        found = f"'{str(token.value)[:40]}'"
    if not 0 < len(wanted) <= _MOST_ALTERNATIVES:
        return f"did not expect {found} here"
    listed = f"{', '.join(wanted[:-1])} or {wanted[-1]}" if len(wanted) > 1 else wanted[0]
    return f"expected {listed}, but found {found}"


def unknown_op(name: str, is_custom: bool) -> str:
    dialect, dot, short = name.partition(".")
    known = all_op_classes()
    if dialect in _OUT_OF_SCOPE and dot:
        return f"'{name}': pyopt does not support the {dialect} dialect"
    if name == "func":
        return "'func' is an old spelling; write 'func.func'"
    if dialect == "std" or not dot:
        for current in known:
            if current.partition(".")[2] == (short or name):
                return f"'{name}' is an old spelling; write '{current}'"
    message = f"custom op '{name}' is unknown" if is_custom else f"unregistered operation '{name}'"
    if suggestion := did_you_mean(name, known):
        return message + suggestion
    if dot and not is_known_dialect(dialect):
        form = " in the generic form" if is_custom else ""
        return f"{message}; --allow-unregistered-dialect passes unknown dialects' ops through{form}"
    return message

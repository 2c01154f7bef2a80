"""The wording of syntax errors."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Mapping

from pyopt.ir import all_op_classes, did_you_mean, is_known_dialect
from pyopt.ir.diagnostics import lowering_advice
from pyopt.syntax.parsing.tokens import Token

_DESCRIPTIONS = {
    "HEAD": "an operation",
    "MODULE_OP": "an operation name",
    "VALUE": "SSA operand",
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
_COMMENT = r'("(?:[^"\\]|\\.)*")|//.*'  # a string may hold slashes
# Where the ops of the former standard dialect went, the likeliest first.
_STANDARD_HEIRS = ("arith", "memref", "cf", "func", "math", "tensor", "vector")
_RENAMED_OPS = {
    "func": "func.func",
    "builtin.func": "func.func",
    "arith.maxf": "arith.maximumf",
    "arith.minf": "arith.minimumf",
    "bufferization.to_memref": "bufferization.to_buffer",
    "linalg.elemwise_binary": "linalg.elementwise",
    "linalg.elemwise_unary": "linalg.elementwise",
    "linalg.init_tensor": "tensor.empty",
    "linalg.pad_tensor": "tensor.pad",
    "math.abs": "math.absf",
    "scf.foreach_thread": "scf.forall",
    "tensor.pack": "linalg.pack",
    "tensor.unpack": "linalg.unpack",
    "vector.extractelement": "vector.extract",
    "vector.insertelement": "vector.insert",
    "vector.splat": "vector.broadcast",
}


def unexpected_token(token: Token, expected: Iterable[str], literals: Mapping[str, str]) -> str:
    spellings = {terminal: f"'{text}'" for text, terminal in literals.items()} | _DESCRIPTIONS
    terminals = set(expected)
    if "KEYWORD_DENSE" in terminals:
        if token.value == "offset":
            return "'offset: O, strides: [S]' is an old spelling; write 'strided<[S], offset: O>'"
        terminals = {"ATTR"}
    elif "MODULE_OP" in terminals:
        terminals = {"MODULE_OP"}
    wanted = sorted((spellings[each] for each in terminals if each in spellings), key=_likelihood)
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


def _likelihood(spelling: str) -> tuple[bool, bool, str]:
    """Orders alternatives: a colon is seldom optional, and a keyword mostly is."""
    return spelling != "':'", spelling.strip("'").isidentifier(), spelling


def blamed_offset(text: str, start: int, token: Token, expected: Container[str]) -> int:
    """Where a token starts a line in mid-op, the fault is at the end of the code before it."""
    *earlier, own = text[start : token.offset].split("\n")
    # The offset of an op is that of its name, after any results.
    leading = own.partition(token.value)[0] if token.type == "HEAD" and token.value else own
    if "HEAD" in expected or leading.strip():
        return token.offset
    line_start = token.offset - len(own)
    for line in reversed(earlier):
        line_start -= len(line) + 1
        if code := re.sub(_COMMENT, r"\1", line).rstrip():
            return line_start + len(code)
    return token.offset


def unknown_op(name: str, is_custom: bool) -> str:
    dialect, dot, short = name.partition(".")
    known = all_op_classes()
    heirs = {"std": _STANDARD_HEIRS, "loop": ("scf",)}.get(dialect if dot else "std", ())
    for current in (_RENAMED_OPS.get(name), *(f"{heir}.{short or name}" for heir in heirs)):
        if current in known:
            return f"'{name}' is an old spelling; write '{current}'"
    message = f"custom op '{name}' is unknown" if is_custom else f"unregistered operation '{name}'"
    if suggestion := lowering_advice(dialect) or did_you_mean(name, known):
        return message + suggestion
    if dot and not is_known_dialect(dialect):
        form = " in the generic form" if is_custom else ""
        return f"{message}; --allow-unregistered-dialect passes unknown dialects' ops through{form}"
    return message

"""Custom syntax of `vector.print`."""

from __future__ import annotations

from pyopt.dialects import vector
from pyopt.ir import Operation, StringAttr, Type, Value, quote
from pyopt.syntax import Attrs, Printer, Reader, Token, rule, shape, with_attrs
from pyopt.syntax.dialects.vector.operands import optional_use


@rule
def vector_printed(r: Reader, name: Token | None, type_: Type) -> Value | None:
    return optional_use(r, name, type_)


@rule
def vector_print_string(r: Reader, clauses: Attrs, text: str) -> Attrs:
    return clauses | {"stringLiteral": StringAttr(text)}


@rule
def vector_print_punctuation(r: Reader, clauses: Attrs, word: str) -> Attrs:
    return clauses | {"punctuation": vector.PunctuationAttr(word)}


@rule
def vector_print_op(
    r: Reader, _: type, source: Value | None, clauses: Attrs, attrs: Attrs
) -> Operation:
    return with_attrs(vector.PrintOp(source), attrs | clauses)


@shape("VECTOR_PRINT_OP", vector.PrintOp)
def print_print(op: vector.PrintOp, p: Printer) -> str:
    text = f" {p.typed_values(op.operands)}" if op.operands else ""
    if op.string_literal is not None:
        text += f" str {quote(op.string_literal)}"
    if op.punctuation != "newline":
        text += f" punctuation <{op.punctuation}>"
    return text + p.attrs(op, "stringLiteral", "punctuation")

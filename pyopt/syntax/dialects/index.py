"""Custom syntax of the index dialect."""

from __future__ import annotations

from pyopt.dialects import index
from pyopt.ir import I1, INDEX, Operation, spell_scalar
from pyopt.syntax import (
    Attrs,
    Printer,
    Reader,
    Token,
    print_cast,
    result_names,
    rule,
    shape,
    with_attrs,
)
from pyopt.syntax.rules.literals import Scalar, raw_scalar

shape("CAST_OP", index.CastOp)(print_cast)
result_names.add(index.ConstantOp, lambda op: [f"idx{op.value}"])
result_names.add(index.BoolConstantOp, lambda op: ["true" if op.value else "false"])


@rule
def index_binary_op(
    r: Reader, cls: type[index.BinaryOp], lhs: Token, rhs: Token, attrs: Attrs
) -> Operation:
    return with_attrs(cls(r.index(lhs), r.index(rhs)), attrs)


@shape("INDEX_BINARY_OP", index.BinaryOp)
def print_binary(op: Operation, p: Printer) -> str:
    return f" {p.values(op.operands)}{p.attrs(op)}"


@rule
def index_cmp_op(
    r: Reader, _: type, predicate: str, lhs: Token, rhs: Token, attrs: Attrs
) -> Operation:
    return with_attrs(index.CmpOp(predicate, r.index(lhs), r.index(rhs)), attrs)


@shape("INDEX_CMP_OP", index.CmpOp)
def print_cmp(op: index.CmpOp, p: Printer) -> str:
    return f" {op.predicate}({p.values(op.operands)}){p.attrs(op, 'pred')}"


@rule
def index_constant_op(r: Reader, cls: type[Operation], attrs: Attrs, literal: Scalar) -> Operation:
    if cls is index.BoolConstantOp:
        return with_attrs(index.BoolConstantOp(bool(raw_scalar(literal, I1))), attrs)
    return with_attrs(index.ConstantOp(raw_scalar(literal, INDEX)), attrs)


@shape("INDEX_CONSTANT_OP", index.ConstantOp, index.BoolConstantOp)
def print_constant(op: index.ConstantOp | index.BoolConstantOp, p: Printer) -> str:
    return f"{p.attrs(op, 'value')} {spell_scalar(op.result.type, op.value)}"


@rule
def index_sizeof_op(r: Reader, _: type, attrs: Attrs) -> Operation:
    return with_attrs(index.SizeOfOp(), attrs)


@shape("INDEX_SIZEOF_OP", index.SizeOfOp)
def print_sizeof(op: Operation, p: Printer) -> str:
    return p.attrs(op)

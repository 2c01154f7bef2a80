"""Custom syntax of the func dialect."""

from __future__ import annotations

from pyopt.dialects.func import CallIndirectOp, CallOp, ConstantOp, FuncOp, ReturnOp
from pyopt.ir import VISIBILITIES, FunctionType, Operation, Region, Type
from pyopt.syntax import (
    SIGNATURE_ATTRS,
    Attrs,
    Printer,
    Reader,
    Signature,
    Token,
    print_signature,
    print_yield,
    result_names,
    rule,
    shape,
    with_attrs,
)

shape("YIELD_OP", ReturnOp)(print_yield)
result_names.add(ConstantOp, lambda op: ["f"])


@rule
def func_head(
    r: Reader,
    cls: type[Operation],
    visibility: str | None,
    name: str,
    signature: Signature,
    attrs: Attrs,
) -> Operation:
    if visibility not in (None, *VISIBILITIES):
        raise ValueError(f"expected a visibility or a symbol name, but found '{visibility}'")
    for inferred in attrs.keys() & {"sym_name", "sym_visibility", "function_type"}:
        raise ValueError(f"'{inferred}' is an inferred attribute and should not be specified")
    r.declare_entry(signature.arguments)
    return with_attrs(
        cls.build(sym_name=name, sym_visibility=visibility, **signature.fields), attrs
    )


@rule
def func_op(r: Reader, op: Operation, body: Region | None) -> Operation:
    r.declare_entry(())
    if body is not None and not body.blocks:
        raise ValueError("expected non-empty function body")
    for block in body.blocks if body else ():
        op.regions[0].add(block)
    return op


@shape("FUNC_OP", FuncOp)
def print_func(op: FuncOp, p: Printer) -> str:
    visibility = f" {op.sym_visibility}" if op.sym_visibility else ""
    head = f"{visibility} {p.symbol(op.sym_name)}{print_signature(op, p)}"
    head += p.attrs(op, *SIGNATURE_ATTRS, keyword=True)
    return head if op.is_declaration else f"{head} {p.region(op.body, entry_arguments=False)}"


@rule
def call_op(
    r: Reader, _: type, callee: str, operands: list[Token], attrs: Attrs, type_: FunctionType
) -> Operation:
    return with_attrs(CallOp(callee, r.uses(operands, type_.inputs), type_.results), attrs)


@shape("CALL_OP", CallOp)
def print_call(op: CallOp, p: Printer) -> str:
    call = f"{p.symbol(op.callee)}({p.values(op.operands)})"
    return f" {call}{p.attrs(op, 'callee')} : {p.functional_type(op)}"


@rule
def call_indirect_op(
    r: Reader, _: type, callee: Token, operands: list[Token], attrs: Attrs, type_: FunctionType
) -> Operation:
    return with_attrs(CallIndirectOp(r.use(callee, type_), r.uses(operands, type_.inputs)), attrs)


@shape("CALL_INDIRECT_OP", CallIndirectOp)
def print_call_indirect(op: CallIndirectOp, p: Printer) -> str:
    call = f"{p.value(op.callee)}({p.values(op.arguments)})"
    return f" {call}{p.attrs(op)} : {p.type_of(op.callee)}"


@rule
def func_constant_op(r: Reader, _: type, attrs: Attrs, name: str, type_: Type) -> Operation:
    return with_attrs(ConstantOp(name, type_), attrs)


@shape("FUNC_CONSTANT_OP", ConstantOp)
def print_constant(op: ConstantOp, p: Printer) -> str:
    return f"{p.attrs(op, 'value')} {p.symbol(op.value)} : {p.type_of(op.result)}"

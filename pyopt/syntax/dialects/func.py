"""Custom syntax of the func dialect."""

from __future__ import annotations

from pyopt.dialects.func import CallIndirectOp, CallOp, ConstantOp, FuncOp, ReturnOp
from pyopt.ir import VISIBILITIES, Operation, Region
from pyopt.syntax import (
    SIGNATURE_ATTRS,
    Attrs,
    Printer,
    Reader,
    Signature,
    TypeFrom,
    op_format,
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


op_format("CALL_OP", CallOp, " $callee($arguments)$attrs : type($op)")
op_format(
    "CALL_INDIRECT_OP",
    CallIndirectOp,
    " $callee($arguments)$attrs : type($callee)",
    arguments=TypeFrom("callee", lambda callee: callee.inputs),
    outputs=TypeFrom("callee", lambda callee: callee.results),
)
op_format("FUNC_CONSTANT_OP", ConstantOp, "$attrs $value : type($result)")

"""Custom syntax of the builtin dialect."""

from __future__ import annotations

from pyopt.dialects.builtin import ModuleOp, UnrealizedConversionCastOp
from pyopt.ir import Block, Operation, Region, Type, Value
from pyopt.syntax import Attrs, Printer, Reader, rule, shape, with_attrs


@rule
def module_op(r: Reader, _: type, name: str | None, attrs: Attrs, body: Region) -> Operation:
    if not body.blocks:
        body.add(Block())
    return with_attrs(ModuleOp(body, name), attrs)


@shape("MODULE_OP", ModuleOp)
def print_module(op: ModuleOp, p: Printer) -> str:
    name = "" if op.sym_name is None else f" {p.symbol(op.sym_name)}"
    return f"{name}{p.attrs(op, 'sym_name', keyword=True)} {p.region(op.body_region)}"


@rule
def unrealized_cast_op(
    r: Reader, cls: type[Operation], inputs: list[Value], types: list[Type], attrs: Attrs
) -> Operation:
    return cls.create(inputs, types, attrs)


@shape("UNREALIZED_CAST_OP", UnrealizedConversionCastOp)
def print_unrealized_cast(op: UnrealizedConversionCastOp, p: Printer) -> str:
    inputs = f" {p.typed_values(op.inputs)}" if op.inputs else ""
    return f"{inputs} to {p.types_of(op.outputs)}{p.attrs(op)}"

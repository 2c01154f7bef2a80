"""Custom syntax of the ml_program dialect."""

from __future__ import annotations

from pyopt.dialects import ml_program
from pyopt.ir import Attribute, Operation, Type
from pyopt.syntax import Attrs, Printer, Reader, op_format, rule, shape, with_attrs

_LOADS = ml_program.GlobalLoadOp, ml_program.GlobalLoadConstOp
op_format("ML_PROGRAM_LOAD_OP", _LOADS, " $global_name : type($result)$attrs")
op_format(
    "ML_PROGRAM_STORE_OP", ml_program.GlobalStoreOp, " $global_name = $value : type($value)$attrs"
)


@rule
def ml_program_global_op(
    r: Reader,
    cls: type[Operation],
    visibility: str,
    is_mutable: bool,
    name: str,
    value: Attribute | None,
    type_: Type,
    attrs: Attrs,
) -> Operation:
    op = cls.build(
        sym_name=name, sym_visibility=visibility, is_mutable=is_mutable, type=type_, value=value
    )
    return with_attrs(op, attrs)


@shape("ML_PROGRAM_GLOBAL_OP", ml_program.GlobalOp)
def print_global(op: ml_program.GlobalOp, p: Printer) -> str:
    head = f" {op.sym_visibility or 'public'}{' mutable' * op.is_mutable} {p.symbol(op.sym_name)}"
    value = "" if op.value is None else f"({p.attribute(op.value)})"
    return f"{head}{value} : {p.type(op.type)}{p.attrs(op, *op.schema.inherent)}"

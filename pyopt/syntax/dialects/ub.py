"""Custom syntax of the ub dialect."""

from __future__ import annotations

from pyopt.dialects import ub
from pyopt.ir import Attribute, Operation, Type
from pyopt.syntax import Attrs, Printer, Reader, rule, shape, with_attrs


@rule
def ub_poison_op(
    r: Reader, _: type, attrs: Attrs, value: Attribute | None, type_: Type
) -> Operation:
    return with_attrs(ub.PoisonOp(type_), attrs | {"value": value or ub.POISON})


@shape("UB_POISON_OP", ub.PoisonOp)
def print_poison(op: ub.PoisonOp, p: Printer) -> str:
    return f"{p.attrs(op)} : {p.type_of(op.result)}"

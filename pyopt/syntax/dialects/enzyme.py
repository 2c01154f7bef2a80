"""Custom syntax of the enzyme dialect."""

from __future__ import annotations

from pyopt.dialects.enzyme import AutoDiffOp, DifferentiateOp, ForwardDiffOp, IgnoreDerivativesOp
from pyopt.ir import FunctionType, Operation, SymbolRefAttr
from pyopt.syntax import Attrs, Printer, Reader, Token, rule, shape


@rule
def enzyme_properties(r: Reader, properties: Attrs, attrs: Attrs) -> Attrs:
    return {**properties, **attrs}


@rule
def enzyme_diff_op(
    r: Reader,
    cls: type[Operation],
    function: str,
    operands: list[Token],
    attrs: Attrs,
    type_: FunctionType,
) -> Operation:
    attributes = {**attrs, "fn": SymbolRefAttr(function)}
    return cls.create(r.uses(operands, type_.inputs), type_.results, attributes)


@shape("ENZYME_DIFF_OP", AutoDiffOp, ForwardDiffOp)
def print_diff(op: DifferentiateOp, p: Printer) -> str:
    call = f"{p.symbol(op.fn)}({p.values(op.operands)})"
    return f" {call}{p.attrs(op, 'fn')} : {p.functional_type(op)}"


@shape("ENZYME_IGNORE_OP", IgnoreDerivativesOp)
def print_ignore(op: IgnoreDerivativesOp, p: Printer) -> str:
    return f" {p.value(op.input)}{p.attrs(op)} : {p.type_of(op.input)} -> {p.type_of(op.output)}"

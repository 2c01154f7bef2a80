"""Custom syntax of the math dialect. Most of its ops share arith's."""

from __future__ import annotations

from pyopt.dialects import math
from pyopt.ir import Operation, Type
from pyopt.syntax import Attrs, Printer, Reader, Token, result_names, rule, shape, with_attrs
from pyopt.syntax.dialects.arith import checked_flags, print_flags_and_attrs

result_names.add(math.SincosOp, lambda op: ["sin", "cos"])


@rule
def math_classify_op(
    r: Reader, cls: type[math.FloatClassification], operand: Token, attrs: Attrs, type_: Type
) -> Operation:
    return with_attrs(cls(r.use(operand, type_)), attrs)


@shape("MATH_CLASSIFY_OP", math.FloatClassification)
def print_classification(op: math.FloatClassification, p: Printer) -> str:
    return f" {p.value(op.operand)}{p.attrs(op)} : {p.type_of(op.operand)}"


@rule
def math_clamp_op(
    r: Reader,
    cls: type[Operation],
    value: Token,
    low: Token,
    high: Token,
    flags: Attrs,
    attrs: Attrs,
    type_: Type,
) -> Operation:
    return cls.create(r.uses([value, low, high], type_), [type_], attrs | checked_flags(cls, flags))


@shape("MATH_CLAMP_OP", math.ClampFOp)
def print_clamp(op: math.ClampFOp, p: Printer) -> str:
    operands = f"{p.value(op.value)} to [{p.values([op.min, op.max])}]"
    return f" {operands}{print_flags_and_attrs(op, p)} : {p.type_of(op.result)}"


@rule
def math_fpowi_op(
    r: Reader,
    cls: type[Operation],
    lhs: Token,
    rhs: Token,
    flags: Attrs,
    attrs: Attrs,
    base: Type,
    power: Type,
) -> Operation:
    return cls.create(r.uses([lhs, rhs], [base, power]), [base], attrs | checked_flags(cls, flags))


@shape("MATH_FPOWI_OP", math.FPowIOp)
def print_fpowi(op: math.FPowIOp, p: Printer) -> str:
    return f" {p.values(op.operands)}{print_flags_and_attrs(op, p)} : {p.types_of(op.operands)}"

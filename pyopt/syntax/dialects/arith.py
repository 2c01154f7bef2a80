"""Custom syntax of the arith dialect."""

from __future__ import annotations

from pyopt.dialects import arith
from pyopt.ir import I1, INDEX, Attribute, IntegerAttr, Operation, Type, TypedAttr
from pyopt.syntax import Attrs, Printer, Reader, Token, result_names, rule, shape, with_attrs

_FLAG_KEYWORDS = {"fastmath": "fastmath", "overflowFlags": "overflow"}


@rule
def fastmath_flags(r: Reader, words: list[str]) -> Attrs:
    return {"fastmath": arith.FastMathAttr.from_body(",".join(words))}


@rule
def overflow_flags(r: Reader, words: list[str]) -> Attrs:
    return {"overflowFlags": arith.OverflowAttr.from_body(",".join(words))}


def checked_flags(cls: type[Operation], flags: Attrs) -> Attrs:
    for key in flags.keys() - cls.schema.inherent:
        raise ValueError(f"'{cls.name}' takes no {_FLAG_KEYWORDS[key]} flags")
    return flags


def print_flags_and_attrs(op: Operation, p: Printer, *elided: str) -> str:
    text = ""
    for key, keyword in _FLAG_KEYWORDS.items():
        if key in op.schema.inherent:
            flags = op.attributes.get(key)
            elided += (key,)
            if isinstance(flags, arith.FastMathAttr | arith.OverflowAttr) and flags.flags:
                text += f" {keyword}<{flags.body}>"
    return text + p.attrs(op, *elided)


@rule
def same_type_op(
    r: Reader, cls: type[Operation], operands: list[Token], flags: Attrs, attrs: Attrs, type_: Type
) -> Operation:
    return cls.create(r.uses(operands, type_), [type_], attrs | checked_flags(cls, flags))


@shape("SAME_TYPE_OP", arith.SameTypeOp)
def print_same_type(op: Operation, p: Printer) -> str:
    return f" {p.values(op.operands)}{print_flags_and_attrs(op, p)} : {p.type_of(op.result)}"


@rule
def constant_op(r: Reader, _: type, attrs: Attrs, value: Attribute) -> Operation:
    if not isinstance(value, TypedAttr):
        raise ValueError(f"expected a number or elements with a type, but found '{value}'")
    return with_attrs(arith.ConstantOp(value), attrs)


@shape("CONSTANT_OP", arith.ConstantOp)
def print_constant(op: arith.ConstantOp, p: Printer) -> str:
    return f"{p.attrs(op, 'value')} {p.attribute(op.value)}"


@result_names(arith.ConstantOp)
def name_constant(op: arith.ConstantOp) -> list[str]:
    value = op.value
    if not isinstance(value, IntegerAttr):
        return ["cst"]
    if value.type is I1:
        return [str(value)]
    return [f"c{value.signed}" if value.type is INDEX else f"c{value.signed}_{value.type}"]

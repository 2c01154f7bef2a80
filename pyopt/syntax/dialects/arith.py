"""Custom syntax of the arith dialect."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import arith
from pyopt.ir import I1, INDEX, UNIT, Attribute, FlagsAttr, IntegerAttr, Operation, Type, TypedAttr
from pyopt.syntax import Attrs, Printer, Reader, Token, result_names, rule, shape, with_attrs

_FLAG_KEYWORDS = {"fastmath": "fastmath", "overflowFlags": "overflow", "isExact": "exact"}


@rule
def fastmath_flags(r: Reader, words: list[str]) -> Attrs:
    return {"fastmath": arith.FastMathAttr.from_body(",".join(words))}


@rule
def overflow_flags(r: Reader, words: list[str]) -> Attrs:
    return {"overflowFlags": arith.OverflowAttr.from_body(",".join(words))}


@rule
def exact_flag(r: Reader) -> Attrs:
    return {"isExact": UNIT}


def checked_flags(cls: type[Operation], flags: Attrs) -> Attrs:
    for key in flags.keys() - cls.schema.inherent:
        raise ValueError(f"'{cls.name}' does not take '{_FLAG_KEYWORDS[key]}'")
    return flags


def print_flags_and_attrs(op: Operation, p: Printer, *elided: str) -> str:
    text, schema = "", op.schema
    if op.attributes == schema.stored_defaults:
        return text
    for key, flags in op.attributes.items():
        if key in _FLAG_KEYWORDS and key in schema.inherent:
            elided += (key,)
            if flags is not schema.defaults.get(key):
                body = f"<{flags.body}>" if isinstance(flags, FlagsAttr) else ""
                text += f" {_FLAG_KEYWORDS[key]}{body}"
    return text + p.attrs(op, *elided)


def checked_case(word: str, cases: Sequence[str]) -> str:
    if word not in cases:
        raise ValueError(f"expected one of {', '.join(cases)}, but found '{word}'")
    return word


@rule
def same_type_op(
    r: Reader,
    cls: type[Operation],
    operands: list[Token],
    flags: Attrs | None,
    attrs: Attrs | None,
    type_: Type,
) -> Operation:
    op = cls.create(r.uses(operands, type_), [type_] * len(cls.schema.results), attrs)
    return with_attrs(op, checked_flags(cls, flags)) if flags else op


@shape("SAME_TYPE_OP", arith.SameTypeOp)
def print_same_type(op: Operation, p: Printer) -> str:
    return f" {p.values(op.operands)}{print_flags_and_attrs(op, p)} : {p.type_of(op.result)}"


@rule
def arith_cast_op(
    r: Reader,
    cls: type[arith.CastOp],
    value: Token,
    rounding: str | None,
    flags: Attrs,
    attrs: Attrs,
    source: Type,
    target: Type,
) -> Operation:
    op = cls.create([r.use(value, source)], [target], attrs | checked_flags(cls, flags))
    if rounding is not None:
        if not isinstance(op, arith.TruncFOp):
            raise ValueError(f"expected ':', but found '{rounding}'")
        op.roundingmode = checked_case(rounding, arith.ROUNDING_MODES)
    return op


@shape("ARITH_CAST_OP", arith.CastOp)
def print_arith_cast(op: arith.CastOp, p: Printer) -> str:
    if isinstance(op, arith.TruncFOp) and op.roundingmode:
        extras = f" {op.roundingmode}{print_flags_and_attrs(op, p, 'roundingmode')}"
    else:
        extras = print_flags_and_attrs(op, p)
    return f" {p.value(op.source)}{extras} : {p.type_of(op.source)} to {p.type_of(op.result)}"


@rule
def arith_compare_op(
    r: Reader,
    cls: type[arith.Comparison],
    predicate: str,
    lhs: Token,
    rhs: Token,
    flags: Attrs,
    attrs: Attrs,
    type_: Type,
) -> Operation:
    op = cls(checked_case(predicate, cls.predicates), r.use(lhs, type_), r.use(rhs, type_))
    return with_attrs(op, attrs | checked_flags(cls, flags))


@shape("ARITH_COMPARE_OP", arith.Comparison)
def print_comparison(op: arith.CmpIOp | arith.CmpFOp, p: Printer) -> str:
    extras = print_flags_and_attrs(op, p, "predicate")
    return f" {op.predicate}, {p.values(op.operands)}{extras} : {p.type_of(op.lhs)}"


@rule
def arith_select_op(
    r: Reader,
    _: type,
    condition: Token,
    if_true: Token,
    if_false: Token,
    attrs: Attrs,
    types: list[Type],
) -> Operation:
    if len(types) > 2:
        raise ValueError("expected the result type, after that of a shaped condition")
    chooser = r.use(condition, types[0] if len(types) == 2 else I1)
    return with_attrs(arith.SelectOp(chooser, *r.uses([if_true, if_false], types[-1])), attrs)


@shape("ARITH_SELECT_OP", arith.SelectOp)
def print_select(op: arith.SelectOp, p: Printer) -> str:
    typed = [op.result] if op.condition.type is I1 else [op.condition, op.result]
    return f" {p.values(op.operands)}{p.attrs(op)} : {p.types_of(typed)}"


@rule
def arith_carry_op(
    r: Reader, cls: type[Operation], lhs: Token, rhs: Token, attrs: Attrs, type_: Type, carry: Type
) -> Operation:
    return cls.create(r.uses([lhs, rhs], type_), [type_, carry], attrs)


@shape("ARITH_CARRY_OP", arith.AddUIExtendedOp)
def print_carry(op: Operation, p: Printer) -> str:
    return f" {p.values(op.operands)}{p.attrs(op)} : {p.types_of(op.results)}"


result_names.add(arith.AddUIExtendedOp, lambda op: ["sum", "overflow"])
result_names.add(arith.ExtendedProduct, lambda op: ["low", "high"])


@rule
def constant_op(r: Reader, _: type, attrs: Attrs | None, value: Attribute) -> Operation:
    if not isinstance(value, TypedAttr):
        raise ValueError(f"expected a number or elements with a type, but found '{value}'")
    return with_attrs(arith.ConstantOp.create((), [value.type], {"value": value}), attrs)


@shape("CONSTANT_OP", arith.ConstantOp)
def print_constant(op: arith.ConstantOp, p: Printer) -> str:
    return f"{p.attrs(op, 'value')} {p.attribute(op.value)}"


_MOST_BITS_IN_NAME = 1024


@result_names(arith.ConstantOp)
def name_constant(op: arith.ConstantOp) -> list[str]:
    value = op.value
    if not isinstance(value, IntegerAttr) or value.value.bit_length() > _MOST_BITS_IN_NAME:
        return ["cst"]
    if value.type is I1:
        return [str(value)]
    return [f"c{value.signed}" if value.type is INDEX else f"c{value.signed}_{value.type}"]

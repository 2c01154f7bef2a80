"""Custom syntax of the arith dialect."""

from __future__ import annotations

from pyopt.dialects import arith
from pyopt.ir import (
    I1,
    INDEX,
    UNIT,
    Attribute,
    FlagsAttr,
    IntegerAttr,
    Operation,
    Type,
    TypedAttr,
    with_element_type,
)
from pyopt.syntax import (
    Attrs,
    Clause,
    Printer,
    Reader,
    Token,
    TypeFrom,
    op_format,
    result_names,
    rule,
    shape,
)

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


def _checked_flags(cls: type[Operation], flags: Attrs) -> Attrs:
    for key in flags.keys() - cls.schema.inherent:
        raise ValueError(f"'{cls.name}' does not take '{_FLAG_KEYWORDS[key]}'")
    return flags


def _print_flags(op: Operation) -> str:
    text, schema = "", op.schema
    if op.attributes != schema.stored_defaults:
        for key, keyword in _FLAG_KEYWORDS.items():
            flags = op.attributes.get(key)
            if flags and key in schema.inherent and flags is not schema.defaults.get(key):
                text += (
                    f" {keyword}<{flags.body}>" if isinstance(flags, FlagsAttr) else f" {keyword}"
                )
    return text


FLAGS = Clause(tuple(_FLAG_KEYWORDS), _checked_flags, _print_flags)


def bools_like(field: str) -> TypeFrom:
    return TypeFrom(field, lambda type_: with_element_type(type_, I1))


_CAST = "$flags$attrs : type($source) to type($result)"

op_format("SAME_TYPE_OP", arith.SameTypeOp, " $operands$flags$attrs : type($result)", flags=FLAGS)
op_format("ARITH_CAST_OP", arith.CastOp, " $source" + _CAST, flags=FLAGS)
op_format("ARITH_TRUNCF_OP", arith.TruncFOp, " $source{ $roundingmode}" + _CAST, flags=FLAGS)
op_format(
    "ARITH_COMPARE_OP",
    arith.Comparison,
    " $predicate, $lhs, $rhs$flags$attrs : type($lhs)",
    flags=FLAGS,
    result=bools_like("lhs"),
)
op_format(
    "ARITH_CARRY_OP", arith.AddUIExtendedOp, " $lhs, $rhs$attrs : type($sum), type($overflow)"
)
op_format("CONSTANT_OP", arith.ConstantOp, "$attrs $value")


@rule
def arith_select_op(
    r: Reader,
    _: type,
    condition: Token,
    if_true: Token,
    if_false: Token,
    attrs: Attrs | None,
    types: list[Type],
) -> Operation:
    if len(types) > 2:
        raise ValueError("expected the result type, after that of a shaped condition")
    chooser = r.use(condition, types[0] if len(types) == 2 else I1)
    choices = r.uses([if_true, if_false], types[-1])
    return arith.SelectOp.create([chooser, *choices], types[-1:], attrs)


@shape("ARITH_SELECT_OP", arith.SelectOp)
def print_select(op: arith.SelectOp, p: Printer) -> str:
    typed = [op.result] if op.condition.type is I1 else [op.condition, op.result]
    return f" {p.values(op.operands)}{p.attrs(op)} : {p.types_of(typed)}"


result_names.add(arith.AddUIExtendedOp, lambda op: ["sum", "overflow"])
result_names.add(arith.ExtendedProduct, lambda op: ["low", "high"])


@rule
def constant_op(r: Reader, _: type, attrs: Attrs | None, value: Attribute) -> Operation:
    if not isinstance(value, TypedAttr):
        raise ValueError(f"expected a number or elements with a type, but found '{value}'")
    return arith.ConstantOp.create((), [value.type], {"value": value, **(attrs or {})})


_MOST_BITS_IN_NAME = 1024


@result_names(arith.ConstantOp)
def name_constant(op: arith.ConstantOp) -> list[str]:
    value = op.value
    if not isinstance(value, IntegerAttr) or value.value.bit_length() > _MOST_BITS_IN_NAME:
        return ["cst"]
    if value.type is I1:
        return [str(value)]
    return [f"c{value.signed}" if value.type is INDEX else f"c{value.signed}_{value.type}"]

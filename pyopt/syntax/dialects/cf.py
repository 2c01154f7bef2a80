"""Custom syntax of the cf dialect."""

from __future__ import annotations

from pyopt.dialects import cf
from pyopt.ir import I1, Block, IntegerType, Operation, Type, Value, bit_width
from pyopt.syntax import (
    Attrs,
    Printer,
    Reader,
    Token,
    expect_type,
    op_format,
    rule,
    shape,
    with_attrs,
)
from pyopt.syntax.rules.literals import raw_scalar

Successor = tuple[Block, list[Value]]


@rule
def cf_target(r: Reader, label: Token, operands: list[Value] | None) -> Successor:
    return r.successor(label), operands or []


op_format("CF_ASSERT_OP", cf.AssertOp, " $arg, $msg$attrs")


@rule
def cf_branch_op(r: Reader, cls: type[cf.Jump], target: Successor, attrs: Attrs) -> Operation:
    return with_attrs(cls(*target), attrs)


@shape("CF_BRANCH_OP", cf.BranchOp)
def print_branch(op: cf.Jump, p: Printer) -> str:
    return f" {p.successor(op.dest, op.operands)}{p.attrs(op)}"


@rule
def cf_cond_branch_op(
    r: Reader,
    cls: type[cf.ConditionalJump],
    condition: Token,
    weights: tuple[int, ...] | None,
    if_true: Successor,
    if_false: Successor,
    attrs: Attrs,
) -> Operation:
    op = cls(r.use(condition, I1), *if_true, *if_false)
    op.branch_weights = weights
    return with_attrs(op, attrs)


@shape("CF_COND_BRANCH_OP", cf.CondBranchOp)
def print_cond_branch(op: cf.ConditionalJump, p: Printer) -> str:
    weights = "" if op.branch_weights is None else f" weights([{p.mixed(op.branch_weights)}])"
    if_true = p.successor(op.true_dest, op.true_dest_operands)
    if_false = p.successor(op.false_dest, op.false_dest_operands)
    return (
        f" {p.value(op.condition)}{weights}, {if_true}, {if_false}{p.attrs(op, 'branch_weights')}"
    )


@rule
def cf_switch_op(
    r: Reader,
    cls: type[cf.MultiwayJump],
    flag: Token,
    type_: Type,
    default: Successor,
    entries: list[tuple[Token, Successor]],
    attrs: Attrs,
) -> Operation:
    wide = IntegerType(max(expect_type(type_, IntegerType, "an integer type").width, 64))
    cases = [cf.Case(raw_scalar(literal, wide), *target) for literal, target in entries]
    return with_attrs(cls(r.use(flag, type_), *default, cases), attrs)


@shape("CF_SWITCH_OP", cf.SwitchOp)
def print_switch(op: cf.SwitchOp, p: Printer) -> str:
    head = f" {p.typed_values([op.flag])}, ["
    lines = [f"default: {p.successor(op.default_dest, op.default_operands)}", *spell_cases(op, p)]
    body = ",".join(f"{p.newline}  {line}" for line in lines) + p.newline * (len(lines) > 1)
    return f"{head}{body}]{p.attrs(op, 'case_values', 'case_operand_segments')}"


def spell_cases(op: cf.MultiwayJump, p: Printer) -> list[str]:
    modulus = 1 << bit_width(op.flag.type)
    return [f"{c.value % modulus}: {p.successor(c.dest, c.operands)}" for c in op.cases]

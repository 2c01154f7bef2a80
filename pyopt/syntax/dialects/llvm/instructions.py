"""Arithmetic, aggregates, memory and branches of the llvm dialect."""

from __future__ import annotations

from pyopt.dialects import arith, llvm
from pyopt.ir import I1, FunctionType, Operation, Type, VectorType
from pyopt.syntax import (
    Attrs,
    Clause,
    Printer,
    Reader,
    Token,
    TypeFrom,
    element_of,
    expect_type,
    op_format,
    print_yield,
    rule,
    shape,
    with_attrs,
)
from pyopt.syntax.dialects.arith import bools_like
from pyopt.syntax.dialects.cf import print_branch, print_cond_branch, spell_cases
from pyopt.syntax.dialects.llvm.words import Word, words


def _read_overflow(cls: type[Operation], flags: list[str]) -> Attrs:
    if not issubclass(cls, llvm.HasOverflowFlags):
        raise ValueError(f"'{cls.name}' does not take 'overflow'")
    (field,) = (field for field in cls.schema.attributes if field.name == "overflow")
    return {field.key: field.kind.encode(arith.OverflowAttr.from_body(",".join(flags)).flags)}


def _print_overflow(op: Operation) -> str:
    has_flags = isinstance(op, llvm.HasOverflowFlags) and op.overflow
    return f" overflow<{', '.join(sorted(has_flags))}>" if has_flags else ""


_FLAGS = {
    "flags": words("exact disjoint nneg"),
    "overflow": Clause(["overflowFlags"], _read_overflow, _print_overflow),
}


def same_type_format(cls: type[Operation]) -> None:
    op_format("LLVM_SAME_TYPE_OP", cls, "$flags $operands$overflow$attrs : type($result)", **_FLAGS)


same_type_format(llvm.SameTypeInstruction)
op_format("LLVM_CONSTANT_OP", llvm.ConstantOp, "($value)$attrs : type($result)")
op_format("LLVM_NULLARY_OP", llvm.Placeholder, "$attrs : type($result)")
op_format(
    "LLVM_CAST_OP",
    llvm.CastInstruction,
    "$flags $source$overflow$attrs : type($source) to type($result)",
    **_FLAGS,
)
op_format(
    "LLVM_COMPARE_OP",
    llvm.CompareInstruction,
    ' "$predicate" $lhs, $rhs$attrs : type($lhs)',
    result=bools_like("lhs"),
)
op_format(
    "LLVM_SELECT_OP",
    llvm.SelectOp,
    " $condition, $true_value, $false_value$attrs : type($condition), type($result)",
    true_value="result",
    false_value="result",
)

# Aggregates

op_format(
    "LLVM_EXTRACT_VALUE_OP", llvm.ExtractValueOp, " $container[$position]$attrs : type($container)"
)
op_format(
    "LLVM_INSERT_VALUE_OP",
    llvm.InsertValueOp,
    " $value, $container[$position]$attrs : type($container)",
)
op_format(
    "LLVM_EXTRACT_ELEMENT_OP",
    llvm.ExtractElementOp,
    " $vector[$position : type($position)]$attrs : type($vector)",
    result=element_of("vector"),
)
op_format(
    "LLVM_INSERT_ELEMENT_OP",
    llvm.InsertElementOp,
    " $value, $vector[$position : type($position)]$attrs : type($vector)",
    value=element_of("vector"),
    result="vector",
)
op_format("LLVM_SHUFFLE_OP", llvm.ShuffleVectorOp, " $first, $second [$mask]$attrs : type($first)")


@rule
def llvm_extract_value_op(
    r: Reader, _: type, container: Token, position: list[int], attrs: Attrs, type_: Type
) -> Operation:
    member = llvm.member_type(type_, position)
    op = llvm.ExtractValueOp(container=r.use(container, type_), position=position, result=member)
    return with_attrs(op, attrs)


@rule
def llvm_insert_value_op(
    r: Reader, _: type, value: Token, into: Token, position: list[int], attrs: Attrs, type_: Type
) -> Operation:
    member, container = r.use(value, llvm.member_type(type_, position)), r.use(into, type_)
    op = llvm.InsertValueOp(container=container, value=member, position=position, result=type_)
    return with_attrs(op, attrs)


@rule
def llvm_shuffle_op(
    r: Reader, _: type, one: Token, other: Token, mask: list[int], attrs: Attrs, type_: Type
) -> Operation:
    result = expect_type(type_, VectorType, "a vector").replace(shape=(len(mask),))
    first, second = r.uses([one, other], type_)
    op = llvm.ShuffleVectorOp(first=first, second=second, mask=mask, result=result)
    return with_attrs(op, attrs)


# Memory

_ATOMIC = words("atomic syncscope ordering invariant invariant_group")
_ORDERINGS = words("syncscope ordering success_ordering failure_ordering")
_MANNER = words("weak volatile update")

op_format("LLVM_ALLOCA_OP", llvm.AllocaOp, " $count x $elem_type$attrs : type($op)")
op_format("LLVM_FUNCTIONAL_OP", llvm.VaArgOp, " $operands$attrs : type($op)")
op_format("LLVM_FENCE_OP", llvm.FenceOp, "$orderings$attrs", orderings=_ORDERINGS)
op_format(
    "LLVM_LOAD_OP",
    llvm.LoadOp,
    "$manner $address$atomic$attrs : type($address) -> type($result)",
    manner=_MANNER,
    atomic=_ATOMIC,
)
op_format(
    "LLVM_STORE_OP",
    llvm.StoreOp,
    "$manner $value, $address$atomic$attrs : type($value), type($address)",
    manner=_MANNER,
    atomic=_ATOMIC,
)
op_format(
    "LLVM_STORE_OP",
    llvm.AtomicRMWOp,
    "$manner $address, $value$orderings$attrs : type($address), type($value)",
    manner=_MANNER,
    orderings=_ORDERINGS,
    result="value",
)
op_format(
    "LLVM_CMPXCHG_OP",
    llvm.CompareExchangeOp,
    "$manner $address, $expected, $value$orderings$attrs : type($address), type($value)",
    manner=_MANNER,
    orderings=_ORDERINGS,
    expected="value",
    result=TypeFrom("value", lambda type_: llvm.StructType((type_, I1))),
)


@rule
def llvm_fence_op(
    r: Reader, cls: type[Operation], scope: Word | None, ordering: str, attrs: Attrs
) -> Operation:
    stated = _ORDERINGS.read(cls, [scope, ordering] if scope else [ordering])
    return cls.create(attributes={**attrs, **stated})


@rule
def llvm_gep_op(
    r: Reader,
    _: type,
    flags: list[Word],
    base: Token,
    indices: list[Token | int],
    attrs: Attrs,
    type_: FunctionType,
    element: Type,
) -> Operation:
    for word in set(flags) - {"inbounds", "nusw", "nuw", "none"}:
        raise ValueError(f"did not expect '{word}' here")
    if any(isinstance(index, int) and abs(index) >= 2**31 for index in indices):
        raise ValueError("a constant index must fit in 32 bits")
    if len(type_.results) != 1:
        raise ValueError("expected one result type")
    pointer, *dynamic = r.uses([base, *(i for i in indices if isinstance(i, Token))], type_.inputs)
    op = llvm.GetElementPtrOp(
        base=pointer,
        dynamic_indices=dynamic,
        static_indices=[i if isinstance(i, int) else llvm.DYNAMIC_INDEX for i in indices],
        elem_type=element,
        no_wrap={*flags, *["nusw"] * ("inbounds" in flags)} - {"none"},
        result=type_.results[0],
    )
    return with_attrs(op, attrs)


@shape("LLVM_GEP_OP", llvm.GetElementPtrOp)
def print_gep(op: llvm.GetElementPtrOp, p: Printer) -> str:
    flags = f" {'|'.join(op.stated_flags)}".rstrip()
    attrs = p.attrs(op, "rawConstantIndices", "elem_type", "noWrapFlags")
    types = f"{p.functional_type(op)}, {p.type(op.elem_type)}"
    return f"{flags} {p.value(op.base)}[{p.mixed(op.indices)}]{attrs} : {types}"


# Branches

shape("CF_BRANCH_OP", llvm.BranchOp)(print_branch)
shape("CF_COND_BRANCH_OP", llvm.CondBranchOp)(print_cond_branch)
shape("YIELD_OP", llvm.ReturnOp)(print_yield)
op_format("BARE_OP", llvm.UnreachableOp, "$attrs")


@shape("LLVM_SWITCH_OP", llvm.SwitchOp)
def print_switch(op: llvm.SwitchOp, p: Printer) -> str:
    default = p.successor(op.default_dest, op.default_operands)
    cases = ",".join(f"{p.newline}  {line}" for line in spell_cases(op, p))
    attrs = p.attrs(op, "case_values", "case_operand_segments")
    return f" {p.typed_values([op.flag])}, {default} [{cases}{p.newline}]{attrs}"

"""Calls and intrinsics of the llvm dialect."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import llvm
from pyopt.ir import (
    OP_CLASSES,
    ArrayAttr,
    Operation,
    Type,
    Value,
    quote,
)
from pyopt.syntax import (
    Attrs,
    Clause,
    Printer,
    Reader,
    Token,
    op_format,
    rule,
    shape,
    with_attrs,
)
from pyopt.syntax.dialects.llvm.instructions import same_type_format
from pyopt.syntax.dialects.llvm.types import without_void
from pyopt.syntax.dialects.llvm.words import Word, words
from pyopt.syntax.registry import needs_generic_form
from pyopt.syntax.rules.signatures import dictionaries, spell_results, spell_types

Typed = list[tuple[Type, Attrs]]
_CALL_WORDS = words("convention tail")
_IN_TYPE = ("arg_attrs", "res_attrs")


def _fields(r: Reader, names: list[Token], type_: tuple[Typed, Typed]) -> dict[str, object]:
    inputs, results = type_
    returned = without_void([each for each, _ in results])
    if len(returned) > 1:
        raise ValueError("expected function with 0 or 1 result")
    return {
        "inputs": r.uses(names, [each for each, _ in inputs]),
        "output": returned[0] if returned else None,
        "arg_attrs": dictionaries([attrs for _, attrs in inputs]),
        "res_attrs": dictionaries([attrs for _, attrs in results]),
    }


def _print_type(op: llvm.Invocation, p: Printer) -> str:
    inputs = ", ".join(spell_types([value.type for value in op.arguments], op.arg_attrs, p))
    return f"({inputs}){spell_results(op.result_types, op.res_attrs, p) or ' -> ()'}"


@rule
def llvm_call_op(
    r: Reader,
    cls: type[Operation],
    stated: list[Word],
    callee: str | Token,
    names: list[Token],
    prototype: Type | None,
    attrs: Attrs,
    pointer: Type | None,
    type_: tuple[Typed, Typed],
) -> Operation:
    op = llvm.CallOp.build(**_fields(r, names, type_), var_callee_type=prototype)
    if isinstance(callee, str) and pointer is None:
        op.callee = callee
    elif isinstance(callee, Token) and pointer is not None:
        op.inputs = [r.use(callee, pointer), *op.inputs]
    else:
        raise ValueError("expected the type of a pointer if and only if the call is indirect")
    return with_attrs(op, {**attrs, **_CALL_WORDS.read(cls, stated)})


@shape("LLVM_CALL_OP", llvm.CallOp)
def print_call(op: llvm.CallOp, p: Printer) -> str:
    callee = p.value(op.inputs[0]) if op.callee is None else p.symbol(op.callee)
    vararg = f" vararg({p.type(op.var_callee_type)})" if op.var_callee_type else ""
    attrs = p.attrs(op, "callee", "var_callee_type", *_CALL_WORDS.keys, *_IN_TYPE)
    pointer = f"{p.type_of(op.inputs[0])}, " if op.callee is None else ""
    head = f"{_CALL_WORDS.print(op)} {callee}({p.values(op.arguments)})"
    return f"{head}{vararg}{attrs} : {pointer}{_print_type(op, p)}"


@rule
def llvm_call_intrinsic_op(
    r: Reader, _: type, name: str, names: list[Token], attrs: Attrs, type_: tuple[Typed, Typed]
) -> Operation:
    return with_attrs(llvm.CallIntrinsicOp.build(intrin=name, **_fields(r, names, type_)), attrs)


@shape("LLVM_CALL_INTRINSIC_OP", llvm.CallIntrinsicOp)
def print_call_intrinsic(op: llvm.CallIntrinsicOp, p: Printer) -> str:
    attrs = p.attrs(op, "intrin", *_IN_TYPE)
    return f" {quote(op.intrin)}({p.values(op.inputs)}){attrs} : {_print_type(op, p)}"


needs_generic_form.add(llvm.Invocation, lambda op: bool(op.op_bundle_sizes))
op_format(
    "LLVM_ASM_OP",
    llvm.InlineAsmOp,
    "$flags$dialect$operand_types$attrs $asm_string, $constraints $inputs : type($op)",
    flags=words("has_side_effects is_align_stack"),
    dialect=Clause(
        ["asm_dialect"],
        lambda cls, word: words("asm_dialect").read(cls, [word]),
        lambda op: f" asm_dialect = {op.asm_dialect}" * ("asm_dialect" in op.attributes),
    ),
    operand_types=Clause(
        ["operand_attrs"],
        lambda _, entries: {"operand_attrs": ArrayAttr(tuple(entries))},
        lambda op: f" operand_attrs = {op.operand_attrs}" * (op.operand_attrs is not None),
    ),
)


def _intrinsics(names: str) -> list[type[Operation]]:
    return [OP_CLASSES[f"llvm.intr.{name}"] for name in names.split()]


needs_generic_form.add(llvm.GenericIntrinsic, lambda op: True)
op_format(
    "LLVM_MATH_OP", [llvm.MathIntrinsic, llvm.GenericIntrinsic], "($operands)$attrs : type($op)"
)
op_format(
    "LLVM_FUNCTIONAL_OP",
    _intrinsics("masked.load masked.gather matrix.multiply"),
    " $operands$attrs : type($op)",
)
op_format("TYPED_OPERANDS_OP", llvm.PointerIntrinsic, " $operands$attrs : type($operands)")
op_format(
    "LLVM_TRANSPOSE_OP",
    llvm.MatrixTransposeOp,
    " $operands$attrs : type($operands) into type($result)",
)
op_format("BARE_OP", _intrinsics("trap debugtrap"), "$attrs")
op_format("LLVM_METADATA_OP", llvm.ScopeDeclarationOp, " $scope")
op_format("LLVM_METADATA_OP", llvm.LabelOp, " $label")
op_format(
    "LLVM_VARIABLE_OP",
    llvm.VariableRemark,
    " $variable{ $expression} = $value$attrs : type($value)",
)
op_format("LLVM_NULLARY_OP", llvm.StackSaveOp, "$attrs : type($result)")
same_type_format(llvm.ExpectOp)


@rule
def llvm_masked_store_op(
    r: Reader, cls: type[Operation], names: list[Token], attrs: Attrs, types: list[Type], into: Type
) -> Operation:
    return cls.create(r.uses(names, [types[0], into, *types[1:]]), (), attrs)


@shape("LLVM_MASKED_STORE_OP", *_intrinsics("masked.store masked.scatter"))
def print_masked_store(op: Operation, p: Printer) -> str:
    value, pointer, mask = op.operands
    types = f"{p.types_of([value, mask])} into {p.type_of(pointer)}"
    return f" {p.values(op.operands)}{p.attrs(op)} : {types}"


@rule
def llvm_vacopy_op(
    r: Reader, cls: type[Operation], source: Token, target: Token, attrs: Attrs, types: list[Type]
) -> Operation:
    return cls.create(r.uses([target, source], types), (), attrs)


@shape("LLVM_VACOPY_OP", *_intrinsics("vacopy"))
def print_vacopy(op: Operation, p: Printer) -> str:
    target, source = op.operands
    return f" {p.value(source)} to {p.value(target)}{p.attrs(op)} : {p.types_of(op.operands)}"


@rule
def llvm_assume_op(
    r: Reader,
    _: type,
    condition: Token,
    bundles: Sequence[tuple[str, list[Value]]] | None,
    attrs: Attrs,
    type_: Type,
) -> Operation:
    bundles = bundles or ()
    op = llvm.AssumeOp(
        condition=r.use(condition, type_),
        bundle_operands=[value for _, values in bundles for value in values],
        op_bundle_sizes=[len(values) for _, values in bundles],
        op_bundle_tags=[tag for tag, _ in bundles] or None,
    )
    return with_attrs(op, attrs)


@shape("LLVM_ASSUME_OP", llvm.AssumeOp)
def print_assume(op: llvm.AssumeOp, p: Printer) -> str:
    spelled = (f"{quote(tag)}({p.typed_values(v) if v else ''})" for tag, v in op.bundles)
    bundles = f" [{', '.join(spelled)}]" if op.bundles else ""
    attrs = p.attrs(op, "op_bundle_sizes", "op_bundle_tags")
    return f" {p.value(op.condition)}{bundles}{attrs} : i1"

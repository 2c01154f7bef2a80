"""Calls of functions, of intrinsics and of inline assembly."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.backend.abi.conventions import field_types
from pyopt.backend.llvm.conversions import is_half
from pyopt.backend.llvm.types import UntranslatableError, register_type
from pyopt.backend.llvm.values import Val, spell_bytes
from pyopt.backend.translation.translator import Translator, translates
from pyopt.dialects import llvm
from pyopt.ir import (
    BF16,
    ArrayAttr,
    DictAttr,
    IntegerAttr,
    Operation,
    Type,
    Value,
    element_type,
    to_bytes,
)
from pyopt.target.selection import load_llvm, runs_here

Dictionaries = Sequence[DictAttr] | None


def passed_type(type_: Type) -> str:
    """The type that LLVM has for it, which for f16 is not the one that holds it."""
    return field_types("mlir", type_)[0] if is_half(element_type(type_)) else register_type(type_)


def sent(t: Translator, value: Value, is_computed_with: bool = False) -> Val:
    if is_computed_with and element_type(value.type) is BF16:
        raise UntranslatableError("has no native form for bf16")
    return t.bitcast(t[value], passed_type(value.type))


def received(t: Translator, value: Value, arrived: Val) -> Val:
    return t.bitcast(arrived, register_type(value.type))


def result_type(results: Sequence[Type]) -> str:
    return passed_type(results[0]) if results else "void"


def traits_of(dictionaries: Dictionaries, position: int = 0) -> str:
    """The attributes of a parameter or result, as LLVM spells them."""
    spelled = []
    for key, value in dictionaries[position].entries if dictionaries else ():
        if (name := key.removeprefix("llvm.")) not in llvm.PARAMETER_TRAITS:
            continue
        if isinstance(value, Type):
            name += f"({register_type(value)})"
        spelled.append(f"{name} {value.value}" if isinstance(value, IntegerAttr) else name)
    return " ".join(spelled)


def _with_traits(arguments: Sequence[Val], dictionaries: Dictionaries) -> list[str]:
    return [f"{v.type} {traits_of(dictionaries, i)} {v.ref}" for i, v in enumerate(arguments)]


def _fast_math(op: Operation) -> str:
    return " ".join(sorted(op.fastmath.flags)) if isinstance(op, llvm.HasFastMath) else ""


def _results(t: Translator, op: Operation, result: Val) -> list[Val]:
    return [received(t, value, result) for value in op.results]


def _refuse_bundles(op: llvm.Invocation) -> None:
    if op.op_bundle_sizes:
        raise UntranslatableError("has operand bundles, which cannot be compiled to native code")


@translates(llvm.CallOp)
def _call(t: Translator, op: llvm.CallOp) -> list[Val]:
    _refuse_bundles(op)
    program, type_ = t.program, result_type(op.result_types)
    callee = (
        t[op.inputs[0]] if op.callee is None else program.address(program.lookup(op, op.callee))
    )
    if op.prototype.is_variadic:
        type_ += f" ({', '.join([*map(passed_type, op.prototype.inputs), '...'])})"
    arguments = _with_traits([sent(t, value) for value in op.arguments], op.arg_attrs)
    head = f"{_fast_math(op)} {op.convention} {traits_of(op.res_attrs)}"
    result = t.call(type_, callee, *arguments, head=head, tail="noinline" * op.no_inline)
    if op.tail == "musttail":  # the program counts on a stack that does not grow
        t.current.lines[-1] = t.current.lines[-1].replace("call ", "musttail call ", 1)
    return _results(t, op, result)


@translates(llvm.CallIntrinsicOp)
def _named_intrinsic(t: Translator, op: llvm.CallIntrinsicOp) -> list[Val]:
    _refuse_bundles(op)
    arguments = _with_traits([sent(t, value, True) for value in op.inputs], op.arg_attrs)
    callee = Val("ptr", "@" + spell_bytes(to_bytes(op.intrin)))
    result = t.call(result_type(op.result_types), callee, *arguments, head=_fast_math(op))
    return _results(t, op, result)


@translates(llvm.Intrinsic)
def call_with_immediates(t: Translator, op: llvm.Intrinsic) -> list[Val]:
    dictionaries = op.arg_attrs if isinstance(op, llvm.HasParameterAttributes) else None
    arguments = _with_traits([sent(t, value, True) for value in op.inputs], dictionaries)
    for key in op.immediates:
        value = op.attributes[key]
        assert isinstance(value, IntegerAttr)
        arguments.append(f"{value.type} {value.value}")
    return _call_intrinsic(t, op, arguments)


@translates(llvm.MaskedIntrinsic)
def _masked(t: Translator, op: llvm.MaskedIntrinsic) -> list[Val]:
    values = [sent(t, value) for value in op.inputs]
    arguments = list(map(str, values))
    address = values[position := 0 if op.results else 1]
    arguments[position] = f"{address.type} align {op.alignment} {address.ref}"
    if len(arguments) == 2:
        arguments.append(f"{result_type(op.result_types)} poison")
    return _call_intrinsic(t, op, arguments)


def _call_intrinsic(t: Translator, op: llvm.Intrinsic, arguments: Sequence[str]) -> list[Val]:
    type_ = result_type(op.result_types)
    result = t.intrinsic(op.name_in_llvm, *arguments, result=type_, flags=_fast_math(op))
    return _results(t, op, result)


@translates(llvm.Remark)
def _remark(t: Translator, op: Operation) -> None:
    if isinstance(op, llvm.AssumeOp):
        t.intrinsic("assume", t[op.condition], result="void")


@translates(llvm.InlineAsmOp)
def _assembly(t: Translator, op: llvm.InlineAsmOp) -> list[Val]:
    if op.asm_string and not t.program.is_compiled_elsewhere:
        if not runs_here(t.options):
            raise UntranslatableError("can be assembled only for this machine")
        load_llvm().initialize_native_asmparser()
    flags = ["sideeffect"] * op.has_side_effects + ["alignstack"] * op.is_align_stack
    flags += ["inteldialect"] * (op.asm_dialect == "intel")
    text, constraints = (spell_bytes(to_bytes(s)) for s in (op.asm_string, op.constraints))
    callee = Val("ptr", f"asm {' '.join(flags)} {text}, {constraints}")
    stated = op.operand_attrs.elements if isinstance(op.operand_attrs, ArrayAttr) else ()
    dictionaries = [each if isinstance(each, DictAttr) else DictAttr(()) for each in stated]
    dictionaries += [DictAttr(())] * len(op.inputs)
    arguments = _with_traits([sent(t, value) for value in op.inputs], dictionaries)
    if op.result_types == (llvm.VoidType(),):
        return [t.call("void", callee, *arguments)]
    return _results(t, op, t.call(result_type(op.result_types), callee, *arguments))

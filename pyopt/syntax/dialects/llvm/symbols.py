"""Functions and globals of the llvm dialect."""

from __future__ import annotations

from types import EllipsisType

import pyopt.syntax.dialects.func  # noqa: F401  (its rule adds a function's body)
from pyopt.dialects import llvm
from pyopt.ir import I8, ArrayAttr, Attribute, Operation, Region, StringAttr, Type, to_bytes
from pyopt.syntax import Attrs, Printer, Reader, op_format, rule, shape, with_attrs
from pyopt.syntax.dialects.llvm.types import without_dots, without_void
from pyopt.syntax.dialects.llvm.words import Word, words
from pyopt.syntax.rules.signatures import (
    ParsedParameter,
    signature,
    spell_parameters,
    spell_results,
)

_WORDS = words("linkage visibility thread_local unnamed_addr constant convention")
_STATED = ("sym_name", "comdat", *_WORDS.keys)


def _comdat(op: llvm.FuncOp | llvm.GlobalOp) -> str:
    return "" if op.comdat is None else f" comdat({op.comdat})"


@rule
def llvm_func_head(
    r: Reader,
    cls: type[Operation],
    stated: list[Word],
    name: str,
    parameters: list[ParsedParameter | EllipsisType],
    results: list[tuple[Type, Attrs]],
    comdat: Attribute | None,
    attrs: Attrs,
) -> Operation:
    fixed, is_variadic = without_dots(parameters)
    parsed = signature(r, fixed, results)
    type_ = parsed.function_type
    r.declare_entry(parsed.arguments)
    op = llvm.FuncOp(
        sym_name=name,
        prototype=llvm.PrototypeType(type_.inputs, without_void(type_.results), is_variadic),
        arg_attrs=parsed.arg_attrs,
        res_attrs=parsed.res_attrs,
        comdat=comdat,
    )
    return with_attrs(op, {**attrs, **_WORDS.read(cls, stated)})


@shape("LLVM_FUNC_OP", llvm.FuncOp)
def print_function(op: llvm.FuncOp, p: Printer) -> str:
    type_ = op.prototype
    parameters = [*spell_parameters(op.body, type_.inputs, op.arg_attrs, p)]
    parameters += ["..."] * type_.is_variadic
    head = f"{_WORDS.print(op)} {p.symbol(op.sym_name)}({', '.join(parameters)})"
    head += spell_results(type_.results, op.res_attrs, p) + _comdat(op)
    head += p.attrs(op, *_STATED, "function_type", "arg_attrs", "res_attrs", keyword=True)
    return head if op.is_declaration else f"{head} {p.region(op.body, entry_arguments=False)}"


@rule
def llvm_global_op(
    r: Reader,
    cls: type[Operation],
    stated: list[Word],
    name: str,
    value: Attribute | None,
    comdat: Attribute | None,
    attrs: Attrs,
    tail: tuple[Type | None, Region | None],
) -> Operation:
    type_, body = tail
    if type_ is None:
        if not isinstance(value, StringAttr):
            raise ValueError("type can only be omitted for string globals")
        type_ = llvm.ArrayType(len(to_bytes(value.value)), I8)
    op = llvm.GlobalOp(sym_name=name, global_type=type_, value=value, comdat=comdat, body=body)
    return with_attrs(op, {**attrs, **_WORDS.read(cls, stated)})


@shape("LLVM_GLOBAL_OP", llvm.GlobalOp)
def print_global(op: llvm.GlobalOp, p: Printer) -> str:
    value = "" if op.value is None else p.attribute(op.value)
    text = f"{_WORDS.print(op)} {p.symbol(op.sym_name)}({value}){_comdat(op)}"
    text += p.attrs(op, *_STATED, "value", "global_type")
    if isinstance(op.value, StringAttr):
        return text
    return f"{text} : {p.type(op.global_type)}{f' {p.region(op.body)}' if op.body.blocks else ''}"


op_format(
    "LLVM_ALIAS_OP",
    llvm.AliasOp,
    "$words symbol($sym_name)$attrs : $alias_type $body",
    words=_WORDS,
)
op_format("LLVM_ADDRESS_OF_OP", llvm.AddressOfOp, " $global_name$attrs : type($result)")
op_format("LLVM_METADATA_OP", llvm.ModuleFlagsOp, " $flags")
op_format("LLVM_COMDAT_OP", llvm.ComdatOp, " symbol($sym_name) $body")
op_format("LLVM_COMDAT_SELECTOR_OP", llvm.ComdatSelectorOp, " symbol($sym_name) $comdat$attrs")


@rule
def llvm_hooks_op(
    r: Reader, cls: type[Operation], lists: list[tuple[str, list[Attribute]]], attrs: Attrs
) -> Operation:
    return cls.create(attributes=attrs | {key: ArrayAttr(tuple(items)) for key, items in lists})


@shape("LLVM_HOOKS_OP", llvm.ProcessHooks)
def print_hooks(op: llvm.ProcessHooks, p: Printer) -> str:
    keys = [field.key for field in op.schema.attributes]
    lists = ", ".join(f"{key} = {p.attribute(op.attributes[key])}" for key in keys)
    return f" {lists}{p.attrs(op, *keys)}"

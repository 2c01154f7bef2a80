"""Defines and declares the llvm dialect's functions and globals."""

from __future__ import annotations

import re
from collections.abc import Iterator

from pyopt.backend.llvm.code import Code, align
from pyopt.backend.llvm.types import UntranslatableError, register_type
from pyopt.backend.llvm.unit import global_ref
from pyopt.backend.llvm.values import spell_bytes
from pyopt.backend.rules.llvm.calls import passed_type, received, result_type, sent, traits_of
from pyopt.backend.rules.llvm.constants import evaluate, literal
from pyopt.backend.runtime.loading import HOOKS
from pyopt.backend.translation.program import Program, is_declaration
from pyopt.backend.translation.translator import Translator
from pyopt.dialects import llvm
from pyopt.ir import ArrayAttr, CompileError, Operation, StringAttr, to_bytes
from pyopt.target.machines import architecture_of

_KEPT_LISTS = ("llvm.used", "llvm.compiler.used")


def add_symbol(program: Program, symbol: Operation) -> None:
    assert isinstance(symbol, llvm.LinkedSymbol)
    if symbol.sym_name in _KEPT_LISTS:
        kept = (program.lookup(op, op.global_name) for op in symbol.find(llvm.AddressOfOp))
        program.unit.retained += map(program.address, kept)
    elif isinstance(symbol, llvm.FuncOp):
        _add_function(program, symbol)
    elif isinstance(symbol, llvm.GlobalOp):
        _add_global(program, symbol)
    else:
        assert isinstance(symbol, llvm.AliasOp)
        address, target = program.address(symbol), evaluate(program, symbol.body)
        text = f"{address.ref} = {_linkage(program, symbol)} alias i8, {target}"
        program.unit.definitions[address] = text


def _linkage(program: Program, symbol: llvm.LinkedSymbol) -> str:
    if is_declaration(symbol):
        return "extern_weak" if symbol.linkage == "extern_weak" else "external"
    if not program.is_exported(symbol):
        return "private" if symbol.linkage == "private" else "internal"
    if program.hides_names or symbol.is_local:  # there is no other object, or it is an entry point
        return ""
    return f"{symbol.linkage.removeprefix('external')} {symbol.visibility}"


def _quoted(text: str) -> str:
    return spell_bytes(to_bytes(text))


def _add_global(program: Program, symbol: llvm.GlobalOp) -> None:
    if symbol.thread_local and program.hides_names:
        raise UntranslatableError("is thread-local, which needs a linker; use --emit=obj or shared")
    address, unit = program.address(symbol), program.unit
    head = f"{address.ref} = {_linkage(program, symbol)} {'thread_local' * symbol.thread_local}"
    head += f" {symbol.unnamed_addr}" * (symbol.unnamed_addr != "none")
    head += f" addrspace({symbol.addr_space})" * bool(symbol.addr_space)
    head += " externally_initialized" * symbol.externally_initialized
    head += " constant" if symbol.constant else " global"
    tail = f", section {_quoted(symbol.section)}" if symbol.section else ""
    tail += align(symbol.alignment)
    if is_declaration(symbol):
        is_opaque = isinstance(type_ := symbol.global_type, llvm.StructType) and not type_.fields
        unit.declarations[address] = f"{head} {'i8' if is_opaque else register_type(type_)}{tail}"
    elif symbol.body.blocks:
        unit.definitions[address] = f"{head} {evaluate(program, symbol.body)}{tail}"
    else:
        unit.definitions[address] = f"{head} {literal(symbol.global_type, symbol.value)}{tail}"


def _function_traits(function: llvm.FuncOp) -> Iterator[str]:
    yield "noinline" * function.no_inline + "alwaysinline" * function.always_inline
    entries = function.passthrough
    for entry in entries.elements if isinstance(entries, ArrayAttr) else ():
        match entry:
            case StringAttr(word) if word in llvm.FUNCTION_TRAITS:
                yield word
            case ArrayAttr((StringAttr(key), StringAttr(value))) if "-" in key:
                yield f"{_quoted(key)}={_quoted(value)}"
    if function.target_features is not None:  # its intrinsics and its ABI may depend on them
        features = ",".join(re.findall(r'"([^"]*)"', str(function.target_features)))
        yield f'"target-features"="{features}"'


def _add_function(program: Program, function: llvm.FuncOp) -> None:
    if function.sym_name.startswith("llvm.") and function.is_declaration:
        return  # an intrinsic, which LLVM declares itself
    address, type_ = program.address(function), function.prototype
    result = f"{function.convention} {traits_of(function.res_attrs)} {result_type(type_.results)}"
    head, tail = f"{_linkage(program, function)} {result}", " ".join(_function_traits(function))
    types, dots = list(map(passed_type, type_.inputs)), ["..."] * type_.is_variadic
    parameters = [f"{each} {traits_of(function.arg_attrs, i)}" for i, each in enumerate(types)]
    if is_declaration(function):
        text = f"declare {head} {address.ref}({', '.join(parameters + dots)}) {tail}"
        program.unit.declarations[address] = text
        return
    t = Translator(program, function, function.sym_name)
    registers = list(map(t.register, types))
    arguments = zip(function.body.entry.arguments, registers, strict=True)

    def leave(terminator: Operation) -> None:
        if not isinstance(terminator, llvm.ReturnOp):
            t.translate(terminator)
            return
        t.debug_location = t.subprogram.location(terminator.loc)
        t.emit(f"ret {sent(t, terminator.value) if terminator.value else 'void'}")

    t.inline_region(function.body, [received(t, *pair) for pair in arguments], leave)
    tail += f" section {_quoted(function.section)}" if function.section else ""
    tail += f" align {function.alignment}" if function.alignment else ""
    named = [f"{spelled} {each.ref}" for spelled, each in zip(parameters, registers, strict=True)]
    t.finish(address, head, named + dots, tail)


def _add_hooks(program: Program, module: Operation) -> None:
    """A loader calls them from an object's tables. In this process, one function calls them all."""
    for cls, kind in ((llvm.ConstructorsOp, "ctors"), (llvm.DestructorsOp, "dtors")):
        hooks = [
            (priority, program.address(program.lookup(op, name)))
            for op in module.find(cls)
            for priority, name in zip(op.priorities, op.functions, strict=True)
        ]
        hooks.sort(key=lambda hook: hook[0])
        if hooks and program.hides_names:
            code = Code(program.unit)
            for _, address in hooks if kind == "ctors" else reversed(hooks):
                code.call("void", address)
            code.emit("ret void")
            code.define(global_ref(HOOKS[kind]), "void", ())
        else:
            for priority, address in hooks:
                program.unit.add_hook(kind, address, priority)


def finish_unit(program: Program, module: Operation) -> None:
    _add_hooks(program, module)
    if not all(map(is_declaration, module.find(llvm.FuncOp))) or any(
        not (isinstance(op, llvm.GlobalOp) and op.constant and op.value and op.is_local)
        for op in (*module.find(llvm.GlobalOp), *module.find(llvm.AliasOp))
    ):
        program.unit.apart.clear()  # a cut knows only the kinds of symbol that the rules make
    _check_unit(program, module)


def _check_unit(program: Program, module: Operation) -> None:
    """The dialect can say things that LLVM refuses, or that were meant for another machine."""
    target = program.unit.target
    match module.attributes.get("llvm.target_triple"):
        case StringAttr(triple) if triple and architecture_of(triple) != target.architecture:
            message = f"the module was made for '{triple}', not for '{target.triple}'; see --target"
            raise CompileError(module.loc, message)
    if module.attributes.get("llvm.module_asm", ArrayAttr(())) is not ArrayAttr(()):
        raise CompileError(module.loc, "'llvm.module_asm' cannot be compiled to native code")
    try:
        target.parsed(program.unit.text())
    except RuntimeError as error:
        complaint = re.sub(r"LLVM IR parsing error\n\S+ error: |\s*\^\s*$", "", str(error)).strip()
        message = f"LLVM refuses the module: {': '.join(complaint.splitlines()[:2])}"
        raise CompileError(module.loc, message) from None

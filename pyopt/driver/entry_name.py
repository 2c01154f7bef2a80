"""Exporters call a model `@main`, which in an object is the start of a C program."""

from __future__ import annotations

from pyopt.dialects.builtin import ModuleOp
from pyopt.dialects.func import FuncOp
from pyopt.ir import I32, CompileError, ShapedType, Symbols
from pyopt.ir.symbols import redirect_references

MAIN = "main"


def rename_main(module: ModuleOp, name: str) -> None:
    symbols = Symbols().table(module)
    if not isinstance(main := symbols.get(MAIN), FuncOp):
        raise CompileError(module.loc, "there is no function '@main' for --rename-main")
    if symbols.get(name, main) is not main:
        raise symbols[name].error(f"has the name that '--rename-main={name}' asks for")
    redirect_references(module, MAIN, name)
    main.sym_name = name


def refuse_main_with_arguments(module: ModuleOp) -> None:
    """Unless they are those that C gives it."""
    main = Symbols().table(module).get(MAIN)
    if not isinstance(main, FuncOp) or not main.is_public or main.is_declaration:
        return
    inputs = main.function_type.inputs
    if inputs and (inputs[0] is not I32 or any(isinstance(t, ShapedType) for t in inputs)):
        raise main.error(
            "takes arguments, so it cannot be C's 'main'; give it a name with --rename-main=NAME"
        )

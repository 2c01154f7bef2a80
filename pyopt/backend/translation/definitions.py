"""Translates a module: defines each of its functions and globals."""

from __future__ import annotations

from pyopt.backend.abi import functions
from pyopt.backend.llvm.constants import initializer
from pyopt.backend.llvm.types import alignment_of, located_at
from pyopt.backend.translation.program import Program, asks_for_c_interface, is_declaration
from pyopt.dialects import func, memref
from pyopt.ir import UNIT


def translate(program: Program) -> None:
    program.check_boundary()
    # Declarations come last, since only those that something refers to matter.
    for symbol in sorted(program.members, key=is_declaration):
        if is_declaration(symbol) and symbol not in program.addresses:
            continue
        with located_at(symbol):
            if isinstance(symbol, func.FuncOp):
                _add_function(program, symbol)
            elif isinstance(symbol, memref.GlobalOp):
                _add_global(program, symbol)
            else:
                from pyopt.backend.rules.llvm.symbols import add_symbol

                add_symbol(program, symbol)
    if any(name.startswith("llvm.") for name in {op.name for op in program.module.walk()}):
        from pyopt.backend.rules.llvm.symbols import finish_unit

        finish_unit(program, program.module)


def _add_function(program: Program, function: func.FuncOp) -> None:
    if not function.is_declaration:
        functions.define_function(program, function)
        if function in program.inner_copies:
            functions.define_function(program, function, is_inner_copy=True)
        if program.has_c_interface(function):
            functions.define_c_interface(program, function)
    elif asks_for_c_interface(function):
        functions.define_by_c_interface(program, function)
    else:
        signature = program.signature(function)
        parameters = ", ".join(signature.parameter_types)
        name = program.linked_name(function.sym_name)
        program.unit.library_function(name, signature.result_type, parameters)


def _add_global(program: Program, symbol: memref.GlobalOp) -> None:
    type_, value = symbol.storage()
    address, kind = program.address(symbol), "constant" if symbol.constant else "global"
    alignment = f"align {max(symbol.alignment or 1, alignment_of(symbol.type.element))}"
    data = initializer(type_, None if value is UNIT else value)
    if symbol.is_declaration:
        text = f"{address.ref} = external {kind} {data.type}, {alignment}"
        program.unit.declarations[address] = text
    else:
        linkage = "" if program.is_exported(symbol) else "internal"
        program.unit.definitions[address] = f"{address.ref} = {linkage} {kind} {data}, {alignment}"

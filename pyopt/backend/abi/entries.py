"""The functions through which Python calls: each takes one struct, of results and arguments."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pyopt.backend.llvm.code import Code
from pyopt.backend.llvm.unit import global_ref
from pyopt.dialects import func

if TYPE_CHECKING:
    from pyopt.backend.translation.program import Program


def entry_name(function: str) -> str:
    return f"local0.entry.{function}"


def define_entry(program: Program, function: func.FuncOp) -> None:
    """A memref is a descriptor within the struct."""
    signature, code = program.signature(function), Code(program.unit)
    block, count = code.register("ptr"), len(signature.outputs)
    groups = signature.input_fields
    types = [*signature.outputs, *(field for fields in groups for field in fields)]
    given = iter(code.load_fields(types, block)[count:])
    inputs = [[next(given) for _ in fields] for fields in groups]
    code.store_fields(signature.call(code, program.address(function), inputs, "noinline"), block)
    code.emit("ret void")
    code.define(global_ref(entry_name(function.sym_name)), "void", [block])

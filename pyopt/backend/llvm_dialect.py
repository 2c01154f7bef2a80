"""Gives the backend's code as ops of the llvm dialect, for mlir-translate and mlir-runner."""

from __future__ import annotations

from pyopt.backend.captured_calls import CALLED_BY_LLVM, refuse_captured_calls
from pyopt.backend.importing.modules import ModuleReader
from pyopt.backend.importing.tokens import name_of
from pyopt.backend.llvm.compilation import optimized_module
from pyopt.backend.llvm.machine import cpu_target
from pyopt.backend.llvm.unit import Unit, global_ref
from pyopt.backend.translation.definitions import translate
from pyopt.backend.translation.program import Program
from pyopt.dialects import func, llvm
from pyopt.ir import Operation, StringAttr, Symbol
from pyopt.ir.nesting import nested_ops
from pyopt.passes.options import CompileOptions
from pyopt.target.selection import load_llvm


def convert_to_llvm_dialect(module: Operation, options: CompileOptions) -> None:
    """Unless the options say what to tune for, the result suits any CPU."""
    names_machine = bool(options.opt_level or options.cpu or options.target)
    if not names_machine:
        options = options._replace(target=load_llvm().get_process_triple())
    program = Program(module, Unit(cpu_target(options), options))
    program.is_compiled_elsewhere = True
    translate(program)
    refuse_captured_calls(module, program)
    origins = {name_of(address.ref): symbol for symbol, address in program.addresses.items()}
    names = _original_names(program, origins)
    ops = ModuleReader(
        str(optimized_module(program.unit)),
        rename=lambda name: names.get(name, name),
        locate=lambda name: origins.get(name, module).loc,
        names_machine=names_machine,
    ).read()
    if not options.opt_level:
        _expose_private_functions(ops, {new: origins[old] for old, new in names.items()})
    for op in nested_ops(module):
        op.erase()
    for op in ops:
        module.regions[0].entry.insert(op)
    if names_machine:
        module.attributes["llvm.target_triple"] = StringAttr(program.unit.target.triple)
        module.attributes["llvm.data_layout"] = StringAttr(program.unit.target.data_layout)
        module.attributes.pop("dlti.dl_spec", None)


def _original_names(program: Program, origins: dict[str, Symbol]) -> dict[str, str]:
    """A local symbol gets its own name back, unless that means something else in the object."""
    unit, names = program.unit, {}
    taken = {*unit.definitions, *unit.declarations}
    for local, symbol in origins.items():
        name = symbol.sym_name
        is_reserved = name.startswith("llvm.") or CALLED_BY_LLVM.fullmatch(name)
        if name.isprintable() and name and not is_reserved and global_ref(name) not in taken:
            taken.add(global_ref(name))
            names[local] = name
    return names


def _expose_private_functions(ops: list[Operation], origins: dict[str, Symbol]) -> None:
    """Upstream lets C and mlir-runner call them."""
    for op in ops:
        origin = origins.get(op.sym_name) if isinstance(op, llvm.FuncOp) else None
        if isinstance(origin, func.FuncOp) and not (origin.is_declaration or origin.is_kernel):
            assert isinstance(op, llvm.FuncOp)
            op.linkage, op.sym_visibility = "external", origin.sym_visibility

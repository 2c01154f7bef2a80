"""Gives the backend's code as ops of the llvm dialect, for mlir-translate and mlir-runner."""

from __future__ import annotations

import hashlib
from collections.abc import Container

from pyopt.backend.captured_calls import CALLED_BY_LLVM, refuse_captured_calls
from pyopt.backend.importing.modules import ModuleReader
from pyopt.backend.importing.tokens import name_of
from pyopt.backend.llvm.compilation import optimized_module
from pyopt.backend.llvm.machine import cpu_target
from pyopt.backend.llvm.unit import Unit, global_ref
from pyopt.backend.translation.definitions import translate
from pyopt.backend.translation.program import Program
from pyopt.dialects import func, llvm
from pyopt.dialects.llvm.attributes import LinkageAttr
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
    text = str(optimized_module(program.unit))
    ops = ModuleReader(
        text,
        rename=lambda name: names.get(name, name),
        locate=lambda name: origins.get(name, module).loc,
        names_machine=names_machine,
    ).read()
    renamed = {names.get(old, old): symbol for old, symbol in origins.items()}
    own = {name: symbol for name, symbol in renamed.items() if name == symbol.sym_name}
    _link_as_upstream(ops, own, bool(options.opt_level))
    for op in nested_ops(module):
        op.erase()
    for op in ops:
        module.regions[0].entry.insert(op)
    _avoid_absolute_addresses(module, text, () if options.opt_level else own)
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


def _link_as_upstream(ops: list[Operation], origins: dict[str, Symbol], is_optimized: bool) -> None:
    """There a function's linkage is external unless it states another, even if it is private."""
    for op in ops:
        origin = origins.get(op.sym_name) if isinstance(op, llvm.FuncOp) else None
        if not isinstance(op, llvm.FuncOp) or not isinstance(origin, func.FuncOp):
            continue
        # LLVM may have changed how a local function is called.
        if not (origin.is_declaration or origin.is_kernel or (is_optimized and op.is_local)):
            stated = origin.attributes.get("llvm.linkage")
            op.linkage = stated.value if isinstance(stated, LinkageAttr) else "external"
            op.sym_visibility = origin.sym_visibility


def _avoid_absolute_addresses(module: Operation, text: str, spared: Container[str]) -> None:
    """Plain `llc` gives those to local symbols, and a position-independent executable refuses them.

    A line that linked with mlir-opt's code must link with ours, which has strings and tables of its
    own. So these become weak, under names that no other module has.
    """
    digest = hashlib.sha256(text.encode()).hexdigest()[:16]
    addressed = {op.global_name for op in module.find(llvm.AddressOfOp)}
    names = {}
    for symbol in module.find(llvm.LinkedSymbol):
        name = symbol.sym_name
        if symbol.is_local and name in addressed and name not in spared:
            names[name] = symbol.sym_name = f"pyopt.{digest}.{name}"
            symbol.linkage = "linkonce_odr"
    for op in module.walk() if names else ():
        if isinstance(op, llvm.AddressOfOp):
            op.global_name = names.get(op.global_name, op.global_name)
        elif isinstance(op, llvm.CallOp) and op.callee in names:
            op.callee = names[op.callee]
        elif isinstance(op, llvm.ProcessHooks):
            op.functions = tuple(names.get(name, name) for name in op.functions)

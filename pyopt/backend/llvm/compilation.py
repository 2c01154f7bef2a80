"""Has LLVM compile the modules of a unit on all cores, and joins the results."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import llvmlite.binding as llvm

from pyopt.backend.llvm import elf
from pyopt.backend.llvm.machine import TargetMachine
from pyopt.backend.llvm.partition import PartialModule, partition
from pyopt.backend.llvm.unit import Unit, global_ref
from pyopt.kernels.workers import map_in_threads

T = TypeVar("T")

_CHARACTERS_FOR_A_THREAD = 5000  # of IR, which LLVM takes some milliseconds to compile


class ObjectFile(NamedTuple):
    image: bytes
    undefined: list[str]  # the symbols that the optimized IR declares


def object_file(unit: Unit) -> ObjectFile:
    if not unit.apart or not unit.target.writes_elf:
        return _object_of(unit.target, optimized_module(unit))
    objects = _compile_each(unit, _object_of)
    named = dict.fromkeys(name for each in objects for name in each.undefined)
    undefined = [name for name in named if global_ref(name) not in unit.definitions]
    return ObjectFile(elf.join([each.image for each in objects]), undefined)


def optimized_module(unit: Unit) -> Any:
    """All of the unit, as one module of llvmlite."""
    if not unit.apart:
        return unit.target.optimized(unit.text())
    context = llvm.create_context()
    bitcodes = _compile_each(unit, lambda _, module: module.as_bitcode())
    whole, *others = (llvm.parse_bitcode(bitcode, context) for bitcode in bitcodes)
    for module in others:
        whole.link_in(module)
    for symbol in _symbols(whole):
        if symbol.visibility == llvm.Visibility.hidden:
            symbol.linkage = llvm.Linkage.internal
    return whole


def assembly(unit: Unit) -> str:
    return str(unit.target.machine.emit_assembly(optimized_module(unit)))


def _compile_each(unit: Unit, finish: Callable[[TargetMachine, Any], T]) -> list[T]:
    def compile_(module: PartialModule) -> T:
        return finish(*unit.target.compiled(module.text, module.effort))

    modules = partition(unit)
    weights = [len(text) / _CHARACTERS_FOR_A_THREAD * effort.value for text, effort in modules]
    return map_in_threads(compile_, modules, weights)


def _object_of(target: TargetMachine, module: Any) -> ObjectFile:
    undefined = [
        symbol.name
        for symbol in _symbols(module)
        if symbol.is_declaration and symbol.visibility != llvm.Visibility.hidden
        if not symbol.name.startswith("llvm.")
    ]
    return ObjectFile(target.object_image(module), undefined)


def _symbols(module: Any) -> list[Any]:
    return [*module.functions, *module.global_variables]

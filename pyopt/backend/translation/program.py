"""Decides the name, linkage and calling convention of each symbol of a module."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias, TypeGuard

from pyopt.analysis.memory.call_graph import callees_first
from pyopt.backend.abi.conventions import C_INTERFACE_PREFIX, AbiName
from pyopt.backend.abi.returned_views import ReturnedViews
from pyopt.backend.abi.signatures import NativeSignature
from pyopt.backend.abi.struct_returns import llvm_returns_as_c
from pyopt.backend.llvm.types import located_at
from pyopt.backend.llvm.unit import Unit, global_ref
from pyopt.backend.llvm.values import Val
from pyopt.dialects import builtin, func, memref
from pyopt.ir import FunctionType, MemRefType, Operation, Symbol, Symbols

if TYPE_CHECKING:
    from pyopt.dialects import llvm

Callee: TypeAlias = "func.FuncOp | llvm.FuncOp"

_LINKED_OPS = ("llvm.func", "llvm.mlir.global", "llvm.mlir.alias")
# Compiled for the launches that need them, read when all else is done, or mere hints.
_PASSED_OVER = (
    *("gpu.module", "gpu.func", "llvm.mlir.global_ctors", "llvm.mlir.global_dtors"),
    *("llvm.module_flags", "llvm.comdat"),
)
# Empty, taken by LLVM or by private symbols, with a byte that ends or escapes it, or not UTF-8.
_UNLINKABLE_NAME = re.compile(r"^$|^(llvm|local\d*)\.|[\x00\x01\ud800-\udfff]")


class Program:
    """The symbols of a module and of the modules in it. `entry_points` are exported if private.

    With `hides_names`, exports get names that no call of the C library can be taken for.
    """

    def __init__(
        self,
        module: Operation,
        unit: Unit,
        entry_points: Collection[str] = (),
        hides_names: bool = False,
    ) -> None:
        self.unit = unit
        self.members = list(_members(module))
        self.module = module
        self.hides_names = hides_names
        self.is_compiled_elsewhere = False  # by the tools that take the llvm dialect
        self._entry_points = entry_points
        exports = (member.sym_name for member in self.members if self.is_exported(member))
        self._hidden = {name: f"local0.{name}.public" for name in exports if hides_names}
        self._symbols = Symbols()
        self.addresses: dict[Symbol, Val] = {}
        self._signatures: dict[tuple[FunctionType, AbiName], NativeSignature] = {}
        self._address_taken: set[Symbol] = set()
        self.inner_copies: dict[Symbol, Val] = {}
        if unit.options.memref_abi != "mlir":
            self._address_taken = {self.lookup(op, op.value) for op in module.find(func.ConstantOp)}
            called = dict.fromkeys(self.lookup(op, op.callee) for op in module.find(func.CallOp))
            self.inner_copies = {
                callee: unit.local_symbol(callee.sym_name.replace("\0", ""))
                for callee in called
                if isinstance(callee, func.FuncOp) and self._drops_offsets(callee)
            }

    def lookup(self, user: Operation, name: str) -> Symbol:
        symbol = self._symbols.lookup(user, name)
        assert isinstance(symbol, Symbol), "the verifier has resolved every reference"
        return symbol

    @cached_property
    def recursive_calls(self) -> set[Operation]:
        """At least one call of each cycle."""
        callees = {
            function: {call: self.lookup(call, call.callee) for call in function.find(func.CallOp)}
            for function in self.members
            if isinstance(function, func.FuncOp)
        }
        _, closing = callees_first(
            callees,
            lambda caller: (f for f in callees[caller].values() if isinstance(f, func.FuncOp)),
        )
        return {
            call for caller, callee in closing for call, f in callees[caller].items() if f is callee
        }

    def is_exported(self, symbol: Symbol) -> bool:
        is_public = symbol.is_public
        if _is_linked(symbol):
            is_public = not symbol.is_local and symbol.linkage != "appending"
        is_wanted = is_public or symbol.sym_name in self._entry_points
        return is_wanted and not is_declaration(symbol)

    def imported_name(self, symbol: Symbol) -> str | None:
        """The name under which something else must define a declared symbol."""
        if not is_declaration(symbol):
            return None
        return C_INTERFACE_PREFIX * asks_for_c_interface(symbol) + symbol.sym_name

    def exported_names(self, symbol: Symbol) -> list[str]:
        names = [symbol.sym_name] if self.is_exported(symbol) else []
        if isinstance(symbol, func.FuncOp) and self.has_c_interface(symbol):
            names.append(C_INTERFACE_PREFIX + symbol.sym_name)
        return names

    def linked_name(self, name: str) -> str:
        """What an exported or imported name becomes in the object."""
        return self._hidden.get(name, name)

    def has_c_interface(self, function: func.FuncOp) -> bool:
        """One is also made where C has no other way to get at the results."""
        if function.is_declaration or asks_for_c_interface(function):
            return not function.is_declaration
        return self.is_exported(function) and not self.is_callable_from_c(function)

    def is_callable_from_c(self, function: func.FuncOp) -> bool:
        signature = self.signature(function)
        if signature.abi != "mlir" or len(signature.outputs) < 2:
            return True
        return llvm_returns_as_c(self.unit.target.architecture, signature.outputs)

    def address(self, symbol: Symbol) -> Val:
        if symbol not in self.addresses:
            name = symbol.sym_name
            if self.is_exported(symbol) or self.imported_name(symbol) == name:
                self.addresses[symbol] = global_ref(self.linked_name(name))
            else:
                self.addresses[symbol] = self.unit.local_symbol(name.replace("\0", ""))
        return self.addresses[symbol]

    def signature(self, function: Callee) -> NativeSignature:
        """That of the function at `address(function)`."""
        if not isinstance(function, func.FuncOp):
            return self._signature(function.function_type, "mlir")
        is_visible = (
            function.is_declaration
            or self.is_exported(function)
            or asks_for_c_interface(function)
            or function in self._address_taken
        )
        with located_at(function):
            # A check for freed buffers needs the allocated pointer, which a bare one lacks.
            if function.is_kernel and not is_visible and not self.unit.options.sanitize:
                return self._signature(function.function_type, "bare")
            return self.signature_of(function.function_type, is_visible)

    def callee(self, function: func.FuncOp) -> tuple[NativeSignature, Val]:
        """A call inside the module keeps its offsets under any ABI, as it does when inlined."""
        if (copy := self.inner_copies.get(function)) is not None:
            return self.signature_of(function.function_type, is_visible=False), copy
        return self.signature(function), self.address(function)

    def _drops_offsets(self, function: func.FuncOp) -> bool:
        types = (*function.function_type.inputs, *function.function_type.results)
        layouts = (type_.strided_layout for type_ in types if isinstance(type_, MemRefType))
        has_offsets = any(layout is not None and layout.offset != 0 for layout in layouts)
        is_plain = not function.is_declaration and not function.is_kernel
        return has_offsets and is_plain and self.signature(function).abi != "mlir"

    def signature_of(self, type_: FunctionType, is_visible: bool = True) -> NativeSignature:
        return self._signature(type_, self.unit.options.memref_abi if is_visible else "mlir")

    def _signature(self, type_: FunctionType, abi: AbiName) -> NativeSignature:
        key = type_, abi
        if key not in self._signatures:
            self._signatures[key] = NativeSignature(*key, self.unit.target.architecture)
        return self._signatures[key]

    def check_boundary(self) -> None:
        """Raises an error if the module cannot be linked or called as it stands."""
        self._check_names()
        visible = [
            member
            for member in self.members
            if isinstance(member, func.FuncOp)
            and not (member.is_declaration or member.is_kernel)
            and self.signature(member).abi != "mlir"
        ]
        if visible:
            views = ReturnedViews(self.unit.options.memref_abi)
            for function in visible:
                views.check(function)

    def _check_names(self) -> None:
        owners: dict[str, Symbol] = {}
        for symbol in self.members:
            exported, imported = self.exported_names(symbol), self.imported_name(symbol)
            for name in exported if imported is None else [imported]:
                is_intrinsic = symbol.name == "llvm.func" and imported and name[:5] == "llvm."
                if _UNLINKABLE_NAME.search(name) and not is_intrinsic:
                    raise symbol.error("has a name that no linked symbol can have")
            for name in exported:
                if owners.setdefault(name, symbol) is not symbol:
                    error = symbol.error(f"defines the linked symbol '{name}' a second time")
                    raise error.with_note(owners[name].loc, "it is first defined here")


def _members(module: Operation) -> Iterator[Symbol]:
    for op in module.regions[0].entry.ops:
        if isinstance(op, builtin.ModuleOp):
            yield from _members(op)
        elif isinstance(op, func.FuncOp | memref.GlobalOp) or _is_linked(op):
            yield op
        elif op.name not in _PASSED_OVER:
            raise op.error("cannot be compiled to native code outside a function")


def _is_linked(op: Operation) -> TypeGuard[llvm.LinkedSymbol]:
    """By name, so that a module without the dialect does not load it."""
    return op.name in _LINKED_OPS


def is_function(symbol: Symbol) -> TypeGuard[Callee]:
    return symbol.name in ("func.func", "llvm.func")


def is_declaration(symbol: Symbol) -> bool:
    if _is_linked(symbol):
        return symbol.is_declaration or symbol.linkage == "available_externally"
    return isinstance(symbol, func.FuncOp | memref.GlobalOp) and symbol.is_declaration


def asks_for_c_interface(symbol: Symbol) -> bool:
    return isinstance(symbol, func.FuncOp) and "llvm.emit_c_interface" in symbol.attributes

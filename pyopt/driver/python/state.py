"""The mutable globals of a library, which code that is compiled later shares with it."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from pyopt.dialects import memref
from pyopt.dialects.builtin import ModuleOp
from pyopt.ir import I64, IntegerAttr, Symbols

# On a global that lives in a library of this process. It survives cloning, renaming and merging.
_ADDRESS = "pyopt.address"


class MutableGlobals:
    """Those of a module that is about to be lowered."""

    def __init__(self, module: ModuleOp) -> None:
        self._module = module
        self._names = {op: _linked_name(i) for i, op in enumerate(_mutable_globals(module))}

    def export(self) -> None:
        left = {op: self._names[op] for op in _mutable_globals(self._module) if op in self._names}
        _rename(self._module, left)
        for op in left:
            op.sym_visibility = None

    def share(self, source: ModuleOp, address_of: Callable[[str], int]) -> None:
        """Notes where they live in `source`, which is the module as it was."""
        for (op, name), original in zip(self._names.items(), _mutable_globals(source), strict=True):
            if op.parent is not None:
                original.attributes[_ADDRESS] = IntegerAttr(I64, address_of(name))


def import_shared_globals(module: ModuleOp) -> dict[str, int]:
    """Makes them declarations, one for each address, and gives what to link those to."""
    addresses = {
        op: mark.value
        for op in _mutable_globals(module)
        if isinstance(mark := op.attributes.pop(_ADDRESS, None), IntegerAttr)
    }
    names = {
        address: _linked_name(i) for i, address in enumerate(dict.fromkeys(addresses.values()))
    }
    _rename(module, {op: names[address] for op, address in addresses.items()})
    kept = {address: op for op, address in addresses.items()}
    for op, address in addresses.items():
        op.initial_value, op.sym_visibility = None, None
        if op is not kept[address]:
            op.erase()
    return {name: address for address, name in names.items()}


def _linked_name(number: int) -> str:
    return f"pyopt.global.{number}"


def _rename(module: ModuleOp, names: Mapping[memref.GlobalOp, str]) -> None:
    symbols = Symbols()
    for use in module.find(memref.GetGlobalOp):
        found = symbols.lookup(use, use.global_name)
        if isinstance(found, memref.GlobalOp) and found in names:
            use.global_name = names[found]
    for op, name in names.items():
        op.sym_name = name


def _mutable_globals(module: ModuleOp) -> list[memref.GlobalOp]:
    return [
        op
        for op in module.find(memref.GlobalOp)
        if isinstance(op.parent_op, ModuleOp) and not op.constant and not op.is_declaration
    ]

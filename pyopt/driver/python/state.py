"""The mutable globals of a library, which its derivatives share though compiled apart."""

from __future__ import annotations

from collections.abc import Mapping

from pyopt.dialects import memref
from pyopt.dialects.builtin import ModuleOp
from pyopt.ir import Symbols


class MutableGlobals:
    """Each has a linked name that follows from its position, so clones of a module agree on it."""

    def __init__(self, module: ModuleOp) -> None:
        self._module = module
        self._names = {op: f"pyopt.global.{i}" for i, op in enumerate(_mutable_globals(module))}

    def link(self, shared: Mapping[str, int]) -> list[str]:
        """Imports those that are `shared`, and exports the others. Gives the exported names."""
        symbols, exported = Symbols(), []
        for use in self._module.find(memref.GetGlobalOp):
            found = symbols.lookup(use, use.global_name)
            if isinstance(found, memref.GlobalOp) and found in self._names:
                use.global_name = self._names[found]
        for op in _mutable_globals(self._module):
            if op in self._names:
                op.sym_name, op.sym_visibility = self._names[op], None
                if op.sym_name in shared:
                    op.initial_value = None
                else:
                    exported.append(op.sym_name)
        return exported


def _mutable_globals(module: ModuleOp) -> list[memref.GlobalOp]:
    return [
        op
        for op in module.find(memref.GlobalOp)
        if isinstance(op.parent_op, ModuleOp) and not op.constant and not op.is_declaration
    ]

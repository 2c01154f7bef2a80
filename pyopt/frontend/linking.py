"""Copies one translation into the module of another."""

from __future__ import annotations

from pyopt.dialects.builtin import ModuleOp
from pyopt.frontend.interface import Translation
from pyopt.ir import Symbol, SymbolRefAttr, Symbols


def link(translation: Translation, module: ModuleOp, symbols: Symbols) -> str:
    """Its symbols become private. Gives the new name of its entry."""
    copies: dict[str, Symbol] = {}
    for op in (op for op in translation.module.clone().body.ops if isinstance(op, Symbol)):
        name, is_external = op.sym_name, getattr(op, "is_declaration", False)
        if not (is_external and name in symbols.table(module)):
            op.sym_name = name if is_external else f"py.{name.removeprefix('py.')}"
            op.sym_visibility = "private"
            symbols.add(module, op.detach())
        copies[name] = op
    for user in (user for op in copies.values() for user in op.walk()):
        for key, attribute in user.attributes.items():
            if isinstance(attribute, SymbolRefAttr) and attribute.root in copies:
                new = copies[attribute.root].sym_name
                user.attributes[key] = SymbolRefAttr(new, attribute.nested)
    return copies[translation.entry].sym_name

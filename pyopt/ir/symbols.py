"""Named ops, the tables that hold them, and references to them."""

from __future__ import annotations

from collections.abc import Iterator

from pyopt.ir.attributes.base import Attribute
from pyopt.ir.attributes.builtin import ArrayAttr, DictAttr, StringAttr, SymbolRefAttr
from pyopt.ir.attributes.spelling import quote
from pyopt.ir.declarations.constraints import STRING_ATTR
from pyopt.ir.declarations.fields import Attr, OptionalAttr
from pyopt.ir.diagnostics import CompileError
from pyopt.ir.graph import Operation, UnregisteredOp

VISIBILITIES = ("public", "private", "nested")


def check_visibility(op: Operation, visibility: str | None) -> None:
    if visibility not in (None, *VISIBILITIES):
        listed = ", ".join(map(quote, VISIBILITIES))
        raise op.error(f'visibility expected to be one of [{listed}], but got "{visibility}"')


class Symbol(Operation):
    """Defines a name in the symbol table around it."""

    sym_name = Attr(STRING_ATTR)
    sym_visibility = OptionalAttr(STRING_ATTR)

    @property
    def is_public(self) -> bool:
        return self.sym_visibility in (None, "public")

    def verify(self) -> None:
        check_visibility(self, self.sym_visibility)
        if not isinstance(self.parent_op, SymbolTable | UnregisteredOp | None):
            raise self.error("symbol's parent must have the SymbolTable trait")


class SymbolTable(Operation):
    """Its one block holds symbols with distinct names."""

    def verify(self) -> None:
        seen: dict[str, Operation] = {}
        for op in self.regions[0].entry.ops:
            if (name := symbol_name(op)) is not None and seen.setdefault(name, op) is not op:
                error = CompileError(op.loc, f"redefinition of symbol named '{name}'")
                raise error.with_note(seen[name].loc, "see existing symbol definition here")


class SymbolUser(Operation):
    """Refers to symbols, and can check them once every op has been verified."""

    def verify_symbol_uses(self, symbols: Symbols) -> None:
        raise NotImplementedError


def symbol_name(op: Operation) -> str | None:
    name = op.attributes.get("sym_name")
    return name.value if isinstance(name, StringAttr) else None


def symbol_references(op: Operation) -> Iterator[SymbolRefAttr]:
    """The references in the attributes of `op` itself."""
    holders = SymbolRefAttr, ArrayAttr, DictAttr
    pending: list[Attribute] = [a for a in op.attributes.values() if isinstance(a, holders)]
    if isinstance(op, UnregisteredOp) and op.properties is not None:
        pending.append(op.properties)
    while pending:
        match pending.pop():
            case SymbolRefAttr() as reference:
                yield reference
            case ArrayAttr(elements):
                pending += elements
            case DictAttr(entries):
                pending += (value for _, value in entries)


def redirect_references(table: Operation, old: str, new: str) -> list[Operation]:
    """Makes the ops that name `old` in `table` name `new`, and gives them."""
    before, changed = SymbolRefAttr(old), []
    for op in table.walk():
        for key in [key for key, value in op.attributes.items() if value is before]:
            if op.enclosing(SymbolTable) is table:
                op.attributes[key] = SymbolRefAttr(new)
                changed.append(op)
    return changed


class Symbols:
    """Looks symbols up, indexing each table once. Add symbols through it to keep it current."""

    def __init__(self) -> None:
        self._tables: dict[Operation, dict[str, Operation]] = {}

    def table(self, owner: Operation) -> dict[str, Operation]:
        if owner not in self._tables:
            named = ((symbol_name(op), op) for op in owner.regions[0].entry.ops)
            self._tables[owner] = {name: op for name, op in named if name is not None}
        return self._tables[owner]

    def lookup(self, user: Operation, reference: SymbolRefAttr | str) -> Operation | None:
        """Resolves `reference` in the nearest table that is `user` or is around it."""
        path = [reference] if isinstance(reference, str) else [reference.root, *reference.nested]
        found: Operation | None
        found = user if isinstance(user, SymbolTable) else user.enclosing(SymbolTable)
        for name in path:
            found = self.table(found).get(name) if isinstance(found, SymbolTable) else None
        return found

    def add(self, owner: SymbolTable, symbol: Symbol, before: Operation | None = None) -> None:
        """Inserts `symbol`, appending `_0`, `_1`, ... to its name if that is taken."""
        table, stem, suffix = self.table(owner), symbol.sym_name, 0
        while symbol.sym_name in table:
            symbol.sym_name, suffix = f"{stem}_{suffix}", suffix + 1
        table[symbol.sym_name] = owner.regions[0].entry.insert(symbol, before)

"""The passes that hide symbols, and erase the hidden ones that nothing needs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Annotated

from pyopt.ir import Operation, StringAttr, Symbols, SymbolTable, symbol_name, symbol_references
from pyopt.ir.nesting import nested_ops
from pyopt.passes.options import CompileOptions
from pyopt.passes.registry import register_pass


@register_pass("symbol-dce")
def symbol_dce(root: Operation, options: CompileOptions) -> None:
    """Erase the private functions and globals that nothing public reaches."""
    for op in unreachable_symbols(root):
        op.erase()


@register_pass("symbol-privatize")
def privatize_symbols(
    root: Operation,
    options: CompileOptions,
    *,
    exclude: Annotated[tuple[str, ...], "the names that stay as they are"] = (),
) -> None:
    """Make the symbols of a module private."""
    for op in nested_ops(root):
        if symbol_name(op) not in (None, *exclude):
            op.attributes["sym_visibility"] = StringAttr("private")


def unreachable_symbols(
    root: Operation, among: Callable[[Operation], bool] = lambda op: True
) -> list[Operation]:
    """The outermost symbols in `root` that are hidden from outside and that nothing live names."""
    symbols, live, pending = Symbols(), {root}, [root]
    candidates = []
    while pending:
        op = pending.pop()
        reached = list(_referenced(op, symbols))
        for nested in nested_ops(op):
            if isinstance(op, SymbolTable) and _is_discardable(nested, root) and among(nested):
                candidates.append(nested)
            else:
                reached.append(nested)
        pending += [found for found in dict.fromkeys(reached) if found not in live]
        live.update(reached)
    return [op for op in candidates if op not in live]


def _referenced(op: Operation, symbols: Symbols) -> Iterator[Operation]:
    for reference in symbol_references(op):
        for scope in (op, op.parent_op or op):  # a table's own attributes look outside it
            if (target := symbols.lookup(scope, reference)) is not None:
                yield target
                yield from filter(symbol_name, target.ancestors())


def _is_discardable(op: Operation, root: Operation) -> bool:
    if symbol_name(op) is None or not op.is_unused:
        return False
    visibility = op.attributes.get("sym_visibility")
    if visibility is StringAttr("private") or (
        visibility is StringAttr("nested") and not root.parent
    ):
        return True
    # Nothing outside can see into a private table.
    owner = op.parent_op
    return owner is not None and owner is not root and _is_discardable(owner, root)

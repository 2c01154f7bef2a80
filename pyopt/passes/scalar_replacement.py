"""Replaces loads by the values that are known to be in memory, and drops the stores left idle."""

from __future__ import annotations

from typing import Any

from pyopt.analysis.memory.aliasing import Aliases
from pyopt.analysis.memory.cells import Cells, CellTable
from pyopt.dialects import affine, memref
from pyopt.ir import (
    ANY_MEMREF,
    FREE,
    READ,
    WRITE,
    Block,
    EffectKind,
    IsolatedFromAbove,
    LoadLike,
    NoEffect,
    Operation,
    RecursiveEffects,
    StoreLike,
    Value,
    ViewLike,
    is_trivially_dead,
)
from pyopt.ir.declarations.structured import SelectsRegion
from pyopt.passes.options import CompileOptions
from pyopt.passes.registry import register_pass


@register_pass("affine-scalrep")
def affine_scalrep(root: Operation, options: CompileOptions) -> None:
    """Forward stores to loads, and erase repeated loads, dead stores and unread local buffers."""
    forwarder = _Forwarder()
    forwarder.visit_regions(root, CellTable(forwarder.aliases))
    for op in reversed(root.walk()):  # a buffer may be read only to fill a later one
        if isinstance(op, memref.AllocLikeOp):
            _erase_if_unread(op)


class _Forwarder:
    def __init__(self) -> None:
        self.aliases = Aliases()
        self._cells = Cells()

    def visit_regions(self, op: Operation, contents: CellTable[Value]) -> None:
        """Updates `contents`, which is what memory holds before `op`, to what it holds after."""
        runs_once = isinstance(op, SelectsRegion) and all(len(r.blocks) <= 1 for r in op.regions)
        sees_contents = isinstance(op, RecursiveEffects) and not isinstance(op, IsolatedFromAbove)
        if not runs_once:
            self._forget(contents, op, WRITE, FREE)
        for block in (block for region in op.regions for block in region.blocks):
            self._visit_block(block, contents.copy() if sees_contents else CellTable(self.aliases))
        if runs_once:
            self._forget(contents, op, WRITE, FREE)

    def _visit_block(self, block: Block, contents: CellTable[Value]) -> None:
        unread: CellTable[StoreLike] = CellTable(self.aliases)
        for op in block.ops:
            if isinstance(op, LoadLike) and _is_plain_data(op.result):
                self._visit_load(op, contents, unread)
            elif isinstance(op, StoreLike) and _is_plain_data(op.stored_value):
                self._visit_store(op, contents, unread)
            elif op.regions:
                self.visit_regions(op, contents)
                self._forget(unread, op, READ, FREE)
            elif not isinstance(op, NoEffect):
                self._forget(contents, op, WRITE, FREE)
                self._forget(unread, op, READ, FREE)

    def _visit_load(
        self, op: LoadLike, contents: CellTable[Value], unread: CellTable[StoreLike]
    ) -> None:
        cell = self._cells.of(op)
        known = contents.get(cell)
        if known is None or _would_be_misused(known, op.result):
            contents.set(cell, op.result)
            unread.forget_overlapping(cell)
        else:
            op.result.replace_uses_with(known)
            op.erase()

    def _visit_store(
        self, op: StoreLike, contents: CellTable[Value], unread: CellTable[StoreLike]
    ) -> None:
        cell = self._cells.of(op)
        if contents.get(cell) is op.stored_value:
            op.erase()
            return
        if (overwritten := unread.get(cell)) is not None:
            overwritten.erase()
        unread.set(cell, op)
        contents.forget_overlapping(cell)
        contents.set(cell, op.stored_value)

    def _forget(self, table: CellTable[Any], op: Operation, *kinds: EffectKind) -> None:
        """Drops the facts about all memory on which `op` may have one of these effects."""
        if table.is_empty:
            return
        for nested in op.walk():
            for effect in (effect for effect in nested.effects() if effect.kind in kinds):
                if isinstance(nested, LoadLike | StoreLike):
                    table.forget_overlapping(self._cells.of(nested))
                else:
                    table.forget_affected(effect)


def _is_plain_data(value: Value) -> bool:
    """Forwarding a memref would change what aliases what, under the feet of the analysis."""
    return not isinstance(value.type, ANY_MEMREF)


def _would_be_misused(known: Value, loaded: Value) -> bool:
    """Whether a loop counter may end up as a symbol, which a loaded index is allowed to be."""
    feeds_map = any(
        isinstance(user, affine.ApplyOp) and user.map.num_symbols for user in loaded.users
    )
    return feeds_map and affine.is_valid_dim(known) and not affine.is_valid_symbol(known)


def _erase_if_unread(allocation: Operation) -> None:
    doomed = [allocation]
    for op in doomed:  # grows by each view, and by the ops that write or free one
        for view in op.results:
            for user, position in view.uses():
                is_write = isinstance(user, StoreLike) and position > 0
                is_view = isinstance(user, ViewLike) and isinstance(user, NoEffect)
                if not (is_write or is_view or isinstance(user, memref.DeallocOp)):
                    return
                if is_view and (position > 0 or len(user.results) > 1):
                    return
                doomed.append(user)
    for op in reversed(doomed):
        _erase_with_operands(op)


def _erase_with_operands(op: Operation) -> None:
    """Also erases what only `op` used, since a load may be all that keeps another buffer."""
    pending = [op]
    while pending:
        if (op := pending.pop()).parent is not None:
            sources = [value.defining_op for value in op.operands]
            op.erase()
            pending += (source for source in sources if source and is_trivially_dead(source))

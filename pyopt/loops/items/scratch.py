"""Tells whether items that share a buffer could as well have one each."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, cmp_to_key
from itertools import takewhile
from typing import NamedTuple

from pyopt.analysis.memory.footprints import Footprints, MemoryEffect
from pyopt.dialects import memref
from pyopt.ir import (
    READ,
    WRITE,
    Block,
    LoadLike,
    LoopLike,
    MemRefType,
    Operation,
    StoreLike,
    TypedAttr,
    Value,
    constant_value,
    stores,
)


class Scratch(NamedTuple):
    filling: TypedAttr | None = None  # what each item finds in every element, and leaves there


def is_plain_allocation(buffer: Value) -> bool:
    """Whether it is made here, and has no views and no other ways to its elements."""
    type_ = buffer.type_as(MemRefType)
    plain_users = (LoadLike, StoreLike, memref.DeallocOp, memref.DimOp)
    return (
        isinstance(buffer.defining_op, memref.AllocLikeOp)
        and (type_.layout, type_.memory_space) == (None, None)
        and all(isinstance(user, plain_users) for user in buffer.users)
        and not any(stores(user, buffer) for user in buffer.users)
    )


def as_scratch(buffer: Value, loop: LoopLike) -> Scratch | None:
    """If nothing that an item stores in `buffer` is ever read outside of that item."""
    if not is_plain_allocation(buffer):
        return None
    if loop.defines_inside(buffer):
        return Scratch()
    uses = _Uses(buffer)
    if all(uses.is_written_first(read, loop) for read in uses.reads):
        return Scratch()
    return Scratch(filling) if (filling := uses.constant_around(loop)) else None


def _in_text_order(first: Operation, second: Operation) -> int:
    """A comparison that walks no block, which may be far longer than the list of uses."""
    for mine in (first, *first.ancestors()):
        if (theirs := mine.block.ancestor_of(second)) is mine:
            break  # they are in different regions of one op
        if theirs is not None:
            return -1 if mine.is_before(theirs) else 1
    return -1 if mine.regions[0].entry.ancestor_of(first) else 1


class _Uses:
    def __init__(self, buffer: Value) -> None:
        self._buffer = buffer
        self._footprints = cache(Footprints)
        ops = (op for op in buffer.users if isinstance(op, LoadLike | StoreLike))
        self._all = [
            MemoryEffect(op, READ if isinstance(op, LoadLike) else WRITE, buffer, order)
            for order, op in enumerate(sorted(ops, key=cmp_to_key(_in_text_order)))
        ]
        self.reads = [use for use in self._all if use.kind is READ]
        self._writes = [use for use in self._all if use.kind is WRITE]

    def _scopes(self, use: MemoryEffect, loop: LoopLike) -> list[Block]:
        """The blocks around `use`, innermost first, that run at most one item of `loop`."""
        around = (op.block for op in (use.op, *use.op.ancestors()))
        return list(
            takewhile(lambda b: b is not self._buffer.block and not b.ancestor_of(loop), around)
        )

    def _known(self, use: MemoryEffect, scope: Block) -> MemoryEffect:
        """An access at unknown subscripts is taken for one to the whole buffer."""
        is_affine = self._footprints(scope).is_affine(use)
        return use if is_affine else use._replace(op=use.op.block.terminator)

    def is_written_first(self, read: MemoryEffect, loop: LoopLike) -> bool:
        return any(
            self._footprints(scope).is_covered(self._known(read, scope), writes)
            for scope in self._scopes(read, loop)
            if (writes := _within(scope, self._writes))
        )

    def constant_around(self, loop: LoopLike) -> TypedAttr | None:
        """The number that fills the buffer before each item and after it."""
        inside = _within(loop.body, self._writes)
        fills = [write for write in self._writes if write not in inside]
        numbers = {_stored_number(write) for write in fills}
        if len(numbers) != 1 or (number := numbers.pop()) is None:
            return None
        whole = inside[0]._replace(op=loop)
        if not self._footprints(self._buffer.block).is_covered(whole, fills):
            return None
        resets = [write for write in inside if _stored_number(write) is number]
        is_restored = all(
            any(
                self._footprints(scope).is_overwritten(self._known(write, scope), later)
                for scope in self._scopes(write, loop)
                if (later := _within(scope, resets))
            )
            for write in inside
            if write not in resets
        )
        return number if is_restored else None


def _within(scope: Block, uses: Sequence[MemoryEffect]) -> list[MemoryEffect]:
    return [use for use in uses if scope.ancestor_of(use.op)]


def _stored_number(write: MemoryEffect) -> TypedAttr | None:
    number = constant_value(write.op.operands[0])
    return number if isinstance(number, TypedAttr) else None

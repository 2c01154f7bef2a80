"""What the primal code does to memory, as far as the reverse sweep depends on it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache, cached_property

from pyopt.analysis.memory.alias_table import AliasTable
from pyopt.analysis.memory.aliasing import Aliases, underlying
from pyopt.analysis.memory.footprints import Footprints, MemoryEffect
from pyopt.autodiff.analysis.callees import Callees, is_hint, is_output
from pyopt.autodiff.analysis.rivals import Rivals
from pyopt.autodiff.marks import is_inactive
from pyopt.dialects import affine, func, memref
from pyopt.dialects import complex as cx
from pyopt.dialects.enzyme.checkpointing import CHECKPOINTING
from pyopt.ir import (
    ALLOCATE,
    READ,
    WRITE,
    Block,
    LoadLike,
    LoopLike,
    Operation,
    StoreLike,
    Value,
    ViewLike,
    stores,
)
from pyopt.ir.nesting import path_to


class PrimalMemory:
    """The accesses of `ops`, which stand in `root`. Ops that are added later are not seen.

    With `outlives`, any memory may change between the end of `ops` and their reverse.
    """

    def __init__(
        self, root: Block, ops: Iterable[Operation], callees: Callees, outlives: bool = False
    ) -> None:
        self.root = root
        self.outlives = outlives
        self.around: PrimalMemory | None = None  # sees these same ops, and those outside the root
        self.lasting: Collection[Value] = ()  # arguments that the caller promises do not change
        self.aliases = Aliases()
        self.accesses: list[MemoryEffect] = []
        self.elided: dict[Operation, None] = {}
        self._callees = callees
        # As they stand now, since each may come to call a derivative.
        self._calls: dict[Operation, tuple[func.FuncOp, Sequence[Value | None]]] = {}
        self._of: dict[Operation, list[MemoryEffect]] = {}
        for order, op in enumerate(nested for top in ops for nested in top.walk()):
            if is_output(op) or is_hint(op):
                continue
            if isinstance(op, func.CallOp):
                self._calls[op] = callees.callee(op), op.operands
            for kind, value in callees.effects(op) if isinstance(op, func.CallOp) else op.effects():
                if kind is not ALLOCATE:
                    self.accesses.append(access := MemoryEffect(op, kind, value, order))
                    for owner in (op, *path_to(op.block, root)):
                        self._of.setdefault(owner, []).append(access)
        self._footprints = Footprints(root)
        self._is_overwritten = cache(lambda access: any(self.later_writes(access)))
        self.is_scratch = cache(self._is_scratch)
        self.is_live_in = cache(self._is_live_in)

    def under(self, op: Operation) -> Sequence[MemoryEffect]:
        """The accesses of `op` and of the ops in it."""
        return self._of.get(op, ())

    def _span(self, op: Operation) -> range:
        """Where its accesses stand in the text."""
        accesses = self.under(op)
        return range(accesses[0].order, accesses[-1].order + 1) if accesses else range(0)

    def may_alias(self, a: Value | None, b: Value | None) -> bool:
        return self.aliases.may_share(a, b)

    @cached_property
    def _writes(self) -> Rivals:
        changes = (a for a in self.accesses if a.kind is not READ and a.op not in self.elided)
        return Rivals(changes, self._footprints, self.aliases)

    @cached_property
    def _reads(self) -> AliasTable[MemoryEffect]:
        table = AliasTable[MemoryEffect](self.aliases)
        for access in self.accesses:
            if access.kind is READ:
                table.add(access.memref, access)
        return table

    def _last_write(self, order: int, buffer: Value) -> int:
        return -1 if self.aliases.is_constant(buffer) else self._writes.last_before(order, buffer)

    def _start_of_nest(self, access: MemoryEffect) -> int:
        """Nothing that stands before this place can run after `access`."""
        around = map(self._span, path_to(access.op.block, self.root))
        return next((span.start for span in around if span), access.order)

    def later_writes(
        self, access: MemoryEffect, outside: Operation | None = None
    ) -> Iterator[MemoryEffect]:
        """For each memref and kind, one that may change an element after `access` touches it."""
        if access.memref is not None and self.aliases.is_constant(access.memref):
            return iter(())
        skipped = self._span(outside) if outside else range(0)
        return self._writes.following(access, self._start_of_nest(access), skipped)

    def dies_early(self, buffer: Value) -> bool:
        """Whether its memory may be gone before the reverse sweep, though nothing here frees it."""
        if self.aliases.is_constant(buffer) or self._is_lasting(buffer):
            return False
        roots = self.aliases.roots(buffer)
        stack = [op for root in roots if (op := root.defined_by(memref.AllocaOp))]
        return self.outlives or any(path_to(op.block, self.root) for op in stack)

    def survives(self, op: Operation, buffer: Value) -> bool:
        """Whether what `op` read from `buffer`, or stored in it, is still there in the reverse."""
        own = [access for access in self.under(op) if access.memref is buffer]
        if not own or op in self.elided or self.dies_early(buffer):
            return False
        return self._is_lasting(buffer) or not any(map(self._is_overwritten, own))

    def _is_lasting(self, buffer: Value) -> bool:
        return all(root in self.lasting for root in self.aliases.roots(buffer))

    def is_never_written(self, buffer: Value) -> bool:
        return not self.accesses or self._last_write(self.accesses[-1].order + 1, buffer) < 0

    def writes_in(self, op: Operation, buffer: Value) -> list[MemoryEffect]:
        """The accesses in `op` that may change or free `buffer`."""
        span = self._span(op)
        if self._last_write(span.stop, buffer) < span.start:
            return []
        changes = (a for a in self.under(op) if a.kind is not READ and a.op not in self.elided)
        return [access for access in changes if self.may_alias(access.memref, buffer)]

    def unchanged_since(self, anchor: Operation, buffer: Value) -> Operation:
        """The earliest op with accesses in the block of `anchor` that finds `buffer` as it does."""
        op, written = anchor.prev, self._last_write(self._span(anchor).start, buffer)
        while op and op is not buffer.defining_op:
            if accesses := self._of.get(op):
                if accesses[0].order <= written:
                    break
                anchor = op
            op = op.prev
        return anchor

    def interfere(self, a: Operation, b: Operation) -> bool:
        """Whether the order of two ops may matter to memory."""
        first, second = ({(x.memref, x.kind is READ) for x in self.under(op)} for op in (a, b))
        return any(
            self.may_alias(x, y)
            for x, x_reads in first
            for y, y_reads in second
            if not (x_reads and y_reads)
        )

    def _is_live_in(self, loop: LoopLike, buffer: Value) -> bool:
        """Whether an iteration may read from `buffer` what it has not stored there itself."""
        touching = [a for a in self.under(loop) if self.may_alias(a.memref, buffer)]
        stores = [access for access in touching if isinstance(access.op, StoreLike)]
        rivals = Rivals(stores, Footprints(loop.body), self.aliases)
        fills = [access for access in touching if access.kind is WRITE and self._fills(access)]
        return not all(
            any(_is_filled_by(read, fill) for fill in fills) or rivals.cover(read)
            for read in touching
            if read.kind is READ
        )

    def _fills(self, write: MemoryEffect) -> bool:
        """Whether it is a call that stores to all of a buffer, and reads none of it before."""
        if write.op not in self._calls:
            return False
        callee, operands = self._calls[write.op]
        if operands.count(write.memref) != 1 or len(callee.body.blocks) != 1:
            return False
        entry, argument = callee.body.entry, callee.arguments[operands.index(write.memref)]
        inner = PrimalMemory(entry, entry.ops, self._callees)
        own = [
            a for a in inner.accesses if not a.memref or argument in inner.aliases.roots(a.memref)
        ]
        stores = (access for access in own if isinstance(access.op, StoreLike))
        whole = MemoryEffect(entry.terminator, READ, argument, len(callee.walk()))
        reads = (access for access in (*own, whole) if access.kind is READ)
        return all(map(Rivals(stores, inner._footprints, inner.aliases).cover, reads))

    def _is_scratch(self, loop: LoopLike, buffer: Value) -> bool:
        """Whether no value in `buffer` passes into or out of an iteration."""
        buffer = underlying(buffer)
        if not buffer.defined_by(memref.AllocLikeOp):
            return False
        if buffer.block is not self.root and not path_to(buffer.block, self.root):
            return self.around is not None and self.around.is_scratch(loop, buffer)
        if self.aliases.escapes(buffer) and not self._is_only_lent(buffer):
            return False
        reads = (a for view in self._reads.aliases_of(buffer) for a in self._reads.items[view])
        return all(loop.contains(read.op) for read in reads) and not self.is_live_in(loop, buffer)

    def _is_only_lent(self, buffer: Value) -> bool:
        """Whether it goes nowhere but to calls whose accesses to it are known."""
        return all(
            isinstance(user, ViewLike | memref.DimOp | memref.DeallocOp)
            or any(access.op is user and access.memref is view for access in self.under(user))
            for view in self.aliases.views(buffer)
            for user in view.users
        )

    def meetings_across(
        self, loop: Operation, firsts: Sequence[MemoryEffect], seconds: Sequence[MemoryEffect]
    ) -> Iterator[tuple[MemoryEffect, MemoryEffect]]:
        """Pairs through which different iterations of `loop` may touch one element."""
        is_private = cache(lambda buffer: buffer is not None and self.is_private(loop, buffer))
        shared = [access for access in firsts if not is_private(access.memref)]
        rivals = Rivals(seconds, Footprints(loop.block), self.aliases)
        return rivals.meeting_across(shared, loop, only_later=firsts is seconds)

    def is_private(self, loop: Operation, buffer: Value) -> bool:
        """Whether each iteration allocates `buffer` anew, and hands it to no other."""
        roots = self.aliases.roots(buffer)
        if not all(r.defined_by(memref.AllocLikeOp) and loop.defines_inside(r) for r in roots):
            return False
        views = [view for root in roots for view in self.aliases.views(root)]
        is_stored = any(stores(user, view) for view in views for user in view.users)
        return not is_stored and not any(view.defining_op is loop for view in views)

    def elide_unread_stores(self) -> None:
        """For code that runs only to be reversed: notes the stores that it need not make."""
        reads = Rivals((a for a in self.accesses if a.kind is READ), self._footprints, self.aliases)
        for access in self.accesses:
            op, around = access.op, path_to(access.op.block, self.root)
            if not isinstance(op, StoreLike) or any(CHECKPOINTING in o.attributes for o in around):
                continue
            if not any(reads.following(access, self._start_of_nest(access))):
                self.elided[op] = None


def _is_filled_by(read: MemoryEffect, fill: MemoryEffect) -> bool:
    """Whether that call is sure to have stored to all of the buffer by then."""
    if read.op is fill.op:
        return read.memref is fill.memref
    is_same = read.memref is not None and underlying(read.memref) is fill.memref
    return is_same and fill.order < read.order and fill.op.block.ancestor_of(read.op) is not None


def summed_load(store: Operation, aliases: Aliases) -> LoadLike | None:
    """The load in `m[i] = m[i] + x` or `m[i] = m[i] - x`, if that is all it is used for."""
    if not isinstance(store, affine.StoreOp | memref.StoreOp):
        return None
    sum_ = store.value.defining_op
    if not isinstance(sum_, (*cx.ADDITIONS, *cx.SUBTRACTIONS)) or not store.value.has_one_use:
        return None
    terms = sum_.operands if isinstance(sum_, cx.ADDITIONS) else (sum_.lhs,)
    loads = (term.defining_op for term in terms if term.has_one_use)
    replaced = (
        op for op in loads if op and not is_inactive(op) and _is_replaced(op, store, aliases)
    )
    return next((op for op in replaced if isinstance(op, LoadLike)), None)


def earlier_load(store: StoreLike, aliases: Aliases) -> Operation | None:
    """One in its block that reads what `store` replaces."""
    return next(
        (op for op in store.accessed_memref.users if _is_replaced(op, store, aliases)), None
    )


def _is_replaced(load: Operation, store: StoreLike, aliases: Aliases) -> bool:
    if not isinstance(load, LoadLike) or load.block is not store.block:
        return False
    if load.operands != store.operands[1:] or load.access[0] is not store.access[0]:
        return False
    op = load.next
    while op is not None and op is not store and not aliases.may_write(op, store.accessed_memref):
        op = op.next
    return op is store and load.result.type is store.stored_value.type

"""Keeps the versions of a buffer's elements once each, however often they are read."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import takewhile
from typing import NamedTuple

from pyopt.analysis.memory.aliasing import Origin, origin_of, underlying
from pyopt.analysis.memory.footprints import Footprints, MemoryEffect
from pyopt.autodiff.analysis.primal_memory import PrimalMemory
from pyopt.autodiff.tape.mirrors import Mirror
from pyopt.autodiff.tape.parts import BufferPart, part_for
from pyopt.dialects import affine, memref
from pyopt.ir import Block, Operation, ParallelLike, Value
from pyopt.ir.declarations.loops import is_counted
from pyopt.ir.declarations.structured import SelectsRegion
from pyopt.ir.nesting import path_to

Load = affine.LoadOp | memref.LoadOp
Store = affine.StoreOp | memref.StoreOp

# An access is compared with so many writes, and taken to meet any more.
_MOST_WRITES = 32


class Snapshot(NamedTuple):
    """The contents of a part of a buffer just before or after an op."""

    part: BufferPart
    op: Operation
    is_after: bool = False
    # The stores in `op` that the reverse undoes in the copy, each from a tape of what it replaced.
    undone: tuple[Store, ...] = ()

    @property
    def block(self) -> Block:
        return self.op.block


class Versions:
    """For the accesses in the blocks that `mirrors` has."""

    def __init__(self, memory: PrimalMemory, mirrors: Mapping[Block, Mirror]) -> None:
        self._memory, self._mirrors = memory, mirrors
        self._footprints = cache(Footprints)
        self._writes = cache(memory.writes_in)
        self._undoable = cache(self._undoable_stores)
        self.snapshots = cache(self._snapshots)

    def _snapshots(self, op: Load | Store) -> list[Snapshot]:
        """Those that hold every element as `op` read or stored it, the outermost first."""
        found, buffer = list[Snapshot](), op.memref
        sides = [True] if isinstance(op, Store) else [False, True]
        for loop in self._loops_around(op):
            (access,) = self._memory.under(op)
            sides = [side for side in sides if not self._may_differ(access, loop, side)]
            if (part := part_for([op], loop)) is None:
                continue
            if not self._writes(loop, buffer):
                found.insert(0, Snapshot(part, self._memory.unchanged_since(loop, buffer)))
            else:
                found[:0] = (self._after(loop, part) if s else Snapshot(part, loop) for s in sides)
        return found

    def rewound(self, load: Load) -> Snapshot | None:
        """A copy that goes back in time with the reverse, which takes a value for each store."""
        for loop in reversed(self._loops_around(load)):
            stores = self._undoable(loop, load.memref)
            if stores and (part := part_for([load, *stores], loop)):
                (access,) = self._memory.under(load)
                if self._sees_rewinding(access, loop):
                    return Snapshot(part, loop, is_after=True, undone=stores)
        return None

    def _loops_around(self, op: Load | Store) -> list[Operation]:
        """Those around which its buffer can be copied, the innermost first."""
        buffer, memory = op.memref, self._memory
        if not op.access[0].results or not memory.under(op) or op in memory.elided:
            return []
        around: Iterator[Operation] = reversed(path_to(op.block, memory.root))
        if not _is_sure_to_exist(buffer):
            around = takewhile(is_counted, around)
        loops = (o for o in around if not isinstance(o, SelectsRegion | memref.AllocaScopeOp))
        return [o for o in loops if not o.defines_inside(buffer) and not _may_race(o, buffer)]

    def _may_differ(self, access: MemoryEffect, loop: Operation, is_after: bool) -> bool:
        """Whether a write may come between `access` and that end of `loop`."""
        writes, footprints = self._writes(loop, access.memref), self._footprints(loop.block)
        pairs = ((access, write) if is_after else (write, access) for write in writes)
        return len(writes) > _MOST_WRITES or any(footprints.may_follow(*pair) for pair in pairs)

    def _after(self, loop: Operation, part: BufferPart) -> Snapshot:
        """Spelled as the next reader would spell it, so that both share it."""
        op = loop.next if loop.block is not self._memory.root else None
        while op is not None and not self._memory.under(op):
            op = op.next
        return Snapshot(part, op) if op else Snapshot(part, loop, is_after=True)

    def _undoable_stores(self, loop: Operation, buffer: Value) -> tuple[Store, ...]:
        """All that write to `buffer` in `loop`, if the reverse meets them in a fit order."""
        writes = self._writes(loop, buffer)
        stores = tuple(w.op for w in writes if isinstance(w.op, Store) and w.memref is buffer)
        is_few = len(writes) == len(stores) <= _MOST_WRITES
        if not is_few or any(op.block not in self._mirrors for op in stores):
            return ()
        return () if self._meet_out_of_order(writes, loop) else stores

    def _sees_rewinding(self, load: MemoryEffect, loop: Operation) -> bool:
        """Whether its element is right throughout the mirror of its block, which may read it."""
        block = load.op.block
        near = self._writes(block.parent_op, load.memref)
        footprints = self._footprints(block)
        return not self._meet_out_of_order([load], loop) and not any(
            len(near) > _MOST_WRITES
            or footprints.may_follow(load, write)
            or footprints.may_follow(write, load)
            for write in near
            if block.ancestor_of(write.op)
        )

    def _meet_out_of_order(self, accesses: Sequence[MemoryEffect], loop: Operation) -> bool:
        """Whether one meets a write across the iterations of a loop whose mirror runs forwards."""
        paths = (path_to(access.op.block, loop.block) for access in accesses)
        for inner in dict.fromkeys(op for path in paths for op in path):
            if any(self._runs_forwards(inner)):
                own = [access for access in accesses if inner.contains(access.op)]
                writes = self._writes(inner, accesses[0].memref)
                if any(self._memory.meetings_across(inner, own, writes)):
                    return True
        return False

    def _runs_forwards(self, op: Operation) -> Iterator[bool]:
        blocks = (block for region in op.regions for block in region.blocks)
        return (self._mirrors[block].runs_forwards for block in blocks if block in self._mirrors)


def _is_sure_to_exist(buffer: Value) -> bool:
    """Whether it may be copied outside a branch, which could be there to keep from a bad view."""
    frees = (user for user in buffer.users if isinstance(user, memref.DeallocOp))
    return origin_of(buffer) is not Origin.UNKNOWN and all(op.block is buffer.block for op in frees)


def _may_race(anchor: Operation, buffer: Value) -> bool:
    """Whether another thread may write parts of `buffer` while it is copied."""
    around = path_to(anchor.block, underlying(buffer).block)
    return any(isinstance(op, ParallelLike) for op in around)

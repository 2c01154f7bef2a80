"""The part of a buffer that a loop works on, such as one row for each item of a batch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyopt.analysis.index import Index, apply_map, axes_of
from pyopt.build.accesses import load
from pyopt.build.control import for_each, if_then
from pyopt.build.indices import compare
from pyopt.build.values import typed_sizes
from pyopt.dialects import scf
from pyopt.ir import Builder, IndexedAccess, LoopLike, MemRefType, Operation, Value
from pyopt.ir.declarations.loops import is_counted
from pyopt.ir.nesting import path_to


class BufferPart(NamedTuple):
    buffer: Value
    fixed: tuple[Index | None, ...]  # the subscript of each dimension, or None for all of it

    @property
    def type(self) -> MemRefType:
        whole = self.buffer.type_as(MemRefType)
        sizes = (size for size, at in zip(whole.shape, self.fixed, strict=True) if at is None)
        return MemRefType(tuple(sizes), whole.element)

    def load_all(self, b: Builder) -> tuple[Value, dict[int, Value]]:
        """Gives the element that a new nest loads, and the counter of each open dimension."""
        sizes, open_ = (
            typed_sizes(self.buffer),
            [d for d, at in enumerate(self.fixed) if at is None],
        )
        for at, size in zip(self.fixed, sizes, strict=True):
            if at is not None:  # the loop may have a reason not to touch it
                b = if_then(b, compare(b, "ult", at, size))
        nest = for_each(b, [sizes[dim] for dim in open_])
        counters = dict(zip(open_, nest.counters, strict=True))
        subscripts = (counters[dim] if at is None else at for dim, at in enumerate(self.fixed))
        return load(nest.b, self.buffer, *subscripts), counters


def part_for(accesses: Sequence[IndexedAccess], loop: Operation) -> BufferPart | None:
    """None if it is a window that moves with the loops around, in a buffer of any size."""
    buffer, fixed = accesses[0].accessed_memref, list[Index | None]()
    around = path_to(loop.block, buffer.block)
    outermost = next((op for op in around if isinstance(op, LoopLike | scf.WhileOp)), None)

    def moves(index: Index) -> bool:
        values = (value for value in index.values if not loop.defines_inside(value))
        return outermost is not None and any(map(outermost.defines_inside, values))

    inner = {op for access in accesses for op in path_to(access.block, loop.block)}
    axes = (axis for op in inner if is_counted(op) for axis in axes_of(op))
    sliding = {axis.counter for axis in axes if moves(axis.first) and moves(axis.end)}
    columns = zip(*(apply_map(*access.access) for access in accesses), strict=True)
    for size, column in zip(buffer.type_as(MemRefType).shape, map(set, columns), strict=True):
        is_moving = any(moves(at) or not sliding.isdisjoint(at.values) for at in column)
        (first, *others) = column
        is_fixed = is_moving and not others and all(_precedes(v, loop) for v in first.values)
        if is_moving and not is_fixed and size is None:
            return None
        fixed.append(first if is_fixed else None)
    return BufferPart(buffer, tuple(fixed)) if any(at is None for at in fixed) else None


def _precedes(value: Value, loop: Operation) -> bool:
    """Whether it is at hand anywhere in the block of `loop`, as a snapshot may be taken earlier."""
    is_in_block = value.block is loop.block and value.defining_op is not None
    return not is_in_block and not loop.defines_inside(value)

"""The stack that holds the frames of calls, in chunks that double and never move."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyopt.analysis.index import Index, maximum
from pyopt.autodiff.marks import ON_STACK
from pyopt.build.accesses import load, store
from pyopt.build.buffers import allocate
from pyopt.build.control import for_each, if_else
from pyopt.build.indices import emit_value
from pyopt.build.scalars import Scalar
from pyopt.dialects import memref
from pyopt.ir import INDEX, UNIT, Builder, IntegerType, MemRefType, Value

ALIGNMENT = 64
_CHUNK = MemRefType((None,), IntegerType(8))
_MOST_CHUNKS = 48  # more than there is memory for
_FIRST_CHUNK = 1024  # bytes


class Stack(NamedTuple):
    """It only grows, since a reverse need not take the calls in the opposite order."""

    chunks: Value
    top: Value  # the number of chunks, and the room that is left in the last

    @classmethod
    def allocate(cls, b: Builder) -> Stack:
        stack = cls(allocate(b, [_MOST_CHUNKS], _CHUNK), allocate(b, [2], INDEX))
        stack._set_top(b, [emit_value(b, 0)] * 2)
        return stack

    def push(self, b: Builder, size: Index, alignment: int) -> Value:
        """Gives the address of so many bytes: their offset and their chunk's number in one."""
        count, room = (Scalar(b, load(b, self.top, field)) for field in range(2))
        size = maximum(size, 1)
        offset = (room - Scalar(b, emit_value(b, size))) & -alignment

        def add_chunk(b: Builder) -> list[Value]:
            number, least = Scalar(b, count.value), Scalar(b, emit_value(b, size))
            length = least.maximum(_FIRST_CHUNK << number)
            chunk = b.value(memref.AllocOp(_CHUNK, [length.value], alignment=ALIGNMENT))
            store(b, chunk, self.chunks, number.value)
            return [(number + 1).value, ((length - least) & -alignment).value]

        top = if_else(b, (offset < 0).value, add_chunk, [count.value, offset.value])
        self._set_top(b, top)
        return ((Scalar(b, top[1]) << 6) | (Scalar(b, top[0]) - 1)).value

    def view(
        self,
        b: Builder,
        address: Value,
        offset: int,
        type_: MemRefType,
        sizes: Sequence[Value] = (),
    ) -> Value:
        both = Scalar(b, address)
        chunk = load(b, self.chunks, (both & 63).value)
        view = b.insert(memref.ViewOp(chunk, ((both >> 6) + offset).value, type_, sizes))
        view.attributes[ON_STACK] = UNIT
        return view.result

    def free(self, b: Builder) -> None:
        each = for_each(b, [load(b, self.top, 0)])
        each.b.insert(memref.DeallocOp(load(each.b, self.chunks, each.counter)))
        for buffer in self:
            b.insert(memref.DeallocOp(buffer))

    def _set_top(self, b: Builder, fields: Sequence[Value]) -> None:
        for number, value in enumerate(fields):
            store(b, value, self.top, number)


STACK_TYPES = (MemRefType((_MOST_CHUNKS,), _CHUNK), MemRefType((2,), INDEX))

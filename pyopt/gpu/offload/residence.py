"""Keeps the arrays and scalars of a nest on the device for as long as the nest runs."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TypeVar

from pyopt.analysis.index import ZERO, Index, Variable, maximum
from pyopt.analysis.memory.aliasing import underlying
from pyopt.build.buffers import allocate, copy_of
from pyopt.build.scalars import Natural
from pyopt.dialects import arith, gpu, memref
from pyopt.dialects.arrays import sizes_of
from pyopt.dialects.memref.layouts import has_identity_layout
from pyopt.ir import (
    I8,
    INDEX,
    Builder,
    MemRefType,
    Mixed,
    Type,
    Value,
    as_static,
    split_mixed,
    static_product,
)
from pyopt.loops.codegen.values import Values
from pyopt.loops.ir import Access, Array, Node, Rewrite, Statement

AsyncT = TypeVar("AsyncT", bound=gpu.AsyncOp)

_MOST_PRIVATE_BYTES = 1024


def symbol_for(value: Value) -> Index:
    return Index.of(Variable(value.name or "position", "symbol", value))


class Residence:
    """All its ops form one chain of tokens, so the host waits only where it needs a value."""

    def __init__(self, b: Builder) -> None:
        self.token = b.value(gpu.WaitOp(is_async=True))
        self._places: dict[Array, tuple[Array, Sequence[Index], Sequence[Index]]] = {}
        self._buffers: list[Value] = []
        self._mirrors: dict[Array, tuple[Value, Value]] = {}  # on the device, and on the host

    def enqueue(self, b: Builder, op: AsyncT) -> AsyncT:
        """Inserts an op that waits for `token`."""
        self.token = b.insert(op).results[-1]
        return op

    def rewrite(self, bindings: Mapping[Variable, Index]) -> Rewrite:
        """From the nest's arrays to their places on the device."""
        return Rewrite(bindings, arrays=self._places)

    def move_in(self, b: Builder, arrays: Sequence[Array]) -> None:
        """Gives each a place, and copies those that have contents. Scalars share a few buffers."""
        scalars: dict[Type, list[Array]] = {}
        for array in arrays:
            if array.is_register:
                scalars.setdefault(array.element, []).append(array)
                continue
            sizes = sizes_of(b, array.source) if array.source else _sizes(b, array)
            self._buffers.append(buffer := self._allocate(b, sizes, array.element))
            self._places[array] = Array(array.name, array.element, array.shape, buffer), (), ()
            if array.source:
                self._mirrors[array] = buffer, (packed := _packed(b, array.source))
                self.enqueue(b, gpu.MemcpyOp(buffer, packed, self.token))
        for element, group in scalars.items():
            self._buffers.append(buffer := self._allocate(b, [len(group)], element))
            cells = Array("scalars", element, (Index.of(len(group)),), buffer)
            self._places |= {array: (cells, [Index.of(n)], ()) for n, array in enumerate(group)}

    def keep_in_place(self, arrays: Sequence[Array]) -> None:
        """For those that are on the device already."""
        self._places |= {array: (array, (), ()) for array in arrays}

    def fetch(self, b: Builder, scalar: Access) -> Value:
        """Waits for the device, and reads one of the nest's scalars."""
        cells, (position,), _ = self._places[scalar.array]
        assert cells.source is not None
        cell = b.value(memref.SubViewOp(cells.source, [position.constant], [1], dropped=[0]))
        slot = allocate(b, [], scalar.type)
        self.enqueue(b, gpu.MemcpyOp(slot, cell, self.token))
        b.insert(gpu.WaitOp([self.token]))
        value = b.value(memref.LoadOp(slot, []))
        b.insert(memref.DeallocOp(slot))
        return value

    def move_out(self, b: Builder, written: Collection[Array]) -> None:
        for array, (buffer, packed) in self._mirrors.items():
            if array in written:
                self.enqueue(b, gpu.MemcpyOp(packed, buffer, self.token))
        for buffer in self._buffers:
            self.enqueue(b, gpu.DeallocOp(underlying(buffer), self.token))
        b.insert(gpu.WaitOp([self.token]))
        for array, (_, packed) in self._mirrors.items():
            if array.source is not None and packed is not array.source:
                if array in written:
                    b.insert(memref.CopyOp(packed, array.source))
                b.insert(memref.DeallocOp(packed))

    @contextmanager
    def copies_for_threads(
        self, b: Builder, arrays: Sequence[Array], threads: Value
    ) -> Iterator[dict[Array, Array]]:
        """Each array with a last dimension for the thread, in which neighbors coalesce."""
        buffers = [self._allocate(b, [*_sizes(b, a), threads], a.element) for a in arrays]
        yield {
            array: Array(array.name, array.element, (*array.shape, symbol_for(threads)), buffer)
            for array, buffer in zip(arrays, buffers, strict=True)
        }
        for buffer in buffers:
            self.enqueue(b, gpu.DeallocOp(underlying(buffer), self.token))

    def _allocate(self, b: Builder, sizes: Sequence[Mixed], element: Type) -> Value:
        shape, dynamic = split_mixed(sizes)
        if element is INDEX:  # as bytes, which atomic updates can view as integers
            room = self._allocate(
                b, [as_static(Natural.product(b, [*sizes, INDEX.width // 8]).value)], I8
            )
            start, type_ = arith.index_value(b, 0), MemRefType(shape, INDEX)
            return b.value(memref.ViewOp(room, start, type_, dynamic))
        return self.enqueue(b, gpu.AllocOp(MemRefType(shape, element), dynamic, self.token)).memref


def _packed(b: Builder, buffer: Value) -> Value:
    """Contiguous, since the driver takes one call for each run of elements."""
    return buffer if has_identity_layout(buffer.type_as(MemRefType)) else copy_of(b, buffer)


def _sizes(b: Builder, array: Array) -> list[Mixed]:
    return [as_static(Values(b).index(maximum(size, ZERO))) for size in array.shape]


def large_locals(node: Node) -> list[Array]:
    """The arrays declared in `node` that are too large for a thread's own stack, or may be."""

    def is_large(array: Array) -> bool:
        count = static_product(tuple(size.static for size in array.shape))
        return count is None or count * array.element_bytes > _MOST_PRIVATE_BYTES

    return (
        []
        if isinstance(node, Statement)
        else list(dict.fromkeys(filter(is_large, node.all_locals)))
    )

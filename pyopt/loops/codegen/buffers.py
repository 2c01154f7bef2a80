"""Allocates the arrays that are a nest's own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pyopt.analysis.index import ONE, ZERO, Index, maximum
from pyopt.dialects import memref
from pyopt.ir import I8, MemRefType, Value, static_product
from pyopt.loops.codegen.values import Values
from pyopt.loops.ir import Array, Container, Node

_ALIGNMENT = 64
_MOST_BYTES_ON_THE_STACK = 4096


class Phase(NamedTuple):
    """Consecutive nodes, and the buffers that no other nodes use."""

    nodes: Sequence[Node]
    buffers: list[Array]


def phases_of(container: Container) -> Iterator[Phase]:
    """Cuts a body wherever no buffer is live. Those of threads are left to the threads."""
    of_threads = {a for o in container.inner_loops if o.is_threaded for a in o.all_locals}
    buffers = {array for array in container.all_locals if array.shape} - of_threads
    last_use = {array: place for place, node in enumerate(container.body) for array in node.arrays}
    start, live = 0, dict[Array, None]()
    for place, node in enumerate(container.body):
        live |= dict.fromkeys(array for array in node.arrays if array in buffers)
        if all(last_use[array] <= place for array in live):
            yield Phase(container.body[start : place + 1], list(live))
            start, live = place + 1, {}


def allocate(values: Values, arrays: Sequence[Array], buffers: dict[Array, Value]) -> Value | None:
    """Enters a memref for each array in `buffers`, and gives what is to be freed, if anything.

    They share one block of the heap. An allocator keeps one block for the next call, where it
    would return several to the system, and then fault each page in again.
    """
    builder, on_heap = values.builder, []
    for array in arrays:
        count = static_product(_type_of(array).shape)
        if count is not None and count * array.element_bytes <= _MOST_BYTES_ON_THE_STACK:
            buffers[array] = builder.value(memref.AllocaOp(_type_of(array), alignment=_ALIGNMENT))
        else:
            on_heap.append(array)
    if not on_heap:
        return None
    offsets = [ZERO]
    for array in on_heap:
        size = ONE * array.element_bytes
        for extent in _extents(array):
            size *= extent
        # An odd number of lines, so that arrays of one size do not compete for the same cache sets.
        offsets.append(offsets[-1] + size.ceildiv(2 * _ALIGNMENT) * (2 * _ALIGNMENT) + _ALIGNMENT)
    total = [values.index(offsets[-1])]
    block = builder.value(memref.AllocOp(MemRefType((None,), I8), total, alignment=_ALIGNMENT))
    for array, offset in zip(on_heap, offsets, strict=False):
        sizes = [values.index(extent) for extent in _extents(array) if extent.terms]
        view = memref.ViewOp(block, values.index(offset), _type_of(array), sizes)
        buffers[array] = builder.value(view)
    return block


def _extents(array: Array) -> list[Index]:
    return [maximum(size, ZERO) for size in array.shape]


def _type_of(array: Array) -> MemRefType:
    return MemRefType(tuple(extent.static for extent in _extents(array)), array.element)

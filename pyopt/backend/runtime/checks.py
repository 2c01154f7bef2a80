"""Tests of sizes and subscripts. Only `--sanitize` makes those that stand at each access."""

from __future__ import annotations

import math

from pyopt.analysis.memory.extents import reinterpreted_buffer
from pyopt.backend.llvm.code import Parts, Range
from pyopt.backend.llvm.types import size_of
from pyopt.backend.llvm.values import NULL, Val, constant, index
from pyopt.backend.runtime import quarantine
from pyopt.backend.runtime.faults import Fault, is_checked, require
from pyopt.backend.translation.translator import Translator
from pyopt.backend.translation.views import View, byte_count
from pyopt.ir import MemRefType, Operation, Type, Value, row_major_strides

_MOST_BYTES = 2.0**62


def check_index(t: Translator, op: Operation, position: Val, size: Val, dim: int) -> None:
    message = f"'{op.name}' index %lld is out of bounds for dimension {dim} of size %lld"
    require(t, op, t.compare("ult", position, size), message, position, size)


def check_access(t: Translator, op: Operation, view: View, indices: Parts, lanes: int = 1) -> None:
    """Of `lanes` elements in a row."""
    if t.options.sanitize:
        for dim, (position, size) in enumerate(zip(indices, view.sizes, strict=True)):
            check_index(t, op, position, size, dim)
        if lanes > 1:
            _check_distance(t, op, view, indices, index(lanes - 1))
        _check_elements(t, op, view, indices, index(0), lanes)


def check_lanes(
    t: Translator, op: Operation, view: View, indices: Parts, mask: Val, distances: Val
) -> None:
    """Of the elements that lie `distances` from `indices`, where `mask` is set."""

    def check_lane(lane: Val) -> None:
        with t.when(t.extract(mask, lane)):
            for dim, position in enumerate(indices[:-1]):
                check_index(t, op, position, view.sizes[dim], dim)
            _check_distance(t, op, view, indices, distance := t.extract(distances, lane))
            _check_elements(t, op, view, indices, distance, 1)

    if t.options.sanitize:
        t.repeat(Range(index(0), index(mask.lanes)), check_lane)


def _check_distance(
    t: Translator, op: Operation, view: View, indices: Parts, distance: Val
) -> None:
    """A vector may run on into the next row, where rows follow each other without a gap."""
    type_ = view.type
    dense = row_major_strides(type_.shape)
    strides = type_.strided_layout.strides if type_.strided_layout else None
    if type_.layout is not None and (strides != dense or None in dense) and indices:
        check_index(t, op, t.add(indices[-1], distance), view.sizes[-1], type_.rank - 1)
        return
    position, size = distance, t.product(view.sizes)
    for coordinate, stride in zip(indices, view.strides, strict=True):
        position = t.add(position, t.multiply(coordinate, stride))
    message = f"'{op.name}' element %lld is out of bounds for a memref of %lld elements"
    require(t, op, t.compare("ult", position, size), message, position, size)


def _check_elements(
    t: Translator, op: Operation, view: View, indices: Parts, distance: Val, count: int
) -> None:
    accessed = [value for value in op.operands if isinstance(value.type, MemRefType)][-1]
    start = view.address(t, [*indices[:-1], t.add(indices[-1], distance)] if indices else [])
    check_bytes(t, op, accessed, start, index(count * size_of(view.type.element)))


def check_bytes(t: Translator, op: Operation, accessed: Value, start: Val, count: Val) -> None:
    """That the buffer behind a memref is not freed, and holds `count` bytes from `start`."""
    if not t.options.sanitize:
        return
    check_live(t, op, t.view(accessed).allocated)
    buffer = reinterpreted_buffer(accessed)
    if buffer is not None and buffer in t.values:  # an outlined loop may not have received it
        whole = t.view(buffer)
        first = t.subtract(*(t.cast("ptrtoint", at, "i64") for at in (start, whole.base(t))))
        end, size = t.add(first, count), byte_count(t, whole)
        fits = t.binary("and", t.compare("ule", first, end), t.compare("ule", end, size))
        message = f"'{op.name}' bytes %lld to %lld are out of bounds for a buffer of size %lld"
        require(t, op, t.binary("or", fits, t.compare("eq", count, 0)), message, first, end, size)


def check_live(t: Translator, op: Operation, allocated: Val) -> None:
    if quarantine.is_kept(t):
        require(t, op, quarantine.is_live(t, allocated), f"'{op.name}' uses a freed buffer")


def check_slice(t: Translator, op: Operation, source: View, slice_: list[Parts]) -> None:
    """`slice_` holds the offsets, the sizes and the steps."""
    if t.options.sanitize:
        for dim, (first, size, step) in enumerate(zip(*slice_, strict=True)):
            check_size(t, op, size)
            with t.when(t.compare("ne", size, 0)):
                last = t.add(first, t.multiply(t.subtract(size, index(1)), step))
                check_index(t, op, first, source.sizes[dim], dim)
                check_index(t, op, last, source.sizes[dim], dim)


def check_size(t: Translator, op: Operation, size: Val) -> None:
    if size.number is None or size.number < 0:
        message = f"'{op.name}' size %lld is negative"
        require(t, op, t.compare("sge", size, 0), message, size, fault=Fault.VALUE)


def check_shape(t: Translator, op: Operation, sizes: Parts, element: Type) -> None:
    """That an array of these sizes has a number of bytes which an index can hold."""
    known = math.prod(size.number for size in sizes if size.number is not None)
    unknown = [size for size in sizes if size.number is None]
    for size in sizes:
        check_size(t, op, size)
    total = constant("double", min(known * size_of(element), _MOST_BYTES))
    if unknown or known * size_of(element) >= _MOST_BYTES:
        for size in unknown:
            total = t.binary("fmul", total, t.cast("sitofp", size, "double"))
        message = f"'{op.name}' has more bytes than any memory"
        require(t, op, t.compare("ult", total, _MOST_BYTES), message, fault=Fault.MEMORY)


def check_equal(t: Translator, op: Operation, what: str, found: Parts, expected: Parts) -> None:
    if is_checked(t):
        for ours, theirs in zip(found, expected, strict=True):
            if ours != theirs:
                message = f"'{op.name}' {what} %lld does not match %lld"
                require(t, op, t.compare("eq", ours, theirs), message, ours, theirs)


def check_strides(
    t: Translator, op: Operation, sizes: Parts, found: Parts, expected: Parts
) -> None:
    """A stride means nothing along a single element, or in an empty array."""
    for size, ours, theirs in zip(sizes, found, expected, strict=True):
        if ours != theirs and size.number != 1:
            is_moot = t.binary("or", t.compare("eq", size, 1), t.compare("eq", t.product(sizes), 0))
            holds = t.binary("or", is_moot, t.compare("eq", ours, theirs))
            require(t, op, holds, f"'{op.name}' stride %lld does not match %lld", ours, theirs)


def check_allocation(t: Translator, op: Operation, pointer: Val, size: Val) -> None:
    holds = t.binary("or", t.compare("ne", pointer, NULL), t.compare("eq", size, 0))
    require(t, op, holds, f"'{op.name}' cannot allocate %lld bytes", size, fault=Fault.MEMORY)

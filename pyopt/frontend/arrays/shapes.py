"""Broadcasts and reshapes arrays, and gives a view a memref of its own."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from pyopt.analysis.index import ONE, ZERO, Index, product
from pyopt.build.indices import emit_all
from pyopt.dialects import memref
from pyopt.frontend.arrays.storage import (
    IndirectData,
    NdArray,
    Position,
    Sizes,
    computed,
    copied,
    is_small,
    of_memref,
)
from pyopt.frontend.interface import DType
from pyopt.frontend.writer import Thing, Writer
from pyopt.ir import MemRefType, Value
from pyopt.memory.views.algebra import ViewDimension

_MISMATCH = "the shapes could not be broadcast together"


def shape_of(thing: Thing) -> Sizes:
    return thing.shape if isinstance(thing, NdArray) else ()


def _stretches(w: Writer, size: Index, other: Index) -> bool:
    """Whether `size` is 1, as it has to be, and `other` is not."""
    if size == 1 or w.are_equal(size, other) or not w.is_natural(-size + 1):
        return size == 1 and other != 1
    if w.is_natural(-other + 1):
        return False
    w.require_equal(size, ONE, _MISMATCH)
    return True


def same_size(w: Writer, first: Index, second: Index, message: str) -> Index:
    """The simpler of two sizes that must be equal."""
    w.require_equal(first, second, message)
    return min(first, second, key=lambda size: size.weight)


def _same_or_unknown_unit(w: Writer, first: Index, second: Index) -> Index:
    if first == second:
        return first
    may_be_unit = any(size.terms and not w.is_natural(size - 2) for size in (first, second))
    hint = " (a size of 1 must be known when compiling, as that of x[:, None] is)" * may_be_unit
    return same_size(w, first, second, _MISMATCH + hint)


def broadcast_shape(w: Writer, shapes: Sequence[Sizes]) -> Sizes:
    result = [ONE] * max(map(len, shapes))
    for shape in shapes:
        for dim, size in enumerate(shape, len(result) - len(shape)):
            if _stretches(w, result[dim], size):
                result[dim] = size
            elif not _stretches(w, size, result[dim]):
                result[dim] = _same_or_unknown_unit(w, result[dim], size)
    return tuple(result)


def broadcast_to(w: Writer, array: NdArray, shape: Sizes) -> NdArray:
    """It may have more dimensions than `shape`, if those are of size 1."""
    extra = array.ndim - len(shape)
    for size in array.shape[: max(extra, 0)]:
        w.require_equal(size, ONE, _MISMATCH)
    dims: list[int | None] = []
    for dim, size in enumerate(shape, extra):
        if dim < 0 or _stretches(w, array.shape[dim], size):
            dims.append(None)
        else:
            _same_or_unknown_unit(w, array.shape[dim], size)
            dims.append(dim)
    if any(dim is None and size != 1 for dim, size in zip(dims, shape, strict=True)):
        array.data.store_if_costly(w, 0)
    return array.with_dims(dims, shape)


def first_rows(array: NdArray, count: Index) -> NdArray:
    return array.with_dims(range(array.ndim), (count, *array.shape[1:]))


def stand_in(w: Writer, array: NdArray, what: str, dtype: DType | None = None) -> NdArray:
    """A copy, where NumPy may give a view. No program that could tell them apart compiles."""
    copy = copied(w, array, dtype)
    error = w.error(f"{what} is a copy here, so neither array may be written; call .copy() on it")
    copy.data.memories |= array.data.memories
    w.expect_unwritten(copy.data.memories, error)
    return copy


def view_or_copy(
    w: Writer, array: NdArray, what: str, rearrange: Callable[[NdArray], NdArray]
) -> NdArray:
    """For where NumPy decides by the strides. It is a copy, and may be read until that shows."""
    copy, made, memories = rearrange(copied(w, array)), w.mark(), array.data.memories
    error = w.error(
        f"{what} may be a view or a copy, which a write would show; copy the array first"
    )

    def read(position: Position) -> Thing:
        if w.loop is not made.loop:
            w.expect_unwritten(memories, error, made.time)
        if any(memory.is_mutated(made.time, w.as_of) for memory in memories):
            raise error
        return copy.element(w, position)

    def write(position: Position, number: Thing) -> None:
        raise error

    data = IndirectData(copy.data, copy.shape, copy.dtype, read, write)
    data.memories |= memories
    return NdArray.of(data)


def remapped(
    w: Writer, array: NdArray, shape: Iterable[Index], place: Callable[[Position], Position]
) -> NdArray:
    """A view whose element at a position is that of `array` at the `place` of it."""
    data = IndirectData(
        array.data,
        shape,
        array.dtype,
        lambda at: array.element(w, place(at)),
        lambda at, number: array.store(w, place(at), number),
    )
    return replace(NdArray.of(data), is_writable=array.is_writable)


def unraveled(ordinal: Index, shape: Sequence[Index]) -> list[Index]:
    """The position that has this place in row-major order."""
    quotients = (ordinal // product(shape[dim + 1 :]) for dim in range(len(shape)))
    return [n % shape[dim] if dim else n for dim, n in enumerate(quotients)]


def is_reordered(w: Writer, array: NdArray) -> bool:
    """Whether it is known that NumPy cannot flatten it without a copy."""
    axes = zip(array.embedding.axes, array.shape, strict=True)
    dims = [dim for (dim, _), size in axes if dim is not None and w.is_natural(size - 2)]
    return array.data.is_contiguous and dims != sorted(dims)


def is_row_major(array: NdArray) -> bool:
    dims = [dim for dim, _ in array.embedding.axes if dim is not None]
    return len(dims) < 2 or (array.data.is_contiguous and dims == sorted(dims))


def in_order_of(result: NdArray, models: Iterable[Thing]) -> NdArray:
    """NumPy lays a new array out as those that it is made from, unless one is row-major."""
    arrays = (x for x in models if isinstance(x, NdArray))
    matrices = [x for x in arrays if sum(dim is not None for dim, _ in x.embedding.axes) > 1]
    result.data.is_contiguous = result.ndim < 2 or not matrices or any(map(is_row_major, matrices))
    return result


def as_memref(w: Writer, array: NdArray) -> Value:
    dims = [axis.source_dim for axis in array.embedding.axes]
    if None in dims or len(set(dims)) < len(dims) or isinstance(array.data, IndirectData):
        return stand_in(w, array, "this view").data.stored(w)
    buffer = array.data.stored(w)
    if array.is_whole:
        return buffer
    rank = len(array.data.shape)
    sizes = [array.shape[dims.index(dim)] if dim in dims else ONE for dim in range(rank)]
    steps = [array.embedding.axes[dims.index(d)].step if d in dims else ONE for d in range(rank)]
    offsets = [
        ZERO if size == 0 else offset
        for offset, size in zip(array.embedding.origin, sizes, strict=True)
    ]
    dropped = [dim for dim in range(rank) if dim not in dims]
    slice_ = (emit_all(w.b, part) for part in (offsets, sizes, steps))
    view = w.b.value(memref.SubViewOp(buffer, *slice_, dropped))  # type: ignore[call-arg, arg-type]
    order = np.argsort(np.argsort(np.array(dims, int))).tolist()
    return view if order == sorted(order) else w.b.value(memref.TransposeOp(view, order))


def has_plain_layout(array: NdArray) -> bool:
    """Whether `as_memref` gives a type without a layout."""
    buffer = array.data.buffer
    return array.is_whole and (buffer is None or buffer.type_as(MemRefType).layout is None)


def is_contiguous(array: NdArray) -> bool:
    """Whether it is known to lie in row-major order, without gaps."""
    moving = [(a, n) for a, n in zip(array.embedding.axes, array.shape, strict=True) if n != 1]
    sizes = array.data.shape
    spanned = [dim for dim, size in enumerate(sizes) if size != 1][::-1][: len(moving)][::-1]
    if not array.data.is_contiguous or [axis for axis, _ in moving] != list(
        map(ViewDimension, spanned)
    ):
        return False
    return all(size == sizes[dim] for (_, size), dim in zip(moving[1:], spanned[1:], strict=True))


def reshaped(w: Writer, array: NdArray, shape: Sizes) -> NdArray:
    """The caller has seen to it that the number of elements stays."""
    kept = [dim for dim, size in enumerate(array.shape) if size != 1]
    source = array.with_dims(kept)
    sizes = [size for size in shape if size != 1]
    if len(kept) == len(sizes) and all(map(w.are_equal, source.shape[1:], sizes[1:])):
        result = source
    elif not sizes or not kept:
        result = source.with_dims([None] * len(sizes), sizes)
    elif len(kept) == 1 and is_small(sizes):
        steps = [ViewDimension(0, product(sizes[dim + 1 :])) for dim in range(len(sizes))]
        result = source.viewed([ZERO], steps, sizes)
    elif is_contiguous(source) or (len(kept) == 1 and source.data.buffer):
        result = _regrouped(w, source, sizes)
    elif len(sizes) == 1 and is_reordered(w, source):
        result = _regrouped(w, copied(w, source), sizes)
    else:
        what = "a new shape of an array that is not contiguous"
        result = view_or_copy(w, source, what, lambda copy: _regrouped(w, copy, sizes))
    dims = iter(range(len(sizes)))
    return result.with_dims([None if size == 1 else next(dims) for size in shape], shape)


def _regrouped(w: Writer, source: NdArray, sizes: Sequence[Index]) -> NdArray:
    buffer = as_memref(w, source)
    if source.ndim > 1:
        buffer = w.b.value(memref.CollapseShapeOp(buffer, [list(range(source.ndim))]))
    if len(sizes) > 1:
        wanted = MemRefType((product(sizes).static,), buffer.type_as(MemRefType).element)
        if buffer.type_as(MemRefType).shape != wanted.shape:
            type_ = buffer.type_as(MemRefType).replace(shape=wanted.shape)
            buffer = w.b.value(memref.CastOp(buffer, type_))
        groups = [list(range(len(sizes)))]
        buffer = w.b.value(memref.ExpandShapeOp(buffer, groups, emit_all(w.b, sizes)))
    result = of_memref(buffer, source.dtype, source.data.memories, sizes)
    result.data.is_contiguous = is_contiguous(source)
    return replace(result, is_writable=source.is_writable)


def flattened(w: Writer, array: NdArray) -> NdArray:
    """For reading alone, and at once."""
    if array.ndim > 1 and not is_contiguous(array):
        array = copied(w, array)
    return reshaped(w, array, (product(array.shape),))


def filled(w: Writer, shape: Sequence[Index], number: Thing, dtype: DType) -> NdArray:
    return computed(w, shape, dtype, lambda _: number, cost=0)

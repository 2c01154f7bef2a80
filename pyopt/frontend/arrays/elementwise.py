"""Makes arrays of nested sequences, computes element by element, and assigns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pyopt.analysis.index import ZERO, Index
from pyopt.dialects import memref
from pyopt.frontend.arrays.shapes import (
    broadcast_shape,
    broadcast_to,
    in_order_of,
    same_size,
    shape_of,
)
from pyopt.frontend.arrays.storage import (
    COSTLY,
    MOST_IN_REGISTERS,
    NdArray,
    Position,
    computed,
    copied,
    for_each,
    is_small,
    of_memref,
    uninitialized,
)
from pyopt.frontend.facts import is_known_in
from pyopt.frontend.interface import DType, NumberType, element_of
from pyopt.frontend.numbers import ufuncs
from pyopt.frontend.numbers.arithmetic import apply_ufunc, is_simple_exponent, resolve
from pyopt.frontend.numbers.types import (
    BOOL,
    FLOAT64,
    INT64,
    STATIC_NUMBERS,
    DynamicNumber,
    as_type,
    describe,
    is_number,
    number_type,
    require_fit,
)
from pyopt.frontend.writer import AliasClass, Thing, Writer
from pyopt.ir import (
    Block,
    DenseElementsAttr,
    MemRefType,
    TensorType,
    number_attr,
)
from pyopt.memory.views.algebra import ViewDimension


def as_array(w: Writer, thing: Thing, dtype: DType | None = None) -> NdArray:
    """As `np.asarray`."""
    if isinstance(thing, NdArray):
        if thing.list_depth or (dtype is not None and dtype != thing.dtype):
            return in_order_of(copied(w, thing, dtype), [thing])
        return thing
    if is_number(thing):
        w.note_quirk("an array is made of a number")
        require_fit(w, thing, dtype or FLOAT64)
        return computed(w, (), dtype or number_type(thing).dtype, lambda _: thing)
    if isinstance(thing, tuple | list):
        if table := _as_table(w, thing, dtype):
            return table
        return stacked(w, [as_array(w, item, dtype) for item in thing], dtype)
    if getattr(thing, "is_range", False):
        return as_array(w, w.call(list, thing), dtype)
    raise w.error(f"expected an array or a number, not {describe(thing)}")


def _is_constant(thing: Thing) -> bool:
    is_sequence = isinstance(thing, tuple | list)
    return all(map(_is_constant, thing)) if is_sequence else isinstance(thing, STATIC_NUMBERS)


def _as_table(w: Writer, items: Sequence[Thing], dtype: DType | None) -> NdArray | None:
    """Many constants are data, where a few are code."""
    if not _is_constant(items):
        return None
    try:
        numbers = np.array(items, dtype)
    except (OverflowError, TypeError, ValueError) as error:
        w.fail(type(error), str(error))
    if numbers.size <= MOST_IN_REGISTERS or numbers.dtype not in (INT64, FLOAT64):
        return None
    element = element_of(numbers.dtype)
    scalars: list[Any] = [number_attr(element, number) for number in numbers.ravel().tolist()]
    contents = DenseElementsAttr.of(TensorType(numbers.shape, element), scalars)
    table = memref.GlobalOp("py.table", MemRefType(numbers.shape, element), contents, constant=True)
    w.symbols.add(w.module, table)
    buffer = w.b.value(memref.GetGlobalOp(table.sym_name, table.type))
    return copied(w, of_memref(buffer, numbers.dtype, [AliasClass()]))


def stacked(w: Writer, items: Sequence[NdArray], dtype: DType | None = None) -> NdArray:
    message = "the items of an array must have one shape"
    shape = items[0].shape if items else ()
    for item in items[1:]:
        if item.ndim != len(shape):
            w.fail(ValueError, message)
        shape = tuple(same_size(w, *pair, message) for pair in zip(shape, item.shape, strict=True))
    dtype = dtype or (np.result_type(*(item.dtype for item in items)) if items else FLOAT64)
    whole = (Index(len(items)), *shape)
    if is_small(whole):
        return computed(w, whole, dtype, lambda at: items[at[0].constant].element(w, at[1:]))
    result = uninitialized(w, whole, dtype)
    for number, item in enumerate(items):
        fill(w, row_of(result, Index(number)), item)
    return result


def row_of(array: NdArray, row: Index) -> NdArray:
    axes = list(map(ViewDimension, range(1, array.ndim)))
    return array.viewed([row, *[ZERO] * len(axes)], axes, array.shape[1:])


def item_of(w: Writer, array: NdArray, row: Index) -> Thing:
    return as_item(w, row_of(array, row), array.list_depth)


def as_item(w: Writer, row: NdArray, list_depth: int) -> Thing:
    """`list_depth` is that of what holds it."""
    item = unwrapped(w, replace(row, list_depth=max(list_depth - 1, 0)))
    if list_depth and isinstance(item, DynamicNumber) and row.dtype == BOOL:
        return as_type(w, item, NumberType(BOOL, may_be_weak=True))
    return item


def operand(w: Writer, thing: Thing) -> Thing:
    """A number, or an array that has dimensions."""
    return thing if is_number(thing) else unwrapped(w, as_array(w, thing))


def unwrapped(w: Writer, array: NdArray) -> Thing:
    return array if array.ndim else array.element(w, ())


def element_type(thing: Thing) -> NumberType:
    return NumberType(thing.dtype) if isinstance(thing, NdArray) else number_type(thing)


def mapped(
    w: Writer, function: Callable[..., Thing], dtype: DType, *operands: Thing, cost: int = 1
) -> Thing:
    """`function` of the elements of `operands`, which are broadcast."""
    if not any(isinstance(x, NdArray) for x in operands):
        return function(*operands)
    shape = broadcast_shape(w, list(map(shape_of, operands)))
    views = [broadcast_to(w, x, shape) if isinstance(x, NdArray) else x for x in operands]

    def at(position: Position) -> Thing:
        return function(*(x.element(w, position) if isinstance(x, NdArray) else x for x in views))

    return in_order_of(computed(w, shape, dtype, at, views, cost), operands)


def ufunc_of(w: Writer, ufunc: np.ufunc, *things: Thing) -> Thing:
    operands = [operand(w, thing) for thing in things]
    if all(map(is_number, operands)):
        return apply_ufunc(w, ufunc, *operands)
    loop = resolve(w, ufunc, list(map(element_type, operands)))
    loop.require_fits(w, operands)
    is_cheap = loop.name in ufuncs.CHEAP
    if ufunc is np.power:
        is_cheap = is_simple_exponent(operands[1]) and operands[1] >= 1
        if loop.result.dtype.kind == "i":
            least = w.call(np.min, operands[1], initial=0)
            apply_ufunc(w, ufunc, np.int64(1), least)  # which refuses a negative one
    cost = 1 if is_cheap else COSTLY
    return mapped(w, lambda *xs: loop(w, *xs), loop.result.dtype, *operands, cost=cost)


def expect_storable(w: Writer, target: NdArray, source: Thing) -> None:
    """`source` is a number or an array."""
    if not target.is_writable:
        w.fail(ValueError, "the array is read-only, as are those in a list that a loop has filled")
    dtype = element_type(source).dtype
    if dtype.kind == "c" and target.dtype.kind not in "bc":
        raise w.error(f"cannot store a complex number in an array of {target.dtype}; take .real")
    if target.dtype.kind in "biu" and not np.can_cast(dtype, target.dtype):
        w.note_quirk(f"a number is cut to {target.dtype}")
    require_fit(w, source, target.dtype)


def assign(w: Writer, target: NdArray, thing: Thing) -> None:
    """As `target[...] = thing`."""
    expect_storable(w, target, source := operand(w, thing))
    if isinstance(source, NdArray):
        source = broadcast_to(w, source, target.shape)
    fill(w, target, source)
    target.data.note_change(w)


def fill(w: Writer, target: NdArray, source: Thing) -> None:
    """Stores a number, or an array of the same shape, which may overlap the target."""
    target.data.materialize(w)
    if not isinstance(source, NdArray):
        for_each(w, target.shape, lambda at: target.store(w, at, source))
        return
    if is_small(target.shape):
        source = copied(w, replace(source, shape=target.shape))
    conflicts: list[bool] = []

    def copy(position: Position) -> None:
        w.loads = []
        element, place = source.element(w, position), target.embedding.position(position)
        for data, read in w.loads:
            if not data.memories.isdisjoint(target.data.memories):
                conflicts.append(
                    data is not target.data
                    or _may_be_ahead(w, start.marker.block, position, place, read)
                )
        target.store(w, position, element)

    start = w.mark()
    for_each(w, target.shape, copy)
    if any(conflicts):
        w.erase_since(start)
        source = copied(w, source)
        source.data.materialize(w)
        for_each(w, target.shape, copy)


def _may_be_ahead(
    w: Writer, outside: Block, position: Position, written: Position, read: Position
) -> bool:
    """Whether one point of a loop may read what another writes.

    It cannot if the places agree wherever the loop moves, as two rows of a matrix do, or if one
    keeps to a row or column that the other never reaches.
    """
    counters = {leaf for index in position for leaf in index.leaves()}
    if len(counters) < len(position):  # it moves along unrolled dimensions too, by numbers
        return list(written) != list(read)
    pairs = list(zip(written, read, strict=True))
    for first, second in pairs:
        is_fixed = counters.isdisjoint(first.leaves()) or is_known_in(outside, second)
        if is_fixed and (w.is_natural(first - second - 1) or w.is_natural(second - first - 1)):
            return False
    return any(not counters.isdisjoint(a.leaves()) and a != b for a, b in pairs)

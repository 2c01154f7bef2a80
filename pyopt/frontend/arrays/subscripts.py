"""Reads and writes through subscripts: integers, slices, arrays of integers, and masks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from pyopt.analysis.index import ONE, ZERO, Index, maximum
from pyopt.build.indices import compare
from pyopt.build.scalars import Scalar
from pyopt.dialects import cf
from pyopt.frontend.arrays.elementwise import (
    as_array,
    as_item,
    assign,
    expect_storable,
    operand,
)
from pyopt.frontend.arrays.shapes import broadcast_shape, broadcast_to, filled, is_row_major
from pyopt.frontend.arrays.storage import (
    COSTLY,
    IndirectData,
    NdArray,
    Position,
    Sizes,
    computed,
    copied,
    for_each,
    is_small,
)
from pyopt.frontend.numbers.types import (
    INT64,
    as_index,
    convert,
    is_number,
    number_type,
)
from pyopt.frontend.writer import Thing, Writer
from pyopt.ir import INDEX, UNIT
from pyopt.memory.views.algebra import ViewDimension

_OUTSIDE = "a subscript is out of range"
_NO_STEP = "the step must not be zero"


def wrapped(w: Writer, index: Index, size: Index) -> Index:
    """A negative subscript counts from the end."""
    if w.is_natural(index):
        return index
    if w.is_natural(-index - 1):
        return index + size
    return _wrapped_when_run(w, Scalar(w.b, w.value_of(index)), size)


def _wrapped_when_run(w: Writer, index: Scalar, size: Index) -> Index:
    return Index.of((index < 0).select(index + w.value_of(size), index).value)


def require_within(w: Writer, index: Index, size: Index) -> None:
    w.require_natural(index, IndexError, _OUTSIDE)
    w.require_natural(size - index - 1, IndexError, _OUTSIDE)


def trip_count(w: Writer, span: Index, step: Index) -> Index:
    """How many steps begin within `span`. It may be negative where it should be 0."""
    if w.is_natural(step - 1):
        return span.ceildiv(step)
    if w.is_natural(-step - 1):
        return (-span).ceildiv(-step)
    w.require_natural(maximum(step, -step) - 1, ValueError, _NO_STEP)
    return Index.of((-(-Scalar(w.b, w.value_of(span)) // w.value_of(step))).value)


def _sliced(w: Writer, key: slice, size: Index) -> tuple[Index, Index, Index]:
    """The first position, the step and the length."""
    step = ONE if key.step is None else as_index(w, key.step)
    if w.is_natural(step):
        w.require_natural(step - 1, ValueError, _NO_STEP)

    def bound(given: Thing, default: Index) -> Index:
        return default if given is None else wrapped(w, as_index(w, given), size)

    # Each end is cut at one side only: past the other, the length is 0 and nothing is read.
    def forward() -> tuple[Index, Index]:
        return w.as_size(bound(key.start, ZERO)), w.least(bound(key.stop, size), size)

    def backward() -> tuple[Index, Index]:
        first = w.least(bound(key.start, size - 1), size - 1)
        return first, w.as_size(bound(key.stop, Index(-1)) + 1) - 1

    if w.is_natural(step - 1) or w.is_natural(-step):
        first, end = forward() if w.is_natural(step - 1) else backward()
    else:
        is_forward = Scalar(w.b, w.value_of(step)) > 0
        first, end = (
            Index.of(is_forward.select(*(Scalar(w.b, w.value_of(end)) for end in ends)).value)
            for ends in zip(forward(), backward(), strict=True)
        )
    return first, step, w.as_size(trip_count(w, end - first, step))


def _is_tested_by_access(array: NdArray, dim: int) -> bool:
    """Whether a position outside this dimension is also outside the buffer."""
    source_dim, step = axis = array.embedding.axes[dim]
    sharing = [other for other in array.embedding.axes if other.source_dim == source_dim]
    if source_dim is None or step != 1 or sharing != [axis] or isinstance(array.data, IndirectData):
        return False
    size = array.data.shape[source_dim]
    return array.embedding.origin[source_dim] == 0 and array.shape[dim] == size


def _checked(w: Writer, array: NdArray, dim: int, index: Index, is_access: bool) -> Index:
    size = array.shape[dim]
    index = wrapped(w, index, size)
    if w.is_natural(index) and w.is_natural(size - index - 1):
        return index
    # The test of an access leaves the loops around it free to be scheduled, as no assertion does.
    data, is_in_loop = array.data, w.loops_entered is not None
    is_fused = data.formula and data.formula.place.loop is w.loop and not is_small(data.shape)
    is_loaded = not is_fused and (is_in_loop or (is_access and data.buffer is not None))
    if is_loaded and (index.terms or size.terms) and _is_tested_by_access(array, dim):
        data.materialize(w)
        assertion = w.require(compare(w.b, "ult", index, size), IndexError, _OUTSIDE)
        assertion.attributes[cf.HOISTABLE] = UNIT
        subscript = cast(int, array.embedding.axes[dim].source_dim), index
        w.spare_tests[assertion] = data.accesses.setdefault(subscript, [])
    else:
        require_within(w, index, size)
    return index


class _Selection(NamedTuple):
    """A view, some of whose dimensions are then read at the elements of arrays."""

    view: NdArray
    picks: dict[int, NdArray]
    place: int = 0  # among the result's dimensions, of those that the picks make


def _expect_mask_fits(w: Writer, mask: Sizes, shape: Sizes) -> None:
    for found, size in zip(mask, shape, strict=False):
        w.require_equal(found, size, "the mask has not the shape of the array", IndexError)


def _spelled_out(w: Writer, array: NdArray, key: Thing) -> list[Thing]:
    """With an item for each dimension, and integers in place of masks."""
    items: list[Thing] = []
    masks: dict[int, Sizes] = {}
    for item in key if isinstance(key, tuple) else (key,):
        if not (item is None or item is Ellipsis or isinstance(item, slice)):
            item = (
                as_array(w, item, INT64)
                if isinstance(item, list) and not item
                else operand(w, item)
            )
        kind = item.dtype.kind if isinstance(item, NdArray) else ""
        if is_number(item) and number_type(item).dtype.kind == "b":
            raise w.error("a boolean cannot be a subscript; convert it with int()")
        if kind == "b":
            masks[len(items)] = item.shape
        elif kind not in "iu":
            raise w.error(f"subscripts must be integers or booleans, not {item.dtype}")
        items += w.call(np.nonzero, item) if kind == "b" else [item]
    missing = array.ndim - sum(item is not None and item is not Ellipsis for item in items)
    if missing < 0 or sum(item is Ellipsis for item in items) > 1:
        w.fail(IndexError, f"too many subscripts for an array of {array.ndim} dimensions")
    for number, shape in masks.items():
        first = sum(missing if item is Ellipsis else item is not None for item in items[:number])
        _expect_mask_fits(w, shape, array.shape[first:])
    at = next((n for n, item in enumerate(items) if item is Ellipsis), len(items))
    return [*items[:at], *[slice(None)] * missing, *items[at:]]


def _select(w: Writer, array: NdArray, key: Thing) -> _Selection:
    items = _spelled_out(w, array, key)
    is_access = all(map(is_number, items))
    start: list[Index] = []
    axes: list[ViewDimension] = []
    shape: list[Index] = []
    picks: dict[int, NdArray] = {}
    for item in (item for item in items if item is not Ellipsis):
        dim = len(start)
        if item is None:
            axes.append(ViewDimension(None))
            shape.append(ONE)
        elif is_number(item):
            start.append(_checked(w, array, dim, as_index(w, item), is_access))
        else:
            if isinstance(item, NdArray):
                picks[len(axes)], item = item, slice(None)
            first, step, length = _sliced(w, item, array.shape[dim])
            start.append(first)
            axes.append(ViewDimension(dim, step))
            shape.append(length)
    # Where a slice or an ellipsis parts the arrays and integers, their dimensions come first.
    advanced = [n for n, item in enumerate(items) if isinstance(item, NdArray) or is_number(item)]
    is_adjacent = picks and advanced[-1] - advanced[0] == len(advanced) - 1
    return _Selection(array.viewed(start, axes, shape), picks, min(picks) if is_adjacent else 0)


class _Picker:
    """Maps the positions of a selection to those of its view."""

    def __init__(self, w: Writer, selection: _Selection) -> None:
        self._w = w
        self.view, picks, self._place = selection
        self._picked = broadcast_shape(w, [pick.shape for pick in picks.values()])
        self.picks = {dim: broadcast_to(w, pick, self._picked) for dim, pick in picks.items()}
        others = [size for dim, size in enumerate(self.view.shape) if dim not in picks]
        self.shape = (*others[: self._place], *self._picked, *others[self._place :])
        for dim, pick in picks.items():
            if not _is_tested_by_access(self.view, dim):
                size = self.view.shape[dim]
                least, most = (w.call(f, pick, initial=n) for f, n in ((np.min, 0), (np.max, -1)))
                w.require_natural(as_index(w, least) + size, IndexError, _OUTSIDE)
                w.require_natural(size - as_index(w, most) - 1, IndexError, _OUTSIDE)
        self.view.data.materialize(w)

    def __call__(self, position: Position) -> list[Index]:
        w, end = self._w, self._place + len(self._picked)
        others = iter([*position[: self._place], *position[end:]])

        def picked(dim: int) -> Index:
            element = self.picks[dim].element(w, position[self._place : end])
            index = Scalar(w.b, convert(w, element, INT64, INDEX))
            return _wrapped_when_run(w, index, self.view.shape[dim])

        return [picked(dim) if dim in self.picks else next(others) for dim in range(self.view.ndim)]


def get_item(w: Writer, array: NdArray, key: Thing) -> Thing:
    selection = _select(w, array, key)
    if not selection.picks:
        keys: Sequence[Thing] = key if isinstance(key, tuple) else (key,)
        if (depth := array.list_depth) and isinstance(key, slice):
            return replace(
                copied(w, selection.view), list_depth=depth, is_writable=array.is_writable
            )
        if depth:
            return as_item(w, selection.view, depth)
        if selection.view.ndim or any(item is Ellipsis for item in keys):
            is_copy = array.data.is_flat_iterator or any(isinstance(k, NdArray) for k in keys)
            return copied(w, selection.view) if is_copy else selection.view
        return selection.view.element(w, ())
    picker = _Picker(w, selection)
    view, operands = picker.view, [picker.view, *picker.picks.values()]
    result = computed(
        w, picker.shape, array.dtype, lambda at: view.element(w, picker(at)), operands, COSTLY
    )
    # NumPy keeps the picked dimensions outermost in memory, and the others in their order.
    result.data.is_contiguous = result.ndim < 2 or (
        not selection.place and all(map(is_row_major, operands))
    )
    return result


def set_item(w: Writer, array: NdArray, key: Thing, thing: Thing, combine: Thing = None) -> None:
    """With `combine` it is that ufunc's `at`."""
    source = operand(w, thing)
    is_mask = isinstance(key, NdArray) and key.dtype.kind == "b" and key.ndim == array.ndim
    if is_mask and is_number(source) and combine is None:
        _expect_mask_fits(w, key.shape, array.shape)
        expect_storable(w, array, source)
        assign(w, array, w.call(np.where, key, filled(w, (), source, array.dtype), array))
        return
    array.data.materialize(w)
    selection = _select(w, array, key)
    if not selection.picks:
        view = selection.view
        assign(w, view, source if combine is None else w.call(combine, view, source))
        return
    expect_storable(w, array, source)
    picks = {dim: _apart_from(w, array, pick) for dim, pick in selection.picks.items()}
    picker = _Picker(w, selection._replace(picks=picks))
    if isinstance(source, NdArray):
        source = broadcast_to(w, _apart_from(w, array, source), picker.shape)

    def scatter(position: Position) -> None:
        place = picker(position)
        element = source.element(w, position) if isinstance(source, NdArray) else source
        if combine is not None:
            element = w.call(combine, picker.view.element(w, place), element)
        picker.view.store(w, place, element)

    for_each(w, picker.shape, scatter)
    array.data.note_change(w)


def _apart_from(w: Writer, target: NdArray, source: NdArray) -> NdArray:
    """With the same elements, which stay as they are while `target` is written."""
    if isinstance(source.data, IndirectData):
        source.data.materialize(w)
    formula = source.data.formula
    reads = source.data.memories | (formula.reads if formula else frozenset())
    if reads.isdisjoint(target.data.memories):
        return source
    (copy := copied(w, source)).data.materialize(w)
    return copy

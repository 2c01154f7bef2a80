"""NumPy's functions that make arrays."""

from __future__ import annotations

import ast
from collections.abc import Callable

import numpy as np

from pyopt.analysis.index import ZERO
from pyopt.build.scalars import Scalar
from pyopt.frontend.arrays.elementwise import (
    as_array,
    element_type,
    fill,
    mapped,
    operand,
    unwrapped,
)
from pyopt.frontend.arrays.shapes import (
    broadcast_to,
    filled,
    flattened,
    in_order_of,
    reshaped,
    same_size,
)
from pyopt.frontend.arrays.storage import (
    NdArray,
    Position,
    computed,
    copied,
    is_small,
    uninitialized,
)
from pyopt.frontend.arrays.subscripts import trip_count
from pyopt.frontend.interface import DType, NumberType
from pyopt.frontend.language.protocols import listed, operate
from pyopt.frontend.library.registry import (
    axis_from,
    dtype_from,
    implements,
    shape_from,
    static,
)
from pyopt.frontend.library.scalars import number_from
from pyopt.frontend.numbers.types import (
    BOOL,
    FLOAT64,
    INT64,
    DynamicNumber,
    as_index,
    common_type,
    convert,
    from_index,
    is_integer,
    is_number,
    require_fit,
)
from pyopt.frontend.writer import Dynamic, Thing, Writer
from pyopt.memory.views.algebra import ViewDimension


@implements(np.empty)
def _empty(w: Writer, shape: Thing, dtype: Thing = None) -> NdArray:
    return uninitialized(w, shape_from(w, shape), dtype_from(w, dtype, FLOAT64))


@implements(np.full)
def _full(w: Writer, shape: Thing, fill_value: Thing, dtype: Thing = None) -> NdArray:
    sizes, source = shape_from(w, shape), operand(w, fill_value)
    dtype = dtype_from(w, dtype, element_type(source).dtype)
    if isinstance(source, NdArray):
        return copied(w, broadcast_to(w, source, sizes), dtype)
    require_fit(w, source, dtype)
    return filled(w, sizes, source, dtype)


implements(np.zeros)(lambda w, shape, dtype=None: _full(w, shape, 0.0, dtype))
implements(np.ones)(lambda w, shape, dtype=None: _full(w, shape, 1.0, dtype))


@implements(np.full_like)
def _full_like(
    w: Writer, a: Thing, fill_value: Thing, dtype: Thing = None, *, shape: Thing = None
) -> NdArray:
    model = as_array(w, a)
    shape = [from_index(w, size) for size in model.shape] if shape is None else shape
    dtype = dtype_from(w, dtype, model.dtype)
    new = _empty(w, shape, dtype) if fill_value is None else _full(w, shape, fill_value, dtype)
    return in_order_of(new, [model])


def _like(number: int | None) -> Callable[..., NdArray]:
    return lambda w, a, dtype=None, *, shape=None: _full_like(w, a, number, dtype, shape=shape)


implements(np.zeros_like)(_like(0))
implements(np.ones_like)(_like(1))
implements(np.empty_like)(_like(None))


@implements(np.asarray, np.asanyarray)
def _asarray(w: Writer, a: Thing, dtype: Thing = None) -> NdArray:
    return as_array(w, a, dtype_from(w, dtype))


@implements(np.array)
def _array(w: Writer, a: Thing, dtype: Thing = None, *, copy: Thing = True) -> NdArray:
    array = _asarray(w, a, dtype)
    is_copied = array is a and static(w, copy, "'copy'")
    return in_order_of(copied(w, array), [array]) if is_copied else array


implements(np.copy)(lambda w, a: _array(w, a))


@implements(np.astype)
def _astype(w: Writer, x: Thing, dtype: Thing, *, copy: Thing = True) -> Thing:
    array = _array(w, x, dtype, copy=copy)
    return unwrapped(w, array) if is_number(x) else array


def _conversion(dtype: DType) -> Callable[..., Thing]:
    def convert(w: Writer, x: Thing = 0) -> Thing:
        if not isinstance(x, Dynamic | tuple | list):
            try:
                return dtype.type(x)
            except (OverflowError, TypeError, ValueError) as error:
                w.fail(type(error), str(error))
        return unwrapped(w, as_array(w, x, dtype))

    return convert


for _code in "?bhilBHILfdFD":
    implements(np.dtype(_code).type)(_conversion(np.dtype(_code)))


@implements(np.arange)
def _arange(
    w: Writer, start: Thing, stop: Thing = None, step: Thing = 1, dtype: Thing = None
) -> NdArray:
    bounds = (0, start, step) if stop is None else (start, stop, step)
    start, stop, step = (number_from(w, bound) for bound in bounds)
    if all(map(is_integer, (start, stop, step))):
        first, end, stride = (as_index(w, bound) for bound in (start, stop, step))
        count = w.as_size(trip_count(w, end - first, stride))
        dtype = dtype_from(w, dtype, INT64)
        return computed(w, [count], dtype, lambda at: from_index(w, first + at[0] * stride))
    steps = operate(w, ast.Div, operate(w, ast.Sub, stop, start), step)
    count = w.as_size(as_index(w, w.call(int, w.call(np.ceil, steps))))
    # NumPy repeats the difference of the first two elements, which is the step only if rounded.
    dtype, second = dtype_from(w, dtype, FLOAT64), operate(w, ast.Add, start, step)
    start, second = (_astype(w, bound, dtype) for bound in (start, second))
    rounded = operate(w, ast.Sub, second, start)
    whole = computed(w, [count], FLOAT64, lambda at: from_index(w, at[0]))
    result = operate(w, ast.Add, operate(w, ast.Mult, whole, rounded), start)
    return as_array(w, result, dtype)


@implements(np.concatenate)
def concatenate(w: Writer, arrays: Thing, axis: Thing = 0) -> NdArray:
    if isinstance(arrays, NdArray) and arrays.ndim > 1 and axis is not None:
        axis = axis_from(w, axis, arrays.ndim - 1)
        rows = copied(w, w.call(np.moveaxis, as_array(w, arrays), 0, axis))
        joined = rows.shape[axis] * rows.shape[axis + 1]
        return reshaped(w, rows, (*rows.shape[:axis], joined, *rows.shape[axis + 2 :]))
    parts = [as_array(w, part) for part in listed(w, arrays)]
    if axis is None:
        parts, axis = [flattened(w, part) for part in parts], 0
    if not parts or any(part.ndim != parts[0].ndim or not part.ndim for part in parts):
        w.fail(ValueError, "the arrays must have one number of dimensions, and at least one")
    axis, shape = axis_from(w, axis, parts[0].ndim), list(parts[0].shape)
    starts, message = [ZERO], "the arrays must have one shape but for the axis that joins them"
    for part in parts:
        starts.append(starts[-1] + part.shape[axis])
        for dim in (dim for dim in range(part.ndim) if dim != axis):
            shape[dim] = same_size(w, shape[dim], part.shape[dim], message)
    shape[axis], dtype = starts[-1], np.result_type(*(part.dtype for part in parts))

    def element(at: Position) -> Thing:
        number = sum(start.constant <= at[axis].constant for start in starts) - 1
        return parts[number].element(w, [*at[:axis], at[axis] - starts[number], *at[axis + 1 :]])

    if is_small(shape):
        return in_order_of(computed(w, shape, dtype, element), parts)
    result, axes = uninitialized(w, shape, dtype), list(map(ViewDimension, range(len(shape))))
    for start, part in zip(starts, parts, strict=False):
        corner = [start if dim == axis else ZERO for dim in range(len(shape))]
        fill(w, result.viewed(corner, axes, part.shape), part)
    return in_order_of(result, parts)


@implements(np.stack)
def _stack(w: Writer, arrays: Thing, axis: Thing = 0) -> Thing:
    if isinstance(arrays, NdArray):
        return copied(w, w.call(np.moveaxis, arrays, 0, axis))
    parts = [w.call(np.expand_dims, part, axis) for part in listed(w, arrays)]
    return concatenate(w, parts, axis)


@implements(np.where)
def _where(w: Writer, condition: Thing, *choices: Thing) -> Thing:
    if not choices:
        return w.call(np.nonzero, condition)
    if len(choices) != 2:
        raise w.error("where() takes a condition and both choices, or the condition alone")
    operands = [operand(w, thing) for thing in (condition, *choices)]
    dtype = common_type(*map(element_type, operands[1:])).dtype

    def choose(test: Thing, *numbers: Thing) -> Thing:
        x, y = (Scalar(w.b, convert(w, number, dtype)) for number in numbers)
        return DynamicNumber(
            Scalar(w.b, convert(w, test, BOOL)).select(x, y).value, NumberType(dtype)
        )

    return mapped(w, choose, dtype, *operands)

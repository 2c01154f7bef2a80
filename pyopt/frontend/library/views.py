"""NumPy's functions that tell of an array's shape, or give a view of it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pyopt.analysis.index import ONE, product
from pyopt.build.scalars import Scalar
from pyopt.frontend.arrays.elementwise import as_array, element_type, operand
from pyopt.frontend.arrays.shapes import (
    broadcast_to,
    flattened,
    is_contiguous,
    is_reordered,
    remapped,
    reshaped,
    view_or_copy,
)
from pyopt.frontend.arrays.storage import IndirectData, NdArray, Position, copied
from pyopt.frontend.arrays.subscripts import get_item
from pyopt.frontend.interface import NumberType
from pyopt.frontend.library.registry import (
    axes_from,
    axis_from,
    implements,
    shape_from,
    sizes_from,
)
from pyopt.frontend.numbers.types import DynamicNumber, as_index, convert, from_index, is_number
from pyopt.frontend.writer import Thing, Writer

implements(np.shape)(lambda w, a: tuple(from_index(w, size) for size in as_array(w, a).shape))
implements(np.ndim)(lambda w, a: as_array(w, a).ndim)
implements(np.isscalar)(lambda w, x: is_number(x) or isinstance(x, str))
implements(np.iscomplexobj)(lambda w, x: as_array(w, x).dtype.kind == "c")


@implements(np.size)
def _size(w: Writer, a: Thing, axis: Thing = None) -> Thing:
    array = as_array(w, a)
    return from_index(w, product(array.shape[dim] for dim in axes_from(w, axis, array)))


@implements(np.reshape)
def _reshape(w: Writer, a: Thing, shape: Thing) -> NdArray:
    array, sizes = as_array(w, a), list(sizes_from(w, shape))
    message = "the new shape does not hold the elements of the array"
    given, own = [size for size in sizes if size != -1], list(array.shape)
    if len(given) < len(sizes) - 1:
        w.fail(ValueError, "only one size can be left open")
    for size in given:
        w.require_natural(size, ValueError, "a size is negative; -1 must be written out")
    if len(given) < len(sizes):
        w.require_natural(product(given) - 1, ValueError, message)
        for size in given[:]:  # what cancels needs no division
            if size in own:
                own.remove(size)
                given.remove(size)
        rest = product(own) // product(given) if product(given) != 1 else product(own)
        w.facts.assume_natural(w.b.block, [rest])
        sizes[sizes.index(ONE * -1)] = rest
    w.require_equal(product(array.shape), product(sizes), message)
    return reshaped(w, array, tuple(sizes))


@implements(np.ravel)
def _ravel(w: Writer, a: Thing) -> NdArray:
    if is_contiguous(array := as_array(w, a)) or (array.ndim > 1 and is_reordered(w, array)):
        return _reshape(w, array, -1)
    return view_or_copy(w, array, "the flat form of this array", lambda copy: flattened(w, copy))


@implements(np.ascontiguousarray)
def _contiguous(w: Writer, a: Thing) -> NdArray:
    array = as_array(w, a)
    if is_contiguous(array):
        return array if array.ndim else array.with_dims([None])
    if is_reordered(w, array):
        return copied(w, array)
    return view_or_copy(w, array, "the contiguous form of this array", lambda copy: copy)


@implements(np.transpose, np.permute_dims)
def _transpose(w: Writer, a: Thing, axes: Thing = None) -> NdArray:
    array = as_array(w, a)
    order = axes_from(w, axes, array)
    if len(order) != array.ndim:
        w.fail(ValueError, "the axes do not match the array")
    return array.with_dims(order[::-1] if axes is None else order)


@implements(np.swapaxes)
def _swapaxes(w: Writer, a: Thing, axis1: Thing, axis2: Thing) -> NdArray:
    array = as_array(w, a)
    first, second = (axis_from(w, axis, array.ndim) for axis in (axis1, axis2))
    return array.with_dims([{first: second, second: first}.get(d, d) for d in range(array.ndim)])


@implements(np.moveaxis)
def _moveaxis(w: Writer, a: Thing, source: Thing, destination: Thing) -> NdArray:
    array = as_array(w, a)
    sources, targets = (axes_from(w, axes, array) for axes in (source, destination))
    if len(sources) != len(targets):
        raise w.error(f"the number of axes must be {len(targets)}, not {len(sources)}")
    order = [dim for dim in range(array.ndim) if dim not in sources]
    for target, dim in sorted(zip(targets, sources, strict=True)):
        order.insert(target, dim)
    return array.with_dims(order)


@implements(np.expand_dims)
def _expand_dims(w: Writer, a: Thing, axis: Thing) -> NdArray:
    array, axes = as_array(w, a), axis if isinstance(axis, tuple | list) else [axis]
    rank, dims = array.ndim + len(axes), iter(range(array.ndim))
    new = {axis_from(w, each, rank) for each in axes}
    return array.with_dims([None if dim in new else next(dims) for dim in range(rank)])


@implements(np.squeeze)
def _squeeze(w: Writer, a: Thing, axis: Thing = None) -> NdArray:
    array = as_array(w, a)
    dropped = [d for d in axes_from(w, axis, array) if axis is not None or array.shape[d] == 1]
    for dim, size in enumerate(array.shape):
        if dim in dropped:
            w.require_equal(size, ONE, "only a dimension of size 1 can be squeezed out")
        elif axis is None and size.terms:
            w.require_natural(size - 2, ValueError, "name the axis that is to be squeezed out")
    return array.with_dims([dim for dim in range(array.ndim) if dim not in dropped])


@implements(np.broadcast_to)
def _broadcast_to(w: Writer, array: Thing, shape: Thing) -> NdArray:
    array, sizes = as_array(w, array), shape_from(w, shape)
    if array.ndim > len(sizes):
        w.fail(ValueError, "the array has more dimensions than the shape")
    return replace(broadcast_to(w, array, sizes), is_writable=False)


@implements(np.flip)
def _flip(w: Writer, m: Thing, axis: Thing = None) -> Thing:
    array = as_array(w, m)
    axes = axes_from(w, axis, array)
    return get_item(
        w, array, tuple(slice(None, None, -1 if d in axes else 1) for d in range(array.ndim))
    )


implements(np.flipud)(lambda w, m: _flip(w, m, 0))
implements(np.fliplr)(lambda w, m: _flip(w, m, 1))


@implements(np.diagonal)
def _diagonal(w: Writer, a: Thing, offset: Thing = 0) -> NdArray:
    array, shift = as_array(w, a), as_index(w, offset)
    if array.ndim != 2:
        raise w.error("only a matrix has a diagonal here; take those of a stack in a loop")
    row, column = w.as_size(-shift), w.as_size(shift)
    size = w.as_size(w.least(array.shape[0] - row, array.shape[1] - column))
    view = remapped(w, array, [size], lambda at: [row + at[0], column + at[0]])
    return replace(view, is_writable=False)


def _part(name: str) -> Callable[..., Thing]:
    def part(w: Writer, val: Thing) -> Thing:
        source = operand(w, val)
        type_ = element_type(source)
        if is_number(source) and not isinstance(source, DynamicNumber):
            return getattr(source, name)
        if type_.dtype.kind != "c" and name == "real":
            return source
        dtype = type_.dtype.type(0).real.dtype

        def of(z: Thing) -> Thing:
            value = getattr(Scalar(w.b, convert(w, z, type_.dtype)), name).value
            return DynamicNumber(value, NumberType(dtype, type_.is_weak))

        def write(at: Position, number: Thing) -> None:
            z = Scalar(w.b, convert(w, source.element(w, at), type_.dtype))
            parts = {"real": z.real, "imag": z.imag, name: Scalar(w.b, convert(w, number, dtype))}
            source.store(w, at, DynamicNumber(parts["real"].with_imag(parts["imag"]).value, type_))

        if is_number(source):
            return of(source)
        data = IndirectData(
            source.data, source.shape, dtype, lambda at: of(source.element(w, at)), write
        )
        return replace(NdArray.of(data), is_writable=source.is_writable and type_.dtype != dtype)

    return part


implements(np.real)(_part("real"))
implements(np.imag)(_part("imag"))

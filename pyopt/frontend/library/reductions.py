"""NumPy's reductions and products, and the methods of ufuncs."""

from __future__ import annotations

import ast
import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from pyopt.frontend.arrays.elementwise import as_array, ufunc_of, unwrapped
from pyopt.frontend.arrays.reductions import contract, reduce_array, sizes_by_label
from pyopt.frontend.arrays.shapes import (
    broadcast_shape,
    broadcast_to,
    flattened,
    in_order_of,
    remapped,
)
from pyopt.frontend.interface import DType
from pyopt.frontend.language.protocols import operate
from pyopt.frontend.library.registry import axes_from, dtype_from, implements, static
from pyopt.frontend.numbers.types import BOOL
from pyopt.frontend.writer import Thing, Writer


def _identity(ufunc: np.ufunc, dtype: DType) -> Any:
    if ufunc.identity is not None:
        return np.array(ufunc.identity).astype(dtype)[()]
    is_greatest = ufunc in (np.minimum, np.fmin)
    if dtype.kind in "iu":
        return np.iinfo(dtype).max if is_greatest else np.iinfo(dtype).min
    if dtype == BOOL:
        return is_greatest
    return math.nan if ufunc in (np.fmin, np.fmax) else math.inf if is_greatest else -math.inf


def reduction(ufunc: np.ufunc, default_axis: int | None = None) -> Callable[..., Thing]:
    def reduce(
        w: Writer,
        a: Thing,
        axis: Thing = default_axis,
        dtype: Thing = None,
        *,
        keepdims: Thing = False,
        initial: Thing = None,
    ) -> Thing:
        if ufunc.identity is None and ufunc not in (np.maximum, np.minimum, np.fmax, np.fmin):
            raise w.error(f"{ufunc.__name__}.reduce() is not supported; write a loop")
        array = as_array(w, a)
        dims, kind = axes_from(w, axis, array), dtype_from(w, dtype)
        try:
            kind = ufunc.reduce(np.ones(1, array.dtype), dtype=kind).dtype
        except TypeError as error:
            raise w.error(str(error)) from None
        if initial is None:
            initial = _identity(ufunc, kind)
            for dim in dims if ufunc.identity is None else ():
                message = f"an empty array has no {ufunc.__name__}"
                w.require_natural(array.shape[dim] - 1, ValueError, message)
        result = in_order_of(reduce_array(w, ufunc, array, dims, initial, kind), [array])
        if static(w, keepdims, "'keepdims'"):
            kept = iter(range(result.ndim))
            result = result.with_dims(
                [None if d in dims else next(kept) for d in range(array.ndim)]
            )
        return unwrapped(w, result)

    return reduce


implements(np.sum)(reduction(np.add))
implements(np.prod)(reduction(np.multiply))
implements(np.max, np.amax)(reduction(np.maximum))
implements(np.min, np.amin)(reduction(np.minimum))
implements(np.nanmax)(reduction(np.fmax))
implements(np.nanmin)(reduction(np.fmin))
implements(np.any)(reduction(np.logical_or))
implements(np.all)(reduction(np.logical_and))


@implements(np.matmul)
def _matmul(w: Writer, x1: Thing, x2: Thing) -> Thing:
    a, b = as_array(w, x1), as_array(w, x2)
    if not a.ndim or not b.ndim:
        w.fail(ValueError, "'@' does not take a number; use '*'")
    stack = broadcast_shape(w, [a.shape[:-2], b.shape[:-2]])
    batch, labels, factors = list(range(len(stack))), [], []
    for array, own in ((a, "ik"), (b, "kj")):
        is_stacked = array.ndim > 2
        factors.append(broadcast_to(w, array, (*stack, *array.shape[-2:])) if is_stacked else array)
        labels.append([*batch * is_stacked, *(own if array.ndim > 1 else "k")])
    return contract(w, factors, labels, [*batch, *"i" * (a.ndim > 1), *"j" * (b.ndim > 1)])


@implements(np.tensordot)
def _tensordot(w: Writer, a: Thing, b: Thing, axes: Thing = 2) -> Thing:
    a, b = as_array(w, a), as_array(w, b)
    if isinstance(static(w, axes, "the axes"), int):
        axes = list(range(-axes, 0)), list(range(axes))
    mine, theirs = axes_from(w, axes[0], a), axes_from(w, axes[1], b)
    if len(mine) != len(theirs):
        w.fail(ValueError, "the two lists of axes differ in length")
    left = list(range(a.ndim))
    right = [mine[theirs.index(dim)] if dim in theirs else a.ndim + dim for dim in range(b.ndim)]
    return contract(w, [a, b], [left, right], [n for n in (*left, *right) if n not in mine])


def _product(axis: int) -> Callable[..., Thing]:
    def product(w: Writer, a: Thing, b: Thing) -> Thing:
        a, b = as_array(w, a), as_array(w, b)
        if not a.ndim or not b.ndim:
            return operate(w, ast.Mult, a, b)
        return _tensordot(w, a, b, (-1, max(axis, -b.ndim)))

    return product


implements(np.dot)(_product(-2))
implements(np.inner)(_product(-1))


@implements(np.vdot)
def _vdot(w: Writer, a: Thing, b: Thing) -> Thing:
    a, b = (flattened(w, as_array(w, x)) for x in (a, b))
    return _matmul(w, ufunc_of(w, np.conjugate, a) if a.dtype.kind == "c" else a, b)


@implements(np.einsum)
def _einsum(w: Writer, subscripts: Thing, *operands: Thing, optimize: Thing = False) -> Thing:
    arrays = [as_array(w, x) for x in operands]
    if not isinstance(subscripts, str):
        raise w.error("the subscripts of einsum() must be a string")
    try:
        np.einsum(subscripts, *(np.ones((1,) * array.ndim) for array in arrays))
    except ValueError as error:
        raise w.error(str(error)) from None
    inputs, arrow, output = subscripts.replace(" ", "").replace("...", ".").partition("->")
    terms = inputs.split(",")
    extra = [
        array.ndim - len(term) + 1 if "." in term else 0
        for array, term in zip(arrays, terms, strict=True)
    ]

    def labels(term: str, count: int) -> list[object]:
        return [x for letter in term for x in (range(-count, 0) if letter == "." else [letter])]

    if not arrow:
        output = "." + "".join(
            sorted(c for c, n in Counter(inputs).items() if n == 1 and c.isalpha())
        )
    given, kept = list(map(labels, terms, extra)), labels(output, max(extra))
    if len(arrays) > 1 or not kept or set(given[0]) != set(kept):
        return contract(w, arrays, given, kept)
    # With nothing to sum, NumPy gives a view.
    sizes = sizes_by_label(w, arrays, given)
    shape, dims = [sizes[label] for label in kept], list(map(kept.index, given[0]))
    return remapped(w, arrays[0], shape, lambda at: [at[dim] for dim in dims])

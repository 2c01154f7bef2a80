"""Reduces arrays along some of their dimensions, and contracts them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import reduce

import numpy as np

from pyopt.analysis.index import Index
from pyopt.dialects import arith
from pyopt.frontend.arrays.elementwise import unwrapped
from pyopt.frontend.arrays.shapes import filled, same_size
from pyopt.frontend.arrays.storage import (
    NdArray,
    Position,
    computed,
    copied,
    fold,
    for_each,
    is_small,
    static_count,
)
from pyopt.frontend.interface import DType, NumberType
from pyopt.frontend.numbers.arithmetic import resolve
from pyopt.frontend.numbers.types import DynamicNumber, as_type, convert
from pyopt.frontend.writer import Thing, Writer
from pyopt.ir import Value

# NumPy does not say in which order it sums, so neither does the IR.
_ANY_ORDER = arith.FastMathAttr(frozenset({"reassoc", "contract"}))


def _combiner(w: Writer, ufunc: np.ufunc, dtype: DType) -> Callable[[Thing, Thing], Thing]:
    loop = resolve(w, ufunc, [NumberType(dtype)] * 2)

    def combine(total: Thing, term: Thing) -> Thing:
        result = loop(w, total, as_type(w, term, NumberType(dtype)))
        op = result.value.defining_op if isinstance(result, DynamicNumber) else None
        if isinstance(op, arith.AddFOp | arith.MulFOp) and op.next is w.b.anchor:
            op.fastmath = _ANY_ORDER if not op.result.users else op.fastmath
        return result

    return combine


def _reduced(
    w: Writer,
    ufunc: np.ufunc,
    shape: Sequence[Index],
    dims: Collection[int],
    term: Callable[[Position], Thing],
    operands: Sequence[NdArray],
    initial: Thing,
    dtype: DType,
) -> NdArray:
    """The loops come in the order of `shape`."""
    combine, type_ = _combiner(w, ufunc, dtype), NumberType(dtype)
    kept = [dim for dim in range(len(shape)) if dim not in dims]
    order = [*kept, *sorted(dims)]
    outer, inner = ([shape[dim] for dim in part] for part in (kept, sorted(dims)))

    def total(at: Position) -> Thing:
        def step(rest: Position, carried: Sequence[Value]) -> list[Value]:
            position = [[*at, *rest][order.index(dim)] for dim in range(len(shape))]
            more = combine(DynamicNumber(carried[0], type_), term(position))
            return [convert(w, more, dtype)]

        return DynamicNumber(fold(w, inner, [convert(w, initial, dtype)], step)[0], type_)

    if is_small(inner):
        return computed(w, outer, dtype, total, operands, int(static_count(inner)) + 2)
    if order == sorted(order) and not (outer and is_small(outer)):
        result = computed(w, outer, dtype, total, operands)
        if outer:
            result.data.materialize(w)
        return result
    result = filled(w, outer, initial, dtype)
    result.data.materialize(w)

    def update(position: Position) -> None:
        at = [position[dim] for dim in kept]
        result.store(w, at, combine(result.element(w, at), term(position)))

    for_each(w, shape, update)
    return result


def reduce_array(
    w: Writer, ufunc: np.ufunc, array: NdArray, dims: Collection[int], initial: Thing, dtype: DType
) -> NdArray:
    # NumPy's pairwise sum of many float32 is far more exact than one from left to right.
    is_widened = ufunc is np.add and not is_small(array.shape[dim] for dim in dims)
    wide = np.promote_types(dtype, np.float64) if is_widened and dtype.kind in "fc" else dtype
    result = _reduced(
        w, ufunc, array.shape, dims, lambda at: array.element(w, at), [array], initial, wide
    )
    return result if wide == dtype else copied(w, result, dtype)


def sizes_by_label(
    w: Writer, operands: Sequence[NdArray], labels: Sequence[Sequence[object]]
) -> dict[object, Index]:
    sizes: dict[object, Index] = {}
    for array, own in zip(operands, labels, strict=True):
        for label, size in zip(own, array.shape, strict=True):
            message = "the sizes of the factors do not match"
            sizes[label] = same_size(w, sizes.get(label, size), size, message)
    return sizes


def contract(
    w: Writer,
    operands: Sequence[NdArray],
    labels: Sequence[Sequence[object]],
    kept: Sequence[object],
) -> Thing:
    """As `np.einsum`: the product of `operands`, summed over the labels that are not `kept`."""
    sizes = sizes_by_label(w, operands, labels)
    summed = [label for label in sizes if label not in kept]
    # The last dimension of the last factor goes innermost, where its elements lie side by side.
    last = [label for label in kept[-1:] if label in labels[-1][-1:]]
    order = [*(label for label in kept if label not in last), *summed, *last]
    for array, own in zip(operands, labels, strict=True):
        if any(sizes[label] != 1 for label in order if label not in own):
            array.data.store_if_costly(w, -1 if not is_small(array.shape) else 0)
    dtype = np.result_type(*(array.dtype for array in operands))
    multiply = _combiner(w, np.multiply, dtype)

    def term(position: Position) -> Thing:
        places = ([position[order.index(label)] for label in own] for own in labels)
        factors = (array.element(w, at) for array, at in zip(operands, places, strict=True))
        return reduce(multiply, factors)

    shape, dims = [sizes[label] for label in order], list(map(order.index, summed))
    return unwrapped(w, _reduced(w, np.add, shape, dims, term, operands, 0, dtype))

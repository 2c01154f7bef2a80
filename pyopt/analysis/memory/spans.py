"""What is known at compile time about where the views of one buffer lie in it."""

from __future__ import annotations

from collections.abc import Hashable

from pyopt.analysis.memory.aliasing import lies_within, underlying, viewed_value
from pyopt.dialects import memref
from pyopt.ir import (
    FloatType,
    IndexType,
    IntegerType,
    MemRefType,
    Value,
    constant_int,
)
from pyopt.ir.dominance import Dominance
from pyopt.target.costs import element_bytes


def buffer_of(view: Value) -> Hashable:
    """A key that all views of one buffer share."""
    root = underlying(view)
    return op.global_name if (op := root.defined_by(memref.GetGlobalOp)) else root


def is_strided(value: Value) -> bool:
    return isinstance(value.type, MemRefType) and value.type.strided_layout is not None


def base_shift(view: Value) -> int | None:
    """How many bytes past its buffer's base lies the base from which `view` counts its offset."""
    root, total = underlying(view), 0
    while view is not root:
        if op := view.defined_by(memref.ViewOp):
            if (shift := constant_int(op.byte_shift)) is None:
                return None
            total += shift
        view = viewed_value(view) or root
    return total


def spans_meet(a: Value, b: Value) -> bool | None:
    """Whether the bytes from one's first element to its last meet the other's, if known.

    The answer holds at a place where both are defined, not from one iteration to the next.
    """
    if buffer_of(a) != buffer_of(b):
        return False if _is_allocated_after(a, b) or _is_allocated_after(b, a) else None
    first, second = _span(a), _span(b)
    if first is not None and second is not None:
        return max(first.start, second.start) < min(first.stop, second.stop)
    return True if lies_within(a, b) or lies_within(b, a) else None


def _is_allocated_after(view: Value, other: Value) -> bool:
    allocation = underlying(view).defined_by(memref.AllocLikeOp)
    return allocation is not None and Dominance().is_available(underlying(other), allocation)


def _span(view: Value) -> range | None:
    type_, shift = view.type_as(MemRefType), base_shift(view)
    layout = type_.strided_layout
    is_scalar = isinstance(type_.element, FloatType | IndexType | IntegerType)
    if shift is None or layout is None or layout.offset is None or not is_scalar:
        return None
    first = last = layout.offset
    for stride, size in zip(layout.strides, type_.shape, strict=True):
        if stride is None or not size:
            return range(0) if size == 0 else None
        first += min(stride * (size - 1), 0)
        last += max(stride * (size - 1), 0)
    width = element_bytes(type_.element)
    return range(shift + first * width, shift + (last + 1) * width)


def is_one_to_one(view: Value) -> bool:
    """Whether each position of `view` is certainly an element of its own."""
    root = underlying(view)
    while not (isinstance(view.type, MemRefType) and _has_nested_strides(view.type)):
        if view is root or not _keeps_elements_apart(view):
            return False
        view = viewed_value(view) or root
    return True


def _keeps_elements_apart(view: Value) -> bool:
    if op := view.defined_by(memref.SubViewOp):
        return all(map(constant_int, op.mixed_strides))
    return not view.defined_by(memref.ReinterpretCastOp)


def _has_nested_strides(type_: MemRefType) -> bool:
    if type_.layout is None or not (layout := type_.strided_layout):
        return True
    dims = [dim for dim in zip(layout.strides, type_.shape, strict=True) if dim[1] != 1]
    span: int | None = 1
    for stride, size in sorted(dims, key=lambda dim: abs(dim[0] or 0)):
        if stride is None or span is None or abs(stride) < span:
            return False
        span = None if size is None else abs(stride) * size
    return True

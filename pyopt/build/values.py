"""Writes values and buffers after the model of another: zeros, placeholders and blank copies."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pyopt.build.buffers import allocate
from pyopt.build.control import B
from pyopt.dialects import arith, bufferization, linalg, tensor, ub
from pyopt.dialects.arrays import sizes_for, sizes_of
from pyopt.ir import (
    ANY_MEMREF,
    AffineMap,
    Builder,
    MemRefType,
    Mixed,
    ShapedType,
    TensorType,
    Type,
    Value,
    element_type,
)


def is_tensor(value: Value) -> bool:
    return isinstance(value.type, TensorType)


def typed_sizes(array: Value, b: Builder | None = None) -> list[Mixed]:
    """The sizes of a memref or tensor, as static as its type; by default computed beside it."""
    b = b or Builder.after_definition(array)
    return sizes_for(b, array.type_as(ShapedType), sizes_of(b, array))


def filled_tensor(b: Builder, sizes: Sequence[Mixed], scalar: Value) -> Value:
    return b.value(linalg.FillOp(scalar, b.value(tensor.EmptyOp(sizes, scalar.type))))


def generated_tensor(
    b: B, sizes: Sequence[Mixed], type_: Type, element: Callable[[B, Sequence[Value]], Value]
) -> Value:
    """A structured op that computes each element from its indices."""
    rank, empty = len(sizes), b.value(tensor.EmptyOp(sizes, type_))
    generic = linalg.GenericOp([], [empty], [AffineMap.identity(rank)], [linalg.PARALLEL] * rank)
    inner = b.at(b.insert(generic).body)
    indices = [inner.value(linalg.IndexOp(dim)) for dim in range(rank)]
    inner.insert(linalg.YieldOp([element(inner, indices)]))
    return generic.result


def zeros_like(b: Builder, value: Value) -> Value:
    if is_tensor(value):
        return filled_tensor(b, typed_sizes(value), arith.constant(b, element_type(value.type), 0))
    return arith.constant(b, value.type, 0)


def placeholder(b: Builder, type_: Type) -> Value:
    """A value that is passed along but never looked at."""
    if isinstance(type_, TensorType):
        sizes = [arith.index_value(b, 0) if size is None else size for size in type_.shape]
        return filled_tensor(b, sizes, arith.constant(b, type_.element, 0))
    if isinstance(type_, ANY_MEMREF):
        return b.value(ub.PoisonOp(type_))
    try:
        return arith.constant(b, type_, 0)
    except ValueError:
        return b.value(ub.PoisonOp(type_))


def allocate_like(b: Builder, value: Value) -> Value:
    """A contiguous buffer with the sizes and elements of a memref or tensor."""
    return allocate(b, typed_sizes(value), element_type(value.type))


def tensor_of(b: Builder, buffer: Value) -> Value:
    """The contents of `buffer` as a tensor, which outlives the buffer."""
    source = buffer.type_as(MemRefType)
    type_ = TensorType(source.shape, source.element)
    view = b.value(bufferization.ToTensorOp(buffer, type_, restrict=True))
    return b.value(bufferization.AllocTensorOp(type_, copy=view))

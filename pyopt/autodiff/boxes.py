"""Keeps a tensor on a tape or in a snapshot, as a buffer of its own."""

from __future__ import annotations

from pyopt.build.accesses import copy_elements
from pyopt.build.values import allocate_like, is_tensor, tensor_of, typed_sizes
from pyopt.dialects import bufferization, memref
from pyopt.ir import Builder, MemRefType, TensorType, Type, Value


def buffer_of(b: Builder, value: Value) -> Value:
    """A new buffer with the contents of a memref or tensor."""
    buffer = allocate_like(b, value)
    if is_tensor(value):
        b.insert(bufferization.MaterializeInDestinationOp(value, buffer))
    else:
        copy_elements(b, typed_sizes(value), (value,), (buffer,))
    return buffer


def box(b: Builder, value: Value) -> Value:
    """`value` in a form that memory can hold: a tensor becomes a buffer."""
    return buffer_of(b, value) if is_tensor(value) else value


def unbox(b: Builder, boxed: Value, type_: Type) -> Value:
    """The inverse of `box`. It frees the buffer."""
    if not isinstance(type_, TensorType):
        return boxed
    value = tensor_of(b, boxed)
    b.insert(memref.DeallocOp(boxed))
    return value


def boxed_type(type_: Type) -> Type:
    return MemRefType(type_.shape, type_.element) if isinstance(type_, TensorType) else type_

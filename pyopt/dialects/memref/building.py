"""Shorthands for building memref ops."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import arith
from pyopt.dialects.memref.allocation import AllocOp
from pyopt.dialects.memref.queries import DimOp
from pyopt.dialects.memref.views import CastOp
from pyopt.ir import Builder, MemRefType, Mixed, Type, Value, as_static, split_mixed


def size_of(builder: Builder, memref: Value, dim: int) -> Mixed:
    """The size of a dimension: a number if that is known."""
    if (size := memref.type_as(MemRefType).shape[dim]) is not None:
        return size
    return as_static(builder.folded(DimOp(memref, arith.index_value(builder, dim))))


def sizes_of(builder: Builder, memref: Value) -> list[Mixed]:
    return [size_of(builder, memref, dim) for dim in range(memref.type_as(MemRefType).rank)]


def allocate(builder: Builder, sizes: Sequence[Mixed], element: Type) -> Value:
    """A contiguous buffer on the heap."""
    shape, dynamic_sizes = split_mixed(sizes)
    return builder.value(AllocOp(MemRefType(shape, element), dynamic_sizes))


def cast_to(builder: Builder, memref: Value, type_: Type) -> Value:
    return memref if memref.type is type_ else builder.value(CastOp(memref, type_))

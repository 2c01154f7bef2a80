"""The types of the buffers that stand for tensors."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.ir import (
    Attribute,
    FunctionType,
    MemRefType,
    StridedLayout,
    TensorType,
    Type,
    UnrankedMemRefType,
    UnrankedTensorType,
)


def buffer_type(type_: Type, memory_space: Attribute | None = None) -> Type:
    """`type_` with a contiguous memref for each tensor."""
    match type_:
        case TensorType(shape, element):
            return MemRefType(shape, element, None, memory_space)
        case UnrankedTensorType(element):
            return UnrankedMemRefType(element, memory_space)
        case FunctionType(inputs, results):
            return FunctionType(tuple(map(buffer_type, inputs)), tuple(map(buffer_type, results)))
    return type_


def with_any_strides(type_: Type) -> Type:
    if not isinstance(type_, MemRefType):
        return type_
    return type_.replace(layout=StridedLayout((None,) * type_.rank, None))


def common_type(types: Sequence[Type]) -> Type:
    """The most precise type that fits memrefs of all these types, which have one shape."""
    first = types[0]
    if not isinstance(first, MemRefType) or len(set(types)) == 1:
        return first
    layouts = [t.strided_layout for t in types if isinstance(t, MemRefType)]
    columns = zip(*((layout.offset, *layout.strides) for layout in layouts if layout), strict=True)
    offset, *strides = (column[0] if len(set(column)) == 1 else None for column in columns)
    return first.replace(layout=StridedLayout(tuple(strides), offset))

"""Builders for the builtin types."""

from __future__ import annotations

import re

from pyopt.ir import (
    AffineMap,
    Attribute,
    ComplexType,
    DialectAttr,
    DictAttr,
    FunctionType,
    IntegerAttr,
    MemRefType,
    OpaqueAttr,
    Shape,
    StridedLayout,
    StringAttr,
    TensorType,
    TupleType,
    Type,
    UnrankedMemRefType,
    UnrankedTensorType,
    VectorType,
)
from pyopt.syntax.parsing.reader import Reader
from pyopt.syntax.registry import rule

_MEMORY_SPACES = (IntegerAttr, StringAttr, DictAttr, DialectAttr, OpaqueAttr)


def _dimensions(text: str) -> list[str]:
    return re.sub(r"//.*|\s", "", text).split("x")[:-1]


def _shape(dims: list[str]) -> Shape:
    if not all(
        dim == "?" or (dim.isdigit() and len(dim) < 20 and int(dim) < 2**63) for dim in dims
    ):
        raise ValueError(f"invalid dimension in '{'x'.join(dims)}'")
    return tuple(None if dim == "?" else int(dim) for dim in dims)


@rule
def function_type(r: Reader, inputs: list[Type], results: list[Type]) -> FunctionType:
    return FunctionType(tuple(inputs), tuple(results))


@rule
def memref_type(r: Reader, text: str, element: Type, extras: list[Attribute]) -> Type:
    layout = extras[0] if extras and isinstance(extras[0], StridedLayout | AffineMap) else None
    spaces = extras[layout is not None :]
    space = spaces[0] if spaces else None
    if len(spaces) > 1:
        raise ValueError("expected at most a layout and then a memory space in a memref type")
    if space is not None and not isinstance(space, _MEMORY_SPACES):
        raise ValueError("unsupported memory space Attribute")
    if (dims := _dimensions(text)) != ["*"]:
        return MemRefType(_shape(dims), element, layout, space)
    if layout is not None:
        raise ValueError("cannot have affine map for unranked memref type")
    return UnrankedMemRefType(element, space)


@rule
def tensor_type(r: Reader, text: str, element: Type, encoding: Attribute | None) -> Type:
    if (dims := _dimensions(text)) != ["*"]:
        return TensorType(_shape(dims), element, encoding)
    if encoding is not None:
        raise ValueError("cannot apply encoding to unranked tensor")
    return UnrankedTensorType(element)


@rule
def vector_type(r: Reader, text: str, element: Type) -> Type:
    dims = _dimensions(text)
    scalable = tuple(position for position, dim in enumerate(dims) if dim.startswith("["))
    shape = _shape([dim.strip("[]") for dim in dims])
    return VectorType(tuple(size or 0 for size in shape), element, scalable)


@rule
def complex_type(r: Reader, element: Type) -> Type:
    return ComplexType(element)


@rule
def tuple_type(r: Reader, elements: list[Type]) -> Type:
    return TupleType(tuple(elements))


@rule
def strided_layout(r: Reader, strides: list[int | None], offset: int | None = 0) -> Attribute:
    return StridedLayout(tuple(strides), offset)

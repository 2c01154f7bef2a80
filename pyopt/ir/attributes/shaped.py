"""Vector, tensor and memref types. `None` stands for a size, stride or offset known at run time."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Self

from pyopt.ir.affine import AffineBinary, AffineConstant, AffineDim, AffineExpr
from pyopt.ir.affine_map import AffineMap
from pyopt.ir.attributes.base import Attribute, Speller, Type
from pyopt.ir.attributes.builtin import IntegerAttr, spell_untyped
from pyopt.ir.attributes.spelling import extent
from pyopt.ir.attributes.types import (
    ComplexType,
    FloatType,
    FunctionType,
    IndexType,
    IntegerType,
    NoneType,
    TupleType,
)

Shape = tuple[int | None, ...]


class ContainerType(Type):
    """A type with elements, ranked or not."""

    def with_element(self, element: Type) -> Self:
        return self.replace(element=element)

    def replace(self, **changes: object) -> Self:
        fields = dict(zip(self._fields, self.field_values, strict=True))
        return type(self)(**(fields | changes))


class ShapedType(ContainerType):
    """A ranked vector, tensor or memref."""

    shape: Shape
    element: Type

    @cached_property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def dynamic_dims(self) -> tuple[int, ...]:
        return tuple(dim for dim, size in enumerate(self.shape) if size is None)

    @property
    def is_static(self) -> bool:
        return None not in self.shape

    @property
    def static_shape(self) -> tuple[int, ...]:
        sizes = tuple(size for size in self.shape if size is not None)
        if len(sizes) != self.rank:
            raise ValueError(f"type '{self}' has a dynamic shape")
        return sizes

    @property
    def num_elements(self) -> int:
        return math.prod(self.static_shape)

    def _spell_body(self, nested: Speller, *extras: Attribute | None) -> str:
        dims = "".join(f"{extent(size)}x" for size in self.shape)
        return dims + nested(self.element) + _spell_extras(nested, *extras)


class UnrankedType(ContainerType):
    element: Type


class VectorType(ShapedType):
    shape: tuple[int, ...]
    scalable_dims: tuple[int, ...] = ()

    def normal_form(self) -> Self:
        is_number = isinstance(self.element, IntegerType | IndexType | FloatType)
        if not (is_number or self.element.is_scalar):
            raise ValueError(f"vector elements must be int/index/float type, not {self.element}")
        if any(size is None or size <= 0 for size in self.shape):
            sizes = ", ".join(map(str, self.shape))
            raise ValueError(f"vector types must have positive constant sizes but got {sizes}")
        return self

    def spell(self, nested: Speller) -> str:
        dims = (f"[{n}]x" if i in self.scalable_dims else f"{n}x" for i, n in enumerate(self.shape))
        return f"vector<{''.join(dims)}{nested(self.element)}>"


class TensorType(ShapedType):
    encoding: Attribute | None = None

    def normal_form(self) -> Self:
        _check_tensor_element(self.element)
        return self

    def spell(self, nested: Speller) -> str:
        encoding = "" if self.encoding is None else f", {nested(self.encoding)}"
        return f"tensor<{self._spell_body(nested)}{encoding}>"


class UnrankedTensorType(UnrankedType):
    def normal_form(self) -> Self:
        _check_tensor_element(self.element)
        return self

    def spell(self, nested: Speller) -> str:
        return f"tensor<*x{nested(self.element)}>"


class StridedLayout(Attribute):
    strides: Shape
    offset: int | None = 0

    def spell(self, nested: Speller) -> str:
        offset = "" if self.offset == 0 else f", offset: {extent(self.offset)}"
        return f"strided<[{', '.join(map(extent, self.strides))}]{offset}>"


class MemRefType(ShapedType):
    """`layout` is None for the identity, and `memory_space` for the default one."""

    layout: StridedLayout | AffineMap | None = None
    memory_space: Attribute | None = None

    def normal_form(self) -> Self:
        _check_memref_element(self.element)
        layout = self.layout
        if isinstance(layout, StridedLayout) and len(layout.strides) != self.rank:
            raise ValueError("expected the number of strides to match the rank")
        if isinstance(layout, AffineMap):
            if layout.num_dims != self.rank:
                raise ValueError(
                    "memref layout mismatch between rank and affine map: "
                    f"{self.rank} != {layout.num_dims}"
                )
            if layout.is_identity:
                return self.replace(layout=None)
        return self.replace(memory_space=None) if _is_zero(self.memory_space) else self

    @cached_property
    def strided_layout(self) -> StridedLayout | None:
        """The strides and offset in elements, or None if the layout is not of that form."""
        if self.layout is None:
            return StridedLayout(row_major_strides(self.shape))
        return _as_strides(self.layout) if isinstance(self.layout, AffineMap) else self.layout

    def spell(self, nested: Speller) -> str:
        return f"memref<{self._spell_body(nested, self.layout, self.memory_space)}>"


class UnrankedMemRefType(UnrankedType):
    memory_space: Attribute | None = None

    def normal_form(self) -> Self:
        _check_memref_element(self.element)
        return self.replace(memory_space=None) if _is_zero(self.memory_space) else self

    def spell(self, nested: Speller) -> str:
        return f"memref<*x{nested(self.element)}{_spell_extras(nested, self.memory_space)}>"


ANY_MEMREF = (MemRefType, UnrankedMemRefType)
ANY_TENSOR = (TensorType, UnrankedTensorType)


def element_type(type_: Type) -> Type:
    """The element type of a container; any other type is its own."""
    return type_.element if isinstance(type_, (ShapedType, UnrankedType)) else type_


def with_element_type(type_: Type, element: Type) -> Type:
    """`element` in the same container as `type_`, or alone if `type_` is a scalar."""
    return type_.with_element(element) if isinstance(type_, ContainerType) else element


def shapes_are_compatible(a: Shape, b: Shape) -> bool:
    pairs = zip(a, b, strict=False)
    return len(a) == len(b) and all(x is None or y is None or x == y for x, y in pairs)


def static_product(factors: Iterable[int | None]) -> int | None:
    """The product, which is dynamic if a factor is, unless another is zero."""
    known = list(factors)
    product = math.prod(factor for factor in known if factor is not None)
    return None if product and None in known else product


def row_major_strides(shape: Sequence[int | None]) -> Shape:
    return tuple(static_product(shape[dim + 1 :]) for dim in range(len(shape)))


def _as_strides(layout: AffineMap) -> StridedLayout | None:
    if len(layout.results) != 1:
        return None
    strides: list[AffineExpr] = [AffineConstant(0)] * layout.num_dims
    offset: AffineExpr = AffineConstant(0)
    terms: list[tuple[AffineExpr, AffineExpr]] = [(layout.results[0], AffineConstant(1))]
    while terms:
        term, factor = terms.pop()
        match term:
            case AffineDim(position):
                strides[position] += factor
            case AffineBinary("+", lhs, rhs):
                terms += [(lhs, factor), (rhs, factor)]
            case AffineBinary("*", lhs, rhs) if rhs.is_symbolic:
                terms.append((lhs, factor * rhs))
            case AffineBinary():
                return None
            case _:
                offset += term * factor
    known = [e.value if isinstance(e, AffineConstant) else None for e in (*strides, offset)]
    return StridedLayout(tuple(known[:-1]), known[-1])


def _spell_extras(nested: Speller, *extras: Attribute | None) -> str:
    return "".join(f", {spell_untyped(extra, nested)}" for extra in extras if extra is not None)


def _is_zero(space: Attribute | None) -> bool:
    return isinstance(space, IntegerAttr) and space.value == 0


def _check_tensor_element(element: Type) -> None:
    if isinstance(element, (*ANY_TENSOR, *ANY_MEMREF, FunctionType, TupleType, NoneType)):
        raise ValueError(f"invalid tensor element type: {element}")


def _check_memref_element(element: Type) -> None:
    scalars = IntegerType, IndexType, FloatType, ComplexType
    if not (isinstance(element, (*scalars, VectorType, *ANY_MEMREF)) or element.is_scalar):
        raise ValueError(f"invalid memref element type: {element}")

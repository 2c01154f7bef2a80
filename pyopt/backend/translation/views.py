"""A memref inside the backend: a data pointer that views move, with sizes and strides beside it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyopt.backend.llvm.code import Code, Parts
from pyopt.backend.llvm.types import UntranslatableError, part_types, size_of, storage_type
from pyopt.backend.llvm.values import Val, index
from pyopt.backend.translation.affine_values import evaluate, largest_value
from pyopt.ir import AffineMap, IntegerType, MemRefType, Shape, StridedLayout, Type, VectorType


class View(NamedTuple):
    """No access needs `allocated` or `offset`, so LLVM drops them unless an op asks for them.

    Where the layout is an affine map that strides cannot express, `strides` holds its symbols.
    """

    type: MemRefType
    allocated: Val
    data: Val  # the address of the element at index zero
    offset: Val  # of `data` from the base, in elements
    sizes: Parts
    strides: Parts

    @staticmethod
    def of(type_: MemRefType, parts: Parts) -> View:
        """The view that `parts` hold, with constants for all that the type fixes."""
        allocated, data, offset, *extents = parts
        layout = type_.strided_layout or StridedLayout((None,) * type_.rank)
        return View(
            type_,
            allocated,
            data,
            offset if layout.offset is None else index(layout.offset),
            _prefer_static(type_.shape, extents[: type_.rank]),
            _prefer_static(layout.strides, extents[type_.rank :]),
        )

    @staticmethod
    def from_descriptor(code: Code, type_: MemRefType, fields: Parts) -> View:
        """From the fields of upstream's descriptor, whose second pointer is the base."""
        view = View.of(type_, fields)
        return view._replace(data=code.advance(view.data, view.storage, view.offset))

    @property
    def parts(self) -> Parts:
        return [self.allocated, self.data, self.offset, *self.sizes, *self.strides]

    @property
    def storage(self) -> str:
        return storage_type(self.type.element)

    @property
    def layout_map(self) -> AffineMap | None:
        return irregular_layout(self.type)

    def base(self, code: Code) -> Val:
        """It is derived from `data`, so that what LLVM knows of aliasing holds for both."""
        return code.advance(self.data, self.storage, code.subtract(index(0), self.offset))

    def descriptor(self, code: Code) -> Parts:
        return self._replace(data=self.base(code)).parts

    def require_strides(self) -> View:
        if self.layout_map is not None:
            raise UntranslatableError(f"needs a strided layout, which '{self.type}' does not have")
        return self

    def address(self, code: Code, indices: Parts, in_bounds: bool = False) -> Val:
        strides = self.strides
        if (layout := self.layout_map) is not None:
            indices = evaluate(code, layout, [*indices, *self.strides])
            strides = row_major(code, self.mapped_sizes(code))
        pointer = self.data
        for position, stride in zip(indices, strides, strict=True):
            step = code.multiply(position, stride)
            pointer = code.advance(pointer, self.storage, step, in_bounds)
        return pointer

    def mapped_sizes(self, code: Code) -> Parts:
        """The shape of the row-major array into which an irregular layout maps."""
        layout = self.layout_map
        assert layout is not None
        last = [code.subtract(size, index(1)) for size in self.sizes]
        return [
            code.add(largest_value(code, result, last, self.strides), index(1))
            for result in layout.results
        ]


def irregular_layout(type_: MemRefType) -> AffineMap | None:
    """The layout, if strides cannot express it."""
    if not isinstance(type_.layout, AffineMap) or type_.strided_layout is not None:
        return None
    if type_.layout.num_symbols > type_.rank:
        raise UntranslatableError(
            f"uses type '{type_}', whose layout has more symbols than dimensions"
        )
    return type_.layout


def row_major(code: Code, sizes: Parts) -> Parts:
    strides = [index(1)]
    for size in reversed(sizes[1:]):
        strides.append(code.multiply(strides[-1], size))
    return strides[::-1] if sizes else []


def dense_view(code: Code, type_: MemRefType, allocated: Val, data: Val, sizes: Parts) -> View:
    """The row-major array that starts at `data`."""
    return View(type_, allocated, data, index(0), sizes, row_major(code, sizes))


def byte_count(code: Code, view: View) -> Val:
    if view.type.layout is None:
        elements = code.product(view.sizes)
    elif view.layout_map:
        elements = _not_negative(code, code.product(view.mapped_sizes(code)))
    else:
        elements = code.add(view.offset, index(1))
        for size, stride in zip(view.sizes, view.strides, strict=True):
            reach = code.multiply(code.subtract(size, index(1)), stride)
            elements = code.add(elements, _not_negative(code, reach))
    return code.multiply(elements, index(size_of(view.type.element)))


def _not_negative(code: Code, value: Val) -> Val:
    known = value.number
    return code.intrinsic("smax", value, index(0)) if known is None else index(max(known, 0))


def load_element(code: Code, element: Type, pointer: Val, alignment: int | None = None) -> Parts:
    types = part_types(element)
    if isinstance(element, MemRefType):
        return View.from_descriptor(code, element, code.load_fields(types, pointer)).parts
    if len(types) > 1:
        return code.load_fields(types, pointer)
    stored = code.load(storage_type(element), pointer, alignment)
    return [stored if isinstance(element, VectorType) else from_storage(code, element, stored)]


def store_element(
    code: Code, element: Type, parts: Parts, pointer: Val, alignment: int | None = None
) -> None:
    if isinstance(element, MemRefType):
        parts = View.of(element, parts).descriptor(code)
    if len(parts) > 1:
        code.store_fields(parts, pointer)
    else:
        code.store(to_storage(code, element, parts[0]), pointer, alignment)


def to_storage(code: Code, element: Type, value: Val) -> Val:
    """A scalar, or a vector of such scalars, as memory holds it."""
    is_padded = isinstance(element, IntegerType)
    return code.cast("zext", value, storage_type(element)) if is_padded else value


def from_storage(code: Code, element: Type, stored: Val) -> Val:
    return code.cast("trunc", stored, part_types(element)[0])


def _prefer_static(static: Shape, dynamic: Sequence[Val]) -> Parts:
    return [value if n is None else index(n) for n, value in zip(static, dynamic, strict=True)]

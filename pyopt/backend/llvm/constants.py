"""Constant vectors, and the bytes that initialize a global."""

from __future__ import annotations

from pyopt.backend.llvm.conversions import raw_constant, spell_raw
from pyopt.backend.llvm.types import (
    UntranslatableError,
    part_types,
    row_length,
    scalar_type,
    size_of,
)
from pyopt.backend.llvm.values import Val, spell_bytes, vector_literal, zero
from pyopt.ir import (
    Attribute,
    ComplexType,
    DenseElementsAttr,
    DenseResourceAttr,
    FloatAttr,
    IntegerAttr,
    MemRefType,
    SparseElementsAttr,
    Type,
    VectorType,
    bit_width,
)
from pyopt.ir.attributes.packed import packing_code

_MOST_INITIALIZED_BYTES = 2**28


def raw_elements(attribute: Attribute) -> list[int]:
    """Integers or bit patterns in row-major order; a splat gives one.

    A complex number has its real part in the low half.
    """
    match attribute:
        case IntegerAttr():
            return [attribute.value]
        case FloatAttr():
            return [attribute.bits]
        case DenseElementsAttr() if attribute.is_numeric:
            return [raw for raw in attribute.data if isinstance(raw, int)]
        case DenseElementsAttr() if isinstance(complex_ := attribute.type.element, ComplexType):
            width = 8 * size_of(complex_.element)
            pairs = (raw for raw in attribute.data if isinstance(raw, tuple))
            return [real % (1 << width) | imaginary << width for real, imaginary in pairs]
        case SparseElementsAttr():
            return _scatter(attribute)
        case DenseResourceAttr(type_) if (data := attribute.to_bytes()) is not None:
            size = len(data) // max(type_.num_elements, 1)
            starts = (size * position for position in range(type_.num_elements))
            return [int.from_bytes(data[at : at + size], "little") for at in starts]
    raise UntranslatableError("has a value without native form, or whose data is not in the file")


def _scatter(sparse: SparseElementsAttr) -> list[int]:
    shape = sparse.type.static_shape
    check_size(sparse.type.num_elements * size_of(sparse.type.element))
    elements = [0] * sparse.type.num_elements
    coordinates = iter(sparse.indices.elements())
    values = raw_elements(sparse.values)
    for entry in range(sparse.indices.type.static_shape[0]):
        position = 0
        for size in shape:
            position = position * size + int(next(coordinates).value)
        elements[position] = values[entry % len(values)]
    return elements


def constant_parts(type_: Type, attribute: Attribute) -> list[Val]:
    types, raw = part_types(type_), raw_elements(attribute)
    element = type_.element if isinstance(type_, VectorType) else type_
    if len(raw) == 1 or not isinstance(type_, VectorType):
        return [raw_constant(element, types[0], raw[0])] * len(types)
    scalar, length = scalar_type(element), row_length(type_)
    literals = [spell_raw(element, scalar, number) for number in raw]
    return [vector_literal(scalar, literals[at : at + length]) for at in range(0, len(raw), length)]


def initializer(type_: MemRefType, attribute: Attribute | None) -> Val:
    """An array of bytes. Without `attribute`, of zeros."""
    size = size_of(type_.element)
    array = f"[{size * type_.num_elements} x i8]"
    data = b"" if attribute is None else _stored_bytes(attribute, type_.element)
    if data.count(0) == len(data):
        return zero(array)
    check_size(size * type_.num_elements)
    return Val(array, "c" + spell_bytes(data * (size * type_.num_elements // len(data))))


def _stored_bytes(attribute: Attribute, element: Type) -> bytes:
    """Of all elements, or of the one that fills a splat."""
    if (
        isinstance(attribute, DenseElementsAttr | DenseResourceAttr)
        and packing_code(element)
        and (data := attribute.to_bytes()) is not None
    ):
        return data
    size, mask = size_of(element), (1 << bit_width(element)) - 1
    return b"".join((number & mask).to_bytes(size, "little") for number in raw_elements(attribute))


def check_size(size: int) -> None:
    if size > _MOST_INITIALIZED_BYTES:
        raise UntranslatableError(
            f"has {size} bytes of initial data, over the limit of {_MOST_INITIALIZED_BYTES}; "
            "fill the buffer at run time"
        )

"""Constant vectors and tensors."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Self

from pyopt.ir.attributes.base import Attribute, Speller, Type
from pyopt.ir.attributes.builtin import FloatAttr, IntegerAttr, TypedAttr, spell_scalar
from pyopt.ir.attributes.packed import FEWEST_PACKED, PackedElements, packing_code
from pyopt.ir.attributes.shaped import ShapedType
from pyopt.ir.attributes.spelling import bare_or_quoted, quote
from pyopt.ir.attributes.types import I1, ComplexType, FloatType, IndexType, IntegerType, bit_width

ScalarAttr = IntegerAttr | FloatAttr
# An integer or a float's bit pattern; a pair of them for a complex number; or a string.
RawElement = int | tuple[int, int] | str

MOST_ELEMENTS_IN_DECIMAL = 100
_RESOURCE_HEADER = 4  # bytes that state a blob's alignment


class DenseElementsAttr(TypedAttr):
    """`data` is in row-major order. A splat holds one element, whatever its shape.

    It is a tuple, or for many machine numbers `PackedElements`.
    """

    type: ShapedType
    data: Sequence[RawElement]

    @staticmethod
    def of(type_: ShapedType, elements: Iterable[ScalarAttr]) -> DenseElementsAttr:
        """From every element, or from the one that fills a splat."""
        return DenseElementsAttr(type_, tuple(map(_raw, elements)))

    def normal_form(self) -> Self:
        data, code = self.data, packing_code(self.type.element)
        if isinstance(data, PackedElements):
            return type(self)(self.type, data[:1]) if data.is_uniform else self
        if len(data) > 1 and data.count(data[0]) == len(data):
            return type(self)(self.type, data[:1])
        if code and len(data) >= FEWEST_PACKED:
            return type(self)(self.type, PackedElements.of(data, code))
        return self

    @property
    def is_splat(self) -> bool:
        return len(self.data) == 1

    @property
    def is_numeric(self) -> bool:
        """Whether the elements are integers or floats, as `element_at` needs."""
        return isinstance(self.type.element, IntegerType | IndexType | FloatType)

    def element_at(self, position: int) -> ScalarAttr:
        element, raw = self.type.element, self.data[0 if self.is_splat else position]
        if isinstance(raw, int) and isinstance(element, FloatType):
            return FloatAttr(element, raw)
        if isinstance(raw, int) and isinstance(element, IntegerType | IndexType):
            return IntegerAttr(element, raw)
        raise ValueError(f"elements of type '{element}' are not plain numbers")

    def elements(self) -> list[ScalarAttr]:
        """Every element. This expands a splat, so check the size first."""
        return [self.element_at(position) for position in range(self.type.num_elements)]

    def to_bytes(self) -> bytes:
        """The stored elements, little-endian, each in whole bytes; i1 packs eight to a byte."""
        if isinstance(self.data, PackedElements):
            return self.data.data
        element = self.type.element
        parts = [part for raw in self.data for part in (raw if isinstance(raw, tuple) else [raw])]
        numbers = [part for part in parts if isinstance(part, int)]
        if element is I1:
            bits = "".join(map(str, reversed(numbers)))
            return int(bits or "0", 2).to_bytes(-(-len(numbers) // 8), "little")
        width = bit_width(element.element if isinstance(element, ComplexType) else element)
        mask, size = (1 << width) - 1, -(-width // 8)
        return b"".join((number & mask).to_bytes(size, "little") for number in numbers)

    def literal(self, hex_above: int) -> str:
        """What stands between `dense<` and `>`. A negative `hex_above` rules out hexadecimal."""
        is_large = 0 <= hex_above < len(self.data) and not self.is_splat
        if is_large and not isinstance(self.data[0], str):
            return f'"0x{self.to_bytes().hex().upper()}"'
        texts = [_spell_element(self.type.element, raw) for raw in self.data]
        if len(texts) > 1:
            for size in reversed(self.type.static_shape):
                texts = _bracket(texts, size)
        return "".join(texts)

    def spell(self, nested: Speller, hex_above: int = MOST_ELEMENTS_IN_DECIMAL) -> str:
        return f"dense<{self.literal(hex_above)}> : {nested(self.type)}"


class SparseElementsAttr(TypedAttr):
    type: ShapedType
    indices: DenseElementsAttr
    values: DenseElementsAttr

    def spell(self, nested: Speller, hex_above: int = MOST_ELEMENTS_IN_DECIMAL) -> str:
        body = f"{self.indices.literal(hex_above=-1)}, {self.values.literal(hex_above)}"
        return f"sparse<{body if self.indices.type.num_elements else ''}> : {nested(self.type)}"


class DenseResourceAttr(TypedAttr):
    """Elements kept in the file's resource section.

    `blob` is four bytes of alignment and then the data, or None where the file lacks it.
    """

    type: ShapedType
    key: str
    blob: bytes | None = None

    def to_bytes(self) -> bytes | None:
        """The elements, as for a dense constant; None unless the file has just so many."""
        element = self.type.element
        size = (
            2 * bit_width(element.element)
            if isinstance(element, ComplexType)
            else bit_width(element)
        )
        start = len(self.blob or b"") - -(-size // 8) * self.type.num_elements
        return (
            self.blob[start:] if self.blob is not None and start in (0, _RESOURCE_HEADER) else None
        )

    def spell(self, nested: Speller) -> str:
        return f"dense_resource<{bare_or_quoted(self.key)}> : {nested(self.type)}"


def number_attr(type_: Type, value: float) -> TypedAttr:
    """`value` as a constant of a scalar type, or as a splat of a vector or tensor type."""
    if isinstance(type_, ShapedType) and isinstance(type_.element, ComplexType):
        parts = (_raw(number_attr(type_.element.element, part)) for part in (value, 0))
        return DenseElementsAttr(type_, ((next(parts), next(parts)),))
    if isinstance(type_, ShapedType):
        scalar = number_attr(type_.element, value)
        assert isinstance(scalar, ScalarAttr)
        return DenseElementsAttr.of(type_, [scalar])
    if isinstance(type_, FloatType):
        return FloatAttr.of(type_, value)
    if isinstance(type_, IntegerType | IndexType):
        return IntegerAttr(type_, int(value))
    raise ValueError(f"type '{type_}' has no numeric constants")


def splat_scalar(attribute: Attribute | None) -> ScalarAttr | None:
    """The number that a scalar or splat constant holds."""
    if isinstance(attribute, DenseElementsAttr) and attribute.is_splat and attribute.is_numeric:
        return attribute.element_at(0)
    return attribute if isinstance(attribute, ScalarAttr) else None


def _raw(scalar: Attribute) -> int:
    if isinstance(scalar, FloatAttr):
        return scalar.bits
    assert isinstance(scalar, IntegerAttr)
    return scalar.value


def _spell_element(element: Type, raw: RawElement) -> str:
    if isinstance(raw, str):
        return quote(raw)
    if isinstance(raw, tuple):
        assert isinstance(element, ComplexType)
        return f"({','.join(spell_scalar(element.element, part) for part in raw)})"
    is_bit = isinstance(element, IntegerType) and element.width == 1
    return spell_scalar(I1 if is_bit else element, raw)


def _bracket(texts: Sequence[str], size: int) -> list[str]:
    return [f"[{', '.join(texts[at : at + size])}]" for at in range(0, len(texts), size)]

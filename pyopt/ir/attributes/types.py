"""The builtin scalar, tuple and function types."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, Self

from pyopt.ir.attributes.base import Speller, Type
from pyopt.ir.attributes.floats import FLOAT_FORMATS, FloatFormat

MAX_INTEGER_WIDTH = 2**24 - 1


class IntegerType(Type):
    width: int
    sign: Literal["", "s", "u"] = ""

    def normal_form(self) -> Self:
        if self.width > MAX_INTEGER_WIDTH:
            raise ValueError(f"integer bitwidth is limited to {MAX_INTEGER_WIDTH} bits")
        return self

    def spell(self, nested: Speller) -> str:
        return f"{self.sign}i{self.width}"


class IndexType(Type):
    @property
    def width(self) -> int:
        """Every supported target has 64-bit addresses."""
        return 64

    def spell(self, nested: Speller) -> str:
        return "index"


class FloatType(Type):
    name: str

    @property
    def format(self) -> FloatFormat:
        return FLOAT_FORMATS[self.name]

    @property
    def width(self) -> int:
        return self.format.width

    def spell(self, nested: Speller) -> str:
        return self.name


class NoneType(Type):
    def spell(self, nested: Speller) -> str:
        return "none"


class ComplexType(Type):
    element: Type

    def normal_form(self) -> Self:
        if not isinstance(self.element, IntegerType | FloatType):
            raise ValueError("invalid element type for complex")
        return self

    def spell(self, nested: Speller) -> str:
        return f"complex<{nested(self.element)}>"


class TupleType(Type):
    elements: tuple[Type, ...]

    def spell(self, nested: Speller) -> str:
        return f"tuple<{', '.join(map(nested, self.elements))}>"


class FunctionType(Type):
    inputs: tuple[Type, ...]
    results: tuple[Type, ...]

    def spell(self, nested: Speller) -> str:
        inputs = ", ".join(map(nested, self.inputs))
        return f"({inputs}) -> {spell_result_types(self.results, nested)}"


class OpaqueType(Type):
    """A type of an unknown dialect, kept as written."""

    text: str

    def spell(self, nested: Speller) -> str:
        return self.text


def spell_result_types(types: Sequence[Type], nested: Speller) -> str:
    """What follows an arrow: parenthesized unless it is one unambiguous type."""
    if len(types) == 1 and not isinstance(types[0], FunctionType):
        return nested(types[0])
    return f"({', '.join(map(nested, types))})"


def is_small_float(type_: Type) -> bool:
    return isinstance(type_, FloatType) and type_.width <= 8


def bit_width(scalar: Type) -> int:
    if isinstance(scalar, ComplexType):
        return 2 * bit_width(scalar.element)
    if isinstance(scalar, IntegerType | IndexType | FloatType):
        return scalar.width
    raise ValueError(f"type '{scalar}' has no bit width")


I1, I8, I16, I32, I64 = (IntegerType(width) for width in (1, 8, 16, 32, 64))
F16, BF16, F32, F64 = (FloatType(name) for name in ("f16", "bf16", "f32", "f64"))
INDEX = IndexType()

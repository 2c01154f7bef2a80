"""Turns number literals and nested lists of them into the data of attributes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from pyopt.ir import (
    I1,
    INDEX,
    ComplexType,
    DenseElementsAttr,
    FloatType,
    IndexType,
    IntegerType,
    RawElement,
    ShapedType,
    Type,
    bit_width,
    wrap_integer,
)
from pyopt.ir.attributes.packed import FEWEST_PACKED, PackedElements, packing_code
from pyopt.syntax.parsing.tokens import Token

# A number's token holds its text, with any minus sign.
Scalar = Token | bool
_MOST_DIGITS = 4000


def integer_value(literal: Token) -> int:
    if "x" in literal.value:
        return int(literal.value, 16)
    if len(literal.value) > _MOST_DIGITS:
        raise ValueError(f"a decimal integer has at most {_MOST_DIGITS} digits; use hexadecimal")
    return int(literal.value)


def raw_scalar(literal: Scalar, type_: Type) -> int:
    """An integer's value, or a float's bit pattern."""
    if isinstance(literal, bool):
        if not isinstance(type_, IntegerType) or type_.width != 1:
            raise ValueError("expected i1 type for 'true' or 'false' values")
        return wrap_integer(type_, literal)
    if isinstance(type_, FloatType):
        return _float_bits(literal, type_)
    if literal.type == "FLOAT":
        raise ValueError(f"floating point value not valid for specified type '{type_}'")
    if not isinstance(type_, IntegerType | IndexType):
        raise ValueError(f"integer literal not valid for specified type '{type_}'")
    value, sign = integer_value(literal), "s" if isinstance(type_, IndexType) else type_.sign
    if sign == "u" and literal.value.startswith("-"):
        raise ValueError("negative integer literal not valid for unsigned integer type")
    half = (1 << type_.width) >> 1
    if not -half <= value < (max(half, 1) if sign == "s" else 1 << type_.width):
        raise ValueError(f"integer constant out of range for attribute of type '{type_}'")
    return wrap_integer(type_, value)


def _float_bits(literal: Token, type_: FloatType) -> int:
    if literal.type == "FLOAT":
        return type_.format.encode(float(literal.value))
    if literal.value.startswith("-0x"):
        raise ValueError("hexadecimal float literal should not have a leading minus")
    if not literal.value.startswith("0x"):
        raise ValueError(
            "unexpected decimal integer literal for a floating point value; "
            "add a trailing dot to make the literal a float"
        )
    if (bits := integer_value(literal)) >> type_.width:
        raise ValueError("hexadecimal float constant out of range for type")
    return bits


def _raw_element(literal: Any, type_: Type) -> RawElement:
    if isinstance(type_, ComplexType):
        if not isinstance(literal, tuple):
            raise ValueError("expected a pair of numbers for each complex element")
        return raw_scalar(literal[0], type_.element), raw_scalar(literal[1], type_.element)
    if not _is_number_type(type_) and isinstance(literal, str):
        return literal
    if not isinstance(literal, Scalar):
        raise ValueError(f"expected elements of type '{type_}'")
    return raw_scalar(literal, type_)


def _is_number_type(type_: Type) -> bool:
    return isinstance(type_, IntegerType | IndexType | FloatType | ComplexType)


def flatten(literal: Any) -> tuple[tuple[int, ...], list[Any]]:
    """The shape of nested lists, and their leaves."""
    shape, level = [], [literal]
    while any(isinstance(item, list) for item in level):
        if any(not isinstance(item, list) or len(item) != len(level[0]) for item in level):
            raise ValueError("tensor literal is invalid; ranks are not consistent between elements")
        shape.append(len(level[0]))
        level = [leaf for item in level for leaf in item]
    return tuple(shape), level


def static_shaped_type(type_: Type) -> ShapedType:
    if not isinstance(type_, ShapedType):
        raise ValueError("elements literal must be a shaped type")
    if not type_.is_static:
        raise ValueError("elements literal type must have static shape")
    return type_


def dense_elements(literal: Any, type_: ShapedType) -> DenseElementsAttr:
    if isinstance(literal, str) and _is_number_type(type_.element):
        return DenseElementsAttr(type_, _from_hex(literal, type_))
    shape, leaves = ((), []) if literal is None else flatten(literal)
    if shape and shape != type_.shape:
        raise ValueError(
            f"inferred shape of elements literal ({list(shape)}) does not match type "
            f"({list(type_.shape)})"
        )
    if not leaves and type_.num_elements:
        raise ValueError(f"parsed zero elements, but type ({type_}) expected at least 1")
    return DenseElementsAttr(type_, tuple(_raw_element(leaf, type_.element) for leaf in leaves))


def _from_hex(text: str, type_: ShapedType) -> Sequence[RawElement]:
    try:
        data = bytes.fromhex(text[2:] if text.startswith("0x") else "not hex")
    except ValueError:
        raise ValueError("expected string containing hex digits starting with `0x`") from None
    element, count = type_.element, type_.num_elements
    if element is I1 and data in (b"\x00", b"\xff"):
        return (data[0] & 1,)
    if element is I1 and len(data) == math.ceil(count / 8):
        return tuple(data[i // 8] >> (i % 8) & 1 for i in range(count))
    scalar = element.element if isinstance(element, ComplexType) else element
    size = max(math.ceil(bit_width(scalar) / 8), 1)
    element_size = size if scalar is element else 2 * size
    if element is I1 or len(data) not in (element_size, element_size * count):
        raise ValueError(f"elements hex data size is invalid for provided type: {type_}")
    if (code := packing_code(element)) and len(data) >= FEWEST_PACKED * size:
        return PackedElements(data, code)
    raw = [int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)]
    if isinstance(scalar, IntegerType) or scalar is INDEX:
        raw = [wrap_integer(scalar, value) for value in raw]
    return tuple(raw if scalar is element else zip(raw[::2], raw[1::2], strict=True))

"""Builders for the builtin attributes."""

from __future__ import annotations

from typing import Any

from pyopt.ir import (
    F64,
    FALSE,
    I1,
    I64,
    TRUE,
    UNIT,
    ArrayAttr,
    Attribute,
    DenseArrayAttr,
    DenseResourceAttr,
    DictAttr,
    DistinctAttr,
    FloatAttr,
    FloatType,
    IndexType,
    IntegerAttr,
    IntegerType,
    NoneType,
    OpaqueAttr,
    SparseElementsAttr,
    StringAttr,
    SymbolRefAttr,
    TensorType,
    Type,
)
from pyopt.syntax.parsing.reader import Reader
from pyopt.syntax.parsing.tokens import Token
from pyopt.syntax.registry import rule
from pyopt.syntax.resources import find_blob
from pyopt.syntax.rules.literals import (
    Scalar,
    dense_elements,
    flatten,
    raw_scalar,
    static_shaped_type,
)


@rule
def negative_number(r: Reader, literal: Token) -> Token:
    return Token(literal.type, f"-{literal.value}", literal.offset)


@rule
def number_attr(r: Reader, literal: Token, type_: Type | None) -> Attribute:
    type_ = type_ or (F64 if literal.type == "FLOAT" else I64)
    try:
        raw = raw_scalar(literal, type_)
    except ValueError as error:
        raise r.error(literal, str(error)) from None
    if isinstance(type_, FloatType):
        return FloatAttr(type_, raw)
    assert isinstance(type_, IntegerType | IndexType)
    return IntegerAttr(type_, raw)


@rule
def bool_attr(r: Reader, value: bool) -> Attribute:
    return TRUE if value else FALSE


@rule
def string_attr(r: Reader, value: str, type_: Type | None) -> Attribute:
    return StringAttr(value, None if type_ is NoneType() else type_)


@rule
def unit_attr(r: Reader) -> Attribute:
    return UNIT


@rule
def typed_opaque_attr(r: Reader, attribute: Attribute, type_: Type) -> Attribute:
    if not isinstance(attribute, OpaqueAttr):
        raise ValueError(f"attribute '{attribute}' takes no type")
    return OpaqueAttr(attribute.text, None if type_ is NoneType() else type_)


@rule
def array_attr(r: Reader, elements: list[Attribute]) -> Attribute:
    return ArrayAttr(tuple(elements))


@rule
def dictionary(r: Reader, entries: list[tuple[str, Attribute | None]]) -> dict[str, Attribute]:
    attrs: dict[str, Attribute] = {}
    for name, value in entries:
        if not name:
            raise ValueError("expected valid attribute name")
        if name in attrs:
            raise ValueError(f"duplicate key '{name}' in dictionary attribute")
        attrs[name] = value or UNIT
    return attrs


@rule
def dict_attr(r: Reader, attrs: dict[str, Attribute]) -> Attribute:
    return DictAttr.of(attrs)


@rule
def root_symbol(r: Reader, name: str) -> SymbolRefAttr:
    return SymbolRefAttr(name)


@rule
def nested_symbol(r: Reader, outer: SymbolRefAttr, name: str) -> SymbolRefAttr:
    return SymbolRefAttr(outer.root, (*outer.nested, name))


@rule
def dense_array(r: Reader, element: Type, literals: list[Scalar] | None) -> Attribute:
    if not isinstance(element, IntegerType | FloatType):
        raise ValueError(f"expected integer or float type, got: {element}")
    if element is not I1 and element.width % 8:
        raise ValueError("element type bitwidth must be a multiple of 8")
    return DenseArrayAttr(element, tuple(raw_scalar(item, element) for item in literals or ()))


@rule
def dense_attr(r: Reader, literal: Any, type_: Type) -> Attribute:
    return dense_elements(literal, static_shaped_type(type_))


@rule
def sparse_attr(r: Reader, indices: Any, values: Any, type_: Type) -> Attribute:
    shaped = static_shaped_type(type_)
    index_shape = (0, shaped.rank) if indices is None else flatten(indices)[0] or (1, shaped.rank)
    count = index_shape[0]
    if index_shape not in ((count, shaped.rank), (count,) * (shaped.rank == 1)):
        raise ValueError(f"expected sparse indices of shape [{count}, {shaped.rank}]")
    positions = dense_elements(indices, TensorType(index_shape, I64))
    for at, position in enumerate(positions.elements()):
        if not 0 <= position.value < shaped.static_shape[at % shaped.rank]:
            raise ValueError(f"sparse index #{at // shaped.rank} is outside the shape of {shaped}")
    elements = dense_elements(values, TensorType((count,), shaped.element))
    return SparseElementsAttr(shaped, positions, elements)


@rule
def dense_resource_attr(r: Reader, key: str, type_: Type) -> Attribute:
    return DenseResourceAttr(static_shaped_type(type_), key, find_blob(r.resources, key))


@rule
def distinct_attr(r: Reader, identity: int, referenced: Attribute | None) -> Attribute:
    if identity < 0:
        raise ValueError("expected distinct ID")
    attribute = DistinctAttr(identity, referenced or UNIT)
    if not r.is_within_limits(attribute):
        raise ValueError("distinct attribute is too large or deep")
    if (first := r.distinct.setdefault(identity, attribute)) is not attribute:
        raise ValueError(
            f"referenced attribute does not match previous definition: {first.referenced}"
        )
    return attribute

"""Passes things to and from the functions of IR, as the types of the interface say."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from pyopt.analysis.index import ZERO, Size
from pyopt.dialects.arrays import cast_to
from pyopt.frontend.arrays.shapes import as_memref, has_plain_layout
from pyopt.frontend.arrays.storage import NdArray, copied, of_memref
from pyopt.frontend.interface import (
    CollectionType,
    NDArrayType,
    NumberType,
    StaticType,
    ValueType,
)
from pyopt.frontend.language.protocols import present
from pyopt.frontend.language.scopes import container_type, items_of
from pyopt.frontend.numbers.types import (
    DynamicNumber,
    convert,
    describe,
    is_number,
    number_type,
    register_type,
)
from pyopt.frontend.writer import AliasClass, Dynamic, Thing, Writer
from pyopt.ir import Value


def leaves_of(thing: Thing) -> Iterator[Thing]:
    if is_number(thing) or isinstance(thing, NdArray):
        yield thing
    for item in items_of(thing) or ():
        yield from leaves_of(item)


def map_leaves(thing: Thing, function: Callable[[Thing], Thing]) -> Thing:
    if (items := items_of(thing)) is None:
        return function(thing)
    return container_type(thing).assemble([map_leaves(item, function) for item in items])


def type_of_thing(w: Writer, thing: Thing) -> ValueType:
    if is_number(thing):
        return number_type(thing)
    if isinstance(thing, NdArray) and not thing.list_depth:
        return NDArrayType(
            thing.dtype, tuple(n.static for n in thing.shape), has_plain_layout(thing)
        )
    if (items := items_of(thing)) is not None:
        return container_type(thing, [type_of_thing(w, item) for item in items])
    if isinstance(thing, Dynamic):
        advice = "; convert it with np.array()" * isinstance(thing, NdArray)
        raise w.error(f"{describe(thing)} cannot pass into or out of this function{advice}")
    return StaticType(thing)


def as_result(w: Writer, thing: Thing) -> Thing:
    """With contiguous arrays. Deallocation copies those that are not the function's to give."""

    def settled(leaf: Thing) -> Thing:
        message = "the function returns None here, and a value elsewhere; return one type"
        if (leaf := present(w, leaf, message)) is not None and items_of(leaf) is not None:
            return map_leaves(leaf, settled)
        is_view = isinstance(leaf, NdArray) and not leaf.list_depth and not has_plain_layout(leaf)
        return copied(w, leaf) if is_view else leaf

    return map_leaves(thing, settled)


def to_values(w: Writer, thing: Thing, type_: ValueType) -> list[Value]:
    match type_:
        case NumberType():
            return [convert(w, thing, type_.dtype)]
        case NDArrayType():
            return [cast_to(w.b, as_memref(w, thing), type_.ir)]
        case CollectionType():
            pairs = zip(items_of(thing) or (), type_.items, strict=True)
            return [value for pair in pairs for value in to_values(w, *pair)]
    return []


def from_values(
    w: Writer,
    type_: ValueType,
    take: Callable[[Any], Value],
    memories: Callable[[], set[AliasClass]],
) -> Thing:
    """`take` gives the value of each leaf in turn, and `memories` those of each array."""
    match type_:
        case NumberType(dtype, is_weak, is_natural):
            own, value = NumberType(dtype, is_weak), take(type_)
            number = convert(w, DynamicNumber(value, own), dtype, register_type(own))
            if is_natural and dtype.kind == "i":
                w.facts.limit(value, ZERO)
            return DynamicNumber(number, own)
        case NDArrayType():
            array = of_memref(value := take(type_), type_.dtype, memories())
            for dim in (dim for dim, size in enumerate(type_.shape) if size is None):
                w.facts.limit_size(Size(value, dim), type_.least_size)
            return array
        case CollectionType():
            return type_.assemble([from_values(w, item, take, memories) for item in type_.items])
    return type_.value

"""How MLIR's types are held in registers and in memory.

A value is a flat list of LLVM values, its parts. A complex number is its two, an n-D vector is its
rows, a ranked memref is the fields of a `View`, and an unranked one is its rank and the address of
upstream's descriptor.
f16 and bf16 are their bit patterns, so that LLVM never calls a helper library to convert them.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from pyopt.backend.llvm.values import struct_of, vector_of
from pyopt.ir import (
    ComplexType,
    FloatType,
    FunctionType,
    IndexType,
    IntegerType,
    MemRefType,
    Operation,
    Type,
    UnrankedMemRefType,
    VectorType,
    bit_width,
)

_FLOATS = {"f16": "i16", "bf16": "i16", "f32": "float", "f64": "double"}
_MOST_ELEMENTS = 2**16 - 1  # of one vector: LLVM's code generator takes no more
_WIDEST_ALIGNMENT = 16  # of an integer


class UntranslatableError(Exception):
    """Something has no meaning on the target. The translator adds the op and its location."""


@contextmanager
def located_at(op: Operation) -> Iterator[None]:
    try:
        yield
    except UntranslatableError as error:
        raise op.error(str(error)) from None


def scalar_type(type_: Type) -> str:
    if isinstance(type_, IntegerType | IndexType) and type_.width:
        return f"i{type_.width}"
    if isinstance(type_, FloatType) and type_.name in _FLOATS:
        return _FLOATS[type_.name]
    if isinstance(type_, FunctionType) or str(type_) == "!gpu.async.token":
        return "ptr"
    if str(type_).startswith("!llvm."):
        return _of_llvm_dialect(type_)
    raise UntranslatableError(f"uses type '{type_}', which has no native form")


def _of_llvm_dialect(type_: Type) -> str:
    from pyopt.dialects import llvm

    match type_:
        case llvm.PointerType(space):
            return f"ptr addrspace({space})" if space else "ptr"
        case llvm.ArrayType(length, element):
            return f"[{length} x {register_type(element)}]"
        case llvm.StructType(tuple(fields), is_packed):
            spelled = struct_of(map(register_type, fields))
            return f"<{spelled}>" if is_packed else spelled
        case llvm.VoidType():
            return "void"
    raise UntranslatableError(f"uses type '{type_}', which has no native form")


def register_type(type_: Type) -> str:
    """Of a type that LLVM has too, and that so is one part."""
    (part,) = part_types(type_)
    return part


def row_length(vector: VectorType) -> int:
    return vector.shape[-1] if vector.shape else 1


@cache
def part_types(type_: Type) -> tuple[str, ...]:
    match type_:
        case VectorType() if type_.scalable_dims:
            raise UntranslatableError(f"uses the scalable type '{type_}', which has no native form")
        case VectorType() if type_.num_elements > _MOST_ELEMENTS:
            raise UntranslatableError(f"uses type '{type_}', of over {_MOST_ELEMENTS} elements")
        case VectorType():
            row = vector_of(row_length(type_), scalar_type(type_.element))
            return (row,) * math.prod(type_.shape[:-1])
        case ComplexType():
            return (scalar_type(type_.element),) * 2
        case MemRefType():
            part_types(type_.element)
            return ("ptr", "ptr", *["i64"] * (1 + 2 * type_.rank))
        case UnrankedMemRefType():
            part_types(type_.element)
            return ("i64", "ptr")
    return (scalar_type(type_),)


def _power_of_two_bytes(bits: int) -> int:
    return 1 << (-(-bits // 8) - 1).bit_length()


def alignment_of(element: Type) -> int:
    if isinstance(element, VectorType):
        return _power_of_two_bytes(row_length(element) * bit_width(element.element))
    if isinstance(element, ComplexType):
        return alignment_of(element.element)
    if isinstance(element, MemRefType | UnrankedMemRefType) or element.is_scalar:
        return 8
    return min(_power_of_two_bytes(bit_width(element)), _WIDEST_ALIGNMENT)


def size_of(element: Type) -> int:
    """The distance in bytes between elements of a memref, as upstream lays them out."""
    parts, alignment = len(part_types(element)), alignment_of(element)
    if isinstance(element, IntegerType):
        return -(-element.width // (8 * alignment)) * alignment
    return parts * alignment


@cache
def storage_type(element: Type) -> str:
    """The LLVM type of one element in memory. An integer fills its bytes, extended by zeros."""
    if isinstance(element, IntegerType):
        return f"i{8 * size_of(element)}"
    first, *others = part_types(element)
    return f"[{1 + len(others)} x {first}]" if others else first

"""The llvm dialect's types."""

from __future__ import annotations

from collections.abc import Sequence
from types import EllipsisType
from typing import TypeVar

from pyopt.dialects import llvm
from pyopt.ir import Type
from pyopt.syntax import Reader, rule

T = TypeVar("T")


@rule
def llvm_pointer(r: Reader, address_space: int | None) -> Type:
    return llvm.PointerType(address_space or 0)


@rule
def llvm_typed_pointer(r: Reader, pointee: Type, address_space: int | None) -> Type:
    untyped = llvm.PointerType(address_space or 0)
    raise ValueError(f"a pointer to '{pointee}' is an old spelling; write '{untyped}'")


@rule
def llvm_void(r: Reader) -> Type:
    return llvm.VoidType()


@rule
def llvm_array(r: Reader, dimensions: str, element: Type) -> Type:
    length = dimensions.removesuffix("x").strip()
    if not (length.isdigit() and len(length) < 20):
        raise ValueError("expected one length in an array type")
    return llvm.ArrayType(int(length), element)


@rule
def llvm_struct(r: Reader, name: str | None, is_packed: bool, fields: list[Type]) -> Type:
    return llvm.StructType(tuple(fields), is_packed, name)


@rule
def llvm_opaque_struct(r: Reader, name: str) -> Type:
    return llvm.StructType(None, False, name)


@rule
def llvm_dots(r: Reader) -> EllipsisType:
    return ...


def without_dots(parameters: Sequence[T | EllipsisType]) -> tuple[list[T], bool]:
    """The fixed parameters, and whether `...` follows them."""
    if ... in parameters[:-1]:
        raise ValueError("variadic arguments must be in the end of the argument list")
    fixed = [each for each in parameters if not isinstance(each, EllipsisType)]
    return fixed, len(fixed) < len(parameters)


@rule
def llvm_prototype(r: Reader, result: Type, parameters: list[Type | EllipsisType]) -> Type:
    inputs, is_variadic = without_dots(parameters)
    return llvm.PrototypeType(tuple(inputs), without_void([result]), is_variadic)


def without_void(results: Sequence[Type]) -> tuple[Type, ...]:
    return tuple(type_ for type_ in results if type_ is not llvm.VoidType())

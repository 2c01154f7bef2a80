"""The types that LLVM has and the builtin dialect lacks."""

from __future__ import annotations

from collections.abc import Iterable
from typing import ClassVar, Self

from pyopt.ir import (
    FloatType,
    IntegerType,
    Speller,
    Type,
    TypeConstraint,
    VectorType,
    element_type,
    of_class,
    quote,
)

_FLOATS = ("f16", "bf16", "f32", "f64", "f80", "f128")


class LLVMType(Type):
    """Inside another of these it drops its `!llvm.`."""

    def spell(self, nested: Speller) -> str:
        return "!llvm." + self.spell_body(lambda inner: nested(inner).removeprefix("!llvm."))

    def spell_body(self, nested: Speller) -> str:
        raise NotImplementedError


class PointerType(LLVMType):
    is_scalar: ClassVar[bool] = True
    address_space: int = 0

    def normal_form(self) -> Self:
        if not 0 <= self.address_space < 2**24:
            raise ValueError(f"invalid address space {self.address_space}")
        return self

    def spell_body(self, nested: Speller) -> str:
        return f"ptr<{self.address_space}>" if self.address_space else "ptr"


class VoidType(LLVMType):
    def spell_body(self, nested: Speller) -> str:
        return "void"


class ArrayType(LLVMType):
    length: int
    element: Type

    def normal_form(self) -> Self:
        _check_values("array element", [self.element])
        return self

    def spell_body(self, nested: Speller) -> str:
        return f"array<{self.length} x {nested(self.element)}>"


class StructType(LLVMType):
    """`fields` is None for an opaque one, of which only the name is known."""

    fields: tuple[Type, ...] | None
    is_packed: bool = False
    name: str | None = None

    def normal_form(self) -> Self:
        _check_values("struct field", self.fields or ())
        return self

    def spell_body(self, nested: Speller) -> str:
        head = "" if self.name is None else f"{quote(self.name)}, "
        if self.fields is None:
            return f"struct<{head}opaque>"
        return f"struct<{head}{'packed ' * self.is_packed}({', '.join(map(nested, self.fields))})>"


class PrototypeType(LLVMType):
    """`!llvm.func<i32 (ptr, ...)>`, which has at most one result."""

    inputs: tuple[Type, ...]
    results: tuple[Type, ...]
    is_variadic: bool = False

    def normal_form(self) -> Self:
        if len(self.results) > 1:
            raise ValueError("an LLVM function has at most one result")
        _check_values("function argument", self.inputs)
        _check_values("function result", self.results)
        return self

    def spell_body(self, nested: Speller) -> str:
        inputs = [*map(nested, self.inputs), *["..."] * self.is_variadic]
        return f"func<{nested(self.results[0]) if self.results else 'void'} ({', '.join(inputs)})>"


def is_value_type(type_: Type) -> bool:
    """Whether a register of LLVM can hold it."""
    match type_:
        case IntegerType(width, sign):
            return width > 0 and not sign
        case FloatType(name):
            return name in _FLOATS
        case VectorType():
            return type_.rank == 1 and is_value_type(type_.element)
    return isinstance(type_, PointerType | ArrayType | StructType)


def _check_values(what: str, types: Iterable[Type]) -> None:
    for type_ in types:
        if not is_value_type(type_):
            raise ValueError(f"invalid {what} type for LLVM: '{type_}'")


def member_type(aggregate: Type, position: Iterable[int]) -> Type:
    """What lies at `position` in nested structs and arrays. Raises ValueError if nothing does."""
    for index in position:
        match aggregate:
            case ArrayType(length, element) if 0 <= index < length:
                aggregate = element
            case StructType(tuple(fields)) if 0 <= index < len(fields):
                aggregate = fields[index]
            case _:
                raise ValueError(f"position {index} is out of bounds of '{aggregate}'")
    return aggregate


def _lanes_of(description: str, cls: type[Type]) -> TypeConstraint:
    return TypeConstraint(
        f"{description} or a vector of those",
        lambda type_: is_value_type(type_) and isinstance(element_type(type_), cls),
    )


PTR = PointerType()
VALUE = TypeConstraint("LLVM dialect-compatible type", is_value_type)
POINTER = of_class("LLVM pointer type", PointerType)
AGGREGATE = of_class("LLVM struct or array", StructType, ArrayType)
ROW = TypeConstraint("1-D vector", lambda t: isinstance(t, VectorType) and is_value_type(t))
INTEGERS = _lanes_of("signless integer", IntegerType)
FLOATS = _lanes_of("floating point LLVM type", FloatType)
POINTERS = _lanes_of("LLVM pointer type", PointerType)

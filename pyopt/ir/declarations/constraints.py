"""What an op's declaration may demand of its types and attributes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar

from pyopt.ir.attributes.base import Attribute, Type
from pyopt.ir.attributes.builtin import (
    ArrayAttr,
    DenseArrayAttr,
    IntegerAttr,
    StringAttr,
    SymbolRefAttr,
)
from pyopt.ir.attributes.dialect import EnumAttr
from pyopt.ir.attributes.shaped import (
    ANY_MEMREF,
    ANY_TENSOR,
    MemRefType,
    TensorType,
    VectorType,
    element_type,
)
from pyopt.ir.attributes.types import I1, I32, I64, INDEX, FloatType, IndexType, IntegerType

T = TypeVar("T")
A = TypeVar("A", bound=Attribute)

# How the arrays of static sizes, strides and offsets mark an entry that is an operand.
DYNAMIC = -(2**63)


class TypeConstraint(NamedTuple):
    description: str
    accepts: Callable[[Type], bool]

    def or_container(self) -> TypeConstraint:
        """Also allows vectors and tensors of such elements."""

        def accepts(type_: Type) -> bool:
            is_container = isinstance(type_, (VectorType, *ANY_TENSOR))
            return self.accepts(element_type(type_) if is_container else type_)

        return TypeConstraint(f"{self.description}-like", accepts)


def of_class(description: str, *classes: type[Type]) -> TypeConstraint:
    return TypeConstraint(description, lambda type_: isinstance(type_, classes))


def exactly(wanted: Type) -> TypeConstraint:
    return TypeConstraint(str(wanted), lambda type_: type_ is wanted)


ANY_TYPE = TypeConstraint("any type", lambda _: True)
FLOAT = of_class("floating-point", FloatType)
INTEGER = TypeConstraint("signless-integer", lambda t: isinstance(t, IntegerType) and not t.sign)
INTEGER_OR_INDEX = TypeConstraint("signless-integer", lambda t: t is INDEX or INTEGER.accepts(t))
BOOL_LIKE = TypeConstraint("bool", lambda type_: type_ is I1).or_container()
FLOAT_LIKE = FLOAT.or_container()
INTEGER_LIKE = INTEGER.or_container()
INTEGER_OR_INDEX_LIKE = INTEGER_OR_INDEX.or_container()
VECTOR = of_class("vector", VectorType)
TENSOR = of_class("ranked tensor", TensorType)
MEMREF = of_class("memref", MemRefType)
TENSOR_OF_ANY_RANK = of_class("tensor", *ANY_TENSOR)
MEMREF_OF_ANY_RANK = of_class("ranked or unranked memref", *ANY_MEMREF)


class AttrKind(Generic[T]):
    """Which attributes a field accepts, and how it shows them as plain Python values."""

    def __init__(
        self,
        description: str,
        accepts: Callable[[Attribute], bool],
        decode: Callable[[Any], T],
        encode: Callable[[T], Attribute],
    ) -> None:
        self.description = description
        self.accepts = accepts
        self.decode = decode
        self.encode = encode


def instance_of(cls: type[A]) -> AttrKind[A]:
    return AttrKind(cls.__name__, lambda a: isinstance(a, cls), lambda a: a, lambda a: a)


def integer_of(type_: IntegerType | IndexType) -> AttrKind[int]:
    return AttrKind(
        f"{type_} attribute",
        lambda a: isinstance(a, IntegerAttr) and a.type is type_,
        lambda a: a.value,
        lambda value: IntegerAttr(type_, value),
    )


def numbered_cases(*cases: str, type_: IntegerType = I64) -> AttrKind[str]:
    """A word that is stored as its position among `cases`."""

    def encode(case: str) -> Attribute:
        if case not in cases:
            raise ValueError(f"expected one of {', '.join(cases)}, but found '{case}'")
        return IntegerAttr(type_, cases.index(case))

    return AttrKind(
        f"{type_} case number from 0 to {len(cases) - 1}",
        lambda a: isinstance(a, IntegerAttr) and a.type is type_ and 0 <= a.value < len(cases),
        lambda a: cases[a.value],
        encode,
    )


def enum_of(cls: type[EnumAttr]) -> AttrKind[str]:
    return AttrKind(f"#{cls.mnemonic}", lambda a: isinstance(a, cls), lambda a: a.value, cls)


def array_of(kind: AttrKind[T]) -> AttrKind[tuple[T, ...]]:
    """`[a, b]`."""
    return AttrKind(
        f"array of {kind.description}",
        lambda a: isinstance(a, ArrayAttr) and all(map(kind.accepts, a.elements)),
        cache(lambda a: tuple(map(kind.decode, a.elements))),
        lambda values: ArrayAttr(tuple(map(kind.encode, values))),
    )


def dense_array_of(element: IntegerType) -> AttrKind[tuple[int, ...]]:
    """`array<i64: 1, 2>`."""
    return AttrKind(
        f"{element} dense array attribute",
        lambda a: isinstance(a, DenseArrayAttr) and a.element is element,
        lambda a: a.values,
        lambda values: DenseArrayAttr(element, tuple(values)),
    )


def _mark_dynamic(entries: Iterable[int | None]) -> Attribute:
    return DenseArrayAttr(I64, tuple(DYNAMIC if entry is None else entry for entry in entries))


ANY_ATTR = instance_of(Attribute)
I32_ATTR, I64_ATTR, INDEX_ATTR = integer_of(I32), integer_of(I64), integer_of(INDEX)
I32_ARRAY, I64_ARRAY = dense_array_of(I32), dense_array_of(I64)
ALIGNMENT: AttrKind[int] = AttrKind(
    "i64 attribute whose value is a positive power of two",
    lambda a: I64_ATTR.accepts(a) and (n := I64_ATTR.decode(a)) > 0 and n.bit_count() == 1,
    I64_ATTR.decode,
    I64_ATTR.encode,
)
BOOL_ATTR: AttrKind[bool] = AttrKind(
    "bool attribute", integer_of(I1).accepts, lambda a: bool(a.value), integer_of(I1).encode
)
STRING_ATTR: AttrKind[str] = AttrKind(
    "string attribute", lambda a: isinstance(a, StringAttr), lambda a: a.value, StringAttr
)
SYMBOL_NAME: AttrKind[str] = AttrKind(
    "flat symbol reference attribute",
    lambda a: isinstance(a, SymbolRefAttr) and not a.nested,
    lambda a: a.root,
    SymbolRefAttr,
)
STATIC_INDICES: AttrKind[tuple[int | None, ...]] = AttrKind(
    I64_ARRAY.description,
    I64_ARRAY.accepts,
    lambda a: tuple(None if entry == DYNAMIC else entry for entry in a.values),
    _mark_dynamic,
)

"""What the translator takes and gives: the types of Python values, and functions in IR."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from inspect import Signature, isfunction
from typing import Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np

from pyopt.dialects.builtin import ModuleOp
from pyopt.ir import F32, F64, I1, I8, I16, I32, I64, ComplexType, MemRefType, StridedLayout, Type

DType: TypeAlias = np.dtype[Any]

# A size up to this is part of an argument's type. So short vectors live in registers, and the
# other sizes are known not to broadcast.
LARGEST_STATIC_SIZE = 4

_ELEMENTS: dict[str, Type] = {"b1": I1, "f4": F32, "f8": F64}
_ELEMENTS |= {f"{kind}{1 << n}": t for kind in "iu" for n, t in enumerate((I8, I16, I32, I64))}

_OPERATORS = {f"__{side}{name.strip('_')}__" for name in operator.__all__ for side in ("", "r")}
_OPERATORS |= {"__iter__", "__len__", "__bool__", "get", "items", "keys", "values"}


def element_of(dtype: DType) -> Type:
    if dtype.isnative and dtype.kind == "c":
        return ComplexType(element_of(np.finfo(dtype).dtype))
    if not dtype.isnative or dtype.str[1:] not in _ELEMENTS:
        raise TypeError(f"the dtype {dtype} is not supported; convert with astype()")
    return _ELEMENTS[dtype.str[1:]]


@dataclass(frozen=True)
class NumberType:
    dtype: DType
    is_weak: bool = False  # a number of Python's, which takes on the precision of one of NumPy's
    is_natural: bool = False  # an integer argument that is not negative, so no subscript wraps
    may_be_weak: bool = False  # a bool or narrow integer that is Python's on some path to here

    @property
    def ir(self) -> Type:
        return element_of(self.dtype)


@dataclass(frozen=True)
class NDArrayType:
    dtype: DType
    shape: tuple[int | None, ...]
    is_contiguous: bool = True  # in row-major order; any other has dynamic strides and offset
    least_size: int = 0  # of the sizes that are None

    @property
    def ir(self) -> MemRefType:
        strided = StridedLayout((None,) * len(self.shape), None)
        layout = None if self.is_contiguous else strided
        return MemRefType(self.shape, element_of(self.dtype), layout)


@dataclass(frozen=True)
class CollectionType:
    items: tuple[ValueType, ...]
    container: type = tuple  # or list, or dict, or a class of named tuples
    keys: tuple[str, ...] = ()  # of a dict

    def assemble(self, items: Sequence[object]) -> object:
        if self.container is dict:
            return dict(zip(self.keys, items, strict=True))
        return getattr(self.container, "_make", self.container)(items)


@dataclass(frozen=True, eq=False)
class StaticType:
    """A value that is compiled in, and is no parameter in IR: None, a string or a function."""

    value: Any

    def __eq__(self, other: object) -> bool:
        """An object with a `__call__` of its own equals only itself: its attributes are read."""
        kind = type(self.value)
        if not isinstance(other, StaticType) or type(other.value) is not kind:
            return False
        return self.value is other.value or (
            not isfunction(kind.__call__) and bool(self.value == other.value)
        )

    def __hash__(self) -> int:
        return hash(type(self.value))


ValueType: TypeAlias = NumberType | NDArrayType | CollectionType | StaticType


def refuse_own_rules(value: object) -> None:
    """A number or container is read as the built-in class that its own derives from."""
    for kind in type(value).__mro__:
        own = sorted(_OPERATORS.intersection(vars(kind)))
        if own and kind.__module__ not in ("builtins", "collections", "enum", "numpy"):
            raise TypeError(f"{kind.__name__} has its own {own[0]}(); convert the value first")


def type_of(value: object) -> ValueType:
    match value:
        case np.ndarray():
            if type(value) not in (np.ndarray, np.memmap):
                kind_name = type(value).__name__
                raise TypeError(f"a {kind_name} has rules of its own; use np.asarray() of it")
            element_of(value.dtype)
            shape = tuple(size if size <= LARGEST_STATIC_SIZE else None for size in value.shape)
            return NDArrayType(
                value.dtype, shape, value.flags.c_contiguous, LARGEST_STATIC_SIZE + 1
            )
        case np.number() | np.bool_():
            element_of(value.dtype)
            return NumberType(value.dtype, is_natural=value.dtype.kind == "i" and int(value) >= 0)
        case bool() | int() | float() | complex():
            refuse_own_rules(value)
            kind = next(kind for kind in (bool, int, float, complex) if isinstance(value, kind))
            is_natural = kind is int and value.real >= 0
            return NumberType(np.dtype(kind), is_weak=True, is_natural=is_natural)
        case tuple() | list():
            return CollectionType(tuple(map(type_of, value)), type(value))
        case dict() if all(isinstance(key, str) for key in value):
            return CollectionType(tuple(map(type_of, value.values())), dict, tuple(value))
        case _ if value is None or isinstance(value, str | np.dtype) or callable(value):
            return StaticType(value)
    raise TypeError(f"expected a number, a NumPy array or a tuple, not {type(value).__name__}")


def leaves(*types: ValueType) -> Iterator[NumberType | NDArrayType]:
    """The parts that have a value in IR, in order."""
    for type_ in types:
        if isinstance(type_, CollectionType):
            yield from leaves(*type_.items)
        elif not isinstance(type_, StaticType):
            yield type_


ABSENT = object()


class Dependency(NamedTuple):
    """Something that a translation read. It is stale unless `read(holder, key) is value`."""

    read: Callable[[Any, Any], object]  # one of those below
    holder: Any
    key: Any
    value: object

    def holds(self) -> bool:
        return self.read(self.holder, self.key) is self.value


def read_item(holder: Mapping[str, object], key: str) -> object:
    return holder.get(key, ABSENT)


def read_attribute(holder: object, key: str) -> object:
    return getattr(holder, key, ABSENT)


def read_own_attribute(holder: object, key: str) -> object:
    """It is neither inherited nor bound."""
    return getattr(holder, "__dict__", {}).get(key, ABSENT)


def has_same_items(holder: Sequence[object], items: Sequence[object]) -> bool:
    """Of a list, or of the keys of a dict."""
    return list(map(id, holder)) == list(map(id, items))


class CallType(NamedTuple):
    """The arguments of a call: one for each parameter, with the defaults filled in."""

    arguments: tuple[ValueType, ...]
    # If not, the caller promises that an array which is written shares no element with another.
    may_overlap: bool = False


@dataclass(frozen=True)
class Translation:
    """A module whose one public function, `entry`, is a Python function at one `CallType`.

    It takes the leaves of the arguments and then `captured`, and gives the leaves of `result`.
    Each array that it gives is new, contiguous and the caller's to free; it frees all else.
    """

    module: ModuleOp  # shared: clone it before changing it
    entry: str
    result: ValueType
    written: frozenset[int] = frozenset()  # positions among the parameters of `entry`
    # Arrays from globals and closures, of the types that `type_of` gave. They are passed on each
    # call, since their contents can change.
    captured: tuple[np.ndarray[Any, Any], ...] = ()
    dependencies: tuple[Dependency, ...] = ()


@runtime_checkable
class Specializable(Protocol):
    """A function that translated code can call, though it has no source of its own.

    One that also has `python_function` is called as that is, which keeps views and recursion.
    """

    @property
    def __signature__(self) -> Signature: ...

    def specialize(self, call: CallType) -> Translation:
        """Raises TypeError if it does not take such arguments."""

"""What a `Function` is compiled from: Python source, a function of a library, or a derivative."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from keyword import iskeyword
from typing import Any

import numpy as np

from pyopt.dialects.func import FuncOp
from pyopt.driver.python.values import as_array
from pyopt.frontend.interface import (
    CallType,
    CollectionType,
    NDArrayType,
    NumberType,
    StaticType,
    Translation,
    ValueType,
    type_of,
)
from pyopt.ir import F16, Symbols, Type
from pyopt.passes.options import CompileOptions


class Template(ABC):
    """It gives a translation for each `CallType`."""

    name: str
    names: Sequence[str]  # of the parameters
    options: CompileOptions
    is_exact: bool  # whether the arguments decide the types; if not, a signature in MLIR does
    is_cached = False  # on disk
    allows_overlap = False  # whether it can be translated for arguments that share elements
    declared: tuple[CallType, ValueType] | None = None  # with the result, if known before a call

    @abstractmethod
    def translate(self, call: CallType) -> Translation:
        """Unlike that of a `Specializable`, its entry may have tensors, indices and layouts."""

    @abstractmethod
    def typed(self, position: int, value: Any, is_variable: bool = False) -> ValueType:
        """The type at which an argument is taken. A variable is one that is differentiated."""

    def for_derivatives(self) -> Template:
        return self

    @property
    def signature(self) -> inspect.Signature:
        are_usable = all(name.isidentifier() and not iskeyword(name) for name in self.names)
        names = self.names if are_usable else [f"arg{i}" for i in range(len(self.names))]
        kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
        return inspect.Signature([inspect.Parameter(name, kind) for name in names])

    def bind(self, arguments: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
        """One value for each parameter."""
        rest = self.names[len(arguments) :]
        if len(arguments) > len(self.names) or set(rest) != named.keys():
            given = f"{len(arguments)} by position" + "".join(f", {name}" for name in named)
            raise TypeError(f"{self.name}() takes ({', '.join(self.names)}), but got {given}")
        return [*arguments, *(named[name] for name in rest)]


def type_of_argument(value: Any) -> ValueType:
    """As `type_of`, but it also takes the arrays of other libraries."""
    if isinstance(value, np.ndarray):
        return type_of(value)
    if isinstance(value, tuple | list):
        return CollectionType(tuple(map(type_of_argument, value)), type(value))
    if type(value) is dict and all(isinstance(key, str) for key in value):
        return CollectionType(tuple(map(type_of_argument, value.values())), dict, tuple(value))
    if isinstance(value, dict):
        raise TypeError(
            f"expected a plain dict with strings as keys, not this {type(value).__name__}"
        )
    return type_of(as_array(value) if hasattr(value, "__dlpack_device__") else value)


@dataclass(frozen=True)
class DerivedTranslation(Translation):
    """It works on copies of some arguments, which is right only if they overlap no others."""

    copied: frozenset[int] = frozenset()
    extras: frozenset[int] = frozenset()  # directions and seeds, which may overlap anything

    @staticmethod
    def of(translation: Translation) -> DerivedTranslation:
        return DerivedTranslation(**vars(translation))


def ir_of(leaf: NumberType | NDArrayType) -> Type:
    """A library may take arrays of f16, though jitted code has none."""
    if isinstance(leaf, NDArrayType) and leaf.dtype == np.float16:
        return replace(leaf, dtype=np.dtype(np.float32)).ir.with_element(F16)
    return leaf.ir


def entry_of(translation: Translation) -> FuncOp:
    entry = Symbols().lookup(translation.module, translation.entry)
    assert isinstance(entry, FuncOp)
    return entry


def flattened(types: Sequence[ValueType], values: Collection[Any]) -> list[Any] | None:
    """The leaves of `values`, unless what holds them is not as `types` say."""
    if len(types) != len(values):
        return None
    flat = []
    for type_, value in zip(types, values, strict=True):
        if isinstance(type_, CollectionType):
            container, is_dict = type(value), type_.container is dict
            if container is not type_.container:
                return None
            parts = flattened(type_.items, value.values() if is_dict else value)
            if parts is None or (is_dict and tuple(value) != type_.keys):
                return None
            flat += parts
        elif not isinstance(type_, StaticType):
            flat.append(value)
        elif value is not type_.value and StaticType(value) != type_:
            return None
    return flat


def leaf_names(names: Sequence[str], call: CallType, translation: Translation) -> list[str]:
    """A name for each parameter of the entry."""

    def named(name: str, type_: ValueType) -> Iterator[str]:
        if isinstance(type_, CollectionType):
            for key, item in zip(type_.keys or range(len(type_.items)), type_.items, strict=True):
                yield from named(f"{name}.{key}", item)
        elif not isinstance(type_, StaticType):
            yield name

    own = [leaf for pair in zip(names, call.arguments, strict=True) for leaf in named(*pair)]
    captured = entry_of(translation).arguments[len(own) :]
    return [*own, *(argument.name or f"captured{argument.index}" for argument in captured)]

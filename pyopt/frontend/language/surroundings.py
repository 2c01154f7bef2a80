"""Reads what is outside the function, and notes what would make the translation stale."""

from __future__ import annotations

import builtins
import inspect
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from pyopt.frontend.interface import (
    ABSENT,
    Dependency,
    Specializable,
    has_same_items,
    read_attribute,
    read_item,
    read_own_attribute,
    refuse_own_rules,
)
from pyopt.frontend.language.definitions import definition_of
from pyopt.frontend.language.scopes import Closure, PartialCall
from pyopt.frontend.language.sources import syntax_of
from pyopt.frontend.writer import Thing, Writer

_CONSTANT_PACKAGES = ("builtins", "cmath", "functools", "math", "numpy", "operator", "scipy")


def package_of(thing: object) -> str:
    name = thing.__name__ if isinstance(thing, ModuleType) else getattr(thing, "__module__", "")
    return (name or "").partition(".")[0]


def is_library_code(function: FunctionType) -> bool:
    """That which pyopt has in Python, for the translator to read."""
    return (function.__module__ or "").startswith("pyopt.frontend.")


class OutsideReader:
    """`capture` gives the parameter that stands for an array."""

    def __init__(self, w: Writer, capture: Callable[[np.ndarray[Any, Any]], Thing]) -> None:
        self._error, self._capture = w.error, capture
        self.dependencies: dict[tuple[object, int, object], Dependency] = {}

    def depend_on(self, dependency: Dependency) -> None:
        read, holder, key, _ = dependency
        self.dependencies[read, id(holder), None if read is has_same_items else key] = dependency

    def _read(self, read: Callable[[Any, Any], object], holder: object, key: object) -> Any:
        self.depend_on(dependency := Dependency(read, holder, key, read(holder, key)))
        return dependency.value

    def name(self, function: FunctionType, name: str) -> Thing:
        """ABSENT if there is none."""
        if is_library_code(function):
            return function.__globals__.get(name, vars(builtins).get(name))
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        if name in cells:
            try:
                return self.attribute(cells[name], "cell_contents")
            except ValueError:
                return ABSENT
        found = self._read(read_item, function.__globals__, name)
        return vars(builtins).get(name, ABSENT) if found is ABSENT else self.as_thing(found)

    def attribute(self, holder: object, name: str) -> Thing:
        """ABSENT if there is none."""
        is_module = isinstance(holder, ModuleType)
        if isinstance(holder, np.dtype | np.ufunc | np.finfo | np.iinfo | str) or (
            is_module and package_of(holder) in _CONSTANT_PACKAGES
        ):
            return getattr(holder, name, ABSENT)
        member = inspect.getattr_static(holder, name, None)
        is_own = name in getattr(holder, "__dict__", ())
        is_method = isinstance(getattr(member, "python_function", member), FunctionType | property)
        if is_method and not is_own and not is_module:
            if isinstance(holder, Specializable):
                return getattr(holder, name)
            if not isinstance(holder, type):
                self._depend_on_lookup(holder, name)
                return member if isinstance(member, property) else PartialCall(member, (holder,))
        if isinstance(member, classmethod):
            self._depend_on_lookup(holder, name)
            return PartialCall(
                member.__func__, (holder if isinstance(holder, type) else type(holder),)
            )
        return self.as_thing(self._read(read_attribute, holder, name))

    def _depend_on_lookup(self, holder: object, name: str) -> None:
        """For a method, which is a new object each time that it is bound."""
        is_class = isinstance(holder, type)
        kind: Any = holder if is_class else self._read(read_attribute, holder, "__class__")
        for owner in (holder, *kind.__mro__):
            if self._read(read_own_attribute, owner, name) is not ABSENT:
                return

    def as_thing(self, value: Any) -> Thing:
        if isinstance(value, int | float | complex | tuple | list | dict):
            try:
                refuse_own_rules(() if hasattr(type(value), "_make") else value)
            except TypeError as error:
                raise self._error(str(error)) from None
        match value:
            case np.ndarray():
                return self._capture(value)
            case tuple():
                return getattr(value, "_make", tuple)(map(self.as_thing, value))
            case list():
                self._read(has_same_items, value, list(value))
                return list(map(self.as_thing, value))
            case dict():
                self._read(has_same_items, value, list(value))
                return {key: self.as_thing(self._read(read_item, value, key)) for key in value}
        return value

    def closure_of(self, function: FunctionType) -> Closure:
        signature = inspect.signature(function, follow_wrapped=False)
        if not is_library_code(function):
            for name in ("__code__", "__defaults__"):
                self._read(read_attribute, function, name)
            if function.__kwdefaults__:
                self.attribute(function, "__kwdefaults__")
        parameters = [
            parameter.replace(default=self.as_thing(parameter.default))
            for parameter in signature.parameters.values()
        ]
        definition = definition_of(syntax_of(function), function.__code__.co_filename)
        return Closure(definition, function, signature.replace(parameters=parameters))

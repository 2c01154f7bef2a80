"""`jit`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import update_wrapper
from pkgutil import resolve_name
from types import MethodType
from typing import Any, overload

from pyopt.driver.python.function import Function
from pyopt.driver.python.options import options_for_calls
from pyopt.driver.python.templates import Template, type_of_argument
from pyopt.frontend.interface import CallType, Translation, ValueType, has_same_items
from pyopt.frontend.translation import translate
from pyopt.passes.options import CompileOptions


class PythonTemplate(Template):
    is_exact = allows_overlap = True

    def __init__(self, function: Callable[..., Any], options: CompileOptions, cache: bool) -> None:
        self.function, self.options, self.is_cached = function, options, cache
        self._header: list[object] = []
        self.name, self.names = function.__name__, list(self.signature.parameters)

    def translate(self, call: CallType) -> Translation:
        return translate(self.function, call)

    def typed(self, position: int, value: Any, is_variable: bool = False) -> ValueType:
        return type_of_argument(value)

    @property
    def signature(self) -> inspect.Signature:
        """It is read again after a change, such as a notebook makes when it reloads a module."""
        function = self.function
        header = [
            function.__code__,
            function.__defaults__,
            *(function.__kwdefaults__ or {}).values(),
        ]
        if not has_same_items(header, self._header):
            self._signature = inspect.signature(function, follow_wrapped=False)
            self._header, self.names = header, list(self._signature.parameters)
        return self._signature

    def bind(self, arguments: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
        signature, defaults = self.signature, self.function.__defaults__ or ()
        given_defaults = len(arguments) + len(defaults) - len(self.names)
        is_plain = not named and len(self.names) == self.function.__code__.co_argcount
        if is_plain and 0 <= given_defaults <= len(defaults):  # `inspect` takes longer than a call
            return [*arguments, *defaults[given_defaults:]]
        try:
            bound = signature.bind(*arguments, **named)
        except TypeError as error:
            raise TypeError(f"{self.name}(): {error}") from None
        bound.apply_defaults()
        return list(bound.arguments.values())


class JittedFunction(Function):
    __qualname__: str

    def __init__(self, function: Callable[..., Any], options: CompileOptions, cache: bool) -> None:
        super().__init__(PythonTemplate(function, options, cache))
        self.python_function = function
        update_wrapper(self, function, updated=())

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Any]:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        """It is pickled by the function's name, which a decorator has given to this object."""
        with suppress(ValueError, ImportError, AttributeError):
            if resolve_name(f"{self.__module__}:{self.__qualname__}") is self:
                return str(self.__qualname__)
        template = self._template
        return JittedFunction, (self.python_function, template.options, template.is_cached)


@overload
def jit(function: Callable[..., Any], /, **options: Any) -> Function: ...
@overload
def jit(**options: Any) -> Callable[[Callable[..., Any]], Function]: ...
def jit(  # type: ignore[misc]
    function: Callable[..., Any] | None = None,
    /,
    *,
    opt_level: int = 3,
    fast_math: bool = False,
    threads: int = 1,
    check_loaded_subscripts: bool = True,
    cache: bool = True,
) -> Any:
    """Compiles a Python function on NumPy arrays, for the types of each call's arguments.

    The options are those of `compile`. Without `cache`, no code is kept on disk.
    """
    options = options_for_calls(opt_level, fast_math, threads, check_loaded_subscripts)

    def decorate(function: Callable[..., Any]) -> Function:
        function = getattr(function, "python_function", function)
        if not inspect.isfunction(function):
            raise TypeError(f"jit takes a function written with def or lambda, not {function!r}")
        checking = options._replace(asserts_in_bounds=True)
        return JittedFunction(function, checking, cache)

    return decorate if function is None else decorate(function)

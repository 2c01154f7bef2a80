"""`jit`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import partial, update_wrapper
from typing import Any, overload

from pyopt.driver.python.function import Function
from pyopt.driver.python.options import options_for_calls
from pyopt.driver.python.templates import Template, type_of_argument
from pyopt.frontend.interface import CallType, Translation, ValueType
from pyopt.frontend.translation import translate
from pyopt.passes.options import CompileOptions


class PythonTemplate(Template):
    is_exact = allows_overlap = True

    def __init__(self, function: Callable[..., Any], options: CompileOptions, cache: bool) -> None:
        self.function, self.options, self.is_cached = function, options, cache
        self._signature = inspect.signature(function, follow_wrapped=False)
        self.name, self.names = function.__name__, list(self._signature.parameters)

    def translate(self, call: CallType) -> Translation:
        return translate(self.function, call)

    def typed(self, position: int, value: Any, is_variable: bool = False) -> ValueType:
        return type_of_argument(value)

    @property
    def signature(self) -> inspect.Signature:
        return self._signature

    def bind(self, arguments: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
        try:
            bound = self._signature.bind(*arguments, **named)
        except TypeError as error:
            raise TypeError(f"{self.name}(): {error}") from None
        bound.apply_defaults()
        return list(bound.arguments.values())


class JittedFunction(Function):
    __qualname__: str

    def __init__(self, template: PythonTemplate) -> None:
        super().__init__(template)
        self.python_function = template.function
        update_wrapper(self, template.function, updated=())

    def __reduce__(self) -> str:
        """It is pickled by name, as the function that it stands for would be."""
        return self.__qualname__


@overload
def jit(function: Callable[..., Any], /, **options: Any) -> Function: ...
@overload
def jit(**options: Any) -> Callable[[Callable[..., Any]], Function]: ...
def jit(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Compiles a Python function on NumPy arrays, for the types of each call's arguments.

    The options are `opt_level`, `fast_math`, `threads` and `check_loaded_subscripts`, as for
    `compile`, and `cache=False` to keep the code off the disk.
    """
    compile_options = options_for_calls(**{k: v for k, v in options.items() if k != "cache"})
    if function is None:
        return partial(jit, **options)
    function = getattr(function, "python_function", function)
    if not inspect.isfunction(function):
        raise TypeError(f"jit takes a function written with def or lambda, not {function!r}")
    compile_options = compile_options._replace(asserts_in_bounds=True)
    return JittedFunction(PythonTemplate(function, compile_options, options.get("cache", True)))

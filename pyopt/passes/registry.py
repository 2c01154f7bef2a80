"""Named passes and their typed options."""

from __future__ import annotations

import importlib
import typing
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar

from pyopt.ir import did_you_mean
from pyopt.ir.diagnostics import PipelineError
from pyopt.passes.catalog import PASS_MODULES

PassFunction = TypeVar("PassFunction", bound=Callable[..., None])

_BOOLEANS = {"": True, "true": True, "1": True, "false": False, "0": False}


class UnknownPassError(PipelineError):
    def __init__(self, name: str) -> None:
        super().__init__(f"unknown pass '{name}'{did_you_mean(name, pass_names())}")
        self.name = name


class Option(NamedTuple):
    parameter: str
    type: Any
    default: object
    help: str

    @property
    def spelled_default(self) -> str:
        if isinstance(self.default, tuple):
            return ",".join(map(str, self.default))
        if isinstance(self.default, bool):
            return str(self.default).lower()
        return "" if self.default is None else str(self.default)


class Pass:
    def __init__(
        self, name: str, function: Callable[..., None], spellings: Mapping[str, str]
    ) -> None:
        self.name = name
        self.function = function
        self._spellings = spellings

    @property
    def summary(self) -> str:
        return (self.function.__doc__ or "").strip().partition("\n")[0]

    @cached_property
    def options(self) -> dict[str, Option]:
        """By their names on the command line."""
        hints = typing.get_type_hints(self.function, include_extras=True)
        options = {}
        for parameter, default in (self.function.__kwdefaults__ or {}).items():
            hint = hints[parameter]
            is_annotated = typing.get_origin(hint) is typing.Annotated
            type_, help_ = typing.get_args(hint) if is_annotated else (hint, "")
            name = self._spellings.get(parameter, parameter.replace("_", "-"))
            options[name] = Option(parameter, type_, default, help_)
        return options

    def read_options(self, given: Mapping[str, str]) -> dict[str, object]:
        """The keyword arguments for options that are given as text."""
        arguments = {}
        for name, text in given.items():
            if name not in self.options:
                hint = (
                    did_you_mean(name, self.options)
                    or f"; it has {', '.join(self.options) or 'none'}"
                )
                raise PipelineError(f"pass '{self.name}' has no option '{name}'{hint}")
            option = self.options[name]
            try:
                arguments[option.parameter] = _convert(text, option.type)
            except ValueError as error:
                raise PipelineError(f"option '{name}' of pass '{self.name}': {error}") from None
        return arguments


def _convert(text: str, type_: Any) -> object:
    origin, arguments = typing.get_origin(type_), typing.get_args(type_)
    if origin is tuple:
        return tuple(_convert(item.strip(), arguments[0]) for item in text.split(",") if text)
    if origin is Literal:
        if text not in arguments:
            raise ValueError(f"expected one of {', '.join(arguments)}, not '{text}'")
        return text
    if type(None) in arguments:
        return _convert(text, arguments[0])
    if type_ is bool:
        if text.lower() not in _BOOLEANS:
            raise ValueError(f"expected true or false, not '{text}'")
        return _BOOLEANS[text.lower()]
    try:
        return type_(text)
    except ValueError:
        raise ValueError(
            f"expected {'an integer' if type_ is int else 'a number'}, not '{text}'"
        ) from None


_PASSES: dict[str, Pass] = {}


def register_pass(name: str, **spellings: str) -> Callable[[PassFunction], PassFunction]:
    """Registers `function(root: Operation, options: CompileOptions, *, ...)` as a pass.

    Its keyword-only parameters are the pass's options, with dashes for underscores unless
    `spellings` names them otherwise. Each has a default, and a type that is bool, int, float, str,
    a Literal, or a tuple or optional of one; `Annotated[type, "help"]` documents it. The first line
    of the docstring is the pass's summary.
    """

    def register(function: PassFunction) -> PassFunction:
        _PASSES[name] = Pass(name, function, spellings)
        return function

    return register


def pass_names() -> list[str]:
    return sorted({*PASS_MODULES, *_PASSES})


def find_pass(name: str) -> Pass:
    if name not in _PASSES and name in PASS_MODULES:
        importlib.import_module(PASS_MODULES[name])
    if name not in _PASSES:
        raise UnknownPassError(name)
    return _PASSES[name]

"""Says what a call does, for each kind of function. One that has a source is written in place."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Hashable
from functools import cache, partial
from types import FunctionType, MethodType

import numpy as np

from pyopt.frontend.arrays.storage import NdArray
from pyopt.frontend.functions import Findings, FunctionWriter
from pyopt.frontend.interface import Specializable
from pyopt.frontend.language.comprehensions import COMPREHENSION
from pyopt.frontend.language.definitions import Definition
from pyopt.frontend.language.protocols import is_static, present, store_in
from pyopt.frontend.language.scopes import (
    RUNNING,
    UNBOUND,
    Builtin,
    Closure,
    PartialCall,
    Scope,
    parts_of,
)
from pyopt.frontend.language.statements import StatementVisitor
from pyopt.frontend.language.surroundings import is_library_code, package_of
from pyopt.frontend.library.table import implementation_of
from pyopt.frontend.numbers.types import describe
from pyopt.frontend.writer import Thing
from pyopt.ir import CompileError

# Past so many, helpers become functions of IR, lest a chain of calls grow exponentially.
_MOST_INLINED = 2000

_signature_of = cache(inspect.signature)


class FunctionTranslator(FunctionWriter):
    def __init__(self, findings: Findings, may_overlap: bool) -> None:
        super().__init__(findings, may_overlap)
        self._active: list[Definition] = []
        self._closures: dict[FunctionType, Closure] = {}
        self._inlined = 0

    def call(self, function: Thing, /, *arguments: Thing, **named: Thing) -> Thing:
        if known := implementation_of(function):
            takes_out = "out" in named and function not in (dict, partial)
            if takes_out and (out := named.pop("out")) is not None:
                if isinstance(function, np.ufunc) and "where" in named:
                    mask = named.pop("where")
                    self.call(np.copyto, out, self.call(function, *arguments, **named), where=mask)
                    return out
                return store_in(self, out, self.call(function, *arguments, **named))
            function = known
        match function:
            case PartialCall():
                named = function.named | named
                return self.call(function.function, *function.arguments, *arguments, **named)
            case Builtin():
                return self._call_builtin(function, arguments, named)
            case Closure():
                return self._call_closure(function, arguments, named)
            case partial():
                fixed = map(self.outside.as_thing, (function.args, function.keywords))
                return self.call(PartialCall(function.func, *fixed), *arguments, **named)
            case MethodType() if isinstance(function.__self__, Specializable):
                if not is_static([arguments, named]):
                    raise self.error("the options of a derivative must be known when compiling")
                return function(*arguments, **named)
            case MethodType():
                return self.call(function.__func__, function.__self__, *arguments, **named)
            case Specializable() if source := getattr(function, "python_function", None):
                return self.call(source, *arguments, **named)
            case Specializable():
                bound = self._bind("the function", function.__signature__, arguments, named)
                return self.call_other(function, [present(self, x) for x in bound.values()])
            case type() if issubclass(function, tuple) and _is_made_of_its_fields(function):
                bound = self._bind(function.__name__, _signature_of(function), arguments, named)
                return tuple.__new__(function, bound.values())
        return self.call(self._with_source(function), *arguments, **named)

    def _with_source(self, function: Thing) -> Thing:
        package = package_of(function)
        is_foreign = package in ("numpy", "scipy", *sys.stdlib_module_names)
        if package == "pyopt" and isinstance(function, FunctionType):
            is_foreign = not is_library_code(function)
        if isinstance(function, FunctionType) and not is_foreign:
            if function not in self._closures:
                try:
                    self._closures[function] = self.outside.closure_of(function)
                except CompileError as error:
                    raise error.with_note(self.b.loc, "called here") from None
            return self._closures[function]
        if not callable(function):
            raise self.error(f"cannot call {describe(function)}")
        if not is_foreign and isinstance(type(function).__call__, FunctionType):
            return self.outside.attribute(function, "__call__")
        name = getattr(function, "__name__", type(function).__name__)
        name = f"{function.__module__}.{name}" if is_foreign and package != "builtins" else name
        advice = "write it as a Python function, or call it outside and pass in its result"
        raise self.error(f"{name}() is not supported; {advice}")

    def _bind(
        self, name: str, signature: inspect.Signature, arguments: Thing, named: Thing
    ) -> dict[str, Thing]:
        try:
            bound = signature.bind(*arguments, **named)
        except TypeError as error:
            raise self.error(f"cannot call {name.lstrip('_')}() like this: {error}") from None
        bound.apply_defaults()
        return bound.arguments

    def _call_builtin(self, builtin: Builtin, arguments: Thing, named: Thing) -> Thing:
        if builtin.name:
            arguments = [present(self, argument) for argument in arguments]
            named = {key: present(self, argument) for key, argument in named.items()}
            self._bind(builtin.name, _signature_of(builtin.function), (self, *arguments), named)
        return builtin.function(self, *arguments, **named)

    def _call_closure(self, closure: Closure, arguments: Thing, named: Thing) -> Thing:
        definition = closure.definition
        bound = self._bind(definition.name, closure.signature, arguments, named)
        is_own = not is_library_code(closure.function) and definition.name != COMPREHENSION
        self._inlined += is_own
        is_too_many = self._inlined > _MOST_INLINED and closure.parent is None
        if is_own and (definition in self._active or is_too_many):
            bound = {name: present(self, thing) for name, thing in bound.items()}
            return self.call_version(closure, bound, partial(self._inline, closure))
        return self._inline(closure, bound, (self.call_site, definition))

    def _inline(self, closure: Closure, bound: dict[str, Thing], stack: Hashable) -> Thing:
        definition, loc = closure.definition, self.b.loc
        scope = Scope(definition, closure.function, closure.parent, self.now())
        scope.variables = dict.fromkeys(sorted(definition.locals), UNBOUND) | RUNNING
        visitor = StatementVisitor(self, self.outside, scope, stack)
        for name, thing in bound.items():
            visitor.bind(name, thing)
        self._active.append(definition)
        try:
            result = visitor.run()
        except CompileError as error:
            if (
                len(self._active) > 1
                and closure.parent is None
                and not is_library_code(closure.function)
            ):
                error.with_note(loc, f"{definition.name}() is called here")
            raise
        finally:
            self._active.pop()
        if any(isinstance(part, Closure) for part in parts_of(result)):
            # It holds arrays that no variable shows.
            for part in parts_of([scope.variables.get(name) for name in definition.captured]):
                for memory in part.data.memories if isinstance(part, NdArray) else ():
                    memory.born = -1
        self.b.loc = loc
        return result


def _is_made_of_its_fields(kind: type) -> bool:
    """Whether it is a named tuple without a `__new__` of its own."""
    return "_fields" in next(vars(base) for base in kind.__mro__ if "__new__" in vars(base))

"""A compiled function, called with arrays and numbers."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pyopt.driver.python.compilation import load
from pyopt.driver.python.native.errors import BoundsError
from pyopt.driver.python.native.parameters import Choice, blaming
from pyopt.driver.python.templates import Template, flattened
from pyopt.driver.python.variants import Variant
from pyopt.frontend.interface import CallType, NDArrayType, NumberType, Translation, leaves

if TYPE_CHECKING:
    from pyopt.driver.python.derivatives import Kind
    from pyopt.driver.python.lowered import Lowered

_MOST_VARIANTS = 256  # a new lambda in each call would otherwise fill the memory with code
_specializing: ContextVar[tuple[object, ...]] = ContextVar("specializing", default=())


class Function:
    """Call it with one argument for each parameter, by position or by name.

    Arrays are never copied on the way in. Other Python threads run during the call.

    Each method for a derivative gives a `Function` that changes no argument. `wrt` is a
    parameter's position or name, or a sequence of them for a tuple of derivatives. `checkpoint`
    trades time for memory in the outermost loops: True, or a number of snapshots.
    """

    def __init__(self, template: Template, variants: Mapping[CallType, Variant] = {}) -> None:
        self.name = self.__name__ = template.name
        self._template = template
        self._variants = dict(variants)
        self._compiling = threading.RLock()
        self._derivatives: dict[str, Function] = {}
        self._attempts = self._direct_attempts()

    def __repr__(self) -> str:
        return f"<pyopt function {self.name}({', '.join(self._template.names)})>"

    def __copy__(self) -> Function:
        return self

    def __deepcopy__(self, memo: object) -> Function:
        return self

    def __reduce__(self) -> str | tuple[Any, ...]:
        raise TypeError(f"{self.name}() cannot be pickled; compile its module in each process")

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        try:
            if not named:
                for attempt in self._attempts:
                    if (result := attempt(*arguments)) is not NotImplemented:
                        return result
            return self._dispatch(self._template.bind(arguments, named))
        except BoundsError as error:
            given = zip(self._template.names, self._template.bind(arguments, named), strict=True)
            if shapes := [f"{n}: {v.shape}" for n, v in given if isinstance(v, np.ndarray)]:
                error.add_note(f"the shapes given to {self.name}() were {', '.join(shapes)}")
            raise

    def _dispatch(self, values: Sequence[Any]) -> Any:
        for known, variant in self._variants.items():
            flat = None if known.may_overlap else flattened(known.arguments, values)
            if flat is not None and (result := variant.attempt(*flat)) is not NotImplemented:
                return result
        call = self._call_type(values)
        flat, variant = flattened(call.arguments, values), self._variant(call)
        assert flat is not None
        normal = variant.normalized(flat)
        if (overlap := variant.overlap(normal)) is not None:
            if not self._template.allows_overlap:
                raise overlap
            variant = self._variant(call._replace(may_overlap=True))
        return variant.insist(normal)

    def _call_type(self, values: Sequence[Any]) -> CallType:
        types = []
        for position, name in enumerate(self._template.names):
            with blaming(self.name, name):
                types.append(self._template.typed(position, values[position]))
        return CallType(tuple(types))

    def _variant(self, call: CallType) -> Variant:
        variant = self._variants.get(call)
        if variant is not None and variant.is_current():
            return variant
        with self._compiling:
            if (newer := self._variants.get(call)) is not variant and newer is not None:
                return newer
            translation = self._template.translate(call)
            code = load(translation, self._template.options, self._template.is_cached)
            variant = Variant(self._template, call, translation, code)
            others = [pair for pair in self._variants.items() if pair[0] != call]
            self._variants = dict([(call, variant), *others[: _MOST_VARIANTS - 1]])
            self._attempts = self._direct_attempts()
        return variant

    def _direct_attempts(self) -> list[Callable[..., Any]]:
        """Those of the variants whose leaves are just the arguments."""
        if any(p.kind is p.KEYWORD_ONLY for p in self.__signature__.parameters.values()):
            return []
        return [
            variant.attempt
            for call, variant in self._variants.items()
            if all(isinstance(argument, NumberType | NDArrayType) for argument in call.arguments)
            if not call.may_overlap
        ]

    # Derivatives

    def grad(self, wrt: Choice = 0, *, checkpoint: int = False) -> Function:
        """Takes the arguments, and gives the gradient of the result, which is one float."""
        return self._derived("grad", wrt, checkpoint)

    def value_and_grad(self, wrt: Choice = 0, *, checkpoint: int = False) -> Function:
        """Takes the arguments, and gives the result and its gradient."""
        return self._derived("value_and_grad", wrt, checkpoint)

    def jvp(self, wrt: Choice = 0) -> Function:
        """Takes the arguments and then a direction, and gives the result and its slope."""
        return self._derived("jvp", wrt)

    def vjp(self, wrt: Choice = 0, *, checkpoint: int = False) -> Function:
        """Takes the arguments and then a seed shaped as the result; gives result and gradient."""
        return self._derived("vjp", wrt, checkpoint)

    def jacobian(self, wrt: Choice = 0, *, checkpoint: int = False) -> Function:
        """Takes the arguments, and gives an array with the dimensions of the result first."""
        return self._derived("jacobian", wrt, checkpoint)

    def hessian(self, wrt: Choice = 0, *, checkpoint: int = False) -> Function:
        """The Jacobian of the gradient."""
        return self.grad(wrt, checkpoint=checkpoint).jacobian(wrt)

    def hvp(self, wrt: Choice = 0, *, checkpoint: int = False) -> Function:
        """Takes the arguments and then a direction, and gives the Hessian times that."""
        return self.grad(wrt, checkpoint=checkpoint)._derived("slope", wrt)

    def _derived(self, kind: Kind, wrt: Choice, checkpoint: int = False) -> Function:
        from pyopt.driver.python.derivatives import DerivedTemplate

        if (key := repr((kind, wrt, checkpoint))) not in self._derivatives:
            derivative = _Derivative(DerivedTemplate(self._template, kind, wrt, checkpoint))
            derivative.recipe = self, kind, wrt, checkpoint
            self._derivatives.setdefault(key, derivative)
        return self._derivatives[key]

    def lower(self, /, *arguments: Any, **named: Any) -> Lowered:
        """The program that a call with these arguments runs, to be read or written to files."""
        from pyopt.driver.python.lowered import Lowered

        call = self._call_type(self._template.bind(arguments, named))
        return Lowered(self._template, call)

    # What makes it a `Specializable`, which jitted code can call

    @property
    def __signature__(self) -> inspect.Signature:
        return self._template.signature

    def specialize(self, call: CallType) -> Translation:
        from pyopt.driver.python.adapters import adapted
        from pyopt.driver.python.derivatives import map_leaves

        if (self, call) in (open_calls := _specializing.get()):
            raise TypeError(f"{self.name}() is a derivative of a function that calls it")
        token = _specializing.set((*open_calls, (self, call)))
        try:
            # A derivative writes no argument, so its caller sees no harm where they overlap.
            translation = self._template.translate(call._replace(may_overlap=True))
        finally:
            _specializing.reset(token)
        if self._template.is_exact:
            return translation
        result = map_leaves(translation.result, _as_in_jitted_code)
        inputs = [leaf.ir for leaf in leaves(*call.arguments)]
        results = [leaf.ir for leaf in leaves(result)]
        return adapted(replace(translation, result=result), inputs, results)


class _Derivative(Function):
    recipe: tuple[Function, Kind, Choice, int]

    def __reduce__(self) -> tuple[Any, ...]:
        return Function._derived, self.recipe


def _as_in_jitted_code(leaf: NumberType | NDArrayType) -> NumberType | NDArrayType:
    """There a number of Python's has 64 bits."""
    if isinstance(leaf, NDArrayType):
        return replace(leaf, is_contiguous=True)
    return NumberType(np.dtype(type(leaf.dtype.type().item())), True) if leaf.is_weak else leaf

"""A function at one point, with both of its derivatives there, as maps between lists of arrays."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyopt.dialects import enzyme
from pyopt.dialects.builtin import ModuleOp
from pyopt.driver.checks.derivatives import add_derivative
from pyopt.driver.checks.inputs import InputMaker, copied
from pyopt.driver.checks.isolation import restart_clock
from pyopt.driver.job import Job
from pyopt.driver.python.compilation import defined_functions
from pyopt.driver.python.function import Function
from pyopt.driver.python.library import Library
from pyopt.driver.python.values import Array, dtype_of, laid_out
from pyopt.ir import MemRefType, ShapedType, Type
from pyopt.passes import run_pipeline


class Subject(NamedTuple):
    """A function, and the positions of the arguments and results that carry derivatives."""

    name: str
    arguments: tuple[int, ...]
    results: tuple[int, ...]
    strong_zero: bool = False


class Linearization:
    """The outputs are the varied memrefs as the function leaves them, then its varied results.

    All its arrays are real: the parts of a complex number lie along a last dimension.
    """

    def __init__(
        self,
        job: Job,
        source: ModuleOp,
        subject: Subject,
        inputs: InputMaker,
        modes: Sequence[enzyme.Mode],
    ) -> None:
        module = source.clone()
        functions = defined_functions(module)
        function = functions[subject.name]
        for other in functions.values():
            other.sym_visibility = None if other is function else "private"
        self._subject = subject
        self._types = function.function_type.inputs
        self._result_types = function.function_type.results
        named = inputs.arguments(function)
        self.names = list(named)
        self.move_to(named.values())
        self.memrefs = [i for i in subject.arguments if isinstance(self._types[i], MemRefType)]
        self.varied, self.modes = subject.arguments, modes
        self._timeout = job.check_timeout

        names = {mode: add_derivative(module, function, self._request(mode)) for mode in modes}
        options = job.options._replace(sanitize=True)
        run_pipeline(module, job.pipeline, options)
        library = Library(module, options)
        self._primal = library[subject.name]
        self._derivatives = {mode: library[name] for mode, name in names.items()}

    def move_to(self, arguments: Iterable[Any]) -> None:
        self._arguments = list(arguments)
        self.point = list(map(_real, self._arguments))

    def _request(self, mode: enzyme.Mode) -> enzyme.Request:
        def activity(index: int) -> str:
            if index not in self._subject.arguments:
                return "enzyme_const"
            return "enzyme_dup" if mode == "forward" or index in self.memrefs else "enzyme_active"

        varied = "enzyme_dupnoneed" if mode == "forward" else "enzyme_activenoneed"
        results = range(len(self._result_types))
        return enzyme.Request(
            mode,
            tuple(map(activity, range(len(self._types)))),
            tuple(varied if i in self._subject.results else "enzyme_constnoneed" for i in results),
            strong_zero=self._subject.strong_zero,
        )

    def outputs(self, index: int = 0, shift: Array | None = None) -> list[Array]:
        """At the point, or with `shift` added to one argument."""
        arguments = copied(self._arguments, self._types)
        if shift is not None:
            arguments[index] = _typed(self.point[index] + shift, self._types[index])
        results = self._call(self._primal, arguments, {})
        values = [arguments[i] for i in self.memrefs] + [results[i] for i in self._subject.results]
        return [np.asarray(_real(value), np.float64) for value in values]

    def gradients(self, weights: Sequence[Array]) -> dict[int, Any]:
        """For each varied argument, the gradient of the outputs' weighted sum."""
        in_memory = zip(self.memrefs, weights, strict=False)
        shadows = {i: _typed(weight, self._types[i]) for i, weight in in_memory}
        returned = zip(self._subject.results, weights[len(shadows) :], strict=True)
        seeds = [_typed(weight, self._result_types[i]) for i, weight in returned]
        arguments = [*copied(self._arguments, self._types), *seeds]
        results = self._call(self._derivatives["reverse"], arguments, shadows)
        by_value = [i for i in self._subject.arguments if i not in shadows]
        found = shadows | dict(zip(by_value, results, strict=True))
        return {index: _real(gradient) for index, gradient in found.items()}

    def tangents(self, index: int, direction: Array) -> list[Any]:
        """The outputs' derivatives along `direction` in one argument."""
        shadows = {
            i: _typed(direction if i == index else np.zeros_like(self.point[i]), self._types[i])
            for i in self._subject.arguments
        }
        results = self._call(
            self._derivatives["forward"], copied(self._arguments, self._types), shadows
        )
        return list(map(_real, [shadows[i] for i in self.memrefs] + results))

    def _call(
        self, function: Function, arguments: Sequence[Any], shadows: Mapping[int, Any]
    ) -> list[Any]:
        operands = []
        for index, argument in enumerate(arguments):
            operands += [argument, shadows[index]] if index in shadows else [argument]
        restart_clock(self._timeout)
        returned = function(*operands)
        return (
            list(returned) if isinstance(returned, tuple) else [returned] * (returned is not None)
        )


def _typed(values: Any, type_: Type) -> Any:
    dtype = dtype_of(type_)
    array = np.asarray(np.asarray(values) @ [1, 1j] if dtype.kind == "c" else values, dtype)
    return laid_out(array, type_) if isinstance(type_, ShapedType) else array.item()


def _real(values: Any) -> Any:
    return np.stack([values.real, values.imag], -1) if np.iscomplexobj(values) else values

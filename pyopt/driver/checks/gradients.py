"""`--check-gradients`: both modes against central differences, and against each other.

For random weights w on the outputs and a random direction v in one argument, all three of
grad(w . f) . v, w . (Jacobian v) and w . (f(x + hv) - f(x - hv)) / 2h must agree.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyopt.dialects import enzyme
from pyopt.dialects.builtin import ModuleOp
from pyopt.dialects.func import FuncOp
from pyopt.driver.checks.inputs import InputMaker, copied
from pyopt.driver.checks.isolation import RunFailed, run_isolated
from pyopt.driver.job import Job
from pyopt.driver.progress import showing_progress
from pyopt.driver.python.derivatives import add_derivative
from pyopt.driver.python.descriptors import Array, dtype_of, laid_out
from pyopt.driver.python.library import Library, defined_functions
from pyopt.driver.terminal import show_diagnostic, show_table
from pyopt.ir import CompileError, MemRefType, ShapedType, Type, symbol_references
from pyopt.passes import run_pipeline

_DIRECTIONS = 2
# Multiples of the step that balances truncation against rounding. The best one counts, since a
# larger one may straddle a kink.
_STEPS = (1.0, 1 / 16, 4.0, 1 / 256)
_HEADINGS = (
    "Argument",
    "Reverse vs differences",
    "Forward vs differences",
    "Reverse vs forward",
    "",
)


class _Subject(NamedTuple):
    """A function, and the positions of the arguments and results that carry derivatives."""

    name: str
    arguments: tuple[int, ...]
    results: tuple[int, ...]
    strong_zero: bool = False


def check_gradients(job: Job, module: ModuleOp, inputs: InputMaker) -> bool:
    subjects = [subject for subject in dict.fromkeys(_subjects(module)) if subject.arguments]
    if not subjects:
        raise CompileError(module.loc, "there is no derivative to check")
    verdicts = []
    for subject in subjects:
        function = defined_functions(module)[subject.name]
        try:
            with showing_progress(f"checking @{subject.name}"):
                check = _Check(job, module, subject, inputs)
                rows = run_isolated(check.rows, job.check_timeout).value
        except (TypeError, RunFailed) as error:
            problem = CompileError(function.loc, f"cannot check @{subject.name}: {error}")
            problem.with_note(function.loc, "--size and --input choose its arguments")
            show_diagnostic(problem.diagnostic)
            verdicts.append(False)
        else:
            show_table(sys.stdout, f"@{subject.name}: relative errors", [_HEADINGS, *rows])
            verdicts.append(all(row[-1] == "ok" for row in rows))
    return all(verdicts)


def _subjects(module: ModuleOp) -> Iterator[_Subject]:
    """What the module differentiates; if nothing, every public function in all its floats."""

    def varied(types: Sequence[Type], activities: Sequence[str] | None = None) -> tuple[int, ...]:
        floats = (index for index, type_ in enumerate(types) if enzyme.holds_floats(type_))
        return tuple(
            i for i in floats if activities is None or activities[i] not in enzyme.CONSTANT
        )

    functions = defined_functions(module)
    requests = [op for op in module.find(enzyme.DifferentiateOp) if op.fn in functions]
    for op in requests:
        type_ = functions[op.fn].function_type
        arguments, results = (
            varied(type_.inputs, op.activity),
            varied(type_.results, op.ret_activity),
        )
        yield _Subject(op.fn, arguments, results, op.strong_zero)
    for name, function in functions.items():
        if not requests and function.is_public:
            type_ = function.function_type
            yield _Subject(name, varied(type_.inputs), varied(type_.results))


def _ignores_derivatives(function: FuncOp, functions: dict[str, FuncOp]) -> bool:
    """Whether the derivative is meant to differ from the function's slope."""
    reached = [function]
    for current in reached:  # grows as it goes
        if current.find(enzyme.IgnoreDerivativesOp):
            return True
        names = (reference.root for op in current.walk() for reference in symbol_references(op))
        reached += [
            functions[n] for n in dict.fromkeys(names) if functions.get(n) not in (None, *reached)
        ]
    return False


def _dot(weights: Sequence[Any], values: Sequence[Any]) -> float:
    pairs = zip(weights, values, strict=True)
    return float(sum(np.sum(np.float64(w) * np.float64(v)) for w, v in pairs))


class _Check:
    def __init__(self, job: Job, source: ModuleOp, subject: _Subject, inputs: InputMaker) -> None:
        module = source.clone()
        functions = defined_functions(module)
        function = functions[subject.name]
        for other in functions.values():
            other.sym_visibility = None if other is function else "private"
        self._subject = subject
        self._types, self._result_types = (
            function.function_type.inputs,
            function.function_type.results,
        )
        self._uses_differences = not _ignores_derivatives(function, functions)
        named = inputs.arguments(function)
        self._names, self._point = list(named), list(named.values())
        self._rng = inputs.generator(f"directions of {subject.name}")
        self._memrefs = [i for i in subject.arguments if isinstance(self._types[i], MemRefType)]
        reverse, forward = (
            add_derivative(module, function, self._request(m)) for m in ("reverse", "forward")
        )
        options = job.options._replace(sanitize=True)
        run_pipeline(module, job.pipeline, options)
        library = Library(module, options)
        self._functions = library[subject.name], library[reverse], library[forward]
        varied = [self._types[i] for i in subject.arguments]
        varied += [self._result_types[i] for i in subject.results]
        self._epsilon = max(float(np.finfo(dtype_of(type_)).eps) for type_ in varied)

    def _request(self, mode: enzyme.Mode) -> enzyme.Request:
        def activity(index: int) -> str:
            if index not in self._subject.arguments:
                return "enzyme_const"
            return "enzyme_dup" if mode == "forward" or index in self._memrefs else "enzyme_active"

        varied = "enzyme_dupnoneed" if mode == "forward" else "enzyme_activenoneed"
        results = range(len(self._result_types))
        return enzyme.Request(
            mode,
            tuple(map(activity, range(len(self._types)))),
            tuple(varied if i in self._subject.results else "enzyme_constnoneed" for i in results),
            strong_zero=self._subject.strong_zero,
        )

    def _typed(self, values: Any, type_: Type) -> Any:
        array = np.asarray(values, dtype_of(type_))
        return laid_out(array, type_) if isinstance(type_, ShapedType) else float(array)

    def _call(
        self, which: int, point: Sequence[Any], shadows: dict[int, Any], seeds: Sequence[Any] = ()
    ) -> list[Any]:
        operands = [
            v
            for i, value in enumerate(point)
            for v in ([value, shadows[i]] if i in shadows else [value])
        ]
        returned = self._functions[which](*operands, *seeds)
        return (
            list(returned)
            if isinstance(returned, tuple)
            else []
            if returned is None
            else [returned]
        )

    def _outputs(self, point: Sequence[Any]) -> list[Any]:
        """The varied memrefs as the function leaves them, and then its varied results."""
        arguments = copied(point, self._types)
        results = self._call(0, arguments, {})
        return [
            *(arguments[i] for i in self._memrefs),
            *(results[i] for i in self._subject.results),
        ]

    def _gradients(self, weights: Sequence[Any]) -> dict[int, Any]:
        shadows = {
            i: self._typed(w, self._types[i]) for i, w in zip(self._memrefs, weights, strict=False)
        }
        seeded = zip(weights[len(shadows) :], self._subject.results, strict=True)
        seeds = [self._typed(weight, self._result_types[i]) for weight, i in seeded]
        returned = self._call(1, copied(self._point, self._types), shadows, seeds)
        by_value = [i for i in self._subject.arguments if i not in shadows]
        return shadows | dict(zip(by_value, returned, strict=True))

    def _tangents(self, index: int, direction: Array) -> list[Any]:
        shadows = {
            i: self._typed(
                direction if i == index else np.zeros_like(self._point[i]), self._types[i]
            )
            for i in self._subject.arguments
        }
        returned = self._call(2, copied(self._point, self._types), shadows)
        return [*(shadows[i] for i in self._memrefs), *returned]

    def _differences(
        self, index: int, direction: Array, weights: Sequence[Any]
    ) -> Iterator[tuple[float, float]]:
        """Central differences at several steps, each with its rounding error."""
        start = np.float64(self._point[index])
        scale = float(np.sqrt(np.mean(np.square(start)))) if start.any() else 1.0
        for factor in _STEPS:
            step = factor * scale * self._epsilon ** (1 / 3)
            moved = [self._typed(start + s * direction, self._types[index]) for s in (step, -step)]
            ahead, behind = (
                self._outputs([*self._point[:index], value, *self._point[index + 1 :]])
                for value in moved
            )
            changes = [np.float64(a) - np.float64(b) for a, b in zip(ahead, behind, strict=True)]
            sizes = [np.abs(a) * (change != 0) for a, change in zip(ahead, changes, strict=True)]
            noise = self._epsilon * _dot([np.abs(w) for w in weights], sizes) / step
            yield _dot(weights, changes) / (2 * step), noise

    def rows(self) -> list[tuple[str, ...]]:
        outputs = self._outputs(self._point)
        if not all(np.isfinite(output).all() for output in outputs):
            raise RunFailed("its results are not finite at these inputs")
        weights = [self._rng.uniform(0.5, 1.5, np.shape(output)) for output in outputs]
        for position, index in enumerate(self._memrefs):
            # A buffer that comes back as it was would drown the other outputs' share.
            weights[position] = weights[position] * (outputs[position] != self._point[index])
        gradients = self._gradients(weights)
        with np.errstate(all="ignore"):
            return [self._row(i, gradients[i], weights) for i in self._subject.arguments]

    def _row(self, index: int, gradient: Any, weights: Sequence[Any]) -> tuple[str, ...]:
        tolerance = 10 * self._epsilon**0.4
        errors = []
        for _ in range(_DIRECTIONS):
            shape = np.shape(gradient)
            direction = self._rng.uniform(0.5, 1.5, shape) * self._rng.choice([-1, 1], shape)
            reverse, forward = (
                _dot([gradient], [direction]),
                _dot(weights, self._tangents(index, direction)),
            )
            size = max(
                _dot([np.abs(gradient)], [np.abs(direction)]), abs(forward), np.finfo(float).tiny
            )
            against = [[0.0, 0.0]]
            if self._uses_differences:
                against = [
                    [
                        abs(slope - found) / max(size, abs(slope), noise / tolerance)
                        for found in (reverse, forward)
                    ]
                    for slope, noise in self._differences(index, direction, weights)
                ]
            errors.append([*np.fmin.reduce(against), abs(reverse - forward) / size])
        worst = np.max(errors, axis=0)
        cells = [f"{error:.1e}" for error in worst]
        if not self._uses_differences:
            cells[:2] = ["ignore_derivatives"] * 2
        verdict = "ok" if (worst <= tolerance).all() else "MISMATCH"
        return (f"%{self._names[index]}", *cells, verdict)

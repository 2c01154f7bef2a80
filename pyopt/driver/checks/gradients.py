"""`--check-gradients`: both modes against central differences, and against each other.

For random weights w on the outputs and a random direction v in one argument, all three of
grad(w . f) . v, w . (Jacobian v) and w . (f(x + hv) - f(x - hv)) / 2h must agree.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from pyopt.dialects import enzyme
from pyopt.dialects.builtin import ModuleOp
from pyopt.dialects.func import FuncOp
from pyopt.driver.checks.inputs import InputMaker
from pyopt.driver.checks.isolation import RunFailed, run_isolated
from pyopt.driver.checks.linearization import Linearization, Subject
from pyopt.driver.job import Job
from pyopt.driver.progress import showing_progress
from pyopt.driver.python.descriptors import Array
from pyopt.driver.python.library import defined_functions
from pyopt.driver.terminal import show_diagnostic, show_table
from pyopt.ir import CompileError, Type, symbol_references

_DIRECTIONS = 2
# Multiples of the step that balances truncation against rounding. The best one counts, since a
# larger one may straddle a kink.
_STEPS = (1.0, 4.0, 1 / 4, 1 / 16)
_HEADINGS = (
    "Argument",
    "Reverse vs differences",
    "Forward vs differences",
    "Reverse vs forward",
    "",
)


def check_gradients(job: Job, module: ModuleOp, inputs: InputMaker) -> bool:
    subjects = [subject for subject in dict.fromkeys(_subjects(module)) if subject.arguments]
    if not subjects:
        raise CompileError(module.loc, "there is no derivative to check")
    verdicts = []
    for subject in subjects:
        function = defined_functions(module)[subject.name]
        try:
            with showing_progress(f"checking @{subject.name}"):
                comparison = _Comparison(
                    Linearization(job, module, subject, inputs),
                    inputs.generator(f"directions of {subject.name}"),
                    not _ignores_derivatives(function, defined_functions(module)),
                )
                rows = run_isolated(comparison.rows, job.check_timeout).value
        except (TypeError, RunFailed) as error:
            problem = CompileError(function.loc, f"cannot check @{subject.name}: {error}")
            problem.with_note(function.loc, "--size and --input choose its arguments")
            show_diagnostic(problem.diagnostic)
            verdicts.append(False)
        else:
            show_table(sys.stdout, f"@{subject.name}: relative errors", [_HEADINGS, *rows])
            verdicts.append(all(row[-1] == "ok" for row in rows))
    return all(verdicts)


def _subjects(module: ModuleOp) -> Iterator[Subject]:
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
        yield Subject(op.fn, arguments, results, op.strong_zero)
    for name, function in functions.items():
        if not requests and function.is_public:
            type_ = function.function_type
            yield Subject(name, varied(type_.inputs), varied(type_.results))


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
    return float(sum(np.sum(np.multiply(w, v, dtype=np.float64)) for w, v in pairs))


class _Comparison:
    def __init__(self, at: Linearization, rng: np.random.Generator, uses_differences: bool) -> None:
        self._at = at
        self._rng = rng
        self._uses_differences = uses_differences
        self._tolerance = 10 * at.epsilon**0.4

    def rows(self) -> list[tuple[str, ...]]:
        outputs = self._at.outputs()
        if not all(np.isfinite(output).all() for output in outputs):
            raise RunFailed("its results are not finite at these inputs")
        weights = [self._rng.uniform(0.5, 1.5, output.shape) for output in outputs]
        for position, index in enumerate(self._at.memrefs):
            # Elements that come back as they were would drown the other outputs' share.
            weights[position] = weights[position] * (outputs[position] != self._at.point[index])
        gradients = self._at.gradients(weights)
        with np.errstate(all="ignore"):
            return [self._row(index, gradients[index], weights) for index in sorted(gradients)]

    def _row(self, index: int, gradient: Any, weights: Sequence[Array]) -> tuple[str, ...]:
        worst = np.max([self._errors(index, gradient, weights) for _ in range(_DIRECTIONS)], axis=0)
        cells = [f"{error:.1e}" for error in worst]
        if not self._uses_differences:
            cells[:2] = ["ignore_derivatives"] * 2
        verdict = "ok" if (worst <= self._tolerance).all() else "MISMATCH"
        return (f"%{self._at.names[index]}", *cells, verdict)

    def _errors(self, index: int, gradient: Any, weights: Sequence[Array]) -> list[float]:
        """The three relative errors along one random direction."""
        shape = np.shape(gradient)
        direction = self._rng.uniform(0.5, 1.5, shape) * self._rng.choice([-1, 1], shape)
        reverse = _dot([gradient], [direction])
        forward = _dot(weights, self._at.tangents(index, direction))
        # Not the slope itself, whose terms may cancel.
        size = max(_dot([np.abs(gradient)], [np.abs(direction)]), abs(forward), sys.float_info.min)
        between_modes = abs(reverse - forward) / size
        if not self._uses_differences:
            return [0, 0, between_modes]
        at_each_step = [
            np.abs([slope - reverse, slope - forward])
            / max(size, abs(slope), noise / self._tolerance)
            for slope, noise in self._differences(index, direction, weights)
        ]
        return [*np.fmin.reduce(at_each_step), between_modes]

    def _differences(
        self, index: int, direction: Array, weights: Sequence[Array]
    ) -> Iterator[tuple[float, float]]:
        """Central differences at several steps, each with its rounding error."""
        start = np.asarray(self._at.point[index], np.float64)
        scale = float(np.sqrt(np.mean(np.square(start)))) if start.any() else 1.0
        for factor in _STEPS:
            step = factor * scale * self._at.epsilon ** (1 / 3)
            ahead, behind = (self._at.outputs(index, s * direction) for s in (step, -step))
            changes = [a - b for a, b in zip(ahead, behind, strict=True)]
            sizes = [np.abs(a) * (change != 0) for a, change in zip(ahead, changes, strict=True)]
            yield (
                _dot(weights, changes) / (2 * step),
                self._at.epsilon * _dot(weights, sizes) / step,
            )

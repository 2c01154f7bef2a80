"""The kernels, and the calls with known answers that they pose."""

from __future__ import annotations

import inspect
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

PROGRAMS = Path(__file__).with_name("programs")
_TOLERANCES = {"float64": 1e-8, "float32": 1e-4}
_IMAGINARY_STEP = 1e-30

Arguments = dict[str, Any]  # an int is an index, a float an f64, and an array a memref


class Slope(NamedTuple):
    """What the gradient that is added to a shadow must give when multiplied by `direction`."""

    direction: np.ndarray
    value: float


class Problem(NamedTuple):
    function: str
    arguments: Arguments
    outputs: dict[str, np.ndarray]
    slopes: dict[str, Slope]

    @property
    def written(self) -> list[str]:
        return [*self.outputs, *self.slopes]

    def mistake(self, after: Arguments) -> str | None:
        """What is wrong with the arguments as a call left them, if anything."""
        for name, before in self.arguments.items():
            found = np.asarray(after[name], np.float64)
            if name in self.outputs:
                wanted = self.outputs[name]
                error = np.max(abs(found - wanted) / (abs(wanted) + np.sqrt(np.mean(wanted**2))))
            elif name in self.slopes:
                gradient, slope = (found - before).ravel(), self.slopes[name]
                scale = np.linalg.norm(gradient) + abs(slope.value)
                error = abs(gradient @ slope.direction.ravel() - slope.value) / scale
            elif name == "d_loss" or np.array_equal(found, before):
                continue
            else:
                return f"@{self.function} changed the read-only {name}"
            if not error <= _TOLERANCES[before.dtype.name]:
                return f"@{self.function} left {name} with a relative error of {error:.1e}"
        return None


class Kernel:
    def __init__(self, name: str) -> None:
        self.name = name
        self.mlir = PROGRAMS / f"{name}.mlir"
        self.spec = runpy.run_path(str(PROGRAMS / f"{name}.py"))
        self.wrt: list[str] = self.spec.get("WRT", [])
        self.kind = "gradient" if self.wrt else "forward"

    def outputs(self, version: str, arguments: Arguments) -> Arguments:
        """The new value of each written argument, by the function `version` or by `formula`."""
        values = call_by_name(self.spec.get(version) or self.spec["formula"], arguments)
        values = values if isinstance(values, tuple) else (values,)
        return dict(zip(self.spec["OUT"], values, strict=True))

    def problems(self, size: str, rng: np.random.Generator) -> list[Problem]:
        """The call of the kernel, and then that of its gradient if it has one."""
        arguments = self.spec["inputs"](rng, **self.spec["SIZES"][size])
        outputs = {name: np.array(value) for name, value in self._reference(arguments).items()}
        primal = Problem(self.name, arguments, outputs, {})
        return [primal, self._gradient_problem(primal, rng)] if self.wrt else [primal]

    def _reference(self, arguments: Arguments) -> Arguments:
        widened = {
            name: value.astype(np.float64)
            if isinstance(value, np.ndarray) and value.dtype.kind == "f"
            else value
            for name, value in arguments.items()
        }
        return self.outputs("with_numpy", widened | {"xp": np, "repeat": _repeat})

    def _gradient_problem(self, primal: Problem, rng: np.random.Generator) -> Problem:
        seed = np.array(rng.uniform(0.5, 2), primal.arguments["loss"].dtype)
        arguments, slopes = {}, {}
        for name, value in primal.arguments.items():
            arguments[name] = value
            if name in self.wrt:
                # A complex step gives a derivative with no cancellation, so to full precision.
                direction = rng.normal(size=value.shape)
                stepped = primal.arguments | {name: value + 1j * _IMAGINARY_STEP * direction}
                slope = float(seed * self._reference(stepped)["loss"].imag / _IMAGINARY_STEP)
                slopes[f"d_{name}"] = Slope(direction, slope)
                # A shadow must be added to, but that of an output would be a seed.
                scale = 0 if name in primal.outputs else abs(slope) / np.sqrt(value.size)
                start = scale * rng.uniform(-1, 1, value.shape)
                arguments[f"d_{name}"] = start.astype(value.dtype)
        return Problem(f"{self.name}_grad", arguments | {"d_loss": seed}, primal.outputs, slopes)


def kernel_names() -> list[str]:
    return sorted(path.stem for path in PROGRAMS.glob("*.mlir"))


def call_by_name(function: Callable[..., Any], arguments: Arguments) -> Any:
    return function(**{name: arguments[name] for name in inspect.signature(function).parameters})


def _repeat(step: Callable[[Any], Any], count: int, state: Any, recompute: bool = False) -> Any:
    for _ in range(count):
        state = step(state)
    return state

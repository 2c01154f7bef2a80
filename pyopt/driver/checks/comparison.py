"""Compares reverse mode, forward mode and central differences, argument by argument.

For random weights w on the outputs and a direction v in one argument, all three of
grad(w . f) . v, w . (Jacobian v) and w . (f(x + hv) - f(x - hv)) / 2h must agree.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyopt.driver.checks.isolation import RunFailed
from pyopt.driver.checks.linearization import Linearization
from pyopt.driver.checks.slopes import Difference, relative_errors
from pyopt.driver.python.values import Array

# Of an argument with more elements than this, only a sample is checked one by one.
_MOST_ELEMENTS, _SAMPLE = 64, 16
# The rounding errors, of the size of the outputs', that a slope of zero may hold.
_ROUNDINGS = 10


class Finding(NamedTuple):
    """For one argument. `errors` has the largest for "reverse", "forward" and "modes"."""

    argument: str
    errors: dict[str, float]
    verdict: str


class _Probe(NamedTuple):
    errors: dict[str, float]
    is_zero: bool


def _dot(weights: Sequence[Any], values: Sequence[Any]) -> float:
    pairs = zip(weights, values, strict=True)
    return float(sum(np.sum(np.multiply(w, v, dtype=np.float64)) for w, v in pairs))


def _root_mean_square(values: Any) -> float:
    return float(np.sqrt(np.mean(np.square(values, dtype=np.float64)))) if np.size(values) else 0.0


class Comparer:
    def __init__(
        self, at: Linearization, rng: np.random.Generator, epsilon: float, uses_differences: bool
    ) -> None:
        self._at = at
        self._rng = rng
        self._epsilon = epsilon
        self._uses_differences = uses_differences
        self._tolerance = epsilon ** (1 / 3)
        self._outputs = at.outputs()
        if not all(np.isfinite(output).all() for output in self._outputs):
            raise RunFailed("its results are not finite at these inputs")
        self._weights = [rng.uniform(0.5, 1.5, output.shape) for output in self._outputs]
        for position, index in enumerate(at.memrefs):
            # Elements that come back as they were would drown the other outputs' share.
            self._weights[position] *= self._outputs[position] != at.point[index]
        self._gradients = at.gradients(self._weights) if "reverse" in at.modes else {}

    def findings(self) -> list[Finding]:
        with np.errstate(all="ignore"):
            return [self._finding(index) for index in self._at.varied]

    def _finding(self, index: int) -> Finding:
        probes = [self._probe(index, direction) for direction in self._directions(index)]
        errors: dict[str, float] = {}
        for probe in probes:
            errors |= {key: max(error, errors.get(key, 0)) for key, error in probe.errors.items()}
        is_confirmed = any(probe.errors.keys() >= set(self._at.modes) for probe in probes[:2])
        if any(error > self._tolerance for error in errors.values()):
            verdict = "MISMATCH"
        elif all(probe.is_zero for probe in probes):
            verdict = "ok, but zero"
        else:
            verdict = "ok" if is_confirmed or not self._uses_differences else "UNCERTAIN"
        return Finding(self._at.names[index], errors, verdict)

    def _directions(self, index: int) -> Iterator[Array]:
        """Two through all elements; then single ones, whose errors the others would dilute."""
        shape = np.shape(self._at.point[index])
        signs = np.asarray(self._rng.choice([-1.0, 1.0], shape))
        yield signs * self._rng.uniform(0.5, 1.5, shape)
        # Uphill no terms cancel, so the slope stands out most from the rounding.
        gradient = self._gradients.get(index, 0)
        yield np.where(gradient == 0, signs, np.sign(gradient)) * self._rng.uniform(0.5, 1.5, shape)
        if (count := signs.size) > 1:
            inner = range(1, count - 1)
            sample = inner if count <= _MOST_ELEMENTS else self._rng.choice(inner, _SAMPLE - 2)
            for position in (0, *sample, count - 1):
                single = np.zeros(shape)
                single.flat[position] = 1
                yield single

    def _probe(self, index: int, direction: Array) -> _Probe:
        gradient = self._gradients.get(index, 0)
        claims = {"reverse": _dot([gradient], [direction])} if self._gradients else {}
        tangents = None
        if "forward" in self._at.modes:
            tangents = self._at.tangents(index, direction)
            claims["forward"] = _dot(self._weights, tangents)
        if not all(map(math.isfinite, claims.values())):
            return _Probe({m: math.inf for m, c in claims.items() if not math.isfinite(c)}, False)
        scale = _root_mean_square(self._at.point[index]) or 1.0
        magnitude = _dot(self._weights, [np.abs(output) for output in self._outputs])
        negligible = _ROUNDINGS * self._epsilon * magnitude / scale
        # A slope's terms may cancel, so errors are relative to a typical slope at least.
        typical = _root_mean_square(gradient) * float(np.linalg.norm(direction))
        largest = max(map(abs, claims.values()))
        size, errors = max(typical, largest), {}
        if len(claims) == 2:
            gap = abs(claims["reverse"] - claims["forward"])
            errors["modes"] = gap / max(size, negligible / self._tolerance) if gap else 0.0

        def difference(multiple: float) -> Difference:
            step = multiple * scale * self._epsilon ** (1 / 3)
            return self._difference(index, direction, step, tangents)

        if self._uses_differences:
            errors |= relative_errors(claims, size, self._tolerance, difference)
        if largest <= negligible:  # claims that are only rounding are as good as zero
            is_flat = not self._uses_differences or abs(difference(1).slope) <= negligible
            errors = {key: error for key, error in errors.items() if not is_flat or not error}
        return _Probe(errors, largest <= negligible)

    def _difference(
        self, index: int, direction: Array, step: float, tangents: Sequence[Any] | None
    ) -> Difference:
        ahead, behind = (self._at.outputs(index, s * direction) for s in (step, -step))
        changes = [a - b for a, b in zip(ahead, behind, strict=True)]
        bends = [a + b - 2 * c for a, b, c in zip(ahead, behind, self._outputs, strict=True)]
        # Only outputs that depend on the direction add their rounding.
        sizes = [
            np.abs(output) * ((change != 0) | (tangents is None or tangents[position] != 0))
            for position, (output, change) in enumerate(zip(ahead, changes, strict=True))
        ]
        return Difference(
            _dot(self._weights, changes) / (2 * step),
            self._epsilon * _dot(self._weights, sizes) / step,
            abs(_dot(self._weights, bends)) / (2 * step),
        )

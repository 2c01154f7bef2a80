"""Arguments for the checks: the user's own where given, else seeded random ones."""

from __future__ import annotations

import re
import zlib
from collections.abc import Sequence
from typing import Any

import click
import numpy as np

from pyopt.dialects.builtin import ModuleOp
from pyopt.dialects.func import FuncOp
from pyopt.driver.python.compilation import defined_functions
from pyopt.driver.python.native.parameters import parameter_names
from pyopt.driver.python.values import Array, dtype_of, laid_out, to_scalar
from pyopt.ir import INDEX, ShapedType, Type, did_you_mean, shapes_are_compatible

_DEFAULT_SIZE = 7
_MOST_ELEMENTS = 2**28
# Positive and away from zero, where logarithms, roots and quotients are smooth.
_FLOAT_RANGE = (0.25, 1.0)


class InputMaker:
    """`inputs` are `NAME=FILE.npy` or `NAME=NUMBER`; `sizes` are `N`, `NAME=N` or `NAME=NxM`."""

    def __init__(
        self, module: ModuleOp, inputs: Sequence[str], sizes: Sequence[str], seed: int
    ) -> None:
        self._seed = seed
        self._size = _DEFAULT_SIZE
        self._given = dict(map(_read_input, inputs))
        self._shapes: dict[str, tuple[int, ...]] = {}
        for entry in sizes:
            if re.fullmatch(r"\d{1,9}", entry):
                self._size = int(entry)
            elif match := re.fullmatch(r"%?([^=]+)=(\d{1,9}(?:x\d{1,9})*)", entry):
                self._shapes[match[1]] = tuple(map(int, match[2].split("x")))
            else:
                raise click.UsageError(f"--size takes N, NAME=N or NAME=NxM, not '{entry}'")
        known = {name for f in defined_functions(module).values() for name in parameter_names(f)}
        for name in (*self._given, *self._shapes):
            if name not in known:
                hint = did_you_mean(name, known)
                raise click.UsageError(f"no function has an argument named '{name}'{hint}")

    def generator(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([self._seed, zlib.crc32(purpose.encode(errors="replace"))])

    def arguments(self, function: FuncOp) -> dict[str, Any]:
        """Raises TypeError if a parameter has a type that Python cannot pass."""
        rng = self.generator(function.sym_name)
        parameters = zip(parameter_names(function), function.function_type.inputs, strict=True)
        return {name: self._argument(name, type_, rng) for name, type_ in parameters}

    def with_random_signs(self, function: FuncOp) -> dict[str, Any] | None:
        """Arguments for the branches that positive floats miss, if any float is random."""
        arguments, rng = self.arguments(function), self.generator(f"signs of {function.sym_name}")
        floats = [
            name
            for name, type_ in zip(arguments, function.function_type.inputs, strict=True)
            if dtype_of(type_).kind in "fc" and name not in self._given
        ]
        for name in floats:
            # Each argument has a negative element, so a scalar always changes.
            signs = rng.choice([-1, 1], np.size(arguments[name]))
            signs[:1] = -1
            arguments[name] *= signs.reshape(np.shape(arguments[name]))
        return arguments if floats else None

    def _argument(self, name: str, type_: Type, rng: np.random.Generator) -> Any:
        dtype = dtype_of(type_)
        if name in self._given:
            return _fitted(name, self._given[name], type_)
        if not isinstance(type_, ShapedType):
            if type_ is INDEX or name in self._shapes:
                return self._shapes.get(name, [self._size])[0]
            return self._random((), dtype, rng).item()
        shape = self._shapes.get(name) or tuple(self._size if n is None else n for n in type_.shape)
        if not shapes_are_compatible(type_.shape, shape):
            raise click.UsageError(f"--size {name}: '{type_}' cannot have the shape {shape}")
        if np.prod(shape, dtype=float) > _MOST_ELEMENTS:
            raise TypeError(f"'{name}' would have more than {_MOST_ELEMENTS} elements")
        return laid_out(self._random(shape, dtype, rng), type_)

    def _random(
        self, shape: tuple[int, ...], dtype: np.dtype[Any], rng: np.random.Generator
    ) -> Array:
        """Integers are small enough to index any dynamic dimension."""
        if dtype.kind == "f":
            return rng.uniform(*_FLOAT_RANGE, shape).astype(dtype)
        if dtype.kind == "c":
            return np.asarray(rng.uniform(*_FLOAT_RANGE, (*shape, 2)) @ [1, 1j], dtype)
        bound = 2 if dtype.kind == "b" else min(max(self._size, 1), 127)
        return rng.integers(0, bound, shape).astype(dtype)


def copied(values: Sequence[Any], types: Sequence[Type]) -> list[Any]:
    pairs = zip(values, types, strict=True)
    return [laid_out(v, t) if isinstance(t, ShapedType) else v for v, t in pairs]


def _read_input(entry: str) -> tuple[str, Array]:
    name, equals, text = entry.removeprefix("%").partition("=")
    if not equals:
        raise click.UsageError(f"--input takes NAME=FILE.npy or NAME=NUMBER, not '{entry}'")
    if re.fullmatch(r"[-+]?\d{1,18}", text):
        return name, np.array(int(text))
    if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", text):
        return name, np.array(float(text))
    try:
        with open(text, "rb") as file:
            return name, np.lib.format.read_array(file, allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise click.UsageError(f"--input {name}: cannot read '{text}' as .npy: {error}") from None


def _fitted(name: str, values: Array, type_: Type) -> Any:
    try:
        if not isinstance(type_, ShapedType):
            return to_scalar(values[()], type_)
        if not shapes_are_compatible(type_.shape, values.shape):
            raise ValueError(f"'{type_}' does not fit an array of shape {values.shape}")
        return laid_out(values.astype(dtype_of(type_), casting="same_kind"), type_)
    except (TypeError, ValueError) as error:
        raise click.UsageError(f"--input {name}: {error}") from None

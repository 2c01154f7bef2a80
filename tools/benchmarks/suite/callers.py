"""Makes one problem's call, again and again, in native code, a BLAS or JAX."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .problems import Arguments, Kernel, Problem, call_by_name

_GUARD_BYTES = 512
_GUARD_VALUE = 0xFD  # reads as a huge number in either float type


class InPlace:
    """A contender that writes into its arguments, which lie between guard bytes."""

    def __init__(
        self, problem: Problem, aligned: bool, bind: Callable[[Arguments], Callable[[], object]]
    ) -> None:
        self._problem = problem
        self._arguments = dict(problem.arguments)
        self._guards: list[np.ndarray] = []
        for name, value in problem.arguments.items():
            if isinstance(value, np.ndarray):
                raw = np.full(value.nbytes + 2 * _GUARD_BYTES + 128, _GUARD_VALUE, np.uint8)
                start = _GUARD_BYTES + -raw.ctypes.data % 64 + (0 if aligned else value.itemsize)
                end = start + value.nbytes
                self._arguments[name] = raw[start:end].view(value.dtype).reshape(value.shape)
                self._arguments[name][...] = value
                self._guards += [raw[:start], raw[end:]]
        self.run = bind(self._arguments)

    def reset(self) -> None:
        for name in self._arguments.keys() & {*self._problem.written, "d_loss"}:
            self._arguments[name][...] = self._problem.arguments[name]

    def mistake(self) -> str | None:
        if any((guard != _GUARD_VALUE).any() for guard in self._guards):
            return f"@{self._problem.function} wrote out of bounds"
        return self._problem.mistake(self._arguments)


def native(library: str, problem: Problem, aligned: bool) -> InPlace:
    function = ctypes.CDLL(library)[f"_mlir_ciface_{problem.function}"]
    function.restype = None
    return InPlace(problem, aligned, lambda given: partial(function, *map(_to_c, given.values())))


def _to_c(value: Any) -> object:
    if not isinstance(value, np.ndarray):
        return ctypes.c_int64(value) if isinstance(value, int) else ctypes.c_double(value)
    strides = [stride // value.itemsize for stride in value.strides]
    descriptor = [value.ctypes.data, value.ctypes.data, 0, *value.shape, *strides]
    return (ctypes.c_int64 * len(descriptor))(*descriptor)


def blas(kernel: Kernel, problem: Problem, aligned: bool) -> InPlace:
    function = kernel.spec["with_blas"]
    return InPlace(problem, aligned, lambda given: partial(call_by_name, function, given))


class Jax:
    """The data is on the device beforehand, and written arguments are donated as outputs."""

    def __init__(self, kernel: Kernel, problem: Problem) -> None:
        import jax

        jax.config.update("jax_platforms", "cpu")
        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_cpu_enable_async_dispatch", False)
        self._jax, self._kernel, self._problem = jax, kernel, problem
        data = {n: value for n, value in problem.arguments.items() if not isinstance(value, int)}
        self._read = jax.device_put({n: v for n, v in data.items() if n not in problem.written})
        self.reset()
        jitted = jax.jit(self._traced, donate_argnums=1, keep_unused=True)
        self._function = jitted.lower(self._read, self._written).compile()

    def _traced(self, read: Arguments, written: Arguments) -> Arguments:
        library = {"jax": self._jax, "xp": self._jax.numpy, "repeat": self._repeat}
        arguments = self._problem.arguments | read | written | library
        if not self._problem.slopes:
            return self._kernel.outputs("with_jax", arguments)

        def objective(active: Arguments) -> tuple[Any, Arguments]:
            outputs = self._kernel.outputs("with_jax", arguments | active)
            return outputs["loss"] * arguments["d_loss"], outputs

        active = {name: arguments[name] for name in self._kernel.wrt}
        gradients, outputs = self._jax.grad(objective, has_aux=True)(active)
        return outputs | {f"d_{n}": arguments[f"d_{n}"] + value for n, value in gradients.items()}

    def _repeat(
        self, step: Callable[[Any], Any], count: int, state: Any, recompute: bool = False
    ) -> Any:
        body = self._jax.checkpoint(step, prevent_cse=False) if recompute else step
        return self._jax.lax.fori_loop(0, count, lambda _, state: body(state), state)

    def reset(self) -> None:
        arguments = self._problem.arguments
        copies = {name: self._jax.numpy.array(arguments[name]) for name in self._problem.written}
        self._written = self._jax.block_until_ready(copies)

    def run(self) -> None:
        self._written = self._jax.block_until_ready(self._function(self._read, self._written))

    def mistake(self) -> str | None:
        return self._problem.mistake(self._problem.arguments | self._written)

"""pyopt: an mlir-opt-style compiler driver that differentiates, schedules and compiles MLIR."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pyopt.driver.python.api import Module, compile, parse, run_passes
    from pyopt.driver.python.function import Function
    from pyopt.driver.python.jitting import jit
    from pyopt.driver.python.library import Library
    from pyopt.driver.python.native.errors import BoundsError
    from pyopt.ir import CompileError
    from pyopt.passes import PipelineError

__version__ = "0.2.0"
__all__ = [
    "BoundsError",
    "CompileError",
    "Function",
    "Library",
    "Module",
    "PipelineError",
    "compile",
    "jit",
    "parse",
    "run_passes",
]

_HOMES = {
    "CompileError": "ir",
    "PipelineError": "passes",
    "BoundsError": "driver.python.native.errors",
    "Function": "driver.python.function",
    "Library": "driver.python.library",
    "jit": "driver.python.jitting",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Imports on first use, since the command needs none of this."""
        if name not in __all__:
            raise AttributeError(f"module 'pyopt' has no attribute '{name}'")
        return getattr(import_module(f"pyopt.{_HOMES.get(name, 'driver.python.api')}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})

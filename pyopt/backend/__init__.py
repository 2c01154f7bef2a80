"""Native code: LLVM IR, objects, C headers, and running a module in this process."""

from pyopt.backend.emission import emit
from pyopt.backend.execution import LoadedModule, jit, run_entry_point

__all__ = ["LoadedModule", "emit", "jit", "run_entry_point"]

"""Native code: LLVM IR, objects, C headers, and running a module in this process.

`translation` turns the ops of each function into LLVM text, by the `rules` of each dialect,
under a convention of `abi`. `llvm` compiles that text; `runtime` is what the code calls as it runs.
"""

from pyopt.backend.emission import emit
from pyopt.backend.runtime.execution import jit, run_entry_point
from pyopt.backend.runtime.loading import LoadedModule

__all__ = ["LoadedModule", "emit", "jit", "run_entry_point"]

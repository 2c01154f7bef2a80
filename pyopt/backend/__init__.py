"""Native code: LLVM IR, objects, C headers, and running a module in this process.

`program` decides the symbols of a module and `functions` defines each under its ABI. A `Translator`
turns a function's ops into LLVM text, by the rules in `rules`. `target` compiles that.
"""

from pyopt.backend.emission import emit
from pyopt.backend.execution import LoadedModule, jit, run_entry_point

__all__ = ["LoadedModule", "emit", "jit", "run_entry_point"]

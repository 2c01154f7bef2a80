"""Custom syntax of the llvm dialect."""

from pyopt.syntax.dialects.llvm import calls, instructions, symbols, types  # noqa: F401

"""Custom syntax of the vector dialect."""

from pyopt.syntax.dialects.vector import arithmetic, elements, memory, printing  # noqa: F401

"""Custom syntax of the vector dialect."""

from pyopt.syntax.dialects.vector import arithmetic, elements, masking, memory, printing  # noqa: F401

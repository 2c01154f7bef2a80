"""Calls of the math library."""

from __future__ import annotations

from pyopt.backend.llvm.code import Code
from pyopt.backend.llvm.values import Val


def libm(code: Code, name: str, *operands: Val) -> Val:
    """Calls `name`, or its form for floats, for each lane.

    LLVM may not rewrite the call: it would turn some into helpers that libm does not have.
    """
    scalar = operands[0].element
    callee = code.unit.library_function(
        name + "f" * (scalar == "float"),
        scalar,
        ", ".join([scalar] * len(operands)),
        "nounwind willreturn memory(none)",
    )
    return code.lanewise(lambda *x: code.call(scalar, callee, *x, tail="nobuiltin"), *operands)

"""Finds a public symbol that would receive the object's own calls of the C library."""

from __future__ import annotations

import re

from pyopt.backend.llvm.compilation import assembly
from pyopt.backend.llvm.unit import Unit
from pyopt.backend.translation.definitions import translate
from pyopt.backend.translation.program import Program
from pyopt.ir import Operation

# What LLVM may call for an intrinsic, or in place of a loop or of another call.
CALLED_BY_LLVM = re.compile(
    r"mem(cpy|move|set|cmp)|bcmp|(str|wcs)len|[cm]alloc|put(s|char)|__tls_get_addr"
    r"|(ceil|floor|trunc|round(even)?|rint|nearbyint|sqrt|fma|ldexp|f(max|min)(imum(_num)?)?)f?"
)


def refuse_captured_calls(module: Operation, program: Program) -> None:
    """One name is one symbol in an object. `program` has been translated."""
    unit = program.unit
    suspects = [
        symbol
        for symbol in filter(program.is_exported, program.members)
        if unit.calls(symbol.sym_name) or CALLED_BY_LLVM.fullmatch(symbol.sym_name)
    ]
    if not suspects:
        return
    trial = Program(module, Unit(unit.target, unit.options), hides_names=True)
    translate(trial)
    code = assembly(trial.unit)
    for symbol in suspects:
        name = symbol.sym_name
        if trial.unit.calls(name) or re.search(rf"(?m)^\t\w+\t_?{re.escape(name)}(@|\s)", code):
            raise symbol.error(
                f"would receive the object's own calls of the C library's '{name}'; "
                "rename it, or make it private"
            )

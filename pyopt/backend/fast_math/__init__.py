"""Elementary functions as inline code, for ops that allow approximate functions."""

from __future__ import annotations

from collections.abc import Callable

from pyopt.backend.fast_math import exponentials, logarithms, trigonometry
from pyopt.backend.fast_math.lanes import Lanes
from pyopt.backend.llvm.code import Code
from pyopt.backend.llvm.values import Val

APPROXIMATIONS: dict[str, Callable[[Lanes], Lanes]] = {
    "exp": exponentials.exp,
    "exp2": exponentials.exp2,
    "expm1": exponentials.expm1,
    "log": logarithms.log,
    "log2": logarithms.log2,
    "log1p": logarithms.log1p,
    "tanh": exponentials.tanh,
    "sin": trigonometry.sin,
    "cos": trigonometry.cos,
}


def approximate(code: Code, name: str, operand: Val) -> Val:
    return APPROXIMATIONS[name](Lanes(code, operand)).value

"""exp, log, tanh, sin and cos as inline code, for ops that allow approximate functions."""

from __future__ import annotations

from collections.abc import Callable

from pyopt.backend.code import Code
from pyopt.backend.fast_math import exponentials, trigonometry
from pyopt.backend.fast_math.lanes import Lanes
from pyopt.backend.values import Val

APPROXIMATIONS: dict[str, Callable[[Lanes], Lanes]] = {
    "exp": exponentials.exp,
    "log": exponentials.log,
    "tanh": exponentials.tanh,
    "sin": trigonometry.sin,
    "cos": trigonometry.cos,
}


def approximate(code: Code, name: str, operand: Val) -> Val:
    return APPROXIMATIONS[name](Lanes(code, operand)).value

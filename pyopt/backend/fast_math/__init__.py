"""Elementary functions as inline code, for ops that allow approximate functions."""

from __future__ import annotations

from collections.abc import Callable

from pyopt.backend.fast_math import (
    angles,
    error_functions,
    exponentials,
    logarithms,
    powers,
    trigonometry,
)
from pyopt.backend.fast_math.lanes import Lanes
from pyopt.backend.llvm.code import Code
from pyopt.backend.llvm.values import Val

# By their names in C.
_APPROXIMATIONS: dict[str, Callable[..., Lanes]] = {
    "exp": exponentials.exp,
    "exp2": exponentials.exp2,
    "expm1": exponentials.expm1,
    "sinh": exponentials.sinh,
    "cosh": exponentials.cosh,
    "tanh": exponentials.tanh,
    "log": logarithms.log,
    "log2": logarithms.log2,
    "log10": logarithms.log10,
    "log1p": logarithms.log1p,
    "asinh": logarithms.asinh,
    "acosh": logarithms.acosh,
    "atanh": logarithms.atanh,
    "sin": trigonometry.sin,
    "cos": trigonometry.cos,
    "tan": trigonometry.tan,
    "asin": angles.asin,
    "acos": angles.acos,
    "atan": angles.atan,
    "atan2": angles.atan2,
    "pow": powers.power,
    "cbrt": powers.cbrt,
    "erf": error_functions.erf,
    "erfc": error_functions.erfc,
}


def approximate(code: Code, name: str, *operands: Val) -> Val:
    return _APPROXIMATIONS[name](*(Lanes(code, operand) for operand in operands)).value

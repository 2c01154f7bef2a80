"""The programs under Numba: the same source, but for one whose reductions it lacks."""

from types import FunctionType

import numba
import numpy as np

from . import programs


def classify(weights, bias, x, labels):
    scores = np.tanh(x @ weights + bias)
    loss = 0.0
    for row, label in enumerate(labels):
        top = scores[row].max()
        total = 0.0
        for score in scores[row]:
            total += np.exp(score - top)
        loss += np.log(total) + top - scores[row, label]
    return loss / len(labels)


def compiled(name):
    """Numba calls only what is compiled too, so each function gets globals in which all are."""
    scope = vars(programs) | {"classify": classify}
    for key, value in scope.items():
        if isinstance(value, FunctionType):
            scope[key] = numba.njit(FunctionType(value.__code__, scope), fastmath=True)
    return scope[name]

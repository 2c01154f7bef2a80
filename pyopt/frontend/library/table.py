"""Finds what stands for a function of Python's, NumPy's or SciPy's."""

from __future__ import annotations

import sys
from collections.abc import Callable, Hashable

import numpy as np

from pyopt.frontend.arrays.elementwise import as_array, element_type, ufunc_of
from pyopt.frontend.arrays.subscripts import set_item
from pyopt.frontend.language.protocols import store_in
from pyopt.frontend.language.scopes import Builtin, PartialCall
from pyopt.frontend.library import (  # noqa: F401  (they fill the table)
    arranging,
    composites,
    creation,
    linear_algebra,
    reductions,
    scalars,
    searching,
    sequences,
    statistics,
    views,
)
from pyopt.frontend.library.registry import IMPLEMENTATIONS, implements, static
from pyopt.frontend.numbers.types import example_of
from pyopt.frontend.numbers.ufuncs import RULES
from pyopt.frontend.writer import Dynamic, Thing, Writer

# By their names, since SciPy need not be installed.
_OF_SCIPY = {
    "logsumexp": statistics.logsumexp,
    "softmax": statistics.softmax,
    "log_softmax": statistics.log_softmax,
    "multigammaln": statistics.multigammaln,
}

for _function in (np.dtype, np.finfo, np.iinfo, np.issubdtype, np.promote_types):
    implements(_function)(lambda w, *xs, f=_function: f(*static(w, xs, "a dtype")))


@implements(np.result_type)
def _result_type(w: Writer, *things: Thing) -> Thing:
    operands = (as_array(w, x) if isinstance(x, tuple | list) else x for x in things)
    examples = (example_of(element_type(x)) if isinstance(x, Dynamic) else x for x in operands)
    return np.result_type(*examples)


def _ufunc(ufunc: np.ufunc) -> Callable[..., Thing]:
    def call(w: Writer, *operands: Thing) -> Thing:
        if len(operands) not in (ufunc.nin, ufunc.nin + 1):
            raise w.error(f"{ufunc.__name__}() takes {ufunc.nin} arguments, not {len(operands)}")
        result = ufunc_of(w, ufunc, *operands[: ufunc.nin])
        return store_in(w, operands[-1], result) if len(operands) > ufunc.nin else result

    return call


def _method(ufunc: np.ufunc, name: str) -> Thing:
    match name:
        case "reduce":
            return Builtin(reductions.reduction(ufunc, default_axis=0), name)
        case "at":
            return Builtin(lambda w, a, key, b: set_item(w, as_array(w, a), key, b, ufunc), name)
        case "outer" | "accumulate":
            return PartialCall(getattr(composites, name), (ufunc,))
    return None


def implementation_of(function: Thing) -> Thing:
    """None if the library has none."""
    if callable(function) and isinstance(function, Hashable) and function in IMPLEMENTATIONS:
        return IMPLEMENTATIONS[function]
    name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
    if isinstance(function, np.ufunc) and name in RULES:
        return Builtin(_ufunc(function), name)
    if isinstance(owner, np.ufunc) and owner.__name__ in RULES:
        return _method(owner, name)
    is_of_scipy = getattr(sys.modules.get("scipy.special"), name, None) is function
    return _OF_SCIPY.get(name) if is_of_scipy else None

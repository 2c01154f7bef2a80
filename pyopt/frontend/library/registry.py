"""Where the modules of the library say what they implement, and how they read common options."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from pyopt.frontend.arrays.storage import NdArray, Sizes
from pyopt.frontend.interface import DType, element_of
from pyopt.frontend.language.protocols import is_static, listed
from pyopt.frontend.language.scopes import Builtin
from pyopt.frontend.numbers.types import as_index, describe, is_number
from pyopt.frontend.writer import StaticNeededError, Thing, Writer

F = TypeVar("F", bound=Callable[..., Any])

# For a function of Python's or NumPy's: a `Builtin`, or a function that is translated in its place.
IMPLEMENTATIONS: dict[object, Thing] = {}


def implements(*originals: Any) -> Callable[[F], F]:
    """The function takes the writer, and then the arguments of the originals."""

    def register(function: F) -> F:
        for original in originals:
            IMPLEMENTATIONS[original] = Builtin(function, original.__name__)
        return function

    return register


def stands_for(*originals: object) -> Callable[[F], F]:
    """The function is translated as a program's own would be."""

    def register(function: F) -> F:
        IMPLEMENTATIONS.update(dict.fromkeys(originals, function))
        return function

    return register


def static(w: Writer, thing: Thing, what: str) -> Any:
    if not is_static(thing):
        raise StaticNeededError(
            w.b.loc, f"{what} must be known when compiling; write it out, or make it a global"
        )
    return thing


def dtype_from(w: Writer, thing: Thing, default: Any = None) -> Any:
    if thing is None:
        return default
    try:
        dtype: DType = np.dtype(static(w, thing, "a dtype"))
        element_of(dtype)
    except TypeError as error:
        raise w.error(str(error)) from None
    return dtype


def sizes_from(w: Writer, thing: Thing) -> Sizes:
    items = [thing] if is_number(thing) else listed(w, thing)
    return tuple(as_index(w, item) for item in items)


def shape_from(w: Writer, thing: Thing) -> Sizes:
    shape = sizes_from(w, thing)
    for size in shape:
        w.require_natural(size, ValueError, "negative dimensions are not allowed")
    return shape


def axis_from(w: Writer, axis: Thing, rank: int) -> int:
    if not isinstance(static(w, axis, "an axis"), int | np.integer):
        raise w.error(f"expected an axis, not {describe(axis)}")
    if not -rank <= axis < rank:
        w.fail(IndexError, f"axis {axis} is out of bounds for an array of {rank} dimensions")
    return int(axis) % rank


def axes_from(w: Writer, axis: Thing, array: NdArray) -> list[int]:
    if axis is None:
        return list(range(array.ndim))
    axes = [
        axis_from(w, a, array.ndim) for a in (axis if isinstance(axis, tuple | list) else [axis])
    ]
    if len(set(axes)) < len(axes):
        w.fail(ValueError, "an axis is repeated")
    return axes

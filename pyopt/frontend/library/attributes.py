"""The attributes and methods of arrays, numbers and containers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pyopt.analysis.index import product
from pyopt.frontend.arrays.elementwise import as_array, assign, element_type, operand
from pyopt.frontend.arrays.shapes import flattened, is_contiguous, remapped, unraveled
from pyopt.frontend.arrays.storage import NdArray, copied, is_small
from pyopt.frontend.interface import ABSENT
from pyopt.frontend.language.protocols import listed, only_element, prepare_to_hold
from pyopt.frontend.language.scopes import Builtin, PartialCall
from pyopt.frontend.language.surroundings import OutsideReader
from pyopt.frontend.library.registry import static
from pyopt.frontend.library.scalars import as_python
from pyopt.frontend.numbers.types import describe, is_number
from pyopt.frontend.writer import Dynamic, Thing, Writer
from pyopt.ir import did_you_mean


def _spread(function: Thing) -> Callable[..., Thing]:
    """The method also takes the items of its tuple as arguments."""
    return lambda w, a, *items: w.call(function, a, *(items if len(items) < 2 else [items]))


def _to_list(w: Writer, a: Thing) -> Thing:
    if is_number(a) or not a.ndim:
        return as_python(w, operand(w, a))
    if is_small(a.shape):
        return w.own([_to_list(w, item) for item in listed(w, a)])
    return replace(copied(w, a), list_depth=a.ndim, is_writable=a.ndim == 1)


def _flat(w: Writer, a: Thing) -> NdArray:
    array = as_array(w, a)
    source = flattened(w, array) if is_contiguous(array) else array
    view = remapped(w, source, [product(array.shape)], lambda at: unraveled(at[0], source.shape))
    view.data.is_flat_iterator = True
    return view


def _conjugate(w: Writer, a: Thing) -> Thing:
    return w.call(np.conjugate, a) if element_type(a).dtype.kind == "c" else a


_ATTRIBUTES: dict[str, Thing] = {
    "shape": np.shape,
    "ndim": np.ndim,
    "size": np.size,
    "real": np.real,
    "imag": np.imag,
    "flat": Builtin(_flat),
    "T": np.transpose,
    "mT": Builtin(lambda w, a: w.call(np.swapaxes, a, -1, -2)),
    "dtype": Builtin(lambda w, a: element_type(a).dtype),
}
_AS_IN_NUMPY = """all any argmax argmin argsort astype clip cumprod cumsum
    diagonal dot max mean min nonzero prod ravel repeat round searchsorted squeeze
    std sum swapaxes take trace var"""
_METHODS: dict[str, Thing] = {name: getattr(np, name) for name in _AS_IN_NUMPY.split()}
_OTHERS: dict[str, Callable[..., Thing]] = {
    "conj": _conjugate,
    "conjugate": _conjugate,
    "copy": lambda w, a: a if is_number(a) else copied(w, a),
    "fill": lambda w, a, value: assign(w, as_array(w, a), value),
    "flatten": lambda w, a: flattened(w, copied(w, as_array(w, a))),
    "item": lambda w, a: as_python(w, only_element(w, as_array(w, a), "expected one element")),
    "reshape": _spread(np.reshape),
    "sort": lambda w, a, axis=-1: assign(w, a, w.call(np.sort, a, axis)),
    "tolist": _to_list,
    "transpose": _spread(np.transpose),
}
_METHODS |= {name: Builtin(method, name) for name, method in _OTHERS.items()}
_CHANGING = ("append", "extend", "insert", "pop", "reverse", "clear", "update")
_READING = ("copy", "get", "items", "keys", "values")


def _container_method(
    w: Writer, holder: Thing, name: str, /, *arguments: Thing, **named: Thing
) -> Thing:
    arguments = (listed(w, *arguments),) if name == "extend" else arguments
    if name in _CHANGING:
        prepare_to_hold(w, holder, (arguments, named))
    if name in ("insert", "pop", "get"):
        static(w, arguments[:1], "this key")
    try:
        result = getattr(holder, name)(*arguments, **named)
    except (LookupError, TypeError) as error:
        raise w.error(f"{type(error).__name__}: {error}") from None
    if name in ("items", "keys", "values"):
        return list(result)
    return w.own(result) if name == "copy" else result


def attribute_of(w: Writer, outside: OutsideReader, holder: Thing, name: str) -> Thing:
    known: list[str] = []
    if is_number(holder) or (isinstance(holder, NdArray) and not holder.list_depth):
        if name in _ATTRIBUTES:
            return w.call(_ATTRIBUTES[name], holder)
        if name in _METHODS:
            return PartialCall(_METHODS[name], (holder,))
        known = [*_ATTRIBUTES, *_METHODS]
    elif isinstance(holder, NdArray) and name == "copy":
        return PartialCall(list, (holder,))
    elif isinstance(holder, tuple | list | dict):
        if name in getattr(holder, "_fields", ()):
            return getattr(holder, name)
        if name in (*_CHANGING, *_READING) and hasattr(holder, name):
            return PartialCall(Builtin(_container_method), (holder, name))
        known = list(getattr(holder, "_fields", ()))
    elif not isinstance(holder, Dynamic):
        if isinstance(found := outside.attribute(holder, name), property):
            return w.call(found.fget, holder)
        if found is not ABSENT:
            return found
        raise w.error(
            f"{describe(holder)} has no attribute '{name}'{did_you_mean(name, dir(holder))}"
        )
    raise w.error(
        f"'.{name}' is not supported on {describe(holder)}{did_you_mean(name, known, '.')}"
    )

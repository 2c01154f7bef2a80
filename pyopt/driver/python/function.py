"""A compiled function, called with arrays and numbers."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from pyopt.driver.python.descriptors import (
    Array,
    as_array,
    c_type,
    from_descriptor,
    to_descriptor,
    to_scalar,
)
from pyopt.ir import I1, ShapedType, Type

# Parameters, by position or by name.
Choice = int | str | Sequence[int | str]

# What a global has for its allocated pointer, so that nobody frees it.
_NOT_ALLOCATED = 0xDEADBEEF

_free = ctypes.CDLL(None).free
_free.argtypes, _free.restype = [ctypes.c_void_p], None


class Parameter(NamedTuple):
    name: str
    type: Type
    is_written: bool
    is_noalias: bool
    is_freed: bool
    alignment: int  # in bytes


def bind(
    function: str,
    parameters: Sequence[Parameter],
    arguments: Sequence[Any],
    named: Mapping[str, Any],
) -> dict[Parameter, Any]:
    names = [parameter.name for parameter in parameters]
    rest = names[len(arguments) :]
    if len(arguments) > len(names) or set(rest) != named.keys():
        given = f"{len(arguments)} by position" + "".join(f", {name}" for name in named)
        raise TypeError(f"{function}() takes ({', '.join(names)}), but got {given}")
    return dict(zip(parameters, [*arguments, *(named[name] for name in rest)], strict=True))


@contextmanager
def blaming(function: str, parameter: Parameter) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, OverflowError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"argument '{parameter.name}' of {function}(): {error}") from None


class _Allocation:
    """Frees a returned buffer once no array views it."""

    def __init__(self, address: int) -> None:
        # Not at exit, when other handlers and threads may still read it.
        weakref.finalize(self, _free, address).atexit = False


class Function:
    """Call it with one argument for each parameter, by position or by its name in the source.

    Memrefs and tensors are NumPy arrays, buffers or DLPack tensors, and are never copied. The
    result is None, one value or a tuple. Other Python threads run during the call.
    """

    def __init__(
        self,
        library: object,
        name: str,
        parameters: Sequence[Parameter],
        result_types: Sequence[Type],
        address: int,
        differentiate: Callable[[Choice], Callable[..., Any]],
    ) -> None:
        for parameter in parameters:
            if parameter.is_freed:
                raise TypeError(f"it frees '{parameter.name}', whose memory would be Python's")
        self._library = library  # owns the code
        self._differentiate = differentiate
        self.name = name
        self._parameters = parameters
        self._result_types = result_types
        arguments = [
            ctypes.POINTER(c_type(p.type)) if isinstance(p.type, ShapedType) else c_type(p.type)
            for p in parameters
        ]
        results = [(f"r{i}", c_type(type_)) for i, type_ in enumerate(result_types)]
        self._results: Any = None
        returned = results[0][1] if results else None
        if len(results) > 1 or any(isinstance(type_, ShapedType) for type_ in result_types):
            self._results = type("Results", (ctypes.Structure,), {"_fields_": results})
            arguments, returned = [ctypes.POINTER(self._results), *arguments], None
        self._native = ctypes.CFUNCTYPE(returned, *arguments)(address)

    def __repr__(self) -> str:
        listed = ", ".join(f"{p.name}: {p.type}" for p in self._parameters)
        return f"<pyopt function {self.name}({listed})>"

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        arrays: dict[Parameter, Array] = {}
        owners: dict[int, object] = {}
        converted: list[object] = []
        for parameter, value in bind(self.name, self._parameters, arguments, named).items():
            with blaming(self.name, parameter):
                if not isinstance(parameter.type, ShapedType):
                    converted.append(to_scalar(value, parameter.type))
                    continue
                arrays[parameter] = array = as_array(value)
                converted.append(descriptor := to_descriptor(array, parameter.type))
                owners[descriptor.allocated] = array
                if parameter.is_written and not array.flags.writeable:
                    raise ValueError("the function writes to it, but the array is read-only")
                if array.size and descriptor.aligned % parameter.alignment:
                    raise ValueError(f"the array is not aligned to {parameter.alignment} bytes")
        self._refuse_overlap(arrays)
        if self._results is None:
            raw = [self._native(*converted)][: len(self._result_types)]
        else:
            self._native(results := self._results(), *converted)
            raw = [getattr(results, name) for name, _ in results._fields_]
        values = [self._wrap(*pair, owners) for pair in zip(raw, self._result_types, strict=True)]
        return tuple(values) if len(values) > 1 else values[0] if values else None

    def value_and_grad(self, wrt: Choice = 0) -> Callable[..., Any]:
        """A function of the same arguments that gives the result and its gradient.

        `wrt` is a parameter's position or name; a sequence of them gives a tuple of gradients.
        The function must return one float, or else write it to its last parameter, a memref of
        rank 0, which the new function does not take. No argument is modified.
        """
        return self._differentiate(wrt)

    def _refuse_overlap(self, arrays: Mapping[Parameter, Array]) -> None:
        for a, b in combinations(arrays, 2):
            is_forbidden = (a.is_noalias or b.is_noalias) and (a.is_written or b.is_written)
            if is_forbidden and np.shares_memory(arrays[a], arrays[b]):
                raise ValueError(
                    f"arguments '{a.name}' and '{b.name}' of {self.name}() overlap, "
                    f"but '{a.name if a.is_noalias else b.name}' must not alias another"
                )

    def _wrap(self, raw: Any, type_: Type, owners: dict[int, object]) -> Any:
        if not isinstance(type_, ShapedType):
            return bool(raw & 1) if type_ is I1 else raw
        if raw.allocated == _NOT_ALLOCATED:  # it may be a constant
            return from_descriptor(raw, type_, self._library, writable=False)
        if raw.allocated not in owners:
            owners[raw.allocated] = _Allocation(raw.allocated)
        owner = owners[raw.allocated]
        writable = owner.flags.writeable if isinstance(owner, np.ndarray) else True
        return from_descriptor(raw, type_, owner, writable)

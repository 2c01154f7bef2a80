"""A compiled function, called with arrays and numbers."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Callable, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from pyopt.backend.runtime.recovery import RUNTIME, Report
from pyopt.driver.python.descriptors import (
    Array,
    as_array,
    c_type,
    from_descriptor,
    to_descriptor,
    to_scalar,
)
from pyopt.driver.python.errors import EXCEPTIONS, BoundsError
from pyopt.driver.python.parameters import Choice, Parameter, Signature, bind, blaming
from pyopt.ir import I1, ShapedType, Type

# What a global has for its allocated pointer, so that nobody frees it.
_NOT_ALLOCATED = 0xDEADBEEF

_free = ctypes.CDLL(None).free
_free.argtypes, _free.restype = [ctypes.c_void_p], None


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
        signature: Signature,
        entry: int,
        differentiate: Callable[[Choice], Callable[..., Any]],
    ) -> None:
        self.name, self._parameters, self._result_types = signature
        for parameter in self._parameters:
            if parameter.is_freed:
                raise TypeError(f"it frees '{parameter.name}', whose memory would be Python's")
        self._library = library  # owns the code
        self._differentiate = differentiate
        self._entry = entry
        results = [(f"result{i}", c_type(type_)) for i, type_ in enumerate(self._result_types)]
        inputs = [(f"input{i}", c_type(p.type)) for i, p in enumerate(self._parameters)]
        outputs = [("report", Report), *results]
        self._blanks = [type_() for _, type_ in outputs]
        self._result_fields = [name for name, _ in results]
        self._block = type("Block", (ctypes.Structure,), {"_fields_": outputs + inputs})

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
        block = self._block(*self._blanks, *converted)
        if fault := RUNTIME.call(self._entry, ctypes.addressof(block)):
            raise self._failure(EXCEPTIONS[fault], block.report, arrays)
        raw = [getattr(block, field) for field in self._result_fields]
        values = [self._wrap(*pair, owners) for pair in zip(raw, self._result_types, strict=True)]
        return tuple(values) if len(values) > 1 else values[0] if values else None

    def value_and_grad(self, wrt: Choice = 0) -> Callable[..., Any]:
        """A function of the same arguments that gives the result and its gradient.

        `wrt` is a parameter's position or name; a sequence of them gives a tuple of gradients.
        The function must return one float, or else write it to its last parameter, a memref of
        rank 0, which the new function does not take. No argument is modified.
        """
        return self._differentiate(wrt)

    def _failure(
        self, kind: type[Exception], report: Report, arrays: Mapping[Parameter, Array]
    ) -> Exception:
        error = kind(str(report))
        if kind is BoundsError and arrays:
            shapes = ", ".join(f"{p.name}: {array.shape}" for p, array in arrays.items())
            error.add_note(f"the shapes given to {self.name}() were {shapes}")
        return error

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

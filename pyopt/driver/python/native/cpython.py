"""Writes LLVM code that works on the objects of this process's CPython and NumPy.

It holds addresses as constants, so it is good for this process alone.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from pyopt.backend.llvm.code import Code, Parts
from pyopt.backend.llvm.values import NULL, Val, constant, index, int32

CONTIGUOUS, ALIGNED, WRITEABLE = 0x1, 0x100, 0x400  # NumPy's flags
_HEAD = object.__basicsize__  # the bytes that every object starts with; its type is the last word
_FASTCALL = 0x80
_SWAPPED = ord(">" if sys.byteorder == "little" else "<")
# Positions in the table of NumPy's C API, which never change.
_NUMPY_API = {"PyArray_Scalar": 60, "PyArray_NewFromDescr": 94, "PyArray_SetBaseObject": 282}


class ArrayFields(NamedTuple):
    """The start of a PyArrayObject."""

    data: Val
    rank: Val
    sizes: Val
    steps: Val  # the strides, in bytes
    base: Val
    dtype: Val
    flags: Val


def pointer(address: int) -> Val:
    return Val("ptr", f"inttoptr (i64 {address} to ptr)")


def reference(everlasting: object) -> Val:
    return pointer(id(everlasting))


def address_of(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def _api(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


def _numpy_table() -> Any:
    package = "core" if np.__version__.startswith("1.") else "_core"
    capsule = import_module(f"numpy.{package}._multiarray_umath")._ARRAY_API
    table = ctypes.POINTER(ctypes.c_size_t)
    return _api("PyCapsule_GetPointer", table, ctypes.py_object, ctypes.c_void_p)(capsule, None)


class ObjectCode(Code):
    def api(self, name: str, result: str, *arguments: Val) -> Val:
        if name in _NUMPY_API:
            return self.call(result, pointer(_numpy_table()[_NUMPY_API[name]]), *arguments)
        return self.call(result, pointer(address_of(ctypes.pythonapi[name])), *arguments)

    def call_python(self, function: Callable[..., object], *integers: Val) -> Val:
        formats = self.unit.string("L" * len(integers))
        arguments = reference(function), formats, *integers
        return self.api("PyObject_CallFunction", "ptr (ptr, ptr, ...)", *arguments)

    def kept(self, object_: Val) -> Val:
        """With one more reference."""
        self.api("Py_IncRef", "void", object_)
        return object_

    def is_same(self, object_: Val, everlasting: object) -> Val:
        return self.compare("eq", object_, reference(everlasting))

    def has_type(self, object_: Val, type_: type) -> Val:
        """Exactly, not as a subclass."""
        return self.is_same(self.load("ptr", self.advance(object_, "i8", index(_HEAD - 8))), type_)

    def payload(self, object_: Val) -> Val:
        """Where the fields of its own class start: the value of a float or of a NumPy scalar."""
        return self.advance(object_, "i8", index(_HEAD))

    def array_fields(self, array: Val) -> ArrayFields:
        types = ("ptr", "i32", "ptr", "ptr", "ptr", "ptr", "i32")
        return ArrayFields(*self.load_fields(types, self.payload(array)))

    def has_flag(self, flags: Val, flag: int) -> Val:
        return self.compare("ne", self.binary("and", flags, flag), 0)

    def is_dtype(self, found: Val, dtype: np.dtype[Any]) -> Val:
        scalars, _, _, order = self.load_fields(("ptr", "i8", "i8", "i8"), self.payload(found))
        is_native = self.compare("ne", order, constant("i8", _SWAPPED))
        return self.binary("and", self.is_same(scalars, dtype.type), is_native)

    def new_scalar(self, dtype: np.dtype[Any], value: Parts) -> Val:
        return self.api("PyArray_Scalar", "ptr", self.spill(value), _builtin(dtype), NULL)

    def new_view(
        self, dtype: np.dtype[Any], data: Val, sizes: Parts, steps: Parts, flags: Val
    ) -> Val:
        """An array that does not own its memory. The caller gives it a base."""
        extents = [self.spill(numbers) if sizes else NULL for numbers in (sizes, steps)]
        kind = reference(np.ndarray), self.kept(_builtin(dtype)), int32(len(sizes))
        return self.api("PyArray_NewFromDescr", "ptr", *kind, *extents, data, flags, NULL)


def _builtin(dtype: np.dtype[Any]) -> Val:
    return reference(np.dtype(dtype.type))


class Method(ctypes.Structure):
    """A PyMethodDef, for native code that takes `self`, an array of arguments and their count."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )

    def __init__(self, function: int, code: object) -> None:
        super().__init__(b"call", function, _FASTCALL)
        self._code = code

    def bound_to(self, instance: object) -> Callable[..., Any]:
        """It must not outlive this method."""
        parameters = ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
        new = _api("PyCFunction_NewEx", ctypes.py_object, *parameters)
        function: Callable[..., Any] = new(ctypes.addressof(self), instance, None)
        return function

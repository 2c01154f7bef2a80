"""Converts between NumPy arrays and the C interface's scalars and memref descriptors."""

from __future__ import annotations

import ctypes
import operator
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyopt.ir import (
    F16,
    F32,
    F64,
    I1,
    INDEX,
    IntegerType,
    MemRefType,
    ShapedType,
    StridedLayout,
    TensorType,
    Type,
    element_type,
    row_major_strides,
    shapes_are_compatible,
)

Array = NDArray[Any]

_PAGE = 4096  # bytes; enough for what `llvm.align` may reasonably promise
_DTYPES = {F16: "float16", F32: "float32", F64: "float64", I1: "bool", INDEX: "int64"}


def dtype_of(type_: Type) -> np.dtype[Any]:
    """Of a scalar, or of the elements of a memref or tensor."""
    element = element_type(type_) if isinstance(type_, MemRefType | TensorType) else type_
    if element in _DTYPES:
        return np.dtype(_DTYPES[element])
    if isinstance(element, IntegerType) and element.width in (8, 16, 32, 64):
        return np.dtype(f"{'u' * (element.sign == 'u')}int{element.width}")
    raise TypeError(f"type '{type_}' has no NumPy counterpart")


@cache
def descriptor_class(rank: int) -> type[ctypes.Structure]:
    extents = ctypes.c_int64 * rank
    fields = [
        ("allocated", ctypes.c_size_t),
        ("aligned", ctypes.c_size_t),
        ("offset", ctypes.c_int64),
        ("sizes", extents),
        ("strides", extents),
    ]
    return type(f"MemRef{rank}", (ctypes.Structure,), {"_fields_": fields})


def c_type(type_: Type) -> Any:
    """How a value is held in C. Raises TypeError if Python cannot pass it."""
    dtype = dtype_of(type_)
    if isinstance(type_, ShapedType):
        layout_of(type_)
        return descriptor_class(type_.rank)
    if type_ is F16:
        raise TypeError("an f16 scalar cannot be passed from Python; use a memref<f16>")
    return ctypes.c_uint8 if type_ is I1 else np.ctypeslib.as_ctypes_type(dtype)


def layout_of(type_: ShapedType) -> StridedLayout | None:
    """None where the elements must be contiguous."""
    if not isinstance(type_, MemRefType) or type_.layout is None:
        return None
    if type_.strided_layout is None:
        raise TypeError(f"the layout of '{type_}' is not strided, so no array has it")
    return type_.strided_layout


def to_scalar(value: Any, type_: Type) -> float | int:
    dtype = dtype_of(type_)
    if dtype.kind == "f":
        if (
            isinstance(value, str | bytes)
            or np.iscomplexobj(value)
            or np.ndim(value)
            or value is None
        ):
            raise TypeError(f"expected a number, not {type(value).__name__}")
        return float(value)
    number = int(value) if isinstance(value, np.bool_) else operator.index(value)
    least, most = (0, 1) if type_ is I1 else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if isinstance(type_, IntegerType) and not type_.sign:
        most = most - least
    if not least <= number <= most:
        raise ValueError(f"{number} is out of range for '{type_}'")
    return number


def as_array(value: Any) -> Array:
    """A view of an array, a buffer or a DLPack tensor; never a copy."""
    if isinstance(value, np.ndarray):
        return value
    if hasattr(value, "__dlpack__"):
        try:
            return np.from_dlpack(value)
        except (BufferError, RuntimeError) as error:
            raise TypeError(f"cannot view this {type(value).__name__}: {error}") from None
    try:
        return np.asarray(memoryview(value))
    except TypeError:
        kind = type(value).__name__
        raise TypeError(f"expected an array, a buffer or a DLPack tensor, not {kind}") from None


def laid_out(values: Array, type_: ShapedType) -> Array:
    """A copy of `values` with the strides that `type_` demands, and its base on a page."""
    layout = layout_of(type_) or StridedLayout(row_major_strides(values.shape))
    strides: list[int] = []
    extent = 1 + sum(abs(s) * n for s, n in zip(layout.strides, values.shape, strict=True) if s)
    for stride, size in reversed(list(zip(layout.strides, values.shape, strict=True))):
        strides.insert(0, extent if stride is None else stride)
        extent *= max(size, 1) if stride is None else 1
    steps = [stride * values.itemsize for stride in strides]
    reaches = [step * max(size - 1, 0) for step, size in zip(steps, values.shape, strict=True)]
    buffer = np.zeros(sum(map(abs, reaches)) + values.itemsize + _PAGE, np.uint8)
    start = -sum(reach for reach in reaches if reach < 0)
    start += ((layout.offset or 0) * values.itemsize - buffer.ctypes.data - start) % _PAGE
    array: Array = np.ndarray(values.shape, values.dtype, buffer, start, steps)
    array[...] = values
    return array


def to_descriptor(array: Array, type_: ShapedType) -> ctypes.Structure:
    """Raises TypeError for a wrong dtype, and ValueError for a wrong shape or layout."""
    dtype, element = dtype_of(type_), type_.element
    is_signless = isinstance(element, IntegerType) and not element.sign and element is not I1
    if array.dtype != dtype and not (is_signless and array.dtype == f"u{dtype.name}"):
        raise TypeError(f"'{type_}' needs dtype {dtype}, not {array.dtype}")
    if not shapes_are_compatible(type_.shape, array.shape):
        raise ValueError(f"'{type_}' does not fit an array of shape {array.shape}")
    if not array.flags.aligned or any(stride % dtype.itemsize for stride in array.strides):
        raise ValueError("the array's elements are not aligned")
    layout = layout_of(type_) or StridedLayout(row_major_strides(array.shape))
    strides = []
    for size, step, wanted in zip(array.shape, array.strides, layout.strides, strict=True):
        stride = step // dtype.itemsize
        if wanted not in (None, stride) and size > 1 and array.size:
            cure = "" if layout_of(type_) else "; pass a C-contiguous one"
            raise ValueError(f"'{type_}' does not fit an array with strides {array.strides}{cure}")
        strides.append(stride if wanted is None else wanted)
    offset = layout.offset or 0
    base = array.ctypes.data - offset * dtype.itemsize
    return descriptor_class(type_.rank)(base, base, offset, array.shape, tuple(strides))


class _Memory:
    """What NumPy sees of a returned memref. It keeps `owner` alive for as long as any view."""

    def __init__(self, interface: dict[str, object], owner: object) -> None:
        self.__array_interface__ = interface
        self._owner = owner


def from_descriptor(descriptor: Any, type_: Type, owner: object, writable: bool) -> Array:
    dtype, shape = dtype_of(type_), tuple(descriptor.sizes)
    if 0 in shape:
        return np.empty(shape, dtype)
    interface = {
        "version": 3,
        "typestr": dtype.str,
        "shape": shape,
        "strides": tuple(stride * dtype.itemsize for stride in descriptor.strides),
        "data": (descriptor.aligned + descriptor.offset * dtype.itemsize, not writable),
    }
    return np.asarray(_Memory(interface, owner))

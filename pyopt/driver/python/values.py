"""The NumPy arrays and Python numbers that stand for values of MLIR's types."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyopt.ir import (
    F16,
    F32,
    F64,
    I1,
    INDEX,
    ComplexType,
    IntegerType,
    MemRefType,
    ShapedType,
    StridedLayout,
    TensorType,
    Type,
    bit_width,
    element_type,
    row_major_strides,
)

Array = NDArray[Any]

_PAGE = 4096  # bytes; enough for what `llvm.align` may reasonably promise
_DTYPES = {F16: "float16", F32: "float32", F64: "float64", I1: "bool", INDEX: "int64"}


def dtype_of(type_: Type) -> np.dtype[Any]:
    """Of a scalar, or of the elements of a memref or tensor."""
    element = element_type(type_) if isinstance(type_, MemRefType | TensorType) else type_
    if element in _DTYPES:
        return np.dtype(_DTYPES[element])
    if isinstance(element, ComplexType) and element.element in (F32, F64):
        return np.dtype(f"complex{2 * bit_width(element.element)}")
    if isinstance(element, IntegerType) and element.width in (8, 16, 32, 64):
        return np.dtype(f"{'u' * (element.sign == 'u')}int{element.width}")
    raise TypeError(f"type '{type_}' has no NumPy counterpart")


def plain(type_: Type) -> MemRefType:
    """The contiguous memref that holds a number, a tensor or a memref."""
    return MemRefType(type_.shape if isinstance(type_, ShapedType) else (), element_type(type_))


def check_passable(*types: Type) -> None:
    """Raises TypeError if Python cannot pass a value of one of them."""
    for type_ in types:
        dtype_of(type_)
        if isinstance(type_, ShapedType):
            layout_of(type_)
        elif type_ is F16:
            raise TypeError("an f16 scalar cannot be passed from Python; use a memref<f16>")


def layout_of(type_: ShapedType) -> StridedLayout | None:
    """None where the elements must be contiguous."""
    if not isinstance(type_, MemRefType) or type_.layout is None:
        return None
    if type_.strided_layout is None:
        raise TypeError(f"the layout of '{type_}' is not strided, so no array has it")
    return type_.strided_layout


def to_scalar(value: Any, type_: Type) -> float | int | complex:
    """A signless integer may be given as signed or as unsigned."""
    dtype = dtype_of(type_)
    if dtype.kind in "fc":
        is_too_complex = dtype.kind == "f" and np.iscomplexobj(value)
        if isinstance(value, str | bytes) or is_too_complex or np.ndim(value) or value is None:
            raise TypeError(f"expected a number, not {type(value).__name__}")
        return float(value) if dtype.kind == "f" else complex(value)
    number = int(value) if isinstance(value, np.bool_) else operator.index(value)
    least, most = (0, 1) if type_ is I1 else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if not least <= number <= (most - least if is_signless(type_) else most):
        raise ValueError(f"{number} is out of range for '{type_}'")
    return number


def is_signless(type_: Type) -> bool:
    element = element_type(type_)
    return isinstance(element, IntegerType) and not element.sign and element is not I1


def as_array(value: Any) -> Array:
    """A view of an array, a buffer or a DLPack tensor; never a copy."""
    if isinstance(value, np.ndarray):
        return np.asarray(value)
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

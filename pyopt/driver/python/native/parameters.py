"""What compiled code takes from Python and gives back, and why it turns an argument down."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum, auto
from typing import Any, NamedTuple

import numpy as np

from pyopt.dialects.func import FuncOp
from pyopt.driver.python.values import as_array, is_signless, layout_of, to_scalar
from pyopt.ir import IntegerAttr, ShapedType, TensorType, Type

# Parameters, by position or by name.
Choice = int | str | Sequence[int | str]


class Returned(NamedTuple):
    type: Type
    dtype: np.dtype[Any]
    is_weak: bool  # a number of Python's own, and not of NumPy's


class Parameter(NamedTuple):
    type: Type
    dtype: np.dtype[Any]
    is_weak: bool
    is_exact: bool  # whether an argument of a narrower type would get code of its own
    is_natural: bool
    least_size: int  # of each dynamic dimension
    alignment: int  # in bytes
    is_written: bool
    is_noalias: bool
    is_copied: bool  # by a derivative, since the function itself writes to it
    is_extra: bool  # a direction or a seed

    def normalized(self, value: Any) -> Any:
        """`value` in a form that a trampoline takes, if it has one."""
        if not isinstance(self.type, ShapedType):
            if self.is_exact:
                number = self.dtype.type(value)
                return number.item() if self.is_weak else number
            return np.array(to_scalar(value, self.type)).astype(self.dtype)[()]
        array = as_array(value)
        is_unsigned = is_signless(self.type) and array.dtype == f"u{self.dtype.itemsize}"
        return array.view(self.dtype) if is_unsigned or array.dtype == self.dtype else array


class Misfit(IntEnum):
    TYPE = auto()
    SHAPE = auto()
    STRIDES = auto()
    UNALIGNED = auto()
    UNDERALIGNED = auto()
    READ_ONLY = auto()

    def error(self, parameter: Parameter, array: Any) -> Exception:
        type_ = parameter.type
        assert isinstance(type_, ShapedType), "a normalized number always fits"
        if self is Misfit.TYPE:
            return TypeError(f"'{type_}' needs dtype {parameter.dtype}, not {array.dtype}")
        cure = "" if layout_of(type_) else "; pass a C-contiguous one"
        messages = {
            Misfit.SHAPE: f"'{type_}' does not fit an array of shape {array.shape}",
            Misfit.STRIDES: f"'{type_}' does not fit an array with strides {array.strides}{cure}",
            Misfit.UNALIGNED: "the array's elements are not aligned",
            Misfit.UNDERALIGNED: f"the array is not aligned to {parameter.alignment} bytes",
            Misfit.READ_ONLY: "the function writes to it, but the array is read-only",
        }
        return ValueError(messages[self])


def parameter_names(function: FuncOp) -> list[str]:
    names = [argument.name or "" for argument in function.arguments]
    is_usable = all(names) and len(set(names)) == len(names)
    return names if is_usable else [f"arg{index}" for index in range(len(names))]


def alignment_of(function: FuncOp, position: int) -> int:
    """The bytes to which it takes an argument to be aligned."""
    alignment = function.argument_attributes(position).get("llvm.align")
    return alignment.value if isinstance(alignment, IntegerAttr) else 1


def is_noalias(function: FuncOp, position: int) -> bool:
    is_marked = function.argument_attributes(position).get("llvm.noalias") is not None
    return is_marked or isinstance(function.arguments[position].type, TensorType)


@contextmanager
def blaming(function: str, parameter: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, OverflowError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"argument '{parameter}' of {function}(): {error}") from None

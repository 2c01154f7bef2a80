"""A function of a compiled module, whose types are those that its MLIR declares."""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from pyopt.dialects.func import FuncOp
from pyopt.driver.python.native.parameters import alignment_of, blaming, parameter_names
from pyopt.driver.python.templates import Template, entry_of, ir_of
from pyopt.driver.python.values import as_array, dtype_of, layout_of
from pyopt.frontend.interface import (
    CallType,
    CollectionType,
    Dependency,
    NDArrayType,
    NumberType,
    StaticType,
    Translation,
    ValueType,
    leaves,
    read_attribute,
)
from pyopt.ir import ShapedType, Type, shapes_are_compatible
from pyopt.passes.options import CompileOptions


class DeclaredTemplate(Template):
    is_exact = False
    declared: tuple[CallType, ValueType]

    def __init__(self, source: Translation, options: CompileOptions, code: object) -> None:
        """`source` is the function as written, whatever becomes of the memrefs that it gives."""
        # Whatever is compiled from it uses the globals in `code`, so this keeps that alive.
        owner = Dependency(read_attribute, code, "__class__", type(code))
        self._source, self.options = replace(source, dependencies=(owner,)), options
        self._entry = entry = entry_of(source)
        self.name, self.names = source.entry, parameter_names(entry)
        self._types = [_value_type(type_) for type_ in entry.function_type.inputs]
        self.declared = CallType(tuple(self._types)), source.result
        self._converts = False

    def for_derivatives(self) -> Template:
        """It copies the arrays that do not fit, and returns a number that it would store."""
        other = copy(self)
        other._converts = True
        last = len(self._types) - 1
        if self._source.result == StaticType(None) and last in self._source.written:
            output = self._types[last]
            if isinstance(output, NDArrayType) and not output.shape and output.dtype.kind == "f":
                other.names = self.names[:last]
                other.declared = CallType(tuple(self._types[:last])), NumberType(output.dtype, True)
        return other

    def typed(self, position: int, value: Any, is_variable: bool = False) -> ValueType:
        """An optimizer hands over its variable as a flat float64 array, whatever it was."""
        declared = self._types[position]
        if not self._converts:
            return declared
        if isinstance(declared, NumberType):
            is_boxed = is_variable and isinstance(value, np.ndarray) and value.shape == (1,)
            return (
                NDArrayType(value.dtype, (1,), value.flags.c_contiguous) if is_boxed else declared
            )
        array, taken = as_array(value), declared
        if is_variable and array.dtype == np.float64:
            taken = replace(taken, dtype=array.dtype)
        if is_variable and array.ndim == 1 and _unflattens(declared):
            taken = replace(taken, shape=(None,), is_contiguous=True)
        is_aligned = array.ctypes.data % alignment_of(self._entry, position) == 0
        is_dense = array.flags.c_contiguous and is_aligned
        return taken if is_dense else replace(taken, is_contiguous=False)

    def translate(self, call: CallType) -> Translation:
        from pyopt.driver.python.adapters import adapted

        inputs = list(self._entry.function_type.inputs)[: len(self.names)]
        for position, (given, declared) in enumerate(
            zip(call.arguments, self._types, strict=False)
        ):
            if given != declared:
                with blaming(self.name, self.names[position]):
                    inputs[position] = _checked(given, declared)
        return adapted(
            replace(self._source, result=self.declared[1]),
            inputs,
            may_overlap=call.may_overlap,
            may_borrow=True,
            unsigned=[
                p for p, leaf in enumerate(leaves(*call.arguments)) if leaf.dtype.kind == "u"
            ],
        )


def result_type(function: FuncOp) -> ValueType:
    results = tuple(map(_value_type, function.function_type.results))
    return (
        CollectionType(results) if len(results) > 1 else results[0] if results else StaticType(None)
    )


def _value_type(type_: Type) -> NumberType | NDArrayType:
    if not isinstance(type_, ShapedType):
        return NumberType(dtype_of(type_), is_weak=True)
    return NDArrayType(dtype_of(type_), type_.shape, is_contiguous=layout_of(type_) is None)


def _unflattens(declared: NDArrayType) -> bool:
    is_determined = declared.shape.count(None) <= 1 and 0 not in declared.shape
    return len(declared.shape) != 1 and is_determined


def _checked(given: ValueType, declared: NumberType | NDArrayType) -> Type:
    """The type in IR of an argument that is not as declared, if it can be converted."""
    if isinstance(given, NDArrayType) and isinstance(declared, NDArrayType):
        is_flat = len(given.shape) == 1 and _unflattens(declared)
        if not is_flat and not shapes_are_compatible(given.shape, declared.shape):
            raise TypeError(f"expected the shape {declared.shape}, not {given.shape}")
        fits = given.dtype == declared.dtype or given.dtype.kind == declared.dtype.kind == "f"
    elif isinstance(given, NumberType) or (isinstance(given, NDArrayType) and given.shape == (1,)):
        fits = np.can_cast(given.dtype, declared.dtype, "same_kind")
        fits = fits and isinstance(declared, NumberType)
    else:
        fits = False
    if not fits or not isinstance(given, NumberType | NDArrayType):
        kind = "a number" if isinstance(declared, NumberType) else "an array"
        raise TypeError(f"expected {kind} of {declared.dtype}")
    return ir_of(given)

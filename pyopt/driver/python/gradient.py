"""`value_and_grad`: a compiled function's gradient, in the form that optimizers take."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from pyopt.dialects import enzyme
from pyopt.driver.python.descriptors import Array, as_array, dtype_of, laid_out
from pyopt.driver.python.parameters import Choice, Parameter, Signature, bind, blaming
from pyopt.ir import FloatType, MemRefType, ShapedType, Type, did_you_mean, element_type


def value_and_grad(
    signature: Signature,
    compile_derivative: Callable[[enzyme.Request], Callable[..., Any]],
    wrt: Choice,
) -> Callable[..., Any]:
    name, parameters, result_types = signature
    has_output = _has_scalar_output(name, parameters, result_types)
    taken = parameters[: len(parameters) - has_output]
    is_single = np.ndim(wrt) == 0
    chosen = [_choose(name, taken, key) for key in np.array(wrt, object, ndmin=1)]
    activities = [_activity(parameter, parameter in chosen) for parameter in parameters]
    request = enzyme.Request("reverse", tuple(activities), () if has_output else ("enzyme_active",))
    derivative = compile_derivative(request)

    def call(*arguments: Any, **named: Any) -> tuple[float, Any]:
        given, values = bind(f"the gradient of {name}", taken, arguments, named), []
        arrays = {}
        for parameter, value in given.items():
            with blaming(name, parameter):
                if isinstance(parameter.type, ShapedType):
                    arrays[parameter] = value = as_array(value)
                values.append(_prepared(parameter, value, parameter in chosen))
        _refuse_overlap(name, arrays)
        if has_output:
            output = parameters[-1].type
            assert isinstance(output, MemRefType)
            values.append(laid_out(np.zeros((), dtype_of(output)), output))
        operands, gradients = [], {}
        for parameter, activity, value in zip(parameters, activities, values, strict=True):
            operands.append(value)
            if activity == "enzyme_dup":
                assert isinstance(parameter.type, ShapedType)
                gradients[parameter] = laid_out(np.zeros_like(value), parameter.type)
                operands.append(gradients[parameter])
        if has_output:
            gradients[parameters[-1]][...] = 1
        returned = derivative(*operands, *([] if has_output else [1.0]))
        results = list(returned) if isinstance(returned, tuple) else [returned]
        value = float(values[-1] if has_output else results.pop(0))
        active = [p for p, a in zip(parameters, activities, strict=True) if a == "enzyme_active"]
        gradients.update(zip(active, results, strict=False))
        shaped = [_shaped_like(gradients[p], given[p]) for p in chosen]
        return value, shaped[0] if is_single else tuple(shaped)

    return call


def _has_scalar_output(name: str, parameters: Sequence[Parameter], results: Sequence[Type]) -> bool:
    """Whether the function writes its value to its last parameter, and does not return it."""
    if len(results) == 1 and isinstance(results[0], FloatType):
        return False
    if not results and parameters and parameters[-1].is_written:
        last = parameters[-1].type
        if isinstance(last, MemRefType) and not last.rank and isinstance(last.element, FloatType):
            return True
    raise TypeError(
        f"{name}() has no gradient: it must return one float, "
        "or write one to its last parameter, a memref of rank 0"
    )


def _choose(name: str, parameters: Sequence[Parameter], key: int | str) -> Parameter:
    names = [parameter.name for parameter in parameters]
    if key not in names and key not in range(-len(names), len(names)):
        raise ValueError(f"{name}() has no parameter {key!r}{did_you_mean(str(key), names)}")
    parameter = parameters[names.index(key) if isinstance(key, str) else key]
    if not isinstance(element_type(parameter.type), FloatType):
        raise TypeError(
            f"'{parameter.name}' has the type '{parameter.type}', so it has no gradient"
        )
    return parameter


def _activity(parameter: Parameter, is_chosen: bool) -> str:
    if not isinstance(parameter.type, MemRefType):
        return "enzyme_active" if is_chosen else "enzyme_const"
    # Scratch memory needs a shadow too, or what passes through it would lose its derivative.
    is_scratch = parameter.is_written and isinstance(parameter.type.element, FloatType)
    return "enzyme_dup" if is_chosen or is_scratch else "enzyme_const"


def _refuse_overlap(name: str, arrays: Mapping[Parameter, Array]) -> None:
    """What is written gets a copy and a shadow, in which no two positions are one element."""
    for a, b in combinations(arrays, 2):
        if (a.is_written or b.is_written) and np.shares_memory(arrays[a], arrays[b]):
            raise ValueError(
                f"arguments '{a.name}' and '{b.name}' overlap, and {name}() writes to "
                f"'{a.name if a.is_written else b.name}'; its gradient needs separate arrays"
            )
    for parameter, array in arrays.items():
        if parameter.is_written and _repeats_elements(array):
            raise ValueError(
                f"argument '{parameter.name}' overlaps itself, and {name}() writes to it; "
                "its gradient needs an array of distinct elements"
            )


def _repeats_elements(array: Array) -> bool:
    """Two that coincide still do when both move to the start of the dimensions where they agree."""
    if array.flags.forc:
        return False
    slabs = (array[(0,) * dim] for dim in range(array.ndim))
    return any(np.shares_memory(slab[:1], slab[1:]) for slab in slabs)


def _prepared(parameter: Parameter, value: Any, is_chosen: bool) -> Any:
    """An optimizer hands over its variable as a flat float64 array, whatever it started from."""
    type_ = parameter.type
    if not isinstance(type_, ShapedType):
        return value.item() if is_chosen and np.shape(value) == (1,) else value
    if not is_chosen and not parameter.is_written:
        return value
    array: Array = value
    if is_chosen and array.dtype == np.float64:
        array = array.astype(dtype_of(type_), copy=False)
    if is_chosen and array.ndim == 1 and len(type_.dynamic_dims) <= 1:
        array = array.reshape([-1 if size is None else size for size in type_.shape])
    is_aligned = array.ctypes.data % parameter.alignment == 0
    is_usable = array.flags.c_contiguous and is_aligned and not parameter.is_written
    return array if is_usable or array.ndim != type_.rank else laid_out(array, type_)


def _shaped_like(gradient: Any, argument: Any) -> Any:
    return np.reshape(gradient, np.shape(argument)) if np.ndim(argument) else gradient

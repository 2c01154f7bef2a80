"""What a compiled function takes, and how the arguments of a call are matched to that."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from pyopt.analysis.memory.summaries import freed_arguments, written_arguments
from pyopt.dialects.func import FuncOp
from pyopt.ir import IntegerAttr, TensorType, Type

# Parameters, by position or by name.
Choice = int | str | Sequence[int | str]


class Parameter(NamedTuple):
    name: str
    type: Type
    is_written: bool
    is_noalias: bool
    is_freed: bool
    alignment: int  # in bytes


class Signature(NamedTuple):
    name: str
    parameters: Sequence[Parameter]
    result_types: Sequence[Type]


def parameter_names(function: FuncOp) -> list[str]:
    names = [argument.name or "" for argument in function.arguments]
    is_usable = all(names) and len(set(names)) == len(names)
    return names if is_usable else [f"arg{index}" for index in range(len(names))]


def parameters_of(lowered: FuncOp, names: Sequence[str], types: Sequence[Type]) -> list[Parameter]:
    """`types` are those of the source, where a memref may have been a tensor."""
    written, freed = written_arguments(lowered), freed_arguments(lowered)
    parameters = []
    for index, (name, type_) in enumerate(zip(names, types, strict=True)):
        attributes, is_tensor = lowered.argument_attributes(index), isinstance(type_, TensorType)
        alignment = attributes.get("llvm.align")
        parameters.append(
            Parameter(
                name,
                type_,
                is_written=index in written and not is_tensor,
                is_noalias=is_tensor or attributes.get("llvm.noalias") is not None,
                is_freed=index in freed,
                alignment=alignment.value if isinstance(alignment, IntegerAttr) else 1,
            )
        )
    return parameters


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

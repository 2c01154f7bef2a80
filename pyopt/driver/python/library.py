"""A module that has been compiled in memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pyopt import backend
from pyopt.analysis.arguments import freed_arguments, written_arguments
from pyopt.dialects.builtin import ModuleOp
from pyopt.dialects.func import FuncOp
from pyopt.driver.pipelines import run_standard_pipeline
from pyopt.driver.python.function import Choice, Function, Parameter
from pyopt.driver.steps import verify_output_of
from pyopt.ir import UNIT, IntegerAttr, TensorType, Type, did_you_mean
from pyopt.passes import CompileOptions


def defined_functions(module: ModuleOp) -> dict[str, FuncOp]:
    functions = (op for op in module.body.ops if isinstance(op, FuncOp))
    return {function.sym_name: function for function in functions if not function.is_declaration}


def parameter_names(function: FuncOp) -> list[str]:
    names = [argument.name or "" for argument in function.arguments]
    is_usable = all(names) and len(set(names)) == len(names)
    return names if is_usable else [f"arg{index}" for index in range(len(names))]


def _parameters(lowered: FuncOp, names: Sequence[str], types: Sequence[Type]) -> list[Parameter]:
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


class Library:
    """The public functions of a compiled module, as attributes and by subscript."""

    def __init__(self, module: ModuleOp, options: CompileOptions) -> None:
        self._source = module
        self._options = options._replace(memref_abi="mlir")
        lowered = module.clone()
        public = {name: f for name, f in defined_functions(lowered).items() if f.is_public}
        declared = {name: (parameter_names(f), f.function_type) for name, f in public.items()}
        for function in public.values():
            function.attributes["llvm.emit_c_interface"] = UNIT
        run_standard_pipeline(lowered, self._options, native=True)
        verify_output_of("the standard pipeline", lowered)
        self._signatures = {}
        for name, function in defined_functions(lowered).items():
            if name in declared:
                names, type_ = declared[name]
                self._signatures[name] = _parameters(function, names, type_.inputs), type_.results
        self._code = backend.jit(lowered, self._options)

    def __getitem__(self, name: str) -> Function:
        if name not in self._signatures:
            raise KeyError(f"no public function '{name}'{did_you_mean(name, self._signatures)}")
        address = self._code.address(f"_mlir_ciface_{name}")
        signature = self._signatures[name]

        def differentiate(wrt: Choice) -> Callable[..., Any]:
            from pyopt.driver.python.gradient import value_and_grad

            return value_and_grad(self._source, self._options, name, *signature, wrt)

        try:
            return Function(self, name, *signature, address, differentiate)
        except TypeError as error:
            raise TypeError(f"{name}() cannot be called from Python: {error}") from None

    def __getattr__(self, name: str) -> Function:
        if name.startswith("_") and name not in vars(self).get("_signatures", ()):
            raise AttributeError(name)
        try:
            vars(self)[name] = function = self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None
        return function

    def __dir__(self) -> list[str]:
        return list(self)

    def __iter__(self) -> Iterator[str]:
        return iter(self._signatures)

    def __repr__(self) -> str:
        return f"<pyopt library of {', '.join(self) or 'no functions'}>"

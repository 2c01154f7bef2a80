"""A module that has been compiled in memory."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from pyopt.backend.abi.entries import entry_name
from pyopt.backend.runtime.execution import jit_entries
from pyopt.backend.runtime.recovery import imports_of
from pyopt.dialects import enzyme
from pyopt.dialects.builtin import ModuleOp
from pyopt.dialects.func import FuncOp
from pyopt.driver.pipelines import run_standard_pipeline
from pyopt.driver.python.derivatives import add_derivative
from pyopt.driver.python.function import Function
from pyopt.driver.python.gradient import value_and_grad
from pyopt.driver.python.parameters import Signature, parameter_names, parameters_of
from pyopt.driver.python.state import MutableGlobals
from pyopt.driver.steps import verify_output_of
from pyopt.ir import did_you_mean
from pyopt.passes import CompileOptions


def defined_functions(module: ModuleOp) -> dict[str, FuncOp]:
    functions = (op for op in module.body.ops if isinstance(op, FuncOp))
    return {function.sym_name: function for function in functions if not function.is_declaration}


class Library:
    """The public functions of a compiled module, as attributes and by subscript."""

    def __init__(
        self, module: ModuleOp, options: CompileOptions, primal: Library | None = None
    ) -> None:
        """`primal` is the library whose derivatives these are, and whose globals they use."""
        self._source = module
        self._options = options._replace(memref_abi="mlir")
        self._primal = primal
        lowered = module.clone()
        public = {name: f for name, f in defined_functions(lowered).items() if f.is_public}
        declared = {name: (parameter_names(f), f.function_type) for name, f in public.items()}
        mutable_globals = MutableGlobals(lowered)
        run_standard_pipeline(lowered, self._options, native=True)
        verify_output_of("the standard pipeline", lowered)
        called = {name: f for name, f in defined_functions(lowered).items() if name in declared}
        self._signatures = {
            name: Signature(name, parameters_of(called[name], names, type_.inputs), type_.results)
            for name, (names, type_) in declared.items()
        }
        shared = primal._globals if primal else {}
        own = mutable_globals.link(shared)
        imports = shared | (imports_of(lowered) if options.recovers else {})
        self._code = jit_entries(lowered, self._options, list(called.values()), imports)
        self._globals: dict[str, int] = shared | {name: self._code.address(name) for name in own}

    def __getitem__(self, name: str) -> Function:
        if name not in self._signatures:
            raise KeyError(f"no public function '{name}'{did_you_mean(name, self._signatures)}")
        signature, address = self._signatures[name], self._code.address(entry_name(name))
        differentiate = partial(value_and_grad, signature, partial(self._derivative, name))
        try:
            return Function(self, signature, address, differentiate)
        except TypeError as error:
            raise TypeError(f"{name}() cannot be called from Python: {error}") from None

    def _derivative(self, name: str, request: enzyme.Request) -> Function:
        module = self._source.clone()
        functions = defined_functions(module)
        for function in functions.values():
            function.sym_visibility = "private"
        derivative = add_derivative(module, functions[name], request)
        return Library(module, self._options, self)[derivative]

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

"""A module that has been compiled in memory."""

from __future__ import annotations

from collections.abc import Iterator

from pyopt.analysis.memory.summaries import freed_arguments, written_arguments
from pyopt.dialects.builtin import ModuleOp
from pyopt.driver.python.compilation import compile_entries, defined_functions, lower
from pyopt.driver.python.declarations import DeclaredTemplate, result_type
from pyopt.driver.python.function import Function
from pyopt.driver.python.native.parameters import parameter_names
from pyopt.driver.python.state import MutableGlobals
from pyopt.driver.python.values import check_passable
from pyopt.driver.python.variants import Variant
from pyopt.frontend.interface import Translation
from pyopt.ir import TensorType, did_you_mean
from pyopt.lowering.producers import lower_producer_ops
from pyopt.passes import CompileOptions


class Library:
    """The public functions of a compiled module, as attributes and by subscript."""

    def __init__(self, module: ModuleOp, options: CompileOptions) -> None:
        """It lowers `module` in place."""
        lower_producer_ops(module, options)  # derivatives share only globals that are memrefs
        self._source = module.clone()
        self._options = options._replace(memref_abi="mlir")
        self._public = {n: f for n, f in defined_functions(self._source).items() if f.is_public}
        self._functions: dict[str, Function] = {}
        mutable_globals = MutableGlobals(module)
        lower(module, self._options)
        called = {n: f for n, f in defined_functions(module).items() if n in self._public}
        self._written = {name: written_arguments(function) for name, function in called.items()}
        self._freed = {name: freed_arguments(function) for name, function in called.items()}
        mutable_globals.export()
        self._code = compile_entries(module, self._options, called).loaded()
        mutable_globals.share(self._source, self._code.address)

    def __getitem__(self, name: str) -> Function:
        if name not in self._public:
            raise KeyError(f"no public function '{name}'{did_you_mean(name, self._public)}")
        if name not in self._functions:
            try:
                self._functions[name] = self._function(name)
            except TypeError as error:
                raise TypeError(f"{name}() cannot be called from Python: {error}") from None
        return self._functions[name]

    def _function(self, name: str) -> Function:
        declared = self._public[name]
        inputs = declared.function_type.inputs
        for position in self._freed[name]:
            freed = parameter_names(declared)[position]
            raise TypeError(f"it frees '{freed}', whose memory would be Python's")
        check_passable(*inputs, *declared.function_type.results)
        written = frozenset(p for p in self._written[name] if not isinstance(inputs[p], TensorType))
        source = Translation(self._source, name, result_type(declared), written)
        template = DeclaredTemplate(source, self._options, self._code)
        call = template.declared[0]
        return Function(template, {call: Variant(template, call, source, self._code)})

    def __getattr__(self, name: str) -> Function:
        if name.startswith("_") and name not in vars(self).get("_public", ()):
            raise AttributeError(name)
        try:
            vars(self)[name] = function = self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None
        return function

    def __dir__(self) -> list[str]:
        return list(self)

    def __iter__(self) -> Iterator[str]:
        return iter(self._public)

    def __repr__(self) -> str:
        return f"<pyopt library of {', '.join(self) or 'no functions'}>"

"""From a module to machine code that Python can call."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple

from pyopt.backend.runtime.loading import Binary, LoadedModule
from pyopt.backend.runtime.recovery import RUNTIME, may_keep_buffers
from pyopt.dialects.builtin import ModuleOp
from pyopt.dialects.func import FuncOp
from pyopt.driver.python import cache
from pyopt.driver.python.state import import_shared_globals
from pyopt.frontend.interface import Translation
from pyopt.ir import allow_deep_recursion
from pyopt.passes.options import CompileOptions


def defined_functions(module: ModuleOp) -> dict[str, FuncOp]:
    functions = (op for op in module.body.ops if isinstance(op, FuncOp))
    return {function.sym_name: function for function in functions if not function.is_declaration}


class Compiled(NamedTuple):
    binary: Binary
    may_keep_buffers: bool

    def loaded(self, imports: Mapping[str, int] = {}) -> LoadedModule:
        return LoadedModule(
            self.binary, imports={**imports, **RUNTIME.imports(self.may_keep_buffers)}
        )


def lower(module: ModuleOp, options: CompileOptions) -> None:
    """Leaves only what the backend takes."""
    from pyopt.driver.pipelines import run_standard_pipeline
    from pyopt.driver.steps import verify_output_of

    run_standard_pipeline(module, options, native=True)
    verify_output_of("the standard pipeline", module)


def compile_entries(lowered: ModuleOp, options: CompileOptions, names: Collection[str]) -> Compiled:
    from pyopt.backend.runtime.execution import binary_with_entries

    functions = [f for name, f in defined_functions(lowered).items() if name in names]
    binary = binary_with_entries(lowered, options, functions)
    return Compiled(binary, not options.recovers or may_keep_buffers(lowered))


def load(translation: Translation, options: CompileOptions, is_cached: bool) -> LoadedModule:
    allow_deep_recursion()
    module = translation.module.clone()
    shared = import_shared_globals(module)

    def compile_() -> Compiled:
        from pyopt.driver.steps import prepare

        prepare(module, options)
        lower(module, options)
        return compile_entries(module, options, [translation.entry])

    if is_cached and cache.is_cacheable(module):
        return cache.recall(cache.key_of(module, options), compile_).loaded(shared)
    return compile_().loaded(shared)

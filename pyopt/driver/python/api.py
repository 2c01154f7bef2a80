"""`parse`, `run_passes` and `compile`."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from pyopt.dialects.builtin import ModuleOp
from pyopt.driver.files import read_source, text_source
from pyopt.driver.pipelines import run_standard_pipeline
from pyopt.driver.python.options import options_for_calls
from pyopt.driver.steps import prepare, run_and_verify, verify_output_of
from pyopt.ir import allow_deep_recursion, verify
from pyopt.passes import CompileOptions, run_pipeline
from pyopt.passes.pipeline import PassInvocation, Pipeline, parse_module_pipeline
from pyopt.syntax import parse_source, print_op

if TYPE_CHECKING:
    from pyopt.driver.python.library import Library


class Module:
    """A verified MLIR module. `str` gives its text, and `op` is its op graph."""

    def __init__(self, op: ModuleOp) -> None:
        self.op = op

    def __str__(self) -> str:
        return print_op(self.op)


Program = Module | ModuleOp | str | os.PathLike[str]


def parse(source: str | os.PathLike[str], *, allow_unregistered: bool = False) -> Module:
    """Reads MLIR from a string of it, or from the file that a path object names.

    Raises CompileError, whose text is `file:line:col: error: ...`.
    """
    allow_deep_recursion()
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"expected MLIR text as a str, or a Path, not {type(source).__name__}")
    if isinstance(source, str) and source.endswith(".mlir") and "\n" not in source:
        raise ValueError(f"a string is read as MLIR text; for the file, pass Path({source!r})")
    text = (
        text_source("<string>", source)
        if isinstance(source, str)
        else read_source(os.fspath(source))
    )
    return Module(parse_source(text, allow_unregistered=allow_unregistered))


def run_passes(
    program: Program,
    passes: str = "",
    *,
    opt_level: int = 0,
    fast_math: bool = False,
    threads: int = 1,
) -> Module:
    """A new module: `program` after the pipeline `passes`, and then after `-O<opt_level>`.

    `passes` is as for `--pass-pipeline`, such as "enzyme,canonicalize". A wrong one raises
    PipelineError.
    """
    options = options_for_calls(opt_level, fast_math, threads)._replace(recovers=False)
    module = _after_passes(program, parse_module_pipeline(passes), options)
    if opt_level:
        run_standard_pipeline(module, options, native=False)
        verify_output_of("the standard pipeline", module)
    return Module(module)


def compile(
    program: Program,
    passes: str = "",
    *,
    opt_level: int = 3,
    fast_math: bool = False,
    threads: int = 1,
    check_loaded_subscripts: bool = True,
) -> Library:
    """Compiles `program` for this machine, after `passes`. Enzyme's ops need no pass named.

    Without `check_loaded_subscripts`, only what can be tested before a nest is tested.
    """
    from pyopt.driver.python.library import Library

    options = options_for_calls(opt_level, fast_math, threads, check_loaded_subscripts)
    steps = list(parse_module_pipeline(passes))
    names = [step.pass_.name if isinstance(step, PassInvocation) else "" for step in steps]
    first = names.index("schedule-loops") if "schedule-loops" in names else len(steps)
    module = _after_passes(program, steps[:first], options)
    # Scheduled code would need many more tests. A derivative is tested only once it exists.
    is_early = first < len(steps) and not any(
        name.startswith("enzyme") for name in (*names[first:], *(op.name for op in module.walk()))
    )
    early = parse_module_pipeline("assert-in-bounds" * is_early)
    run_pipeline(module, [*early, *steps[first:]], options, run_and_verify)
    return Library(module, options._replace(asserts_in_bounds=not is_early))


def _after_passes(program: Program, pipeline: Pipeline, options: CompileOptions) -> ModuleOp:
    if isinstance(program, Module | ModuleOp):
        allow_deep_recursion()
        module = (program.op if isinstance(program, Module) else program).clone()
        verify(module)
    else:
        module = parse(program).op
    prepare(module, options)
    run_pipeline(module, pipeline, options, run_and_verify)
    return module

"""One run of the command: from the input's text to its output or its diagnostics."""

from __future__ import annotations

import re
import sys
from typing import NamedTuple

from pyopt.dialects.builtin import ModuleOp
from pyopt.driver.files import write_output
from pyopt.driver.instrumentation import Instrumentation
from pyopt.driver.job import Job
from pyopt.driver.pipelines import run_standard_pipeline
from pyopt.driver.steps import prepare, verify_output_of
from pyopt.driver.terminal import is_fancy, show_diagnostic, show_ir
from pyopt.ir import CompileError, Diagnostic, Operation, Source, handling_diagnostics
from pyopt.passes import CompileOptions, run_pipeline
from pyopt.passes.catalog import CONVERSIONS, PASS_MODULES
from pyopt.passes.pipeline import PassInvocation, single_steps
from pyopt.syntax import PrintOptions, parse_module, parse_source, print_op


class _Outcome(NamedTuple):
    status: int
    output: bytes | None = None


def run_job(job: Job, source: Source, instrumentation: Instrumentation) -> int:
    """Processes each part of `source`, writes the output and gives the exit status."""
    marker = job.split_marker
    marks = list(re.finditer(re.escape(marker) + "-*", source.text)) if marker else []
    starts, ends = [0, *(m.end() for m in marks)], [*(m.start() for m in marks), len(source.text)]
    outcomes = [
        _run_part(job, source, start, end, instrumentation)
        for start, end in zip(starts, ends, strict=True)
    ]
    status = next((outcome.status for outcome in outcomes if outcome.status), 0)
    produces_output = job.action not in ("run", "check-gradients", "check-passes")
    if produces_output and (status == 0 or job.output == "-"):
        separator = f"{job.output_split_marker}\n".encode() if job.output_split_marker else b""
        output = separator.join(outcome.output or b"" for outcome in outcomes)
        if job.action == "mlir" and job.output == "-" and is_fancy(sys.stdout):
            show_ir(sys.stdout, output.decode(errors="replace"))
        else:
            write_output(job.output, output)
    return status


def _run_part(
    job: Job, source: Source, start: int, end: int, instrumentation: Instrumentation
) -> _Outcome:
    collected: list[Diagnostic] = []
    handle = collected.append if job.verify_diagnostics else show_diagnostic
    try:
        with handling_diagnostics(handle):
            with instrumentation.phase("parser"):
                module = parse_source(source, start, end, allow_unregistered=job.allow_unregistered)
            if job.no_implicit_module and module.is_implicit and len(module.body.ops) != 1:
                found = len(module.body.ops)
                message = f"source must contain a single top-level operation, found: {found}"
                raise CompileError(module.loc, message)
            if job.verify_roundtrip:
                _verify_roundtrip(module, job.allow_unregistered)
            outcome = _process(job, module, instrumentation)
    except CompileError as error:
        for diagnostic in (error.diagnostic, *error.others):
            handle(diagnostic)
        outcome = _Outcome(1)
    if not job.verify_diagnostics:
        return outcome
    from pyopt.driver.expectations import compare_with_expected

    only_expected = job.verify_diagnostics == "only-expected"
    problems = compare_with_expected(source, start, end, collected, only_expected)
    for problem in problems:
        show_diagnostic(problem)
    return _Outcome(int(bool(problems)), outcome.output)


def _verify_roundtrip(module: ModuleOp, allow_unregistered: bool) -> None:
    generic = PrintOptions(generic=True)
    expected = print_op(module, generic)
    for form, text in (("custom", print_op(module)), ("generic", expected)):
        reread = parse_module(text, f"<{form} form>", allow_unregistered=allow_unregistered)
        if print_op(reread, generic) != expected:
            raise module.error(f"changes when it is printed in the {form} form and read back")


def _name_entry(job: Job, module: ModuleOp) -> None:
    if not job.rename_main and job.action not in ("obj", "asm", "header"):
        return
    from pyopt.driver.entry_name import refuse_main_with_arguments, rename_main

    if job.rename_main:
        rename_main(module, job.rename_main)
    else:
        refuse_main_with_arguments(module)


def _process(job: Job, module: ModuleOp, instrumentation: Instrumentation) -> _Outcome:
    options = job.options
    prepare(module, options)
    if job.action.startswith("check-"):
        from pyopt.driver.checks import run_check

        instrumentation.activity = job.action
        return _Outcome(run_check(job, module))

    def run_step(step: PassInvocation, root: Operation, options: CompileOptions) -> None:
        is_plugin = step.pass_.name not in PASS_MODULES
        verifies = is_plugin if job.verify_each is None else job.verify_each
        instrumentation.run(step, root, options, verifies)

    is_native = job.action != "mlir"
    if any(leaf.pass_.name in CONVERSIONS for leaf, _ in single_steps(job.pipeline)):
        from pyopt.driver.conversion import run_converting

        _name_entry(job, module)
        options = run_converting(module, job.pipeline, options, run_step, is_native)
    else:
        run_pipeline(module, job.pipeline, options, run_step)
        _name_entry(job, module)
        if is_native or options.opt_level:
            run_standard_pipeline(module, options, is_native, run_step)
    if is_native or options.opt_level or (job.pipeline and job.verify_each is None):
        with instrumentation.phase("verifier"):
            verify_output_of("the pipeline", module)
    if not is_native:
        with instrumentation.phase("printer"):
            is_bare = job.no_implicit_module and module.is_implicit and len(module.body.ops) == 1
            text = print_op(module.body.ops[0].detach() if is_bare else module, job.printing)
            text += "\n"
            return _Outcome(0, text.encode("utf-8", "surrogateescape"))
    from pyopt import backend

    if job.action == "run":
        instrumentation.activity = "backend"
        return _Outcome(backend.run_entry_point(module, options, job.entry_point, job.shared_libs))
    with instrumentation.phase("backend"):
        return _Outcome(0, backend.emit(module, job.action, options))

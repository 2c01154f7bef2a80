"""`--check-gradients`: compares each derivative with differences, and reports on it."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import suppress

from pyopt.dialects import enzyme
from pyopt.dialects.builtin import ModuleOp
from pyopt.dialects.func import FuncOp
from pyopt.driver.checks.comparison import Comparer, Finding
from pyopt.driver.checks.inputs import InputMaker
from pyopt.driver.checks.isolation import RunFailed, run_isolated
from pyopt.driver.checks.linearization import Linearization, Subject
from pyopt.driver.checks.subjects import cases_of
from pyopt.driver.checks.widening import widened
from pyopt.driver.job import Job
from pyopt.driver.progress import showing_progress
from pyopt.driver.python.compilation import defined_functions
from pyopt.driver.terminal import show_diagnostic, show_table
from pyopt.ir import (
    F64,
    CompileError,
    ComplexType,
    FloatType,
    Operation,
    element_type,
    symbol_references,
)

_COLUMNS = {
    "reverse": "Reverse vs differences",
    "forward": "Forward vs differences",
    "modes": "Reverse vs forward",
}


def check_gradients(whole_job: Job, source: ModuleOp, inputs: InputMaker) -> bool:
    cases = [case for case in cases_of(whole_job, source) if case.subject.arguments]
    if not cases:
        raise CompileError(source.loc, "there is no derivative to check")
    verdicts = []
    for subject, module, steps in cases:
        job = whole_job._replace(pipeline=steps)
        try:
            with showing_progress(f"checking @{subject.name}"):
                findings = _findings(job, module, subject, inputs)
                findings = _settled_in_f64(findings, job, module, subject, inputs)
        except CompileError as error:  # the other functions can still be checked
            show_diagnostic(error.diagnostic)
            verdicts.append(False)
        except (TypeError, RunFailed) as error:
            place = defined_functions(module)[subject.name].loc
            problem = CompileError(place, f"cannot check @{subject.name}: {error}")
            if isinstance(error, RunFailed):
                problem.with_note(place, "--size and --input choose its arguments")
            show_diagnostic(problem.diagnostic)
            verdicts.append(False)
        else:
            rows = [("Argument", *_COLUMNS.values(), ""), *map(_row, findings)]
            show_table(sys.stdout, f"@{subject.name}: relative errors", rows)
            verdicts += [finding.verdict.startswith("ok") for finding in findings]
    return all(verdicts)


def _row(finding: Finding) -> tuple[str, ...]:
    cells = (f"{finding.errors[key]:.1e}" if key in finding.errors else "-" for key in _COLUMNS)
    return (f"%{finding.argument}", *cells, finding.verdict)


def _findings(job: Job, module: ModuleOp, subject: Subject, inputs: InputMaker) -> list[Finding]:
    try:
        at = Linearization(job, module, subject, inputs, ("reverse", "forward"))
    except CompileError:
        # The program need not have the rules for a mode that it does not ask for.
        at = Linearization(job, module, subject, inputs, _modes_asked_for(module, subject.name))
    ops = _reached_ops(subject.name, defined_functions(module))
    # With such an op, the derivative is meant to differ from the function's slope.
    uses_differences = not any(isinstance(op, enzyme.IgnoreDerivativesOp) for op in ops)
    rng = inputs.generator(f"directions of {subject.name}")

    def compare() -> list[Finding]:
        return Comparer(at, rng, _epsilon(ops), uses_differences).findings()

    findings = run_isolated(compare, job.check_timeout).value
    if signed := inputs.with_random_signs(defined_functions(module)[subject.name]):
        at.move_to(signed.values())
        with suppress(RunFailed):  # the function need not be defined there
            more = run_isolated(compare, job.check_timeout).value
            return list(map(_more_telling, findings, more))
    return findings


def _settled_in_f64(
    findings: list[Finding], job: Job, module: ModuleOp, subject: Subject, inputs: InputMaker
) -> list[Finding]:
    """Rounding in a narrow type may drown a slope, but the rules are the same for every type."""
    if all(finding.verdict != "UNCERTAIN" for finding in findings):
        return findings
    if _epsilon(module.walk()) > _epsilon(()) and (wide := widened(module)):
        with suppress(CompileError, RunFailed):
            return [
                second._replace(verdict=f"{second.verdict} (in f64)")
                if first.verdict == "UNCERTAIN" != second.verdict
                else first
                for first, second in zip(
                    findings, _findings(job, wide, subject, inputs), strict=True
                )
            ]
    return findings


def _more_telling(positive: Finding, signed: Finding) -> Finding:
    if signed.verdict == "MISMATCH" != positive.verdict:
        return signed._replace(verdict="MISMATCH with negative inputs")
    is_open = positive.verdict in ("ok, but zero", "UNCERTAIN")
    return signed if is_open and signed.verdict == "ok" else positive


def _modes_asked_for(module: ModuleOp, name: str) -> list[enzyme.Mode]:
    requests = [op for op in module.find(enzyme.DifferentiateOp) if op.fn == name]
    modes: list[enzyme.Mode] = [
        "reverse" if isinstance(op, enzyme.AutoDiffOp) else "forward" for op in requests
    ]
    return list(dict.fromkeys(modes)) or ["reverse"]


def _reached_ops(name: str, functions: dict[str, FuncOp]) -> list[Operation]:
    """Those of a function, and of all that it names."""
    reached, ops = [name], []
    for current in reached:  # grows as it goes
        ops += (own := functions[current].walk())
        names = dict.fromkeys(reference.root for op in own for reference in symbol_references(op))
        reached += [other for other in names if other in functions and other not in reached]
    return ops


def _epsilon(ops: Sequence[Operation]) -> float:
    """Of the least precise type that is computed with."""
    elements = {element_type(t) for op in ops for t in (*op.operand_types, *op.result_types)}
    elements |= {type_.element for type_ in elements if isinstance(type_, ComplexType)}
    bits = (type_.format.fraction_bits for type_ in elements if isinstance(type_, FloatType))
    return 2.0 ** -min(bits, default=F64.format.fraction_bits)

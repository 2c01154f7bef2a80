"""Chooses the derivatives that `--check-gradients` checks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

from pyopt.autodiff.passes import without_llvm
from pyopt.dialects import enzyme
from pyopt.dialects.builtin import ModuleOp
from pyopt.dialects.func import FuncOp
from pyopt.driver.checks.linearization import Subject
from pyopt.driver.job import Job
from pyopt.driver.python.compilation import defined_functions
from pyopt.ir import Type
from pyopt.passes import run_pipeline
from pyopt.passes.pipeline import Nested, PassInvocation, Pipeline


class CheckCase(NamedTuple):
    subject: Subject
    module: ModuleOp  # which defines its function
    pipeline: Pipeline  # what is left to run on that module


def cases_of(job: Job, module: ModuleOp) -> Iterator[CheckCase]:
    """What the module or `--enzyme-wrap` differentiates; if nothing, every public function."""
    without_llvm(module, job.options)
    functions = defined_functions(module)
    subjects = [
        _subject(functions[op.fn], op.activity, op.ret_activity, op.strong_zero)
        for op in module.find(enzyme.DifferentiateOp)
        if op.fn in functions
    ]
    if not subjects and not any(map(_is_wrap, job.pipeline)):
        subjects = [_subject(function) for function in functions.values() if function.is_public]
    for subject in dict.fromkeys(subjects):
        yield CheckCase(subject, module, _without_wraps(job.pipeline))
    for place, step in enumerate(job.pipeline):
        if isinstance(step, PassInvocation) and _is_wrap(step):
            before = module.clone()
            run_pipeline(before, job.pipeline[:place], job.options)
            step.run(before.clone(), job.options)  # which reports options that do not fit
            given = cast("dict[str, Sequence[str]]", step.arguments)
            (name,) = without_llvm(before, job.options, str(given["infn"]))
            if function := defined_functions(before).get(name):
                subject = _subject(function, given.get("arg_types"), given.get("ret_types"))
                yield CheckCase(subject, before, _without_wraps(job.pipeline[place:]))


def _is_wrap(step: PassInvocation | Nested) -> bool:
    return isinstance(step, PassInvocation) and step.pass_.name == "enzyme-wrap"


def _without_wraps(pipeline: Pipeline) -> Pipeline:
    """The check needs the function itself, which that pass may replace."""
    return [step for step in pipeline if not _is_wrap(step)]


def _subject(
    function: FuncOp,
    activity: Sequence[str] | None = None,
    result_activity: Sequence[str] | None = None,
    strong_zero: bool = False,
) -> Subject:
    type_ = function.function_type
    varied = _varied(type_.inputs, activity), _varied(type_.results, result_activity)
    return Subject(function.sym_name, *varied, strong_zero)


def _varied(types: Sequence[Type], activities: Sequence[str] | None) -> tuple[int, ...]:
    floats = (index for index, type_ in enumerate(types) if enzyme.holds_floats(type_))
    return tuple(i for i in floats if activities is None or activities[i] not in enzyme.CONSTANT)

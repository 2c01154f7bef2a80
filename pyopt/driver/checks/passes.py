"""`--check-passes`: finds the first pass after which a function computes something else."""

from __future__ import annotations

import math
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from pyopt.dialects.builtin import ModuleOp
from pyopt.dialects.enzyme import holds_floats
from pyopt.dialects.func import FuncOp
from pyopt.driver.checks.inputs import InputMaker, copied
from pyopt.driver.checks.isolation import RunFailed, run_isolated
from pyopt.driver.job import Job
from pyopt.driver.pipelines import run_standard_pipeline
from pyopt.driver.progress import showing_progress
from pyopt.driver.python.compilation import defined_functions
from pyopt.driver.python.library import Library
from pyopt.driver.python.values import Array, check_passable
from pyopt.driver.steps import run_and_verify
from pyopt.driver.terminal import inert, show_diagnostic, show_table
from pyopt.ir import (
    CompileError,
    FlagsAttr,
    FunctionType,
    MemRefType,
    Operation,
    handling_diagnostics,
)
from pyopt.passes import CompileOptions, run_pipeline
from pyopt.passes.pipeline import PassInvocation
from pyopt.syntax import print_op

# Ops whose reductions MLIR lets run in any order.
_UNORDERED = ("scf.reduce", "affine.parallel", "memref.atomic_rmw", "gpu.all_reduce")
_TO_INTEGER = ("arith.fptosi", "arith.fptoui")
_MOST_SHOWN_ELEMENTS = 64


class _Subject(NamedTuple):
    """A function, the inputs that it is run on, and what it did with them before any pass."""

    type: FunctionType
    inputs: dict[str, Any]
    outputs: dict[str, Any]


class _Changed(Exception):
    def __init__(self, step: str, function: FuncOp, subject: _Subject, difference: str) -> None:
        self.step, self.function, self.difference = step, function, difference
        self.inputs = subject.inputs


def check_passes(job: Job, module: ModuleOp, inputs: InputMaker) -> bool:
    checker = _Checker(job, module, inputs)
    try:
        run_pipeline(module, job.pipeline, job.options, checker.run)
        if level := job.options.opt_level:
            unoptimized = module.clone()
            run_standard_pipeline(module, job.options, native=False, run=checker.run)
            checker.compare(f"code generation at -O{level}", unoptimized, level)
    except _Changed as change:
        checker.show_summary()
        checker.show_change(change)
        return False
    checker.show_summary()
    return True


class _Checker:
    def __init__(self, job: Job, module: ModuleOp, inputs: InputMaker) -> None:
        self._job = job
        self._module = module
        self._is_exact = not any(map(_may_round_differently, module.walk()))
        self._text = print_op(module)
        self._rows = [("After", "Verdict")]
        self._subjects: dict[str, list[_Subject]] = {}
        self._left_out: dict[str, str] = {}
        library = self._compile(module, opt_level=0)
        # Signs make sums cancel, and a NaN or a negative number converts to poison.
        may_be_negative = self._is_exact and not any(op.name in _TO_INTEGER for op in module.walk())
        for name, function in defined_functions(module).items():
            if function.is_public:
                try:
                    check_passable(*function.function_type.inputs, *function.function_type.results)
                    arguments = inputs.arguments(function)
                    self._subjects[name] = [self._observed(library, function, arguments)]
                except (TypeError, RunFailed) as error:
                    self._left_out[name] = str(error)
                    continue
                if may_be_negative and (signed := inputs.with_random_signs(function)):
                    with suppress(RunFailed):  # the function need not be defined there
                        self._subjects[name].append(self._observed(library, function, signed))
        if not self._subjects:
            refusal = CompileError(
                module.loc, "no public function can be run, so nothing is checked"
            )
            for name, reason in self._left_out.items():
                refusal.with_note(defined_functions(module)[name].loc, _advice(name, reason))
            raise refusal

    def _compile(self, module: ModuleOp, opt_level: int) -> Library:
        options = self._job.options._replace(
            opt_level=opt_level, sanitize=True, remarks=False, print_schedule=False
        )
        with handling_diagnostics(lambda _: None):
            return Library(module.clone(), options)

    def _observed(self, library: Library, function: FuncOp, inputs: dict[str, Any]) -> _Subject:
        subject = _Subject(function.function_type, inputs, {})
        return subject._replace(outputs=self._call(library, function.sym_name, subject))

    def _call(self, library: Library, name: str, subject: _Subject) -> dict[str, Any]:
        def call() -> dict[str, Any]:
            arguments = copied(list(subject.inputs.values()), subject.type.inputs)
            returned = library[name](*arguments)
            results = [returned] if len(subject.type.results) == 1 else returned or ()
            outputs = {f"result #{i}": np.array(result) for i, result in enumerate(results)}
            for key, value, type_ in zip(
                subject.inputs, arguments, subject.type.inputs, strict=True
            ):
                if isinstance(type_, MemRefType):
                    outputs[f"argument %{key}"] = value
            return outputs

        outputs, printed = run_isolated(call, self._job.check_timeout)
        return outputs | {"the printed text": re.sub(r"base@ = \w+", "", printed)}

    def run(self, step: PassInvocation, root: Operation, options: CompileOptions) -> None:
        run_and_verify(step, root, options)
        previous, self._text = self._text, print_op(self._module)
        if self._text == previous:
            self._rows.append((str(step), "IR unchanged"))
        else:
            self.compare(str(step), self._module, opt_level=0)

    def compare(self, step: str, module: ModuleOp, opt_level: int) -> None:
        with showing_progress(f"checking {step}"):
            library = self._compile(module, opt_level)
        functions, compared = defined_functions(module), 0
        for name, subjects in list(self._subjects.items()):
            if name not in functions or functions[name].function_type is not subjects[0].type:
                self._left_out[name] = f"{step} changed its signature"
                del self._subjects[name]
                continue
            for subject in subjects:
                try:
                    differences = self._differences(subject, self._call(library, name, subject))
                except RunFailed as failure:
                    differences = iter([f"it now fails: {failure}"])
                for difference in differences:
                    self._rows.append((step, "CHANGED"))
                    raise _Changed(step, functions[name], subject, difference)
            compared += 1
        self._rows.append((step, f"same results from {compared} function{'s' * (compared != 1)}"))

    def _differences(self, subject: _Subject, outputs: dict[str, Any]) -> Iterator[str]:
        for key, before in subject.outputs.items():
            if isinstance(before, str):
                difference = _text_difference(before, outputs[key], self._is_exact)
            else:
                difference = _array_difference(before, outputs[key], self._is_exact)
            if difference:
                yield f"{key}{difference}"

    def show_summary(self) -> None:
        mode = "exactly" if self._is_exact else "up to rounding, as the program allows"
        show_table(sys.stdout, f"Results compared {mode}", self._rows)
        for name, reason in self._left_out.items():
            print(inert(_advice(name, reason)))

    def show_change(self, change: _Changed) -> None:
        name = change.function.sym_name
        message = f"{change.step} changes @{name}: {change.difference}"
        show_diagnostic(CompileError(change.function.loc, message).diagnostic)
        if inputs := change.inputs:
            folder, flags = tempfile.mkdtemp(prefix="pyopt-inputs-"), []
            for key, value in inputs.items():
                np.save(path := os.path.join(folder, f"{key}.npy"), value)
                print(
                    f"%{key} = {np.array2string(np.array(value), threshold=_MOST_SHOWN_ELEMENTS)}"
                )
                flags.append(f"--input {key}={path}")
            print(f"To use these inputs again: {' '.join(flags)}")


def _advice(name: str, reason: str) -> str:
    return f"@{name} is not checked (--size and --input choose its arguments): {reason}"


def _may_round_differently(op: Operation) -> bool:
    flags = op.attributes.get("fastmath")
    if op.name in _UNORDERED:
        return any(map(holds_floats, (*op.operand_types, *op.result_types)))
    return isinstance(flags, FlagsAttr) and bool(flags.flags)


def _array_difference(before: Array, after: Array, is_exact: bool) -> str | None:
    if before.shape != after.shape:
        return f" had the shape {before.shape}, and now has {after.shape}"
    same = before == after
    if before.dtype.kind in "fc":
        tolerance = 0 if is_exact else float(np.finfo(before.dtype).eps) ** 0.5
        scale = np.max(np.abs(before), where=np.isfinite(before), initial=0)
        same = np.isclose(after, before, tolerance, tolerance * scale, equal_nan=True)
    if same.all():
        return None
    at = tuple(map(int, np.argwhere(~same)[0]))
    return f"{list(at) if at else ''} was {before[at]}, and is now {after[at]}"


def _text_difference(before: str, after: str, is_exact: bool) -> str | None:
    def same(old: str, new: str) -> bool:
        try:
            a, b = float(old), float(new)
        except ValueError:
            return old == new
        is_close = not is_exact and math.isclose(a, b, rel_tol=1e-3, abs_tol=1e-9)
        return old == new or is_close or (math.isnan(a) and math.isnan(b))

    old_words, new_words = (re.findall(r"[-+.\w]+|\S", text) for text in (before, after))
    for index, (old, new) in enumerate(zip(old_words, new_words, strict=False)):
        if not same(old, new):
            return f" had '{old}' as its word {index + 1}, and now has '{new}'"
    if len(old_words) != len(new_words):
        return f" had {len(old_words)} words, and now has {len(new_words)}"
    return None

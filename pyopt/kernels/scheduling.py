"""Schedules a kernel, apart from any module and in any process."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyopt.ir import (
    UNKNOWN_LOCATION,
    CompileError,
    Diagnostic,
    Location,
    handling_diagnostics,
)
from pyopt.ir.structure import Flat, flatten
from pyopt.kernels.outlining import Kernel, Site, function_of
from pyopt.loops.scheduler import schedule_run
from pyopt.passes import CompileOptions, run_pipeline

_CLEANUP_FOR_LLVM = "loop-invariant-code-motion,cse"  # it folds faster than canonicalize does


class Scheduled(NamedTuple):
    """Its locations stand for the ops of the kernel; `located` gives them for a site."""

    code: Flat | None  # None if the nest stays as it is
    diagnostics: list[Diagnostic]  # a note tells a schedule, and an error comes last

    def located(self, site: Site) -> Scheduled:
        places = [UNKNOWN_LOCATION, *site.flat.locations]

        def moved(diagnostic: Diagnostic) -> Diagnostic:
            notes = tuple(map(moved, diagnostic.notes))
            return diagnostic._replace(loc=places[diagnostic.loc.offset], notes=notes)

        code = self.code
        if code is not None:
            code = code._replace(locations=[places[loc.offset] for loc in code.locations])
        return Scheduled(code, list(map(moved, self.diagnostics)))


def schedule(site: Site, is_called: bool, options: CompileOptions) -> Scheduled:
    """The result depends on the site's kernel alone.

    It is the body of a function of the inputs, or else code in the nest's place that takes `given`.
    """
    kernel = site.kernel
    if kernel.is_ragged:  # as a row of a sparse matrix, it is over before a thread could start
        options = options._replace(threads=1)
    places = [Location(offset=number + 1) for number in range(len(site.flat.locations))]
    input_names, names = _names(kernel, len(site.flat.names))
    function = function_of(Flat(kernel.structure, places, names), kernel.facts)
    for argument, name in zip(function.arguments, input_names, strict=True):
        argument.name = name
    body = function.body.entry
    context, ops = body.ops[: kernel.context_size], body.ops[kernel.context_size : -1]
    diagnostics: list[Diagnostic] = []
    try:
        with handling_diagnostics(diagnostics.append):
            schedule_run(ops, options)
    except CompileError as error:
        return Scheduled(None, [*diagnostics, error.diagnostic])
    if is_called:
        run_pipeline(function, _CLEANUP_FOR_LLVM, options)
        code, _ = flatten(body.ops[:-1], body.terminator.operands, function.arguments)
        return Scheduled(code, diagnostics)
    if all(op.parent is body for op in ops) and len(function.walk()) == len(places) + 2:
        return Scheduled(None, diagnostics)
    given = [*function.arguments, *(result for op in context for result in op.results)]
    new_ops = [op for op in body.ops[:-1] if op not in context]
    return Scheduled(flatten(new_ops, body.terminator.operands, given)[0], diagnostics)


def _names(kernel: Kernel, values: int) -> tuple[Sequence[str | None], Sequence[str | None]]:
    inputs = len(kernel.structure.inputs)
    names = kernel.names or [None] * (inputs + values)
    return names[:inputs], names[inputs:]

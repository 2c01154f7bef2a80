"""The pass that schedules loops."""

from __future__ import annotations

import sys
from typing import Annotated

from pyopt.analysis.sets import load_isl
from pyopt.ir import CompileError, Diagnostic, LoopLike, Operation, SymbolTable, Value
from pyopt.ir.diagnostics import report
from pyopt.kernels.calls import KernelFunctions
from pyopt.kernels.outlining import Kernel, Site, find_sites
from pyopt.kernels.scheduling import Scheduled, schedule
from pyopt.kernels.workers import map_in_processes
from pyopt.loops.scheduler import pinned_in, refuse_unheeded
from pyopt.lowering.complex import split_if_complex
from pyopt.passes import CompileOptions, register_pass
from pyopt.target.selection import target_of

_LOOPS_FOR_A_WORKER = 6  # fewer are scheduled in about the time that it takes to start one


@register_pass("schedule-loops")
def schedule_loops(
    root: Operation,
    options: CompileOptions,
    *,
    outline: Annotated[bool, "make large nests functions, which alike nests share"] = False,
) -> None:
    """Reorders, tiles, vectorizes and threads loop nests as a cost model finds best."""
    split_if_complex(root, options)
    sites = find_sites(root, keeps_names=options.print_schedule)
    callees = KernelFunctions(sites, options)
    may_call = outline and isinstance(root, SymbolTable)
    jobs = [(site, may_call and callees.is_worth_a_call(site)) for site in sites]
    results = _scheduled(jobs, options)
    for diagnostic in (diagnostic for result in results for diagnostic in result.diagnostics):
        _tell(diagnostic)
    in_nests = set(pinned_in(op for site in sites for op in site.ops))
    refuse_unheeded(op for op in pinned_in([root]) if op not in in_nests)
    replaced: dict[Value, Value] = {}  # the outputs of earlier sites
    for (site, is_called), (code, _) in zip(jobs, results, strict=True):
        if code is None:
            continue
        site = site._replace(inputs=[replaced.get(value, value) for value in site.inputs])
        if is_called:
            call = callees.call(site, code)
            ops, outputs = list[Operation]([call]), list[Value](call.results)
        else:
            ops, outputs = code.rebuild(site.given)
        site.replace(ops, outputs)
        replaced.update(zip(site.outputs, outputs, strict=True))


def _scheduled(jobs: list[tuple[Site, bool]], options: CompileOptions) -> list[Scheduled]:
    """For each site and whether it is called. Of those with one key, only one is scheduled."""
    numbers: dict[tuple[Kernel, bool], int] = {}
    keys = [numbers.setdefault((site.kernel, is_called), len(numbers)) for site, is_called in jobs]
    distinct = list(dict(zip(keys, jobs, strict=True)).values())
    loops = [sum(len(op.find(LoopLike)) for op in site.ops) for site, _ in distinct]
    weights = [count / _LOOPS_FOR_A_WORKER for count in loops]
    if jobs:
        target_of(options)  # once, and not in each worker
    if sum(weights) > 2:
        load_isl()  # likewise, since so many loops all but surely need it
    results = map_in_processes(lambda job: schedule(*job, options), distinct, weights)
    return [results[key].located(site) for key, (site, _) in zip(keys, jobs, strict=True)]


def _tell(diagnostic: Diagnostic) -> None:
    if diagnostic.severity == "error":
        error = CompileError(diagnostic.loc, diagnostic.message)
        error.diagnostic = diagnostic
        raise error
    if diagnostic.severity == "note":
        print(f"{diagnostic.loc}: {diagnostic.message}", file=sys.stderr)
    else:
        report(diagnostic)

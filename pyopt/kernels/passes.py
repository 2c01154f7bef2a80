"""The pass that schedules loops."""

from __future__ import annotations

import sys
from functools import partial
from typing import Annotated

from pyopt.ir import CompileError, Diagnostic, LoopLike, Operation, SymbolTable, Value
from pyopt.ir.diagnostics import report
from pyopt.kernels.calls import Callees
from pyopt.kernels.outlining import Site, find_sites
from pyopt.kernels.scheduling import Scheduled, schedule
from pyopt.kernels.workers import map_in_processes
from pyopt.loops.scheduler import pinned_in, refuse_unheeded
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
    sites = find_sites(root, keeps_names=options.print_schedule)
    results = _scheduled(sites, options)
    for diagnostic in (diagnostic for result in results for diagnostic in result.diagnostics):
        _tell(diagnostic)
    in_nests = set(pinned_in(op for site in sites for op in site.ops))
    refuse_unheeded(op for op in pinned_in([root]) if op not in in_nests)
    callees = Callees(sites, options) if outline and isinstance(root, SymbolTable) else None
    replaced: dict[Value, Value] = {}  # the outputs of earlier sites
    for site, (code, _) in zip(sites, results, strict=True):
        site = site._replace(inputs=[replaced.get(value, value) for value in site.inputs])
        if callees and callees.is_worth_a_call(site):
            call = callees.call(site, code)
            ops, outputs = list[Operation]([call]), list[Value](call.results)
        elif code:
            ops, outputs = code.rebuild(site.given)
        else:
            continue
        site.replace(ops, outputs)
        replaced.update(zip(site.outputs, outputs, strict=True))


def _scheduled(sites: list[Site], options: CompileOptions) -> list[Scheduled]:
    distinct = list({site.kernel: site for site in sites}.values())
    loops = [sum(len(op.find(LoopLike)) for op in site.ops) for site in distinct]
    if sites:
        target_of(options)  # once, and not in each worker
    weights = [count / _LOOPS_FOR_A_WORKER for count in loops]
    results = map_in_processes(partial(schedule, options=options), distinct, weights)
    by_kernel = {site.kernel: result for site, result in zip(distinct, results, strict=True)}
    return [by_kernel[site.kernel].located(site) for site in sites]


def _tell(diagnostic: Diagnostic) -> None:
    if diagnostic.severity == "error":
        error = CompileError(diagnostic.loc, diagnostic.message)
        error.diagnostic = diagnostic
        raise error
    if diagnostic.severity == "note":
        print(f"{diagnostic.loc}: {diagnostic.message}", file=sys.stderr)
    else:
        report(diagnostic)

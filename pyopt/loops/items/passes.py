"""The vectorize-items pass."""

from __future__ import annotations

from functools import partial
from typing import Annotated

from pyopt.analysis.memory.aliasing import Aliases
from pyopt.analysis.memory.footprints import TOO_COMPLEX
from pyopt.dialects import scf
from pyopt.ir import Block, Builder, LoopLike, Operation, ParallelLike, Region, Rewriter, remark
from pyopt.ir.declarations.loops import PINNED
from pyopt.loops.codegen.overlap import Doubts
from pyopt.loops.items.choice import Chooser
from pyopt.loops.items.handover import may_defeat_scheduler
from pyopt.loops.items.independence import FOR_LOOPS, Items, all_fit_lanes, fits_lanes, items_of
from pyopt.loops.items.plan import LanePlan
from pyopt.loops.items.ranges import Writer, constant_step, replace_items
from pyopt.loops.items.threads import Workers, copy_with_own_scratch
from pyopt.loops.items.widening import emit_in_lanes
from pyopt.loops.reading.outside import is_scalar
from pyopt.lowering.parallel_to_for import parallel_to_for
from pyopt.passes import CompileOptions, register_pass


@register_pass("vectorize-items")
def vectorize_items(
    root: Operation,
    options: CompileOptions,
    *,
    only_profitable: Annotated[
        bool, "keep loops that would not gain, or suit the scheduler"
    ] = False,
) -> None:
    """Run independent iterations in the lanes of vectors, whatever control flow they hold."""
    chooser = Chooser(options, only_profitable)
    for loop in root.find(ParallelLike):
        if root.contains(loop):
            _open_up(loop, chooser, options.threads)
    plans = chooser.plans_in(root)
    if options.threads != 1 and _thread_around(plans, options.threads):
        plans = chooser.plans_in(root)
    for plan in reversed(plans):  # a plan may name the results of an earlier loop
        _vectorize(plan, options)
    for op in root.walk():
        op.attributes.pop(TOO_COMPLEX, None)


def _vectorize(plan: LanePlan, options: CompileOptions) -> None:
    loop, tests = plan.items.loop, plan.tests
    write: Writer = partial(emit_in_lanes, plan)
    if options.threads != 1 and not loop.enclosing(ParallelLike):
        workers = Workers(plan.items, options.threads)
        if workers.are_worthwhile:
            write, tests = partial(workers.run, write, plan.lanes), [*tests, *workers.tests]
    if options.remarks:
        condition = ", if its inner loops are short" if plan.is_versioned else ""
        remark(loop.loc, f"this loop runs {plan.lanes} iterations at a time{condition}")
    replace_items(plan.items, tests, plan.lanes, write, is_rest_rare=not plan.is_versioned)


def _as_items(op: Operation) -> Items | None:
    is_plain = (
        isinstance(op, FOR_LOOPS) and constant_step(op) and fits_lanes(op) and all_fit_lanes(op)
    )
    return items_of(op, Aliases()) if is_plain and isinstance(op, LoopLike) else None


def _share_out(items: Items, threads: int, group: int = 1) -> bool:
    """Puts a copy of the loop in each worker, if that may pay."""
    workers = Workers(items, threads)
    if workers.are_worthwhile:
        write = partial(workers.run, partial(copy_with_own_scratch, items), group)
        replace_items(items, workers.tests, 1, write)
    return workers.are_worthwhile


def _thread_around(plans: list[LanePlan], threads: int) -> bool:
    """Threads the outermost independent loop around each plan's. True if there is any."""
    # Where a test of the sizes fails, the scheduler has the threads to give out.
    kept = {op for plan in plans if plan.is_versioned for op in plan.items.loop.ancestors()}
    loops = [plan.items.loop for plan in plans if not plan.items.loop.enclosing(ParallelLike)]
    around = {op: None for loop in loops for op in reversed(list(loop.ancestors()))}
    has_changed = False
    for op in around:
        if op not in kept and (items := _as_items(op)):
            inside = op.walk()
            if _share_out(items, threads):
                kept.update(inside)
                has_changed = True
    return has_changed


def _open_up(op: ParallelLike, chooser: Chooser, threads: int) -> None:
    """Makes plain loops of a parallel one, if they then run in lanes and lose no threads."""
    is_mapped = isinstance(op, scf.ForallOp) and op.mapping
    is_fixed = any(PINNED in o.attributes or o.dialect == "gpu" for o in (op, *op.ancestors()))
    if is_mapped or is_fixed or op.dialect not in ("scf", "affine") or not op.induction_vars:
        return
    if not all_fit_lanes(op):
        return
    if not all(map(is_scalar, op.result_types)) or (
        chooser.only_profitable and not may_defeat_scheduler(op)
    ):
        return
    trial = Builder.before(op).insert(
        scf.ExecuteRegionOp.create((), op.result_types, regions=[Region(Block())])
    )
    b = Builder(trial.regions[0].entry, loc=op.loc)
    copy = b.clone(op)
    b.insert(scf.YieldOp(copy.results))
    outermost = parallel_to_for(copy, frozenset({"reassoc"}))[0]
    plans = chooser.plans_in(trial)
    needs_threads = threads != 1 and not op.enclosing(ParallelLike)
    items = _as_items(outermost) if plans and needs_threads else None
    if plans and (items or not needs_threads):
        if items:  # the program has promised that no overlap matters between these
            group = plans[0].lanes if plans[0].items.loop is outermost else 1
            _share_out(items._replace(doubts=Doubts([], [])), threads, group)
        r = Rewriter.before(op)
        r.replace(op, r.inline_body(trial.regions[0].entry))
    trial.erase()

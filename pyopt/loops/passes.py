"""The pass that schedules loops."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence

from pyopt.dialects import affine, scf
from pyopt.ir import Operation, StringAttr
from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.loops.analysis.sets import TooComplexError
from pyopt.loops.ir import Loop
from pyopt.loops.modeling.cost import CostModel
from pyopt.loops.reading.reader import Nest
from pyopt.loops.regions import find_nests, replace_nest
from pyopt.loops.schedule import Schedule
from pyopt.loops.search.plan import Budget, Plan
from pyopt.loops.search.planner import Planner
from pyopt.loops.search.prefetches import with_prefetches
from pyopt.loops.search.threads import with_threads
from pyopt.loops.transforms.normalization import normalize
from pyopt.passes import CompileOptions, register_pass
from pyopt.passes.target import target_of

PINNED = "pyopt.schedule"
_SEARCH_BUDGET = 150_000  # for one run of the pass
_MOST_STATEMENTS = 150  # in one outermost loop


@register_pass("schedule-loops")
def schedule_loops(root: Operation, options: CompileOptions) -> None:
    """Reorders, tiles, vectorizes and threads loop nests as a cost model finds best."""
    budget = Budget(_SEARCH_BUDGET)
    unheeded = {op: None for op in root.walk() if PINNED in op.attributes}
    for ops, nest in find_nests(root):
        if budget.units <= 0 and not unheeded:
            break
        try:
            plans = list(_plans(nest, options, budget, unheeded))
        except TooComplexError:
            continue
        steps = [step for plan in plans for step in plan.steps]
        is_threaded = any(step.action == "thread" for step in steps)
        if steps and (options.threads == 1 or is_threaded or not _has_parallel_loop(ops)):
            scheduled = plans[0].outer[0].with_body(plan.node for plan in plans)
            replace_nest(ops, nest, scheduled, options.threads)
    for op in unheeded:
        raise op.error(f"has a {PINNED}, but is not an outermost loop that can be scheduled")


def plans_of(nest: Nest, options: CompileOptions) -> list[Plan]:
    """What the pass would do with each node of the normalized nest."""
    return list(_plans(nest, options, Budget(_SEARCH_BUDGET), {}))


def _has_parallel_loop(ops: Sequence[Operation]) -> bool:
    """Such a loop may be parallel for reasons that analysis cannot see, so it is worth keeping."""
    kinds = (affine.ParallelOp, scf.ParallelOp, scf.ForallOp)
    return any(isinstance(nested, kinds) for op in ops for nested in op.walk())


def _plans(
    nest: Nest, options: CompileOptions, budget: Budget, unheeded: dict[Operation, None]
) -> Iterator[Plan]:
    root = normalize(nest.root)
    model = CostModel(target_of(options), root)
    planner = Planner(model, budget, options)
    for node in root.body:
        origin = nest.origins.get(node.index) if isinstance(node, Loop) else None
        if origin and PINNED in origin.attributes:
            unheeded.pop(origin, None)
            plan = _pinned(origin, Plan(node, (root,)))
        elif len(node.statements) > _MOST_STATEMENTS:
            plan = Plan(node, (root,))
        else:
            plan = with_prefetches(planner.plan(node, (root,)))
            plan = plan if options.threads == 1 else with_threads(plan, model.sizes)
        if options.print_schedule and isinstance(node, Loop):
            print(_report(node, plan, model), file=sys.stderr)
        yield plan


def _pinned(op: Operation, start: Plan) -> Plan:
    text = op.attributes[PINNED]
    if not isinstance(text, StringAttr):
        raise op.error(f"expects a string for {PINNED}")
    try:
        schedule = Schedule.parse(text.value)
        return start._replace(node=schedule.apply(start.node, start.outer), steps=schedule)
    except ScheduleError as error:
        raise op.error(f"has a schedule that is refused: {error}") from None


def _report(loop: Loop, plan: Plan, model: CostModel) -> str:
    before, after = (model.cycles(node, plan.outer) for node in (loop, plan.node))
    lines = [*repr(loop).splitlines(), "schedule:" if plan.steps else "schedule: as written"]
    lines += (f"  {step}" for step in plan.steps)
    lines.append(f"predicted on {model.target.name}: {after:.3g} cycles, from {before:.3g}")
    lines += (f"ruled out {choice}: {reason}" for choice, reason in dict.fromkeys(plan.refusals))
    return "\n  ".join([f"{loop.loc}: loop nest", *lines])

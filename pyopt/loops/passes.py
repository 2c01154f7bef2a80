"""The pass that schedules loops."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from pyopt.dialects import affine, scf
from pyopt.ir import Operation, StringAttr
from pyopt.ir.interfaces import PINNED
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
from pyopt.loops.transforms.neighbours import join_neighbours
from pyopt.loops.transforms.normalization import normalize
from pyopt.passes import CompileOptions, register_pass
from pyopt.passes.target import target_of

_SEARCH_BUDGET = 300_000  # for one run of the pass
_MOST_FOR_A_NEST = 100_000
_MOST_STATEMENTS = 150  # in one outermost loop


@register_pass("schedule-loops")
def schedule_loops(root: Operation, options: CompileOptions) -> None:
    """Reorders, tiles, vectorizes and threads loop nests as a cost model finds best."""
    budget = Budget(_SEARCH_BUDGET)
    unheeded = {op: None for op in root.walk() if PINNED in op.attributes}
    for ops, nest in find_nests(root):
        if budget.units <= 0 and not unheeded:
            break
        pinned = [op for op in nest.origins.values() if op in unheeded]
        try:
            with budget.at_most(_MOST_FOR_A_NEST):
                plans = _plans(nest, options, budget, unheeded, may_join=True)
        except TooComplexError:
            for op in pinned:
                raise op.error(f"has a {PINNED}, but its nest is too complex to check") from None
            continue
        steps = [step for plan in plans for step in plan.steps]
        is_threaded = any(step.action == "thread" for step in steps)
        if steps and (options.threads == 1 or is_threaded or not _has_parallel_loop(ops)):
            scheduled = plans[0].outer[0].with_body(plan.node for plan in plans)
            replace_nest(ops, nest, scheduled, options.threads)
    for op in unheeded:
        raise op.error(f"has a {PINNED}, but is not an outermost loop that can be scheduled")


def plans_of(nest: Nest, options: CompileOptions) -> list[Plan]:
    """What the pass would do with each node of the normalized nest, if it stood alone."""
    return _plans(nest, options, Budget(_MOST_FOR_A_NEST), {}, may_join=False)


def _has_parallel_loop(ops: Sequence[Operation]) -> bool:
    """Such a loop may be parallel for reasons that analysis cannot see, so it is worth keeping."""
    kinds = (affine.ParallelOp, scf.ParallelOp, scf.ForallOp)
    return any(isinstance(nested, kinds) for op in ops for nested in op.walk())


def _plans(
    nest: Nest,
    options: CompileOptions,
    budget: Budget,
    unheeded: dict[Operation, None],
    may_join: bool,
) -> list[Plan]:
    root = normalize(nest.root)
    alone = {node.index: len(node.statements) for node in root.body if isinstance(node, Loop)}
    origins = {index: nest.origins[index] for index in alone if index in nest.origins}
    pinned = {index: _pinned_to(op) for index, op in origins.items() if PINNED in op.attributes}
    if may_join:
        joining = [i for i, steps in pinned.items() if any(s.action == "join" for s in steps)]
        root = join_neighbours(root, pinned, joining)
    model = CostModel(target_of(options), root)
    planner = Planner(model, budget, options)
    plans = {node: Plan(node, (root,)) for node in root.body}
    searched = []
    for node, start in plans.items():
        if isinstance(node, Loop) and node.index in pinned:
            unheeded.pop(origins[node.index], None)
            with _refusing(origins[node.index]):
                steps = pinned[node.index]
                plans[node] = start._replace(node=steps.apply(node, start.outer), steps=steps)
        elif len(node.statements) <= _MOST_STATEMENTS:
            if isinstance(node, Loop) and len(node.statements) > alone[node.index]:
                start = start.then(node.statements[0], "join", node.index)
            plans[node] = start.followed_by(with_prefetches(planner.plan(node, (root,))))
            searched.append(node)
    if options.threads != 1:
        total = sum(map(planner.cycles, plans.values()))
        plans |= {node: with_threads(plans[node], model, total) for node in searched}
    for node, plan in plans.items():
        if options.print_schedule and isinstance(node, Loop):
            print(_report(node, plan, model), file=sys.stderr)
    return list(plans.values())


def _pinned_to(op: Operation) -> Schedule:
    text = op.attributes[PINNED]
    if not isinstance(text, StringAttr):
        raise op.error(f"expects a string for {PINNED}")
    with _refusing(op):
        return Schedule.parse(text.value)


@contextmanager
def _refusing(op: Operation) -> Iterator[None]:
    try:
        yield
    except ScheduleError as error:
        raise op.error(f"has a schedule that is refused: {error}") from None


def _report(loop: Loop, plan: Plan, model: CostModel) -> str:
    before, after = (model.cycles(node, plan.outer) for node in (loop, plan.node))
    lines = [*repr(loop).splitlines(), "schedule:" if plan.steps else "schedule: as written"]
    lines += (f"  {step}" for step in plan.steps)
    lines.append(f"predicted on {model.target.name}: {after:.3g} cycles, from {before:.3g}")
    lines += (f"ruled out {choice}: {reason}" for choice, reason in dict.fromkeys(plan.refusals))
    return "\n  ".join([f"{loop.loc}: loop nest", *lines])

"""The pass that schedules loops."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import NamedTuple

from pyopt.analysis.sets import TooComplexError
from pyopt.dialects import affine, scf
from pyopt.ir import Operation, StringAttr
from pyopt.ir.declarations.loops import PINNED
from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.loops.ir import Guard, Loop, Node, scope
from pyopt.loops.modeling.cost import CostModel
from pyopt.loops.reading.reader import Nest
from pyopt.loops.regions import find_nests, nests_among, replace_nest
from pyopt.loops.schedule import Schedule
from pyopt.loops.search.plan import Budget, Plan
from pyopt.loops.search.planner import Planner
from pyopt.loops.search.prefetches import with_prefetches
from pyopt.loops.search.threads import is_worth_threads, with_threads
from pyopt.loops.transforms.neighbours import join_neighbours
from pyopt.loops.transforms.normalization import normalize
from pyopt.passes import CompileOptions, register_pass
from pyopt.target.selection import target_of

_SEARCH_BUDGET = 300_000  # for one run of the pass
_MOST_FOR_A_NEST = 100_000
_MOST_STATEMENTS = 150  # in one outermost loop


@register_pass("schedule-loops")
def schedule_loops(root: Operation, options: CompileOptions) -> None:
    """Reorders, tiles, vectorizes and threads loop nests as a cost model finds best."""
    unheeded = {op: None for op in root.walk() if PINNED in op.attributes}
    _schedule(find_nests(root), options, Budget(_SEARCH_BUDGET), unheeded)
    for op in unheeded:
        raise op.error(f"has a {PINNED}, but is not an outermost loop that can be scheduled")


def _schedule(
    nests: Iterable[tuple[list[Operation], Nest]],
    options: CompileOptions,
    budget: Budget,
    unheeded: dict[Operation, None],
) -> None:
    for ops, nest in nests:
        if budget.units <= 0 and not unheeded:
            break
        pinned = [op for op in nest.origins.values() if op in unheeded]
        try:
            with budget.at_most(_MOST_FOR_A_NEST):
                planned = _plan(nest, options, budget, may_join=True)
        except TooComplexError:
            for op in pinned:
                raise op.error(f"has a {PINNED}, but its nest is too complex to check") from None
            continue
        if options.threads != 1 and (kept := _left_serial(ops, nest, planned)):
            runs = [list(run) for is_kept, run in groupby(ops, kept.__contains__) if not is_kept]
            _schedule(nests_among(runs), options, budget, unheeded)
            continue
        for node, plan in planned.plans.items():
            if isinstance(node, Loop) and node.index in nest.origins:
                unheeded.pop(nest.origins[node.index], None)
            if isinstance(node, Loop) and options.print_schedule:
                print(_report(node, plan, planned.model), file=sys.stderr)
        if any(plan.steps for plan in planned.plans.values()):
            scheduled = planned.root.with_body(plan.node for plan in planned.plans.values())
            replace_nest(ops, nest, scheduled, options.threads)


def plans_of(nest: Nest, options: CompileOptions) -> list[Plan]:
    """What the pass would do with each node of the normalized nest, if it stood alone."""
    return list(_plan(nest, options, Budget(_MOST_FOR_A_NEST), may_join=False).plans.values())


class _Planned(NamedTuple):
    root: Guard
    plans: dict[Node, Plan]  # for each node of its body
    model: CostModel


def _left_serial(ops: Sequence[Operation], nest: Nest, planned: _Planned) -> set[Operation]:
    """The ops whose parallel loops would lose their threads, and are better kept as they are.

    Such a loop may be parallel for reasons that analysis cannot see.
    """
    kinds = (affine.ParallelOp, scf.ParallelOp, scf.ForallOp)
    cycles = {node: planned.model.cycles(p.node, p.outer) for node, p in planned.plans.items()}
    found, total = set(), sum(cycles.values())
    for node, plan in planned.plans.items():
        is_threaded = any(step.action == "thread" for step in plan.steps)
        if not is_threaded and is_worth_threads(cycles[node], total):
            origins = (nest.origins.get(loop.index) for loop in scope([node]).inner_loops)
            found |= {ops[0].block.ancestor_of(op) for op in origins if isinstance(op, kinds)}
    return {op for op in ops if op in found and PINNED not in op.attributes}


def _plan(nest: Nest, options: CompileOptions, budget: Budget, may_join: bool) -> _Planned:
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
    return _Planned(root, plans, model)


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

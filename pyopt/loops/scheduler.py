"""Schedules one nest where it stands: plans each outermost loop, and emits the result."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import NamedTuple

from pyopt.analysis.sets import TooComplexError
from pyopt.ir import CompileError, Diagnostic, Operation, ParallelLike, StringAttr, remark
from pyopt.ir.declarations.loops import PINNED
from pyopt.ir.diagnostics import report
from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.loops.ir import Guard, Loop, Node, scope
from pyopt.loops.modeling.cost import CostModel
from pyopt.loops.reading.reader import Nest
from pyopt.loops.regions import around_contractions, nests_among, replace_nest
from pyopt.loops.schedule import Schedule
from pyopt.loops.search.plan import Budget, Plan
from pyopt.loops.search.planner import Planner
from pyopt.loops.search.prefetches import with_prefetches
from pyopt.loops.search.strips import with_staged_strips
from pyopt.loops.search.threads import is_worth_threads, with_threads
from pyopt.loops.transforms.neighbours import join_neighbours
from pyopt.loops.transforms.normalization import normalize
from pyopt.passes import CompileOptions
from pyopt.target.machines import Target
from pyopt.target.selection import target_of

_SEARCH_BUDGET = 100_000  # for one outermost loop
_MOST_STATEMENTS = 150  # in one outermost loop


def schedule_run(ops: list[Operation], options: CompileOptions) -> None:
    """Under `print_schedule`, reports each schedule as a note."""
    unheeded = dict.fromkeys(pinned_in(ops))
    _schedule([ops], options, unheeded)
    refuse_unheeded(unheeded)


def pinned_in(ops: Iterable[Operation]) -> list[Operation]:
    return [nested for op in ops for nested in op.walk() if PINNED in nested.attributes]


def refuse_unheeded(pinned: Iterable[Operation]) -> None:
    for op in pinned:
        raise op.error(f"has a {PINNED}, but is not an outermost loop that can be scheduled")


def _schedule(
    runs: list[list[Operation]], options: CompileOptions, unheeded: dict[Operation, None]
) -> None:
    for ops, nest in nests_among(runs):
        try:
            planned = plan_nest(nest, options)
        except CompileError:
            # A pinned schedule may number the statements as the printed one does, by kernel.
            if len(kernels := around_contractions(ops)) == 1:
                raise
            _schedule(kernels, options, unheeded)
            continue
        except TooComplexError:
            _give_up(ops, options, unheeded)
            continue
        if options.threads != 1 and (kept := _left_serial(ops, nest, planned)):
            rest = [list(run) for is_kept, run in groupby(ops, kept.__contains__) if not is_kept]
            _schedule(rest, options, unheeded)
            continue
        for node, plan in planned.plans.items():
            if isinstance(node, Loop) and node.index in nest.origins:
                unheeded.pop(nest.origins[node.index], None)
            if isinstance(node, Loop) and options.print_schedule:
                report(Diagnostic("note", node.loc, _explained(node, plan, planned.model)))
            if isinstance(node, Loop) and options.remarks and node in planned.limited:
                remark(node.loc, planned.limited[node])
        if any(plan.steps for plan in planned.plans.values()):
            replace_nest(ops, nest, planned.scheduled, options.threads)


def _give_up(
    ops: list[Operation], options: CompileOptions, unheeded: dict[Operation, None]
) -> None:
    """On a run that is too complex as a whole. Its loops may not all be."""
    loops = [op for op in ops if op.regions]
    if len(loops) > 1 and not pinned_in(ops):
        _schedule([[loop] for loop in loops], options, unheeded)
        return
    for op in pinned_in(ops):
        raise op.error(f"has a {PINNED}, but its nest is too complex to check") from None
    if options.remarks:
        remark(loops[0].loc, "this nest is not scheduled: it is too complex to analyse")


def plans_of(nest: Nest, options: CompileOptions) -> list[Plan]:
    """What the pass would do with each node of the normalized nest, if it stood alone."""
    return list(plan_nest(nest, options, may_join=False).plans.values())


class Planned(NamedTuple):
    root: Guard
    plans: dict[Node, Plan]  # for each node of its body
    model: CostModel
    limited: dict[Node, str]  # how a limit has cut a node's search short

    @property
    def scheduled(self) -> Guard:
        return self.root.with_body(plan.node for plan in self.plans.values())


def _left_serial(ops: Sequence[Operation], nest: Nest, planned: Planned) -> set[Operation]:
    """The ops whose parallel loops would lose their threads, and are better kept as they are.

    Such a loop may be parallel for reasons that analysis cannot see.
    """
    cycles = {node: planned.model.cycles(p.node, p.outer) for node, p in planned.plans.items()}
    found, total = set(), sum(cycles.values())
    for node, plan in planned.plans.items():
        is_threaded = any(step.action == "thread" for step in plan.steps)
        if not is_threaded and is_worth_threads(cycles[node], total):
            origins = (nest.origins.get(loop.index) for loop in scope([node]).inner_loops)
            found |= {
                ops[0].block.ancestor_of(op) for op in origins if isinstance(op, ParallelLike)
            }
    return {op for op in ops if op in found and PINNED not in op.attributes}


def plan_nest(
    nest: Nest,
    options: CompileOptions,
    may_join: bool = True,
    model_of: Callable[[Target, Node], CostModel] = CostModel,
) -> Planned:
    root = normalize(nest.root)
    alone = {node.index: len(node.statements) for node in root.body if isinstance(node, Loop)}
    origins = {index: nest.origins[index] for index in alone if index in nest.origins}
    pinned = {index: _pinned_to(op) for index, op in origins.items() if PINNED in op.attributes}
    if may_join:
        joining = [i for i, steps in pinned.items() if any(s.action == "join" for s in steps)]
        root = join_neighbours(root, pinned, joining)
    model = model_of(target_of(options), root)
    plans = {node: Plan(node, (root,)) for node in root.body}
    searched, limited = [], {}
    for node, start in plans.items():
        if isinstance(node, Loop) and node.index in pinned:
            with _refusing(origins[node.index]):
                steps = pinned[node.index]
                plans[node] = start._replace(node=steps.apply(node, start.outer), steps=steps)
        elif len(node.statements) > _MOST_STATEMENTS:
            limited[node] = f"this nest is not scheduled: it has over {_MOST_STATEMENTS} statements"
        else:
            if isinstance(node, Loop) and len(node.statements) > alone[node.index]:
                start = start.then(node.statements[0], "join", node.index)
            planner = Planner(model, budget := Budget(_SEARCH_BUDGET), options)
            found = planner.plan(node, (root,))
            plans[node] = start.followed_by(with_staged_strips(with_prefetches(found)))
            searched.append(node)
            if budget.units <= 0:
                limited[node] = "the search for this nest's schedule has stopped at its limit"
    if options.threads != 1:
        total = sum(model.cycles(plan.node, plan.outer) for plan in plans.values())
        plans |= {node: with_threads(plans[node], model, total) for node in searched}
    return Planned(root, plans, model, limited)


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


def _explained(loop: Loop, plan: Plan, model: CostModel) -> str:
    before, after = (model.cycles(node, plan.outer) for node in (loop, plan.node))
    lines = [*repr(loop).splitlines(), "schedule:" if plan.steps else "schedule: as written"]
    lines += (f"  {step}" for step in plan.steps)
    lines.append(f"predicted on {model.target.name}: {after:.3g} cycles, from {before:.3g}")
    lines += (f"ruled out {choice}: {reason}" for choice, reason in dict.fromkeys(plan.refusals))
    return "\n  ".join(["loop nest", *lines])

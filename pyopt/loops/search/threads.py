"""Chooses the loops that are shared among threads."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod

from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.loops.codegen.threads import private_copies, work_of
from pyopt.loops.ir import Loop, Node, Path, Statement, loops_of, scope
from pyopt.loops.modeling.cost import CostModel
from pyopt.loops.modeling.sizes import Sizes
from pyopt.loops.search.plan import Plan, deepest
from pyopt.loops.transforms.marking import reduced_arrays
from pyopt.target.costs import WORK_FOR_A_THREAD

_WORK_FOR_A_PRIVATE_ELEMENT = 100
_LEAST_BLOCKS = 4
_LEAST_SHARE = 0.005  # of the time, for a loop to be worth the code that threads take


def with_threads(plan: Plan, model: CostModel, total_cycles: float) -> Plan:
    """Threads the outermost loops that may hold enough work, which is tested as they run."""
    chosen = [
        (loop, outer)
        for loop, outer in _parallel_loops(plan.node, plan.outer, model.sizes)
        if is_worth_threads(model.cycles(loop, outer), total_cycles)
    ]
    copies = scope(copy for pair in chosen for copy in private_copies(*pair))
    for loop, _ in chosen:
        if loop not in copies.inner_loops:
            plan = plan.then(deepest(loop), "thread", loop.index)
    return plan


def is_worth_threads(cycles: float, total_cycles: float) -> bool:
    return cycles >= _LEAST_SHARE * total_cycles


def _parallel_loops(node: Node, outer: Path, sizes: Sizes) -> Iterator[tuple[Loop, Path]]:
    if isinstance(node, Statement):
        return
    if isinstance(node, Loop) and _is_worthwhile(node, outer, sizes):
        yield node, outer
    elif not isinstance(node, Loop) or node.block_size == 1:
        for child in node.body:
            yield from _parallel_loops(child, (*outer, node), sizes)


def _is_worthwhile(loop: Loop, outer: Path, sizes: Sizes) -> bool:
    # A thread that takes whole tiles through several stages keeps their data in its own cache.
    has_stages = any(array.shape and not array.is_packed for array in loop.locals)
    if loop.index.kind == "tile" and (loops_of(outer) or not has_stages):
        return False
    is_last_chance = loop.lanes == 1 < loop.unroll and not loops_of(
        outer
    )  # none in it can be threaded
    if loop.most_trips < (2 if is_last_chance else _LEAST_BLOCKS) * loop.block_size:
        return False
    work = work_of(loop)
    if work.static is not None and work.constant < 2 * WORK_FOR_A_THREAD:
        return False
    if not loop.inner_loops and loops_of(outer):
        return False
    try:
        private = reduced_arrays(loop, outer)
    except ScheduleError:
        return False
    elements = sum(prod(map(sizes.of, array.shape)) for array in private if array.shape)
    return sizes.of(work) >= _WORK_FOR_A_PRIVATE_ELEMENT * elements

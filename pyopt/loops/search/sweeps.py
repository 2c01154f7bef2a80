"""Joins the sweeps over arrays that a loop, such as one over time, runs one after another."""

from __future__ import annotations

from contextlib import suppress
from math import prod

from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.loops.ir import Array, Loop, band_of
from pyopt.loops.modeling.cost import CostModel
from pyopt.loops.search.plan import Plan, deepest

_SHARE_FOR_TILES = 0.8  # of a cache
_FEWEST_STEPS, _MOST_STEPS = 3, 16  # that run on a tile while it is in cache
_SKEWS = (1, 2)


def merged_sweeps(start: Plan) -> Plan:
    """Sweeps along one row as a single loop, in which values pass in registers."""
    loop, sweeps = _sweeps(start)
    ranges = {(sweep.upper - sweeps[0].upper, sweep.lower - sweeps[0].lower) for sweep in sweeps}
    if any(sweep.inner_loops for sweep in sweeps) or any(e.terms for ends in ranges for e in ends):
        raise ScheduleError("the sweeps are not along one row")
    return start.then(deepest(loop), "merge", loop.index)


def fused_sweeps(start: Plan, model: CostModel, is_threaded: bool) -> Plan:
    """Sweeps a tile at a time. The tiles run in sequence, so sweeps for threads forgo it."""
    loop, sweeps = _sweeps(start)
    if is_threaded and any(sweep.inner_loops for sweep in sweeps):
        raise ScheduleError("threads can share each sweep")
    slices: dict[Array, float] = {}
    for sweep in sweeps:
        for array in (array for array in sweep.arrays if array.shape):
            row = array.shape[len(array.shape) - len(band_of(sweep)) + 1 :]
            slices[array] = array.element_bytes * prod(map(model.sizes.of, row))
    # How many iterations of the sweeps each cache holds the data of.
    first, second, *_, last = (
        cache.size * _SHARE_FOR_TILES / max(sum(slices.values()), 1)
        for cache in model.target.caches
    )
    size = 1 << min(max(int(first).bit_length() - 1, 2), 9)
    plan = start.then(deepest(loop), "fuse", loop.index, size)
    steps = min(int(second / size), _MOST_STEPS)
    is_large = model.sizes.of(sweeps[0].upper - sweeps[0].lower) > last
    if is_large and _FEWEST_STEPS <= steps < loop.most_trips:
        for factor in _SKEWS:
            with suppress(ScheduleError):
                return _in_waves(plan, loop, factor, steps)
    return plan


def _in_waves(plan: Plan, loop: Loop, factor: int, steps: int) -> Plan:
    """Takes each tile through several iterations of `loop` before it leaves the cache."""
    about = deepest(loop)
    plan = plan.then(about, "skew", loop.index, factor)
    tiles = plan.loops_around(about)[1].index
    return plan.then(about, "tile", loop.index, steps).then(about, "reorder", tiles, loop.index)


def _sweeps(start: Plan) -> tuple[Loop, list[Loop]]:
    loop = start.node
    assert isinstance(loop, Loop)
    sweeps = [child for child in loop.body if isinstance(child, Loop)]
    for sweep in sweeps:
        accesses = (a for s in sweep.statements for a in (s.target, *s.reads) if a.array.shape)
        if any(sweep.index not in access.variables for access in accesses):
            raise ScheduleError("it is no sweep")
    if len(sweeps) < 2:
        raise ScheduleError("it takes two sweeps")
    return loop, sweeps

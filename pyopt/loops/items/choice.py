"""Chooses the loops whose items run in lanes: those that gain, and defeat the scheduler."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import NamedTuple

from pyopt.analysis.index import Index, IndexReader
from pyopt.analysis.memory.aliasing import Aliases
from pyopt.analysis.memory.flows import Flows
from pyopt.dialects import cf, func, memref, scf
from pyopt.ir import LoadLike, LoopLike, Operation, StoreLike, Value
from pyopt.ir.declarations.loops import PINNED
from pyopt.ir.nesting import nested_ops
from pyopt.loops.items.growth import growing_buffers
from pyopt.loops.items.independence import FOR_LOOPS, fits_lanes, items_of
from pyopt.loops.items.plan import Frequencies, LanePlan, guessed_trips, trip_limit
from pyopt.loops.items.ranges import constant_step
from pyopt.loops.items.sums import sum_between
from pyopt.target.costs import cost_of
from pyopt.target.machines import Target

_LEAST_GAIN = 1.3
_INNER_BONUS = 1.2  # an inner loop's items tend to be neighbours, and more alike
_MANY_STATEMENTS = 24
_LONG_BODY = 150  # in additions
_FEWEST_TRIPS_FOR_VECTORS = 9  # of an innermost loop
_FEWEST_ITEMS = 4
_BRIEF = 4000  # in additions
_MOST_OPS = 6000


class _Choice(NamedTuple):
    plans: list[LanePlan]
    saved: float  # work, in one run of the op


class Chooser:
    def __init__(self, target: Target, only_profitable: bool) -> None:
        self._target, self.only_profitable = target, only_profitable
        self._aliases = Aliases()
        self._growing: Collection[Value] = ()

    def plans_in(self, root: Operation) -> list[LanePlan]:
        """In the order of the text."""
        self._aliases, self._growing = Aliases(), growing_buffers(root)
        return self._within(root)[0].plans

    def _within(self, owner: Operation) -> tuple[_Choice, bool]:
        """The best choice for the ops inside, and whether they all fit lanes."""
        plans, saved, all_fit = [], 0.0, True
        if owner.dialect == "gpu" or PINNED in owner.attributes or scf.has_fallback(owner):
            return _Choice([], 0), False
        for op in nested_ops(owner):
            fits = True
            if op.regions:
                choice, fits = self._best_for(op)
                plans += choice.plans
                saved += choice.saved
            all_fit = all_fit and fits and fits_lanes(op, self._growing)
        return _Choice(plans, saved), all_fit

    def _best_for(self, op: Operation) -> tuple[_Choice, bool]:
        inner, fits = self._within(op)
        trips = guessed_trips(op)
        if fits and isinstance(op, FOR_LOOPS) and fits_lanes(op) and (plan := self._plan(op)):
            plain, wide = plan.saving()
            gains = plain >= _LEAST_GAIN * wide and plain - wide > _INNER_BONUS * inner.saved
            if gains or not self.only_profitable:
                return _Choice([plan], trips * (plain - wide)), fits
        return _Choice(inner.plans, trips * inner.saved), fits

    def _plan(self, loop: LoopLike) -> LanePlan | None:
        trips = math.inf if loop.constant_trip_count is None else loop.constant_trip_count
        if constant_step(loop) is None or trips < _FEWEST_ITEMS or len(loop.walk()) > _MOST_OPS:
            return None
        if self.only_profitable and _is_brief(loop):
            return None
        short = self._must_be_short(loop)
        if short is None and self.only_profitable:
            return None
        if (items := items_of(loop, self._aliases)) is None:
            return None
        plan = LanePlan(items, self._target, short or ())
        return plan if plan.is_possible and trips >= plan.lanes else None

    def _must_be_short(self, loop: LoopLike) -> list[Index] | None:
        """The trip counts that must be small for lanes to beat the scheduler, if they ever do."""
        ops = loop.walk()[1:]
        leaves = (op for op in ops if isinstance(op, LoopLike) and not _loops_in(op))
        if open_ := [leaf for leaf in leaves if _suits_vectors(leaf, loop)]:
            frequencies = Frequencies(loop)
            if 2 * frequencies.work(op for leaf in open_ for op in leaf.walk()) > frequencies.work(
                ops
            ):
                limits = dict.fromkeys(trip_limit(leaf, loop) for leaf in open_)
                is_batch = self._may_be_tiny_matrices(loop, open_, frequencies)
                return list(filter(None, limits)) if is_batch else None
        return [] if defeats_scheduler(loop) else None

    def _may_be_tiny_matrices(
        self, loop: LoopLike, leaves: list[LoopLike], frequencies: Frequencies
    ) -> bool:
        """Whether each item works on matrices of its own, whose size only the run will tell.

        What items have in common makes a contraction, unless each runs a recurrence around it.
        """
        hottest = max(leaves, key=lambda leaf: frequencies.work(leaf.walk()))
        around = [
            op for op in hottest.ancestors() if op in frequencies and isinstance(op, LoopLike)
        ]
        if not around or any(leaf.constant_trip_count for leaf in leaves):
            return False
        reader, counters = IndexReader(), {op.induction_var for op in (hottest, *around)}
        written = {store.accessed_memref for store in loop.find(StoreLike)}
        reads = {
            op: {value for s in reader.apply(*op.access) for value in s.values}
            for op in hottest.find(LoadLike)
        }
        if all(counters <= used for used in reads.values()):
            return False
        is_shared = any(
            op.accessed_memref not in written and loop.induction_var not in used
            for op, used in reads.items()
        )
        return not is_shared or (len(around) > 1 and items_of(around[-1], self._aliases) is None)


def _is_brief(loop: LoopLike) -> bool:
    """Whether it runs once, and for less time than is worth the code of lanes."""
    function, trips = loop.parent_op, loop.constant_trip_count
    runs_once = isinstance(function, func.FuncOp) and function.is_public and not _loops_in(loop)
    return runs_once and trips is not None and trips * sum(map(cost_of, loop.walk())) < _BRIEF


def _loops_in(op: Operation) -> list[Operation]:
    return [inner for inner in op.walk()[1:] if isinstance(inner, LoopLike | scf.WhileOp)]


def _suits_vectors(leaf: LoopLike, loop: LoopLike) -> bool:
    """Whether the scheduler, by the look of it, can run an innermost loop in vectors."""
    trips = leaf.constant_trip_count
    if trips is not None and trips < _FEWEST_TRIPS_FOR_VECTORS:
        return False
    return not _is_recurrence(leaf) and (trips is not None or trip_limit(leaf, loop) is not None)


def _is_recurrence(loop: LoopLike) -> bool:
    flows, end, reader = Flows(), loop.body.terminator, IndexReader()
    if not all(sum_between(v, end, place, flows) for place, v in enumerate(loop.iter_args)):
        return True
    for store in loop.find(StoreLike):
        target = reader.apply(*store.access)
        for load in loop.find(LoadLike):
            if load.accessed_memref is store.accessed_memref:
                pairs = zip(target, reader.apply(*load.access), strict=True)
                gaps = [(a - b, a.coefficient(loop.induction_var)) for a, b in pairs if a != b]
                if gaps and all(gap.static and moves for gap, moves in gaps):
                    return True
    return False


def defeats_scheduler(loop: LoopLike) -> bool:
    """Whether the Loop IR cannot describe the body, or offers no way to put its items in lanes."""
    ops = loop.walk()[1:]
    inner = [op for op in ops if isinstance(op, LoopLike)]
    if any(isinstance(op, scf.WhileOp | cf.AssertOp | memref.AllocaScopeOp) for op in ops):
        return True
    if any(not op.constant_trip_count and trip_limit(op, loop) is None for op in inner):
        return True
    reader = IndexReader()
    for branch in (op for op in ops if isinstance(op, scf.IfOp)):
        if reader.branch_conditions(branch) is None:  # the data decide
            return True
    stores = [op for op in ops if isinstance(op, StoreLike)]
    if sum(map(cost_of, ops)) >= _LONG_BODY:
        return True
    if len(stores) + sum(len(op.results) for op in ops if op.regions) >= _MANY_STATEMENTS:
        return True
    return bool(inner) and any(_is_shared_by_items(store, loop) for store in stores)


def _is_shared_by_items(store: StoreLike, loop: LoopLike) -> bool:
    """Whether it goes to a scratch array, or to a place that the data decide."""
    used = [value for index in IndexReader().apply(*store.access) for value in index.values]
    if not used or any(counter in used for counter in loop.induction_vars):
        return False
    is_local = store.accessed_memref.defined_by(memref.AllocLikeOp) is not None
    is_scratch = is_local and len(loop.find(StoreLike)) > 1  # a lone store makes a total
    return is_scratch or any(value.defining_op and loop.defines_inside(value) for value in used)

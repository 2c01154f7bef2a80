"""Chooses the loops whose items run in lanes: those that gain, and defeat the scheduler."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import NamedTuple

from pyopt.analysis.memory.aliasing import Aliases
from pyopt.dialects import func, scf
from pyopt.ir import LoopLike, Operation, Value
from pyopt.ir.declarations.loops import PINNED
from pyopt.ir.nesting import nested_ops
from pyopt.loops.items.growth import growing_buffers
from pyopt.loops.items.handover import (
    is_plain_throughout,
    loops_in,
    must_be_short,
    suits_scheduler_after_all,
)
from pyopt.loops.items.independence import FOR_LOOPS, fits_lanes, items_of
from pyopt.loops.items.plan import LanePlan, guessed_trips
from pyopt.loops.items.ranges import constant_step
from pyopt.passes import CompileOptions
from pyopt.target.costs import cost_of
from pyopt.target.selection import target_of

_LEAST_GAIN = 1.3
_INNER_BONUS = 1.2  # an inner loop's items tend to be neighbours, and more alike
_FEWEST_ITEMS = 4
_BRIEF = 4000  # in additions
_MOST_OPS = 6000


class _Choice(NamedTuple):
    plans: list[LanePlan]
    saved: float  # work, in one run of the op


class Chooser:
    def __init__(self, options: CompileOptions, only_profitable: bool) -> None:
        self._options, self.only_profitable = options, only_profitable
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
        is_nest = self.only_profitable and not op.enclosing(LoopLike)
        if is_nest and isinstance(op, FOR_LOOPS) and is_plain_throughout(op):
            return _Choice([], 0), False  # no loop around it asks whether it fits
        inner, fits = self._within(op)
        if fits and isinstance(op, FOR_LOOPS) and fits_lanes(op) and (plan := self._plan(op)):
            plain, wide = plan.saving()
            gains = plain >= _LEAST_GAIN * wide and plain - wide > _INNER_BONUS * inner.saved
            if not self.only_profitable or (gains and not self._is_for_scheduler(plan)):
                return _Choice([plan], guessed_trips(op) * (plain - wide)), fits
        return _Choice(inner.plans, inner.saved and guessed_trips(op) * inner.saved), fits

    def _is_for_scheduler(self, plan: LanePlan) -> bool:
        """It knows no sizes, and is no match for a version for small ones."""
        return not plan.is_versioned and suits_scheduler_after_all(plan.items.loop, self._options)

    def _plan(self, loop: LoopLike) -> LanePlan | None:
        trips = math.inf if (known := loop.constant_trip_count) is None else known
        if constant_step(loop) is None or trips < _FEWEST_ITEMS or len(loop.walk()) > _MOST_OPS:
            return None
        if self.only_profitable and _is_brief(loop):
            return None
        short = must_be_short(loop, self._aliases)
        if short is None and self.only_profitable:
            return None
        if (items := items_of(loop, self._aliases)) is None:
            return None
        plan = LanePlan(items, target_of(self._options), short or ())
        return plan if plan.is_possible and trips >= plan.lanes else None


def _is_brief(loop: LoopLike) -> bool:
    """Whether it runs once, and for less time than is worth the code of lanes."""
    function, trips = loop.parent_op, loop.constant_trip_count
    runs_once = isinstance(function, func.FuncOp) and function.is_public and not loops_in(loop)
    return runs_once and trips is not None and trips * sum(map(cost_of, loop.walk())) < _BRIEF

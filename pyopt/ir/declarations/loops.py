"""What passes ask of a loop: its ranges, its counters and the values that it carries."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TypeGuard

from pyopt.ir.bounds import Bound, LoopRange, trip_count
from pyopt.ir.declarations.interfaces import Flow, ForwardsValues
from pyopt.ir.declarations.structured import check_types
from pyopt.ir.graph import Block, BlockArgument, Operation, Value
from pyopt.ir.registry import BUILTIN_DIALECTS

PINNED = "pyopt.schedule"  # the attribute by which a loop states its schedule


class LoopLike(ForwardsValues):
    """Runs its one block once for each value of its induction variables.

    The block takes these, then the carried values. A loop defines `ranges`, and `carried_inits`
    if it carries anything; the rest follows.
    """

    @property
    def ranges(self) -> Sequence[LoopRange]:
        """The lower bound, upper bound and positive step of each counter, outermost first.

        To define it is to promise that the op does nothing else. Ask `is_counted` first.
        """
        raise NotImplementedError

    @property
    def carried_inits(self) -> Sequence[Value]:
        """The first values of the block's trailing arguments: the last group of operands."""
        return ()

    @property
    def is_unsigned(self) -> bool:
        """Whether the bounds and steps are read without a sign."""
        return False

    @property
    def body(self) -> Block:
        return self.regions[0].entry

    @property
    def induction_vars(self) -> Sequence[BlockArgument]:
        return self.body.arguments[: len(self.body.arguments) - len(self.carried_inits)]

    @property
    def induction_var(self) -> BlockArgument:
        """That of a loop with only one."""
        return self.body.arguments[0]

    @property
    def iter_args(self) -> Sequence[BlockArgument]:
        return self.body.arguments[len(self.body.arguments) - len(self.carried_inits) :]

    @property
    def constant_trip_count(self) -> int | None:
        """How often the block runs, if that is known."""
        if not is_counted(self):
            return None
        counts = [trip_count(*range_, self.is_unsigned) for range_ in self.ranges]
        return None if None in counts else math.prod(count or 0 for count in counts)

    def flows(self) -> Iterator[Flow]:
        if self.carried_inits:
            for sources in (self.carried_inits, self.body.terminator.operands):
                yield from zip(sources, self.iter_args, strict=False)
                yield from zip(sources, self.results, strict=False)

    def verify(self) -> None:
        if not is_plugin_loop(self):
            return  # the others check more, and in their own words
        ranges, inits, types = self.ranges, self.carried_inits, self.result_types
        if inits and tuple(inits) != self.schema.operands[-1].values(self):
            raise self.error("must take its loop-carried values as its last group of operands")
        check_types(self, "loop-carried values", inits, "results", types)
        if len(self.induction_vars) != len(ranges):
            raise self.error(f"needs an induction variable for each of its {len(ranges)} ranges")
        for counter, range_ in zip(self.induction_vars, ranges, strict=True):
            bounds = [v for bound in range_ for v in Bound.of(bound).operands]
            check_types(self, "bounds", bounds, "counter", [counter.type] * len(bounds))
        check_types(self, "block arguments", self.iter_args, "results", types)
        check_types(self, "yielded values", self.body.terminator.operands, "results", types)


class ParallelLike(LoopLike):
    """Its iterations may run in any order, or at once."""

    @property
    def combiners(self) -> Sequence[type[Operation] | None]:
        """For each result, the binary op by which it is reduced, if that is all there is to it."""
        return [None] * len(self.results)


def is_counted(op: Operation | None) -> TypeGuard[LoopLike]:
    """Whether `op` is a loop that tells its ranges."""
    if not isinstance(op, LoopLike):
        return False
    ranges = getattr(type(op), "ranges", None)  # a plug-in may have a field of that name
    return isinstance(ranges, property) and ranges is not vars(LoopLike)["ranges"]


def is_plugin_loop(op: Operation) -> bool:
    """Whether `op` is a loop of a plug-in that tells its ranges."""
    return is_counted(op) and op.dialect not in BUILTIN_DIALECTS


def is_sequential(op: Operation | None) -> TypeGuard[LoopLike]:
    """Whether `op` is a loop that steps one counter through a known range, in order."""
    return is_counted(op) and not isinstance(op, ParallelLike) and len(op.induction_vars) == 1


def counting_loop(value: Value) -> LoopLike | None:
    """The loop with known ranges of which `value` is an induction variable."""
    loop = value.block.parent_op if value.defining_op is None else None
    return loop if is_counted(loop) and value in loop.induction_vars else None

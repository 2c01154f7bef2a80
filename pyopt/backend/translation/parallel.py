"""Parallel loops of any dialect, as a nest of ranges with reductions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pyopt.backend.llvm.code import Parts, Range
from pyopt.backend.llvm.values import Val
from pyopt.backend.translation.loops import loop_hints
from pyopt.backend.translation.translator import Translator
from pyopt.ir import LoopLike


class ParallelLoop(NamedTuple):
    """The loop's results are `inits` combined with what the terminator of each trip takes."""

    op: LoopLike
    ranges: Sequence[Range]
    inits: Parts
    combine: Callable[[Translator, Parts, Parts], Parts]
    identities: Parts | None  # of `combine`, where they are known

    def run_serially(self, t: Translator) -> Parts:
        def nest(positions: list[Val], totals: Parts) -> Parts:
            if len(positions) == len(self.ranges):
                with t.stack_scope():
                    return self.combine(t, totals, t.inline(self.op.body, positions))
            return t.loop(
                self.ranges[len(positions)],
                totals,
                lambda position, carried: nest([*positions, position], carried),
                lambda: loop_hints(t),
            )

        return nest([], self.inits)

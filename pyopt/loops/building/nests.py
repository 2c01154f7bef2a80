"""The nests of a module as its author sees them: their dependences and their schedules."""

from __future__ import annotations

from collections.abc import Iterable

from pyopt.ir import Operation, StringAttr
from pyopt.ir.declarations.loops import PINNED
from pyopt.loops.analysis.dependences import Dependence, dependences
from pyopt.loops.ir import Loop
from pyopt.loops.reading.reader import Nest
from pyopt.loops.regions import find_nests
from pyopt.loops.schedule import Schedule, Step
from pyopt.loops.scheduler import plans_of
from pyopt.loops.transforms.normalization import normalize
from pyopt.lowering.complex import split_if_complex
from pyopt.passes import CompileOptions


class LoopNest:
    """An outermost loop with all that is in it. `str` gives its Loop IR."""

    def __init__(self, nest: Nest, position: int) -> None:
        self._nest = nest
        self._position = position
        self._root = normalize(nest.root)
        loop = self._root.body[position]
        assert isinstance(loop, Loop)
        self.loop = loop

    def __repr__(self) -> str:
        return repr(self.loop)

    @property
    def dependences(self) -> tuple[Dependence, ...]:
        return dependences(self.loop)

    def schedule(self, threads: int = 1) -> Schedule:
        """The pinned schedule, or else the one that the cost model picks here for it alone."""
        options = CompileOptions(opt_level=3, threads=threads)
        return Schedule(plans_of(self._nest, options)[self._position].steps)

    def pin(self, schedule: str | Iterable[Step]) -> None:
        """Makes -O3 use `schedule`. An illegal one raises ScheduleError, and changes nothing."""
        steps = Schedule.parse(schedule) if isinstance(schedule, str) else Schedule(schedule)
        steps.apply(self.loop, (self._root,))
        self._nest.origins[self.loop.index].attributes[PINNED] = StringAttr(str(steps))


def loop_nests(module: Operation) -> list[LoopNest]:
    """The nests that can be scheduled, in the order of the text.

    Loops over complex numbers are first rewritten, in `module`, as loops over their parts.
    """
    split_if_complex(module, CompileOptions())
    return [
        LoopNest(nest, position)
        for _, nest in find_nests(module)
        for position, node in enumerate(normalize(nest.root).body)
        if isinstance(node, Loop)
    ]

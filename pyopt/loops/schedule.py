"""A schedule is a list of steps, as data that can be printed, edited and applied."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from typing import NamedTuple

from pyopt.ir import did_you_mean
from pyopt.loops.analysis.legality import check_execution
from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.loops.ir import Loop, Node, Path, loops_of, walk
from pyopt.loops.transforms.distribution import distribute
from pyopt.loops.transforms.fusion import fuse, merge
from pyopt.loops.transforms.gathering import gather
from pyopt.loops.transforms.marking import prefetch, stage, thread, unroll, vectorize
from pyopt.loops.transforms.neighbours import join
from pyopt.loops.transforms.order import reorder, reverse, skew
from pyopt.loops.transforms.packing import pack
from pyopt.loops.transforms.promotion import promote
from pyopt.loops.transforms.recurrences import carry, isolate
from pyopt.loops.transforms.tiling import split, tile

_MARKS = (vectorize, unroll, thread, prefetch, stage, carry)
_TRANSFORMS = (
    join,
    distribute,
    isolate,
    fuse,
    merge,
    gather,
    reorder,
    reverse,
    skew,
    tile,
    split,
    pack,
    promote,
)
ACTIONS: dict[str, Callable[..., Node]] = {step.__name__: step for step in (*_TRANSFORMS, *_MARKS)}
_STEP = re.compile(r"(?:([\w.]+)\s*:\s*)?(\w+)\s*\(([^()]*)\)")


class Step(NamedTuple):
    """`statement: action(arguments)`. The first argument names a loop around the statement.

    Without a statement, the step is about the deepest one inside a loop of that name.
    """

    action: str
    arguments: tuple[str | int, ...]
    statement: str | None = None

    def __str__(self) -> str:
        call = f"{self.action}({', '.join(map(str, self.arguments))})"
        return f"{self.statement}: {call}" if self.statement else call

    def apply(self, node: Node, outer: Path = ()) -> Node:
        """The nest after this step. Marks are left for `check_execution` to judge."""
        try:
            return self._apply(node, outer)
        except ScheduleError as error:
            raise ScheduleError(f"cannot {self._replace(statement=None)}: {error}") from None

    def _apply(self, node: Node, outer: Path) -> Node:
        if (action := ACTIONS.get(self.action)) is None:
            raise ScheduleError(f"there is no such step{did_you_mean(self.action, ACTIONS)}")
        names = self.arguments if action is reorder else self.arguments[:1]
        path = self._path_to(node, names)
        loop = path[-1]
        assert isinstance(loop, Loop)
        marked = (*loops_of((*outer, *path)), *loop.inner_loops)
        if action not in _MARKS and any(o.block_size > 1 or o.is_threaded for o in marked):
            raise ScheduleError("vectorize, unroll and thread come after a nest's other steps")
        arguments = self.arguments if action is reorder else self.arguments[1:]
        _check_arguments(action, arguments)
        new = action(loop, (*outer, *path[:-1]), *arguments)
        for parent, old in zip(reversed(path[:-1]), reversed(path[1:]), strict=True):
            new = parent.with_body(new if child is old else child for child in parent.body)
        return new

    def _path_to(self, node: Node, names: tuple[str | int, ...]) -> Path:
        """The way down to the outermost of the named loops."""
        found = [path for s, path in walk(node) if self.statement in (None, s.name)]
        for path in sorted(found, key=len, reverse=True):
            named = [o for o in loops_of(path) if o.index.name in names]
            if names and len(named) == len(names):
                return path[: path.index(named[0]) + 1]
        where = f" around {self.statement}" if self.statement else ""
        raise ScheduleError(f"there is no such loop{where}")


def _check_arguments(action: Callable[..., Node], arguments: tuple[str | int, ...]) -> None:
    if action is reorder:
        return
    parameters = list(inspect.signature(action).parameters.values())[2:]
    required = sum(parameter.default is parameter.empty for parameter in parameters)
    pairs = zip(parameters, arguments, strict=False)
    if not required <= len(arguments) <= len(parameters) or any(
        isinstance(argument, int) != (parameter.annotation == "int")
        for parameter, argument in pairs
    ):
        raise ScheduleError(f"expected ({', '.join(['loop', *(p.name for p in parameters)])})")


class Schedule(tuple[Step, ...]):
    @staticmethod
    def parse(text: str) -> Schedule:
        """Reads steps that are separated by semicolons or line ends."""
        steps = []
        for part in filter(None, map(str.strip, re.split("[;\n]", text))):
            if (match := _STEP.fullmatch(part)) is None:
                raise ScheduleError(f"expected a step such as 'tile(i, 32)', not '{part}'")
            words = [word.strip() for word in match[3].split(",") if word.strip()]
            arguments = tuple(int(w) if re.fullmatch("[0-9]{1,9}", w) else w for w in words)
            steps.append(Step(match[2], arguments, match[1]))
        return Schedule(steps)

    def __str__(self) -> str:
        return "; ".join(map(str, self))

    def apply(self, node: Node, outer: Path = ()) -> Node:
        """The scheduled nest. An illegal schedule raises ScheduleError, naming the dependence."""
        for step in self:
            node = step.apply(node, outer)
        if any(step.action in ("vectorize", "unroll", "thread") for step in self):
            try:
                check_execution(node, outer)
            except ScheduleError as error:
                marks = (step for step in self if ACTIONS[step.action] in _MARKS)
                spelled = ", ".join(str(step._replace(statement=None)) for step in marks)
                raise ScheduleError(f"cannot {spelled}: {error}") from None
        return node

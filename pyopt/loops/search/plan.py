"""A schedule in the making, with the nest that it gives."""

from __future__ import annotations

from typing import NamedTuple

from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.loops.ir import Loop, Node, Path, Statement, loops_of, walk
from pyopt.loops.schedule import Step


class Budget:
    """Bounds the search by a count of its steps, so that no result depends on the clock."""

    def __init__(self, units: int) -> None:
        self.units = units  # one is about the weighing of one choice for one block

    def spend(self, units: int) -> bool:
        self.units -= units
        return self.units > 0


class Forgone(NamedTuple):
    """A choice that would have been faster than the one made."""

    choice: str
    reason: str


class Plan(NamedTuple):
    node: Node
    outer: Path
    steps: tuple[Step, ...] = ()
    refusals: tuple[Forgone, ...] = ()

    def then(self, about: Statement, action: str, *arguments: object) -> Plan:
        """The plan with one more step, for the loops around the statement of that name."""
        words = tuple(a if isinstance(a, int) else str(a) for a in arguments)
        step = Step(action, words, about.name)
        return self._replace(node=step.apply(self.node, self.outer), steps=(*self.steps, step))

    def loops_around(self, about: Statement) -> tuple[Loop, ...]:
        for statement, path in walk(self.node):
            if statement.name == about.name:
                return loops_of(path)
        raise ScheduleError(f"{about.name} turns out never to run")

    def followed_by(self, later: Plan) -> Plan:
        """This plan and then `later`, which starts from this one's nest."""
        steps, refusals = (*self.steps, *later.steps), (*self.refusals, *later.refusals)
        return Plan(later.node, self.outer, steps, refusals)


def deepest(node: Node) -> Statement:
    return max(walk(node), key=lambda found: len(loops_of(found[1])))[0]

"""Checks the cost model against the clock, on the kernels of the benchmark.

For each of a kernel's hottest inner loops, it has the search do without its choice, then without
the next one too, and so on. It checks and times each program, and prints Markdown.
"""

from __future__ import annotations

import argparse
import ctypes
import tempfile
import time
from collections.abc import Collection, Hashable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
from suite.callers import InPlace, native
from suite.problems import Kernel, kernel_names

import pyopt
from pyopt.backend.emission import emit
from pyopt.driver.pipelines import run_standard_pipeline
from pyopt.driver.steps import prepare
from pyopt.ir import Operation
from pyopt.loops.ir import Node
from pyopt.loops.modeling.cost import CostModel
from pyopt.loops.modeling.groups import StatementGroup, groups_of
from pyopt.loops.modeling.levels import Level
from pyopt.loops.regions import around_contractions, find_runs, read_run, replace_nest
from pyopt.loops.scheduler import plan_nest
from pyopt.passes import CompileOptions
from pyopt.passes.pipeline import PassInvocation
from pyopt.target.machines import Target

_PENALTY = 1000
_ROUNDS = 15  # in each, every program is called once, so that all see the same noise
_LEAST_SHARE = 0.03  # of the predicted time, for a loop to be tried
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


class Spot(NamedTuple):
    """A statement, which stands for the inner loop around it."""

    nest: int
    statement: str


class Choice(NamedTuple):
    innermost: str
    marks: frozenset[tuple[str, int, int]]  # a loop, its lanes and its copies

    @staticmethod
    def of(levels: Sequence[Level]) -> Choice:
        marks = (
            (level.index.name, level.lanes, level.unroll) for level in levels if level.size > 1
        )
        return Choice(levels[-1].index.name, frozenset(marks))

    def __str__(self) -> str:
        parts = (
            f"{name}{f' in {lanes} lanes' * (lanes > 1)}{f' x{copies}' * (copies > 1)}"
            for name, lanes, copies in sorted(self.marks)
        )
        return ", ".join([f"{self.innermost} innermost", *parts])


class BanningModel(CostModel):
    """Finds some choices for one statement very slow."""

    def __init__(
        self, statement: str | None, banned: Collection[Hashable], target: Target, nest: Node
    ) -> None:
        self._statement, self._banned = None, banned  # the unscheduled nest has its true cost
        super().__init__(target, nest)
        self._statement = statement

    def of_block(
        self, group: StatementGroup, levels: Sequence[Level], *args: Any, **kwargs: Any
    ) -> float:
        is_meant = any(statement.name == self._statement for statement in group.statements)
        is_banned = is_meant and Choice.of(levels) in self._banned
        return super().of_block(group, levels, *args, **kwargs) * (_PENALTY if is_banned else 1)


class Program:
    """A kernel compiled without the `banned` choices at `spot`."""

    def __init__(self, kernel: Kernel, spot: Spot | None, banned: Collection[Choice]) -> None:
        self.spot, self._banned = spot, banned
        self.choices: dict[Spot, Choice] = {}
        self.cycles: dict[Spot, float] = {}  # of the inner loops, each under its busiest statement
        self.predicted = 0.0
        self._entry = f"{kernel.name}_grad" if kernel.wrt else kernel.name
        options = CompileOptions(opt_level=3, fast_math=True)
        module = pyopt.parse(kernel.mlir).op
        prepare(module, options)
        run_standard_pipeline(module, options, native=True, run=self._run)
        self.library = emit(module, "shared", options)

    def _run(self, step: PassInvocation, root: Operation, options: CompileOptions) -> None:
        if step.pass_.name != "schedule-loops":
            step.run(root, options)
            return
        # The function that a gradient kernel differentiates is not timed.
        timed = (op for op in root.walk() if op.name == "func.func" and self._is_timed(op))
        runs = (run for f in timed for run in find_runs(f, read_run, around_contractions))
        for number, (ops, nest) in enumerate(runs):
            statement = self.spot.statement if self.spot and self.spot.nest == number else None
            planned = plan_nest(
                nest, options, model_of=partial(BanningModel, statement, self._banned)
            )
            self._record(number, planned.scheduled, CostModel(planned.model.target, planned.root))
            if any(plan.steps for plan in planned.plans.values()):
                replace_nest(ops, nest, planned.scheduled)

    def _is_timed(self, function: Any) -> bool:
        return f"{function.sym_name}_grad" != self._entry

    def _record(self, nest: int, scheduled: Node, model: CostModel) -> None:
        self.predicted += model.cycles(scheduled)
        for group in groups_of(scheduled, ()):
            levels = model.levels(group.loops)
            self.choices |= {Spot(nest, s.name): Choice.of(levels) for s in group.statements}
            busiest = max(group.statements, key=lambda statement: len(statement.reads))
            self.cycles[Spot(nest, busiest.name)] = model.of_block(group, levels)


def programs_for(kernel: Kernel, spots: int, ranks: int) -> Iterator[Program]:
    """The chosen one, and then the others."""
    yield (chosen := Program(kernel, None, ()))
    for spot in sorted(chosen.cycles, key=chosen.cycles.__getitem__, reverse=True)[:spots]:
        banned = [chosen.choices[spot]]
        while len(banned) <= ranks and chosen.cycles[spot] >= _LEAST_SHARE * chosen.predicted:
            program = Program(kernel, spot, tuple(banned))
            if (choice := program.choices.get(spot)) is None or choice in banned:
                break
            banned.append(choice)
            yield program


def best_seconds(callers: Sequence[InPlace]) -> list[float]:
    best = [np.inf] * len(callers)
    for _ in range(_ROUNDS):
        for number, caller in enumerate(callers):
            caller.reset()
            start = time.thread_time()
            caller.run()
            best[number] = min(best[number], time.thread_time() - start)
    for mistake in filter(None, (caller.mistake() for caller in callers)):
        raise SystemExit(mistake)
    return best


def report(kernel: Kernel, spots: int, ranks: int, folder: Path) -> float:
    """Prints a row for each program, and gives the time of the chosen one over the best."""
    problem = kernel.problems("bench", np.random.default_rng(0))[-1]
    programs, callers = list(programs_for(kernel, spots, ranks)), []
    for number, program in enumerate(programs):
        (path := folder / f"{kernel.name}{number}.so").write_bytes(program.library)
        callers.append(native(str(path), problem, aligned=True))
    chosen, seconds = programs[0], best_seconds(callers)
    print(f"| {kernel.name} | | | | | {1e3 * seconds[0]:.2f} ms |")
    for program, taken in zip(programs, seconds, strict=True):
        if spot := program.spot:
            cells = [
                f"{spot.statement} of nest {spot.nest}",
                chosen.choices[spot],
                program.choices[spot],
            ]
            ratios = program.predicted / chosen.predicted, taken / seconds[0]
            print(
                f"| | {' | '.join(map(str, cells))} | {ratios[0]:.2f}x | {ratios[1]:.2f}x |",
                flush=True,
            )
    return seconds[0] / min(seconds)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", help="only the kernels whose name contains one of these"
    )
    parser.add_argument("--loops", type=int, default=3, help="to try in each kernel (default: 3)")
    parser.add_argument("--ranks", type=int, default=4, help="other choices for each (default: 4)")
    args = parser.parse_args(arguments)
    names = [name for name in kernel_names() if any(part in name for part in args.names or [""])]
    if not names:
        parser.error("no kernel matches")
    print("| Kernel | Loop | Chosen | Instead | Predicted time | Measured time |")
    print("|---|---|---|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        gaps = {name: report(Kernel(name), args.loops, args.ranks, Path(folder)) for name in names}
    worst = max(gaps, key=gaps.__getitem__)
    print(f"\nThe chosen schedules take {geometric_mean(gaps.values()):.2f}x the time of the best")
    print(f"(geometric mean), and {gaps[worst]:.2f}x on {worst}.")


if __name__ == "__main__":
    # glibc keeps freed memory, so that a tape costs its traffic and not fresh page faults.
    ctypes.CDLL(None).mallopt(_M_MMAP_MAX, 0)
    ctypes.CDLL(None).mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
    main()

"""Random nests give the same bits as at -O0, under the chosen schedule and under random ones."""

from contextlib import suppress
from random import Random

import numpy as np
import pytest
from generators.loop_nests import EXTENT, LARGEST_SIZE, random_nest

import pyopt
from pyopt.loops.analysis.legality import check_execution
from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.loops.ir import band_of, loops_of, walk
from pyopt.loops.search.plan import Plan
from pyopt.loops.search.planner import Planner

DTYPES = {"f32": np.float32, "f64": np.float64, "i32": np.int32, "i64": np.int64}
SIZES = [(LARGEST_SIZE, 29), (0, 5), (9, 0), (1, 1), (16, 33)]


def outcome(function, element, sizes, shares_memory):
    rng = np.random.default_rng(0)
    shapes = [(EXTENT, EXTENT)] * 3 + [(EXTENT,)] * 2
    scale = 1 if element[0] == "f" else 1000
    arrays = [(scale * rng.uniform(-1, 1, shape)).astype(DTYPES[element]) for shape in shapes]
    if shares_memory:
        arrays[1], arrays[4] = arrays[0], arrays[2][3]
    result = np.array(function(*arrays, *sizes), DTYPES[element])
    # Which NaN comes out is left open.
    return [np.where(a != a, 7, a).tobytes() for a in (result, *arrays)]


def assert_same_results(seed, threads=1):
    element = Random(seed).choice(["f32", "f64", "i32", "i32", "i64"])
    text = random_nest(Random(seed), element=element)
    plain = pyopt.compile(text, opt_level=0).nest
    scheduled = pyopt.compile(text, "schedule-loops", opt_level=0, threads=threads).nest
    for sizes in SIZES:
        for shares in [False, True][: 1 if "noalias" in text else 2]:
            expected = outcome(plain, element, sizes, shares)
            assert outcome(scheduled, element, sizes, shares) == expected, (sizes, shares)


def random_call(rng, node, may_mark):
    statement, path = rng.choice(list(walk(node)))
    loops = loops_of(path)
    loop = rng.choice(loops)
    band = [header.index for header in band_of(loop)]
    name = loop.index
    read = rng.choice([statement.target, *statement.reads])
    calls = [
        ("reorder", *rng.sample(band, len(band))),
        ("reorder", *band[::-1]),
        ("reverse", name),
        ("tile", name, rng.choice([3, 8, 16])),
        ("split", name),
        ("gather", name),
        ("fuse", name, rng.choice([1, 4, 16])),
        ("merge", name),
        ("skew", name, rng.choice([1, 2])),
        ("distribute", name, "rows"),
        ("distribute", name, "columns"),
        ("pack", name, read.array, rng.choice(loops).index),
        ("promote", name),
        ("isolate", name),
    ]
    marks = [
        ("vectorize", name, rng.choice([2, 4, 8])),
        ("unroll", name, rng.choice([2, 3])),
        ("thread", name),
        ("carry", name),
        ("prefetch", name, read.array),
        ("stage", name, read.array),
    ]
    return statement, *rng.choice(marks if may_mark else calls)


def plan_at_random(rng):
    def plan(self, node, outer):
        plan = Plan(node, outer)
        for number in range(rng.randint(0, 10), 15):
            if all(loops_of(path) for _, path in walk(plan.node)) and plan.node.statements:
                with suppress(ScheduleError):
                    longer = plan.then(*random_call(rng, plan.node, may_mark=number >= 10))
                    check_execution(longer.node, outer)
                    plan = longer
        return plan

    return plan


@pytest.mark.parametrize("seed", range(16))
def test_the_chosen_schedule_keeps_every_bit(seed):
    assert_same_results(seed)


@pytest.mark.parametrize("seed", range(100, 124))
def test_any_schedule_that_is_accepted_keeps_every_bit(seed, monkeypatch):
    monkeypatch.setattr(Planner, "plan", plan_at_random(Random(seed)))
    monkeypatch.setattr("pyopt.loops.scheduler.with_threads", lambda plan, *_: plan)
    monkeypatch.setattr("pyopt.loops.codegen.threads.WORK_FOR_A_THREAD", 100)
    monkeypatch.setattr("pyopt.loops.codegen.staging.LEAST_ROWS", 3)
    assert_same_results(seed, threads=1 + seed % 3)

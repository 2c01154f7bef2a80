"""Chooses the strips of columns to stage."""

from __future__ import annotations

from pyopt.loops.codegen.staging import LEAST_READINGS, LEAST_ROWS
from pyopt.loops.ir import loops_of, walk
from pyopt.loops.search.plan import Plan


def with_staged_strips(plan: Plan) -> Plan:
    """Those that a product reads anew for each panel, as of `a` in `transpose(a) * b`."""
    for statement, path in walk(plan.node):
        if len(loops := loops_of(path)) < 4:
            continue
        jam, panels, vector, down = loops[-4:]
        if not (jam.lanes == 1 < jam.unroll and panels.index.kind == "tile" and vector.lanes > 1):
            continue
        if panels.most_trips < LEAST_READINGS or down.most_trips < LEAST_ROWS:
            continue
        for read in statement.reads:
            is_strip = read.stride(jam.index) == 1 and read.stride(down.index) is None
            if is_strip and vector.index not in read.variables:
                plan = plan.then(statement, "stage", panels.index, read.array)
    return plan

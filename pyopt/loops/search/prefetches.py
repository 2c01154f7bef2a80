"""Chooses the arrays to prefetch."""

from __future__ import annotations

from pyopt.loops.ir import Loop, Statement, loops_of, walk
from pyopt.loops.search.plan import Plan


def with_prefetches(plan: Plan) -> Plan:
    """Those that a loop streams from memory, such as a tape, beside work on arrays in cache.

    The processor does not fetch them far enough ahead to keep memory busy during the other work.
    """
    chosen: dict[tuple[Loop, str], Statement] = {}
    for statement, path in walk(plan.node):
        loops = loops_of(path)
        if len(loops) < 2 or loops[-1].lanes == 1 or _is_jammed(loops):
            continue
        indices = [loop.index for loop in loops if loop.index.kind != "tile"]
        reuses = any(
            s.target.array.shape and indices[0] not in s.target.variables
            for s in loops[-1].statements
        )
        for access in (*statement.reads, statement.target) if reuses else ():
            is_stream = access.variables.issuperset(indices) and len(access.indices) >= len(indices)
            if (
                is_stream
                and access.array not in loops[0].all_locals
                and access.stride(loops[-1].index) == 1
            ):
                chosen.setdefault((loops[-1], access.array.name), statement)
    for (loop, name), statement in chosen.items():
        plan = plan.then(statement, "prefetch", loop.index, name)
    return plan


def _is_jammed(loops: tuple[Loop, ...]) -> bool:
    """Several rows at once are several streams, which keep memory busy by themselves."""
    return any(loop.block_size > 1 for loop in loops[:-1])

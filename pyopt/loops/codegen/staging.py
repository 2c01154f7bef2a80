"""Copies the columns that a loop reads in each of its iterations, where its sizes make that pay.

A few columns take a cache line from every row, and rows a power of two apart evict one another.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from pyopt.analysis.index import Index, minimum
from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.loops.ir import Guard, Loop, Node, Path, Statement, loops_of, scope, walk
from pyopt.loops.transforms.packing import pack

LEAST_READINGS = 4
LEAST_ROWS = 256


def expand_staging(node: Node, outer: Path = ()) -> Node:
    """For a nest that still has its marks, so that each copy of a jammed loop gets a column.

    for j.t: for k: ... a[k, i]  ->  if both are long: for k: p[k] = a[k, i]
                                                       for j.t: for k: ... p[k]
                                     otherwise:        for j.t: for k: ... a[k, i]
    """
    if isinstance(node, Statement):
        return node
    if isinstance(node, Loop) and node.staged:
        with suppress(ScheduleError):
            return _in_two_versions(replace(node, staged=None), outer, node.staged)
    return node.with_body(expand_staging(child, (*outer, node)) for child in node.body)


def _in_two_versions(loop: Loop, outer: Path, name: str) -> Node:
    in_lockstep = [other for other in (*loops_of(outer), loop) if other.block_size > 1]
    if any(o.lanes > 1 for o in in_lockstep) or any(o.is_threaded for o in loop.inner_loops):
        raise ScheduleError("it runs in vectors, or its iterations start threads")
    if any(array.name == name for other in in_lockstep for array in other.written):
        raise ScheduleError("the copy would pass the stores of earlier iterations")
    paths = (path for s, path in walk(loop) if any(r.array.name == name for r in s.reads))
    down = loops_of(max(paths, key=len, default=(loop,)))[-1]
    surplus = minimum(_trips(loop) - LEAST_READINGS, _trips(down) - LEAST_ROWS)
    if not surplus.variables.isdisjoint(o.index for o in (*in_lockstep, loop, *loop.inner_loops)):
        raise ScheduleError("the columns differ in length")
    copied = pack(loop, outer, name, down.index.name)
    if surplus.static is not None:
        return copied if surplus.static >= 0 else loop
    in_place = Guard((-surplus - 1,)).with_body([loop.duplicate()])
    return scope([Guard((surplus,)).with_body([copied]), in_place])


def _trips(loop: Loop) -> Index:
    return loop.upper - loop.lower

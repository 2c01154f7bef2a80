"""Copies what a nest reads into a buffer in the order of reading."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.loops.analysis.dependences import dependences
from pyopt.loops.analysis.ranges import (
    ScheduleError,
    eliminate,
    essential,
    extent_of,
    origin_of,
    scan,
)
from pyopt.loops.ir import (
    Access,
    Array,
    Guard,
    Loop,
    Node,
    Path,
    Rewrite,
    Statement,
    constraints_of,
    loops_of,
    scope,
    stack,
    walk,
    with_statements,
)


def pack(loop: Loop, outer: Path, array: str, fastest: str) -> Node:
    """Copies, before `loop`, the part of `array` that it reads along the loop `fastest`.

    for j.t:                       for j.t: for k: for j: p[j.t, k, j - 12 * j.t] = b[j, k]
      for j: for k: ... b[j, k] -> for j.t: for j: for k: ... p[j.t, k, j - 12 * j.t]
    """
    for statement, path in sorted(walk(loop), key=lambda found: -len(found[1])):
        index = next((o.index for o in loops_of(path) if o.index.name == fastest), None)
        reads = [r for r in statement.reads if r.array.name == array and index in r.variables]
        reads = [read for read in reads if read is not statement.target]
        if reads:
            break
    else:
        raise ScheduleError(f"loop {loop.index} reads no {array} along {fastest}")
    copies: list[Node] = []
    packed: dict[Access, Access] = {}
    for read in reads:
        _check_unchanged(read, statement, loop, outer, path)
        copy, packed[read] = _copy_of(read, statement, fastest, outer, loops_of(path), len(copies))
        copies.append(copy)
    reading = with_statements(loop, {statement: statement.rewritten(Rewrite(expressions=packed))})
    return scope([*copies, reading], [access.array for access in packed.values()])


def _check_unchanged(read: Access, user: Statement, loop: Loop, outer: Path, path: Path) -> None:
    if None in read.indices or len(loops_of(path)) != len(path) or read.array in loop.all_locals:
        raise ScheduleError(f"{read} is indirect, conditional or local to the loop")
    for dependence in dependences(loop, constraints_of(outer)):
        if dependence.sink.access is read and dependence.sink.statement is user:
            raise ScheduleError(f"it would break {dependence}")


def _copy_of(
    read: Access, user: Statement, fastest: str, outer: Path, loops: Sequence[Loop], number: int
) -> tuple[Node, Access]:
    needed = set(read.variables)
    for loop in reversed(loops):
        if loop.index in needed:
            needed.update(v for v in loop.lower.variables if v.kind == "tile")
    kept = sorted((o for o in loops if o.index in needed), key=lambda o: o.index.name == fastest)
    constraints = list(constraints_of(tuple(loops)))
    for loop in reversed(loops):
        if loop.index not in needed:
            constraints = eliminate(constraints, loop.index, exactly=True)
    known = constraints_of(outer)
    headers, conditions = scan([Loop(o.index, (), (), loc=o.loc) for o in kept], constraints, known)
    subscripts, sizes = [], []
    for depth, header in enumerate(headers):
        origin = origin_of(header, headers[:depth])
        subscripts.append(-origin + header.index)
        sizes.append(extent_of(header, origin, [*loops_of(outer), *headers[:depth]], depth == 0))
    name = f"{read.array}.packed{number or ''}"
    element = Array(name, read.type, tuple(sizes), is_packed=True)[subscripts]
    copy = stack(headers, [Statement(f"{user.name}.{name}", element, read, user.loc)])
    return Guard(tuple(essential(conditions, known))).with_body([copy]), element

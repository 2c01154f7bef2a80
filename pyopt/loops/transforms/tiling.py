"""Steps that cut the range of a loop into parts, which keep their order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from pyopt.analysis.index import ZERO, Index, Variable
from pyopt.loops.analysis.ranges import ScheduleError, essential
from pyopt.loops.ir import Guard, Loop, Node, Path, Statement, constraints_of, loops_of, scope


def tile_name(loop: Loop, outer: Path) -> str:
    """The name that `tile` gives to the loop over tiles."""
    taken = {other.index.name for other in (*loops_of(outer), *loop.inner_loops)}
    name = f"{loop.index}.t"
    while name in taken:
        name += "t"
    return name


def tile(loop: Loop, outer: Path, size: int) -> Loop:
    """Adds a loop over tiles of `size` iterations, which `reorder` can then move outwards.

    for i in [0, n):  ->  for i.t in [0, ceil(n / 32)):
                            for i in [32 * i.t, min(32 * i.t + 32, n)):
    """
    if size < 1:
        raise ScheduleError("a tile holds at least one iteration")
    tiles = Variable(tile_name(loop, outer), "tile")
    steady = [end for end in loop.lowers if all(v.kind != "index" for v in end.variables)]
    origin = steady[0] if steady else ZERO
    start = origin + Index.of(tiles) * size
    around = Loop(tiles, (), (), loc=loop.loc).between(
        [(lower - origin) // size for lower in loop.lowers],
        [(upper - origin).ceildiv(size) for upper in loop.uppers],
    )
    others = [lower for lower in loop.lowers if lower != origin]
    return around.with_body([loop.between([start, *others], [start + size, *loop.uppers])])


def tile_range(loop: Loop) -> tuple[Index, int] | None:
    """Where the tile that `loop` runs over starts, and its size, if it runs over one."""
    for lower in loop.lowers:
        sizes = [(upper - lower).static for upper in loop.uppers]
        if any(v.kind == "tile" for v in lower.variables) and any(sizes):
            return lower, min(size for size in sizes if size)
    return None


def split(loop: Loop, outer: Path) -> Node:
    """Cuts each loop whose range moves with a tiled `loop` at the edge of the tile.

    The part beyond the edge is rectangular, and `distribute` can often give it a nest of its own.

    for k in [k0, k0 + 32):         for k in [k0, k0 + 32):
      for i in [k + 1, n): S   ->     for i in [k + 1, min(k0 + 32, n)): Sa
                                      for i in [k0 + 32, n): Sb
    """
    if (extent := tile_range(loop)) is None:
        raise ScheduleError(f"loop {loop.index} does not run over a tile")
    first, last = ({loop.index: end} for end in (extent[0], extent[0] + (extent[1] - 1)))

    def visit(node: Node, path: Path) -> Node:
        if isinstance(node, Statement):
            return node
        parts: Sequence[Loop | Guard] = [node]
        if isinstance(node, Loop):
            low, high = node.lower.trend(loop.index), node.upper.trend(loop.index)
            if low and high == 0:
                parts = _cut(node, path, node.lower.substitute(last if low > 0 else first))
            elif high and low == 0:
                parts = _cut(node, path, node.upper.substitute(first if high > 0 else last))
        return scope(p.with_body(visit(child, (*path, p)) for child in p.body) for p in parts)

    return loop.with_body(visit(node, (*outer, loop)) for node in loop.body)


def _cut(loop: Loop, outer: Path, edge: Index) -> list[Loop]:
    before = loop.duplicate("a").between(loop.lowers, [edge, *loop.uppers])
    after = loop.duplicate("b").between([edge, *loop.lowers], loop.uppers)
    return [without_idle_bounds(part, outer) for part in (before, after)]


def without_idle_bounds(loop: Loop, outer: Path) -> Loop:
    """`loop` less the bounds that others make redundant."""
    known = constraints_of(outer)
    lowers = {-lower + loop.index: lower for lower in loop.lowers}
    uppers = {upper - loop.index - 1: upper for upper in loop.uppers}
    kept = [
        tuple(side[c] for c in essential(list(side), known) or list(side)[:1])
        for side in (lowers, uppers)
    ]
    return replace(loop, lowers=kept[0], uppers=kept[1])

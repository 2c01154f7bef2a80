"""Gives groups of statements loops of their own, expanding the values that pass between them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import product, starmap
from math import gcd
from typing import Literal, NamedTuple

from pyopt.analysis.index import ZERO, Index, Variable
from pyopt.loops.analysis.dependences import dependences
from pyopt.loops.analysis.ranges import ScheduleError, extent_of, origin_of
from pyopt.loops.ir import (
    Access,
    Apply,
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
    subexpressions,
    walk,
)

Layout = Literal["rows", "columns"]
_COSTLY = 8  # in additions
_NEAR = 16  # a vector that is stored this close to a later load is not forwarded to it


def distribute(loop: Loop, outer: Path, layout: Layout = "rows") -> Guard:
    """Makes a copy of `loop` for each group of statements that is best scheduled alone.

    A local that passes between groups gets a dimension for each loop around it. That of `loop`
    is its first with the layout `rows`, and its last with `columns`.

    for i:                      for i: t[i] = f(i)
      t = f(i)             ->   for i:
      for j: c[j] += t * a[i]     for j: c[j] += t[i] * a[i]
    """
    if layout not in ("rows", "columns"):
        raise ScheduleError(f"the layout is rows or columns, not {layout}")
    return _distribute(loop, outer, layout, _agree)


def distribute_scalar_code(loop: Loop, outer: Path) -> Guard:
    """As `distribute`, for code without vectors, in which staggered accesses do no harm."""
    return _distribute(loop, outer, "rows", _want_same_loops)


def distribute_around(loop: Loop, outer: Path, apart: Collection[Node]) -> Guard:
    """As `distribute`, but the statements `apart` share a loop only with what they must."""

    def agree(first: _Shape, second: _Shape) -> bool:
        count = (first.statement in apart) + (second.statement in apart)
        return count == 2 or (count == 0 and _agree(first, second))

    return _distribute(loop, outer, "rows", agree)


def _distribute(loop: Loop, outer: Path, layout: Layout, agree: _Agreement) -> Guard:
    pieces = [select(loop, group) for group in _groups(loop, outer, agree)]
    if len(pieces) == 1:
        raise ScheduleError(_why_inseparable(loop, outer))
    expanded = {
        array: _expanded(array, loops_of(outer), loops, layout)
        for array, loops in _declarations(loop, ())
        if sum(array in piece.arrays for piece in pieces) > 1
    }
    rewrite = Rewrite(arrays=expanded)
    nodes = [undeclared(piece, expanded).rewritten(rewrite) for piece in pieces]
    return scope(nodes, [array for array, _, _ in expanded.values()])


def select(node: Node, statements: Collection[Statement]) -> Node:
    """`node` with only the given statements in it."""
    if isinstance(node, Statement):
        return node if node in statements else Guard()
    return node.with_body(select(child, statements) for child in node.body)


def undeclared(node: Node, arrays: Collection[Array]) -> Node:
    if isinstance(node, Statement):
        return node
    kept = [array for array in node.locals if array not in arrays]
    return node.with_body((undeclared(child, arrays) for child in node.body), kept)


def _declarations(node: Node, path: Path) -> Iterator[tuple[Array, tuple[Loop, ...]]]:
    if not isinstance(node, Statement):
        path = (*path, node)
        yield from ((array, loops_of(path)) for array in node.locals)
        for child in node.body:
            yield from _declarations(child, path)


def _expanded(
    array: Array, outer: Sequence[Loop], loops: Sequence[Loop], layout: Layout
) -> tuple[Array, Sequence[Index], Sequence[Index]]:
    subscripts, sizes = [], []
    for depth, loop in enumerate(loops):
        origin = origin_of(loop, loops[:depth])
        is_leading = depth == 0 and layout == "rows"
        subscripts.append(-origin + loop.index)
        sizes.append(extent_of(loop, origin, [*outer, *loops[:depth]], is_tight=is_leading))
    moved = int(layout == "columns")
    shape = (*sizes[moved:], *array.shape, *sizes[:moved])
    return Array(array.name, array.element, shape), subscripts[moved:], subscripts[:moved]


def _why_inseparable(loop: Loop, outer: Path) -> str:
    for dependence in dependences(loop, constraints_of(outer)):
        if not dependence.is_reduction and dependence.source.position > dependence.sink.position:
            return f"it would reverse {dependence}"
    return "its statements are best left together"


class _Shape(NamedTuple):
    """What decides how a statement wants its loops arranged."""

    innermost: Loop
    summed_over: frozenset[Variable]  # the indices that its target does not vary with
    has_reuse: bool
    statement: Statement


def _shape_of(statement: Statement, path: Path) -> _Shape:
    loops = loops_of(path)
    indices = {loop.index for loop in loops if loop.index.kind != "tile"}

    def varying(access: Access) -> set[Variable]:
        depth = next((i + 1 for i, node in enumerate(path) if access.array in node.locals), 0)
        return indices & (access.variables | {loop.index for loop in loops_of(path[:depth])})

    kept = varying(statement.target)
    has_reuse = kept != indices and any(
        kept - varying(read) and varying(read) - kept for read in statement.reads
    )
    return _Shape(loops[-1], frozenset(indices - kept), has_reuse, statement)


def are_staggered(first: Access, second: Access) -> bool:
    """Whether vectors at the two would overlap in part, which stalls a load after a store."""
    offset = first.offset_from(second)
    if not offset or any(offset[:-1]) or not 0 < abs(offset[-1]) < _NEAR:
        return False
    column = first.indices[-1] or ZERO
    fields = gcd(*column.terms.values()) or 1  # those of one record are moved together
    return column.constant // fields != (column.constant - offset[-1]) // fields


_Agreement = Callable[[_Shape, _Shape], bool]  # whether two statements may share a loop


def _agree(first: _Shape, second: _Shape) -> bool:
    return _want_same_loops(first, second) and not any(
        are_staggered(writer.statement.target, read)
        for writer, reader in ((first, second), (second, first))
        for read in reader.statement.reads
    )


def _want_same_loops(first: _Shape, second: _Shape) -> bool:
    if first.innermost is not second.innermost:
        return False
    return first.summed_over == second.summed_over or not (first.has_reuse or second.has_reuse)


def _share_work(first: _Shape, second: _Shape) -> bool:
    """Whether, apart, each would have to compute the same costly function."""
    ours, theirs = (subexpressions([shape.statement.value]) for shape in (first, second))
    shared = set(ours).intersection(theirs)
    return any(isinstance(e, Apply) and e.operator.work.additions >= _COSTLY for e in shared)


def _groups(loop: Loop, outer: Path, agree: _Agreement) -> list[list[Statement]]:
    """The cycles of dependences in a legal order, merged where they want the same schedule."""
    shapes = [_shape_of(statement, path) for statement, path in walk(loop)]
    count = len(shapes)
    ancestors = [1 << position for position in range(count)]
    for dependence in dependences(loop, constraints_of(outer)):
        if not dependence.is_reduction:
            ancestors[dependence.sink.position] |= 1 << dependence.source.position
    for middle, position in product(range(count), repeat=2):
        if ancestors[position] >> middle & 1:
            ancestors[position] |= ancestors[middle]
    cycles: dict[int, list[int]] = {}
    for position in range(count):
        cycles.setdefault(ancestors[position], []).append(position)

    groups: list[list[int]] = []
    # A cycle's ancestors are a superset of theirs, so the masks sort in a topological order.
    for mask, members in sorted(cycles.items()):
        needed = [i for i, group in enumerate(groups) if any(mask >> p & 1 for p in group)]
        for group in groups[max(needed, default=0) :]:
            pairs = [(shapes[a], shapes[b]) for a in group for b in members]
            if all(starmap(agree, pairs)) or any(agree(*p) and _share_work(*p) for p in pairs):
                group += members
                break
        else:
            groups.append(members)
    return [[shapes[position].statement for position in group] for group in groups]

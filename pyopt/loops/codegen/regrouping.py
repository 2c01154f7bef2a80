"""Moves vectors whose lanes lie apart as whole runs of memory, and shuffles those in registers.

It takes several accesses that together cover the runs: the columns of a square, which are then
transposed, or the fields of interleaved records.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from pyopt.analysis.index import ZERO, Index, Variable
from pyopt.loops.codegen.values import lane_of
from pyopt.loops.ir import (
    Access,
    Apply,
    Array,
    Expr,
    Guard,
    Node,
    Rewrite,
    Statement,
    scope,
    subexpressions,
)
from pyopt.loops.ir.expressions import ReduceLanes, Shuffle
from pyopt.loops.ir.nest import Parent

MOST_FIELDS = 4  # of a record


class _Group(NamedTuple):
    members: Sequence[Access]  # each one element further along the row than the last
    runs: Sequence[Access]
    is_square: bool
    records: Sequence[int] = ()  # the one that each lane holds, if they are not in order

    def from_runs(self) -> list[Expr]:
        if self.is_square:
            return _transposed(_side_by_side(self.runs, len(self.members)))
        count, records = len(self.runs), self.records or range(self.runs[0].lanes)
        places = [[count * record + field for record in records] for field in range(count)]
        return [_picked(self.runs, row) for row in places]

    def to_runs(self, values: Sequence[Expr]) -> list[Expr]:
        if self.is_square:
            return _one_by_one(_transposed(values))
        count, lanes = len(self.runs), self.runs[0].lanes
        lane = (self.records or range(lanes)).index
        places = [place % count * lanes + lane(place // count) for place in range(count * lanes)]
        return [_picked(values, places[run * lanes :][:lanes]) for run in range(count)]


def regroup(node: Parent) -> Parent:
    """For a nest in which lane variables make the vectors. Masked code stays as it is."""
    if isinstance(node, Guard) and is_mask(node):
        return node
    body: list[Node] = []
    run: list[Statement] = []
    for child in node.body:
        if isinstance(child, Statement):
            run.append(child)
        else:
            body += (_regrouped(scope(run)), regroup(child))
            run = []
    return node.with_body([*body, _regrouped(scope(run), () if body else node.locals)])


def is_mask(guard: Guard) -> bool:
    is_by_lane = any(lane_of(condition.variables) for condition in guard.conditions)
    return is_by_lane or (guard.predicate is not None and guard.predicate.lanes > 1)


def _regrouped(run: Guard, private: Collection[Array] = ()) -> Guard:
    """The members of a group live in registers throughout a run, which alone sees `private`."""
    accesses = dict.fromkeys(a for s in run.statements for a in (*s.reads, s.target))
    targets = {statement.target for statement in run.statements}
    reads = {read for statement in run.statements for read in statement.reads}

    def may_hold(group: _Group) -> bool:
        array = group.members[0].array
        others = (a for a in accesses if a.array is array and a not in group.members)
        return array not in run.written or (
            targets.issuperset(group.members) and all(_is_beside(a, group) for a in others)
        )

    groups = list(filter(may_hold, _groups([access for access in accesses if access.lanes > 1])))
    records = _cheapest_order(groups) if _ignores_lane_order(run, groups, private) else ()
    for group in (group._replace(records=records) for group in groups):
        array, like = group.members[0].array, run.statements[0]
        is_written = array in run.written
        held = [Array(array.name, m.type, lanes=m.lanes)[()] for m in group.members]
        loads = zip(held, group.from_runs(), strict=True)
        stores = zip(group.runs, group.to_runs(held), strict=True)
        before = [] if reads.isdisjoint(group.members) else [*loads]
        after = [*stores] if is_written else []
        inside = run.rewritten(Rewrite(expressions=dict(zip(group.members, held, strict=True))))
        first, last = (
            [replace(like, target=target, value=value) for target, value in moves]
            for moves in (before, after)
        )
        run = scope([*first, inside, *last], [register.array for register in held])
    return run


def _ignores_lane_order(run: Guard, groups: Sequence[_Group], private: Collection[Array]) -> bool:
    """Whether its vectors only go from pairs of one type to such pairs, lane by lane."""
    members = {member for group in groups for member in group.members}
    are_pairs = all(len(group.members) == 2 and not group.is_square for group in groups)
    if not are_pairs or len({(member.type, member.lanes) for member in members}) != 1:
        return False
    roots = [expr for statement in run.statements for expr in (statement.target, statement.value)]
    inner = (
        e for expr in subexpressions(roots) if not isinstance(expr, Access) for e in expr.operands
    )
    return all(
        expr.lanes == 1
        or isinstance(expr, Apply)
        or expr in members
        or (isinstance(expr, Access) and not expr.operands and expr.array in private)
        for expr in (*roots, *inner)
    ) and not any(isinstance(expr, ReduceLanes) for expr in subexpressions(roots))


def _cheapest_order(pairs: Sequence[_Group]) -> list[int]:
    """That in which no shuffle moves an element out of its 16 bytes, which costs far less."""
    first = pairs[0].members[0]
    half, together = first.lanes // 2, max(8 // first.array.element_bytes, 1)
    if first.lanes % (2 * together):
        return []
    starts = (start + side for start in range(0, half, together) for side in (0, half))
    return [record for start in starts for record in range(start, start + together)]


def _is_beside(access: Access, group: _Group) -> bool:
    """Whether it surely touches none of the group's elements."""
    first = group.members[0]
    lane = lane_of(first.variables)
    assert lane is not None
    for dim, offset in enumerate(access.offset_from(first) or ()):
        index, is_last = first.indices[dim], dim == len(first.indices) - 1
        slope = index.coefficient(lane) if index else None
        width = len(group.members) if is_last and offset > 0 else 1
        if slope is not None and abs(offset) >= abs(slope) * (lane.lanes - 1) + width:
            return True
    return False


def _groups(accesses: Sequence[Access]) -> Iterator[_Group]:
    rows: dict[Access, dict[int, Access]] = {}
    for access in accesses:
        if access.array.has_dense_rows and None not in access.indices:
            column = access.indices[-1] or ZERO
            rows.setdefault(_along(access, -Index.of(column.constant)), {})[column.constant] = (
                access
            )
    for start, row in rows.items():
        lane = lane_of(start.variables)
        assert lane is not None
        is_square = lane not in start.operands[-1].variables
        if is_square and lane.lanes.bit_count() == 1:
            for count in square_widths(lane.lanes):
                yield from _cut(row, lane, count, is_square)
        elif not is_square and 1 < (count := start.stride(lane) or 0) <= MOST_FIELDS:
            yield from _cut(row, lane, count, is_square)


def square_widths(lanes: int) -> list[int]:
    """The numbers of columns that are transposed together: a square, or half of a large one."""
    return [lanes, lanes // 2] if lanes >= 8 else [lanes]


def _cut(row: dict[int, Access], lane: Variable, count: int, is_square: bool) -> Iterator[_Group]:
    """Takes out of `row` each run of `count` neighbours."""
    for first in sorted(row):
        if all(first + step in row for step in range(count)):
            members = [row.pop(first + step) for step in range(count)]
            yield _Group(members, _runs(members[0], lane, count, is_square), is_square)


def _runs(first: Access, lane: Variable, count: int, is_square: bool) -> list[Access]:
    def of_lane(number: int) -> Access:
        return Rewrite({lane: Index.of(number)}).access(first)

    if is_square:
        across = lane if count == lane.lanes else replace(lane, lanes=count)
        return [_along(of_lane(number), Index.of(across)) for number in range(lane.lanes)]
    return [_along(of_lane(0), Index.of(lane) + run * lane.lanes) for run in range(count)]


def _along(access: Access, distance: Index) -> Access:
    return access.array[(*access.operands[:-1], (access.indices[-1] or ZERO) + distance)]


def _side_by_side(rows: Sequence[Expr], count: int) -> Sequence[Expr]:
    """As `count` vectors: the lower of two squares goes beside the upper."""
    both = tuple(range(len(rows)))
    pairs = zip(rows, rows[count:], strict=False)
    return [Shuffle(upper, lower, both) for upper, lower in pairs] or rows


def _one_by_one(vectors: Sequence[Expr]) -> list[Expr]:
    """The rows of one square, or of two that lie side by side."""
    count, lanes = len(vectors), vectors[0].lanes
    halves = [tuple(range(start, start + count)) for start in range(0, lanes, count)]
    return list(vectors) if count == lanes else [Shuffle(v, v, h) for h in halves for v in vectors]


def _transposed(rows: Sequence[Expr]) -> list[Expr]:
    """Swaps the corners of each square, then those of each quarter, and so on."""
    result, size, lanes = list(rows), len(rows), rows[0].lanes
    half = size // 2
    while half:
        low = tuple(lanes + lane - half if lane & half else lane for lane in range(lanes))
        high = tuple(pick + half for pick in low)
        for row in (row for row in range(size) if not row & half):
            pair = result[row], result[row + half]
            result[row], result[row + half] = Shuffle(*pair, low), Shuffle(*pair, high)
        half //= 2
    return result


def _picked(vectors: Sequence[Expr], places: Sequence[int]) -> Expr:
    """The lanes at `places` in the vectors, which are numbered through."""
    lanes, result = len(places), vectors[0]
    kept = [place % lanes for place in places]
    for number, vector in enumerate(vectors[1:], 1):
        picks = [
            lanes + place % lanes if place // lanes == number else own
            for place, own in zip(places, kept, strict=True)
        ]
        result, kept = Shuffle(result, vector, tuple(picks)), list(range(lanes))
    return result

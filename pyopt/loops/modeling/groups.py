"""Sums up the statements that share their loops: what they compute and what they touch."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from itertools import product
from math import inf
from typing import NamedTuple

from pyopt.analysis.index import Variable
from pyopt.dialects import arith
from pyopt.ir import FloatType
from pyopt.loops.analysis.recurrences import Handover, recurrences_along, recurrences_in, relays_of
from pyopt.loops.analysis.windows import windows_of
from pyopt.loops.codegen.remainders import interior_of, is_one_wide_vector
from pyopt.loops.ir import (
    Access,
    Apply,
    Array,
    Expr,
    Loop,
    Node,
    Path,
    Statement,
    loops_of,
    reduction_of,
    subexpressions,
    walk,
)
from pyopt.loops.transforms.distribution import are_staggered
from pyopt.target.costs import Work

Indices = frozenset[Variable]


_SUMS = (arith.AddFOp, arith.SubFOp)
_COSTLY = 8  # in additions
_RELOAD_LATENCY = 2  # from a store to a load of it, in float operations
_SETTLED = 12  # iterations, after which those of a recurrence follow at a steady pace


def _work(expr: Apply) -> Work:
    return Work() if _is_fused(expr) else expr.operator.work


def _is_fused(expr: Apply) -> bool:
    may_fuse = expr.operator.op in _SUMS and "contract" in expr.operator.fastmath
    return may_fuse and any(map(_is_product, expr.operands))


def _is_product(expr: Expr) -> bool:
    return isinstance(expr, Apply) and expr.operator.op is arith.MulFOp


class Touch(NamedTuple):
    access: Access
    varies_with: Indices
    private_to: Indices  # the loops in whose iterations the array starts anew
    is_write: bool
    # For each dimension, the indices that add up in it, and the loops over their tiles.
    dimensions: tuple[tuple[Indices, Indices], ...]

    @property
    def stream(self) -> Hashable:
        """Equal for accesses that run through the same memory together."""
        return self.access.array, self.dimensions


class Recurrence(NamedTuple):
    """A target that is computed from its own former value."""

    varies_with: Indices
    latency: float  # in float operations
    is_reduction: bool


class Sliding(NamedTuple):
    """What changes if the innermost loop passes values from vector to vector in registers."""

    reach: int = 0  # the lanes that it takes
    shuffles: int = 0
    registers: int = 0
    spared: frozenset[tuple[Access, bool]] = frozenset()  # each access, and whether it writes
    arrays: frozenset[Array] = frozenset()


class StatementGroup(NamedTuple):
    loops: tuple[Loop, ...]
    statements: tuple[Statement, ...]
    work: dict[Indices, Work]  # by the indices that it varies with
    touches: list[Touch]
    recurrences: list[Recurrence]
    delays: dict[Variable, float]  # from one iteration to the next, were that loop the innermost
    stalls: list[Access]  # loads that overlap in part with a recent store, if they are vectors
    sliding: Sliding
    size: float  # of the code, in instructions
    has_long_chains: bool  # of math functions, which unrolling interleaves

    @property
    def is_leaf(self) -> bool:
        return not self.loops[-1].inner_loops

    @property
    def is_costly_beside_unknown_loops(self) -> bool:
        """As a root is beside a sum of squares: it takes most of the time if they are few."""
        inside = self.loops[-1].inner_loops
        if not inside or any(loop.inner_loops or loop.most_trips < inf for loop in inside):
            return False
        return len(self.loops) > 1 and sum(w.additions for w in self.work.values()) >= _COSTLY

    @property
    def is_one_pass(self) -> bool:
        """Whether each iteration has an element of some array to itself."""
        count = len(self.loops)
        return any(len(t.varies_with) == count <= len(t.dimensions) for t in self.touches)


def groups_of(node: Node, outer: Path) -> Iterator[StatementGroup]:
    """One for each loop in `node` that has statements of its own."""
    groups: dict[Loop, list[tuple[Statement, Path]]] = {}
    for statement, path in walk(node, outer):
        if (loops := loops_of(path)) and loops[-1] not in outer:
            groups.setdefault(loops[-1], []).append((statement, path))
    return map(_group, groups.values())


def _group(members: Sequence[tuple[Statement, Path]]) -> StatementGroup:
    statements = tuple(statement for statement, _ in members)
    loops = loops_of(members[0][1])
    everything = frozenset(loop.index for loop in loops)
    private = {
        array: frozenset(loop.index for loop in loops_of(path[: depth + 1]))
        for _, path in members
        for depth, around in enumerate(path)
        for array in around.locals
    }
    states = {handover.read for handover in recurrences_in(loops[-1]) if handover.distance}
    varies: dict[Expr, Indices] = {}
    work: dict[Indices, Work] = {}
    for expr in subexpressions(e for s in statements for e in (s.value, s.target)):
        own = private.get(expr.array, ()) if isinstance(expr, Access) else ()
        varies[expr] = (expr.variables & everything).union(own, *(varies[e] for e in expr.operands))
        if isinstance(expr, Apply):
            varies[expr] = varies[expr] if states.isdisjoint(expr.operands) else everything
            sums = zip(work.get(varies[expr], Work()), _work(expr), strict=True)
            work[varies[expr]] = Work(*(a + b for a, b in sums))
    reads = dict.fromkeys(read for statement in statements for read in statement.reads)
    writes = dict.fromkeys(statement.target for statement in statements)
    touches = [
        Touch(
            access,
            varies[access],
            private.get(access.array, frozenset()),
            is_write,
            _dimensions([varies[subscript] for subscript in access.operands], loops),
        )
        for accesses, is_write in ((reads, False), (writes, True))
        for access in accesses
    ]
    recurrences = [
        Recurrence(varies[s.target], _latency(s.value, s.target), bool(reduction_of(s)))
        for s in statements
        if s.target in s.value.reads
    ]
    stalls = [read for read in reads if any(are_staggered(write, read) for write in writes)]
    sliding = _sliding(loops, private) if len(statements) > 1 else Sliding()
    if _is_relayed(loops):
        touches = _relayed(touches, loops[-1])
    size = len(touches) + sum(part.operations + 8 * part.calls for part in work.values())
    return StatementGroup(
        loops,
        statements,
        work,
        touches,
        recurrences,
        _delays(statements, loops),
        stalls,
        sliding,
        size,
        is_one_wide_vector(loops[-1]),
    )


def _delays(statements: tuple[Statement, ...], loops: Sequence[Loop]) -> dict[Variable, float]:
    """The latencies of the cycles that lead through several statements or elements."""
    leaf, written = loops[-1], {statement.target.array for statement in statements}
    reads = ((s, read) for s in statements for read in s.reads if read.array in written)
    fed = {read for s, read in reads if read is not s.target and read.array not in leaf.all_locals}
    moving = [o.index for o in loops if o is leaf or any(o.index in r.variables for r in fed)]
    delays = {}
    for index in moving if fed and not leaf.inner_loops else ():
        if handovers := recurrences_along(statements, index, leaf.all_locals):
            is_relayed = index is leaf.index and _is_relayed(loops)
            delays[index] = _mean_delay(statements, handovers, is_relayed)
    return delays


def _mean_delay(
    statements: Sequence[Statement], handovers: Sequence[Handover], is_relayed: bool
) -> float:
    """Runs some iterations, each statement as soon as its operands are there."""
    latencies = {each: _latency(each.sink.value, each.read) for each in handovers}
    for each in handovers:
        if each.distance and each.read.array.shape and not is_relayed:
            latencies[each] += _RELOAD_LATENCY
    done: dict[tuple[Statement, int], float] = {}
    in_order = sorted(handovers, key=lambda each: statements.index(each.sink))
    for iteration, each in product(range(2 * _SETTLED), in_order):
        ready = done.get((each.source, iteration - each.distance), 0) + latencies[each]
        done[each.sink, iteration] = max(done.get((each.sink, iteration), 0), ready)
    sinks = {each.sink for each in handovers}
    return max(done[s, 2 * _SETTLED - 1] - done[s, _SETTLED - 1] for s in sinks) / _SETTLED


def _is_relayed(loops: Sequence[Loop]) -> bool:
    return loops[-1].is_carrying and all(loop.lanes == 1 for loop in loops)


def _relayed(touches: Sequence[Touch], loop: Loop) -> list[Touch]:
    """Less the accesses that registers take the place of."""
    spared = {
        (access, is_write)
        for relay in relays_of(loop)
        for access, lead in relay.leads.items()
        for is_write, kept in ((False, relay.stored[-1]), (True, relay.stored[0]))
        if lead != kept
    }
    return [touch for touch in touches if (touch.access, touch.is_write) not in spared]


def _sliding(loops: Sequence[Loop], private: dict[Array, Indices]) -> Sliding:
    windows = {} if loops[-1].inner_loops else windows_of(interior_of(loops[-1]))
    around = frozenset(loop.index for loop in loops[:-1])
    spared: set[tuple[Access, bool]] = set()
    lagging: set[tuple[Statement, int]] = set()
    for array, window in windows.items():
        stores = {store.target for store in window.stores}
        stores -= set() if private.get(array) == around else {window.stores[-1].target}
        spared |= {(store, True) for store in stores} | {(r, False) for _, r in window.sources}
        lagging.update(source for source in window.sources.values() if source[1])
    reach = max((window.reach for window in windows.values()), default=0)
    return Sliding(reach, len(lagging), len(dict(lagging)), frozenset(spared), frozenset(windows))


def _dimensions(
    used: Sequence[Indices], loops: Sequence[Loop]
) -> tuple[tuple[Indices, Indices], ...]:
    dimensions, seen = [], frozenset[Variable]()
    for indices in used:
        points = frozenset(index for index in indices if index.kind != "tile")
        starts = (end.variables for loop in loops if loop.index in points for end in loop.lowers)
        tiles = frozenset(index for start in starts for index in start if index.kind == "tile")
        # A diagonal has as many elements as one of its dimensions.
        dimensions.append(((points or indices) - seen, tiles - indices - seen))
        seen = seen.union(*dimensions[-1])
    return tuple(dimensions)


def _latency(value: Expr, target: Access) -> float:
    """The longest chain of operations from `target` to `value`."""
    lengths: dict[Expr, float] = {}
    for expr in subexpressions([value]):
        if target in expr.reads:
            own = 0.0
            if isinstance(expr, Apply):
                work = expr.operator.work
                own = max(1, work.operations / 2 + 3 * work.divisions + 10 * work.calls)
                own /= 1 if isinstance(expr.type, FloatType) else 4
                if _is_fused(expr) and all(_is_product(e) for e in expr.operands if e in lengths):
                    own = 0
            lengths[expr] = own + max((lengths.get(e, 0) for e in expr.operands), default=0)
    return lengths.get(value, 0)

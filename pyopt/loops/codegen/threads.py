"""Spells out a threaded loop as a parallel loop over workers, with reductions in a fixed order."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product, takewhile
from typing import TypeVar

from pyopt.analysis.index import ONE, ZERO, Index, Variable, maximum, minimum
from pyopt.dialects import arith
from pyopt.ir import FloatType, IntegerType, Type, bit_width
from pyopt.loops.analysis.dependences import may_meet, references
from pyopt.loops.analysis.ranges import ScheduleError, ceilings
from pyopt.loops.ir import (
    Apply,
    Array,
    Guard,
    Loop,
    Node,
    Operator,
    Path,
    Rewrite,
    Statement,
    constraints_of,
    loops_of,
    reduction_of,
    scope,
    stack,
    subexpressions,
    walk,
)
from pyopt.loops.transforms.marking import reduced_arrays
from pyopt.target.costs import WORK_FOR_A_THREAD

T = TypeVar("T")

_WORKERS_FOR_ANY_MACHINE = 32
PIECES_FOR_UNEVEN_WORK = 8  # for each worker
_OPERATIONS_IN_A_FETCH = 3  # of an element that is used only once


def most_workers_for(threads: int) -> int:
    return threads or _WORKERS_FOR_ANY_MACHINE


def expand_threads(node: Node, threads: int, outer: Path = ()) -> Node:
    """A nest in which only loops over workers are marked as threaded."""
    if isinstance(node, Statement):
        return node
    if isinstance(node, Loop) and node.is_threaded:
        if threads == 1:
            return replace(node, is_threaded=False)
        return _shared(node, outer, most_workers_for(threads))
    path = (*outer, node)
    loops = (o for o in node.body if isinstance(o, Loop) and o.is_threaded and threads != 1)
    moved = [copy for loop in loops for copy in private_copies(loop, path)]
    body = (expand_threads(child, threads, path) for child in node.body if child not in moved)
    return node.with_body(body, (a for a in node.locals if a not in scope(moved).written))


def private_copies(loop: Loop, outer: Path) -> list[Node]:
    """The nests that pack just before `loop`, which each thread runs for itself.

    That takes no longer than to wait for one, and leaves the data in the thread's own cache.
    """
    siblings = outer[-1].body if outer and loop in outer[-1].body else (loop,)
    known = constraints_of(outer)
    writes = [reference for reference in references(loop) if reference.is_write]

    def is_private(node: Node) -> bool:
        others = scope(sibling for sibling in siblings if sibling not in (node, loop))
        return (
            not isinstance(node, Statement)
            and not any(o.is_threaded for o in scope([node]).inner_loops)
            and all(array.is_packed for array in node.written)
            and all(a in outer[-1].locals and a not in others.arrays for a in node.written)
            and not any(may_meet(use, write, known) for use in references(node) for write in writes)
        )

    return list(takewhile(is_private, reversed(siblings[: siblings.index(loop)])))[::-1]


def work_of(loop: Loop) -> Index:
    """About how many operations one run of `loop` takes, at most."""
    total = ZERO
    for statement, path in walk(loop):
        loops = loops_of(path)
        work = Index.of(_operations(statement, loops))
        for depth, inner in enumerate(loops):
            work *= _most_trips(inner, loops[:depth])
        total += work
    return total


def _most_trips(loop: Loop, around: Sequence[Loop]) -> Index:
    """One, if the bounds set no limit that is free of the indices `around`."""
    limits: list[Index] = []
    for lower, upper in product(loop.lowers, loop.uppers):
        with suppress(ScheduleError):
            limits += ceilings(upper - lower, around)
    return maximum(minimum(*(limits or [ONE])), ZERO)


def _operations(statement: Statement, loops: Sequence[Loop]) -> int:
    work = [e.operator.work for e in subexpressions([statement.value]) if isinstance(e, Apply)]
    indices = {loop.index for loop in loops if loop.index.kind != "tile"}
    streams = sum(indices <= access.variables for access in {statement.target, *statement.reads})
    return round(sum(part.additions for part in work)) + streams * _OPERATIONS_IN_A_FETCH


def _shared(loop: Loop, outer: Path, most_workers: int) -> Node:
    affordable = maximum(work_of(loop) // WORK_FOR_A_THREAD, ONE)
    count = minimum(affordable, Index.of(most_workers))
    workers = Loop(Variable("worker"), (ZERO,), (count,), is_threaded=True, loc=loop.loc)
    worker = Index.of(workers.index)
    share = _share(replace(loop, is_threaded=False), worker, count, most_workers)

    setup, finish, merges, copies, registers = [], [], [], [], []
    for array in reduced_arrays(loop, outer):
        update = next(s for s in loop.statements if s.target.array is array)
        reduction = reduction_of(update)
        assert reduction is not None
        copies.append(
            Array(f"{array}.parts", array.element, (Index.of(most_workers), *array.shape))
        )
        elements = [Loop(Variable("element"), (ZERO,), (size,)) for size in array.shape]
        position = [Index.of(element.index) for element in elements]
        whole, own = array[position], copies[-1][(worker, *position)]
        merge = Statement("merge", whole, reduction.operator(whole, own), update.loc)
        # Elements that the loop leaves alone may be read-only, or in use by another thread.
        if_changed = Guard(
            predicate=bits_differ(own.type, own, reduction.identity, Operator.__call__),
            body=(merge,),
        )
        merges.append(stack([replace(workers, is_threaded=False), *elements], [if_changed]))
        if array.shape:
            share = share.rewritten(Rewrite(arrays={array: (copies[-1], [worker], ())}))
        else:
            registers.append(Array(f"{array}.part", array.element))
            share = share.rewritten(Rewrite(arrays={array: (registers[-1], (), ())}))
            finish.append(Statement("finish", own, registers[-1][()], update.loc))
            own = registers[-1][()]
        setup.append(stack(elements, [Statement("start", own, reduction.identity, update.loc)]))
    own_data = scope(private_copies(loop, outer))
    work = workers.with_body([*setup, own_data, share, *finish], [*registers, *own_data.written])
    shared = scope([work, *merges], copies)
    scattered = [s.target.array for s in loop.statements if None in s.target.indices]
    if not scattered or own_data.body or loop.all_locals:  # an array can have only one home
        return shared
    # A few sums into a large array are done long before a copy of it could be cleared.
    spare = work_of(loop) - sum(
        (math.prod(a.shape, start=ONE) for a in dict.fromkeys(scattered)), ZERO
    )
    plain = replace(loop, is_threaded=False)
    return scope(
        [Guard(conditions=(spare,), body=(shared,)), Guard(conditions=(-spare - 1,), body=(plain,))]
    )


def _share(loop: Loop, worker: Index, count: Index, most_workers: int) -> Loop:
    """One piece of the range or, if the iterations differ in their work, several from all over."""
    blocks = maximum(loop.upper - loop.lower, ZERO).ceildiv(loop.block_size)

    def piece(number: Index, size: Index) -> Loop:
        start = loop.lower + number * size * loop.block_size
        return loop.between([start], [start + size * loop.block_size, *loop.uppers])

    if all(loop.index not in c.variables for o in loop.inner_loops for c in o.constraints):
        return piece(worker, blocks.ceildiv(count))
    number, pieces = Variable("piece"), most_workers * PIECES_FOR_UNEVEN_WORK
    part = piece(Index.of(number), blocks.ceildiv(pieces))
    return Loop(number, (worker,), (Index.of(pieces),), step=count, body=(part,))


def bits_differ(type_: Type, first: T, second: T, apply: Callable[..., T]) -> T:
    """For expressions or for values, given the way to `apply` an operator to them."""
    if isinstance(type_, FloatType):
        bits_of = Operator(arith.BitcastOp, IntegerType(bit_width(type_)))
        first, second = apply(bits_of, first), apply(bits_of, second)
    return apply(Operator.comparing("ne"), first, second)

"""When the code in a region runs, as seen from outside the op that has the region."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from pyopt.analysis.index import ZERO, Index, Leaf
from pyopt.analysis.index.operations import comparison_of
from pyopt.analysis.index.reader import is_readable
from pyopt.analysis.sets import Formula, all_of, any_of
from pyopt.dialects import affine, arith, linalg, memref, scf, tensor
from pyopt.ir import INDEX, Block, LoopLike, Operation, Value, constant_int
from pyopt.ir.declarations.loops import counting_loop, is_counted
from pyopt.ir.declarations.structured import IfLike
from pyopt.memory.bounds.claims import trip_counts
from pyopt.memory.bounds.readers import SizeReader

LARGEST_INDEX = 2**63 - 1
_MOST_PARTS = 32  # of a guard
_REPEATING = (LoopLike, linalg.StructuredOp, scf.WhileOp, tensor.GenerateOp)


class NestingLevel(NamedTuple):
    """The code runs for the values of `counters` at which the conditions hold.

    If the level is not exact, it may run for only some of them.
    """

    counters: Mapping[Leaf, tuple[Index, Index]] = {}  # the first and last value of each
    conditions: Sequence[Formula] = ()
    is_exact: bool = True
    computed: Sequence[Index] = ()  # by the program, which must not overflow in doing so


def level_of(block: Block, reader: SizeReader) -> NestingLevel | None:
    """None if no test can leave the block."""
    op = block.parent_op
    if is_counted(op):
        return _loop(op, reader)
    if isinstance(op, IfLike):
        return _branch(op, block, reader)
    if isinstance(op, linalg.StructuredOp):
        return _structured(op, reader)
    if isinstance(op, tensor.GenerateOp):
        return box(list(zip(block.arguments, map(reader.read, op.mixed_sizes), strict=True)))
    if isinstance(op, scf.IndexSwitchOp):
        return NestingLevel(is_exact=False)
    return NestingLevel() if isinstance(op, memref.AllocaScopeOp) else None


def box(sizes: Sequence[tuple[Leaf, Index]]) -> NestingLevel:
    """Each counter runs from 0 to below its size."""
    counters = {counter: (ZERO, size - 1) for counter, size in sizes}
    ends = (side for c, size in sizes for side in (Index.of(c), size - c - 1))
    return NestingLevel(counters, list(ends))


def _loop(op: LoopLike, reader: SizeReader) -> NestingLevel | None:
    axes = reader.axes(op)
    if not all(axis.is_exact for axis in axes):
        return None
    counters: dict[Leaf, tuple[Index, Index]] = {}
    conditions, computed = list[Index](), list[Index]()
    for axis in axes:
        counter, step = Index.of(axis.counter), axis.step.static or 1
        firsts, ends = axis.first.alternatives("max"), axis.end.alternatives("min")
        counters[axis.counter] = axis.first, axis.end - 1 - (axis.end - 1 - axis.first) % step
        conditions += [*(counter - first for first in firsts), *(end - counter - 1 for end in ends)]
        conditions += [-((counter - axis.first) % step)] if step > 1 else []
        computed += [*firsts, *ends]
    has_known_steps = all((axis.step.static or 0) > 0 for axis in axes)
    return NestingLevel(counters, conditions, is_exact=has_known_steps, computed=computed)


def _structured(op: linalg.StructuredOp, reader: SizeReader) -> NestingLevel:
    trips = trip_counts(op, reader)
    level = box([(index.result, trips[index.dim]) for index in op.index_ops])
    dims = [index.dim for index in op.index_ops]
    conditions = [*level.conditions, *(count - 1 for count in trips)]
    return level._replace(conditions=conditions, is_exact=len(set(dims)) == len(dims))


def _branch(op: IfLike, block: Block, reader: SizeReader) -> NestingLevel:
    holds = block is op.then_block
    if isinstance(op, affine.IfOp):
        rows = reader.branch_conditions(op) or []
        return NestingLevel({}, _all_or_not_all(rows, holds), computed=rows)
    guard = _Guard(op, reader)
    conditions = guard.conditions(op.operands[0], holds)
    return NestingLevel({}, conditions, guard.is_exact, guard.compared)


def _all_or_not_all(rows: Sequence[Index], holds: bool) -> list[Formula]:
    if holds:
        return list(rows)
    return [-rows[0] - 1] if len(rows) == 1 else [any_of(-row - 1 for row in rows)]


class _Guard:
    """Reads a boolean. A part that depends on data may be anything, and makes it inexact."""

    def __init__(self, branch: Operation, reader: SizeReader) -> None:
        self._branch = branch
        self._reader = reader
        self._parts = 0
        self.is_exact = True
        self.compared: list[Index] = []

    def conditions(self, test: Value, holds: bool) -> list[Formula]:
        self._parts += 1
        match op := test.defining_op if self._parts <= _MOST_PARTS else None:
            case arith.AndIOp() | arith.OrIOp():
                left, right = (self.conditions(side, holds) for side in op.operands)
                if isinstance(op, arith.AndIOp) == holds:
                    return left + right
                return [any_of([all_of(left), all_of(right)])]
            case arith.XOrIOp() if constant_int(op.rhs):
                return self.conditions(op.lhs, not holds)
        if op and (predicate := comparison_of(op)) and is_readable(op.operands[0].type):
            lhs, rhs = map(self._reader.read, op.operands)
            rows = [lhs - rhs, rhs - lhs] if predicate == "ne" else self._reader.conditions(test)
            if rows is not None and self._is_known(lhs) and self._is_known(rhs):
                self.compared += [lhs, rhs]
                return _all_or_not_all(rows, holds != (predicate == "ne"))
        self.is_exact = False
        return []

    def _is_known(self, side: Index) -> bool:
        # As in a hash, the program may count on what it divides or multiplies to have wrapped.
        parts = (part for term in side.nonlinear_terms() for part in term.operands)
        fits = all(self._reader.proves(part, -LARGEST_INDEX - 1, LARGEST_INDEX) for part in parts)
        return fits and not loaded_among(side.values, self._branch)


def outermost_loop(op: Operation) -> Operation | None:
    loops = [outer for outer in op.ancestors() if isinstance(outer, _REPEATING)]
    return loops[-1] if loops else None


def loaded_among(values: Iterable[Value], op: Operation) -> set[Value]:
    """Those that change in the loops around `op`, and are not their counters."""
    loop = outermost_loop(op)
    inside = filter(loop.defines_inside, values) if loop else ()
    return {value for value in inside if not _is_counter(value)}


def _is_counter(value: Value) -> bool:
    maker = value.defining_op or value.block.parent_op
    if isinstance(maker, tensor.GenerateOp):
        return value.type is INDEX
    return isinstance(maker, linalg.IndexOp) or counting_loop(value) is not None

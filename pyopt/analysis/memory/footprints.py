"""Which elements two accesses have in common, and when: exact for affine code.

What is not affine, or too complex, is left unconstrained, so an answer of "never" can be trusted.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from pyopt.analysis.index import Index, IndexReader, Leaf, Variable
from pyopt.analysis.sets import (
    Formula,
    TooComplexError,
    all_of,
    any_of,
    equal,
    exists,
    is_satisfiable,
    negation,
)
from pyopt.dialects import memref, scf
from pyopt.dialects.slices import with_dims
from pyopt.ir import (
    UNIT,
    Block,
    EffectKind,
    IndexedAccess,
    LoopLike,
    MemRefType,
    Operation,
    ParallelLike,
    Value,
    VectorType,
)
from pyopt.ir.declarations.loops import is_counted
from pyopt.ir.declarations.structured import IfLike
from pyopt.ir.nesting import path_to

# On an access: it is taken to meet any other to its buffer. The pass that asks removes the mark.
TOO_COMPLEX = "pyopt.too_complex"


class MemoryEffect(NamedTuple):
    """An effect of an op; `memref` is None if it may be on any memory."""

    op: Operation
    kind: EffectKind
    memref: Value | None
    order: int  # in the text


class Footprint:
    """The executions of an access within one execution of `scope`, and the element of each."""

    def __init__(self, access: MemoryEffect, scope: Block, reader: IndexReader) -> None:
        self._scope, self._reader = scope, reader
        self._renamed: dict[Leaf, Index] = {}
        self.access = access
        self.unknowns: list[Variable] = []
        self.counters: dict[Operation, list[Index]] = {}
        self.constraints: list[Formula] = []
        self.is_exact = True
        path = path_to(access.op.block, scope)
        for owner, inner in zip(path, (*path[1:], access.op), strict=False):
            self._enter(owner, inner.block)
        self.base, indices = self._position(access)
        self.subscripts = [self._affine(entry) for entry in indices]

    def _unknown(self) -> Index:
        self.unknowns.append(Variable("x"))
        return Index.of(self.unknowns[-1])

    def _enter(self, owner: Operation, block: Block) -> None:
        if is_counted(owner) and all(axis.is_exact for axis in self._reader.axes(owner)):
            self.counters[owner] = [self._unknown() for _ in owner.induction_vars]
            self._renamed.update(zip(owner.induction_vars, self.counters[owner], strict=True))
            for counter, first, end, step, _ in self._reader.axes(owner):
                offset = Index.of(counter) - first
                self._require([offset, end - counter - 1, -(offset % step)])
        elif isinstance(owner, IfLike) and (rows := self._reader.branch_conditions(owner)):
            if block is owner.then_block:
                self._require(rows)
            elif all(failed := [self._affine(-row - 1) for row in rows]):
                self.constraints.append(any_of(filter(None, failed)))
        else:
            self.is_exact = False
            if not isinstance(owner, IfLike | scf.IndexSwitchOp):
                self.counters[owner] = [self._unknown()]

    def _position(self, access: MemoryEffect) -> tuple[Value | None, list[Index]]:
        op, base, read = access.op, access.memref, self._reader.read
        if base is None or not isinstance(base.type, MemRefType):
            return None, []
        moved = [v.type for v in (*op.operands, *op.results) if isinstance(v.type, VectorType)]
        if isinstance(op, IndexedAccess) and not isinstance(base.type.element, VectorType):
            indices = self._reader.apply(*op.access)
            for dim, size in enumerate(reversed(moved[-1].shape) if moved else (), 1):
                if dim <= len(indices):
                    indices[-dim] += self._below(None if moved[-1].scalable_dims else Index(size))
        else:
            indices = [self._below(self._reader.size(base, dim)) for dim in range(base.type.rank)]
        while isinstance(view := base.defining_op, memref.SubViewOp | memref.CastOp):
            if not isinstance(view.source.type, MemRefType):
                break
            if isinstance(view, memref.SubViewOp):
                full = with_dims(indices, view.dropped_dims, Index(0))
                rows = zip(view.mixed_offsets, full, view.mixed_strides, strict=True)
                indices = [read(offset) + at * read(step) for offset, at, step in rows]
            base = view.source
        return base, indices

    def _below(self, size: Index | None) -> Index:
        """Any one index under `size`. An op need not touch them all."""
        self.is_exact = False
        index = self._unknown()
        self._require([index, size - index - 1] if size else [index])
        return index

    def _require(self, naturals: Iterable[Index]) -> None:
        self.constraints += filter(None, map(self._affine, (n for n in naturals if n != 0)))

    def _affine(self, index: Index) -> Index | None:
        """`index` in the unknowns of this footprint, if that is all in it that varies."""
        index = index.substitute(self._renamed)
        if index.is_affine_in(self.unknowns.__contains__) and not any(
            map(self.varies, index.values)
        ):
            return index
        self.is_exact = False
        return None

    def in_bounds(self) -> list[Index]:
        """What is natural if the access is valid: `a[0]` tells that `a` is not empty."""
        if self.base is None:
            return []
        pairs = ((at, self._reader.size(self.base, dim)) for dim, at in enumerate(self.subscripts))
        return [
            size - at - 1 for at, size in pairs if at and not any(map(self.varies, size.values))
        ]

    def varies(self, value: Value) -> bool:
        return bool(path_to(value.block, self._scope))


def _same_iteration(a: Footprint, b: Footprint, loop: Operation) -> Formula:
    return all_of(map(equal, a.counters[loop], b.counters[loop]))


def _orders(a: Footprint, b: Footprint, surely: bool) -> list[Formula]:
    """The ways for `a` to run before `b`; parallel iterations may, but need not."""
    cases, outer = [], list[Formula]()
    for loop in (loop for loop in a.counters if loop in b.counters):
        same = _same_iteration(a, b, loop)
        if not isinstance(loop, ParallelLike):
            cases.append(all_of([*outer, b.counters[loop][0] - a.counters[loop][0] - 1]))
        elif not surely:
            cases.append(all_of([*outer, negation(same)]))
        outer.append(same)
    return [*cases, all_of(outer)] if a.access.order < b.access.order else cases


def _same_element(a: Footprint, b: Footprint) -> list[Formula] | None:
    """None if the indices say nothing, since they may be into different views."""
    if a.base is None or a.base is not b.base:
        return None
    same = [equal(x, y) for x, y in zip(a.subscripts, b.subscripts, strict=True) if x and y]
    if not a.varies(a.base):
        return same
    if not a.base.defined_by(memref.AllocLikeOp):
        return None
    around = (loop for loop in a.counters if loop.defines_inside(a.base))
    return [*same, *(_same_iteration(a, b, loop) for loop in around)]


def give_up(access: MemoryEffect) -> None:
    """From now on it is taken to meet any other, and a remark says so."""
    access.op.attributes[TOO_COMPLEX] = UNIT


def _may_hold(formulas: Iterable[Formula], about: Sequence[Footprint]) -> bool:
    """An access is given up on only once, and not for each of the pairs that it is in."""
    if any(TOO_COMPLEX in footprint.access.op.attributes for footprint in about):
        return True
    try:
        return is_satisfiable(formulas)
    except TooComplexError:
        for footprint in about:
            give_up(footprint.access)
        return True


def _may_meet(a: Footprint, b: Footprint, cases: list[Formula]) -> bool:
    if not cases or (same := _same_element(a, b)) is None:
        return bool(cases)
    return _may_hold([*a.constraints, *b.constraints, *same, any_of(cases)], (a, b))


class Footprints:
    """Questions about one execution of `scope`. It reads each access once."""

    def __init__(self, scope: Block) -> None:
        self._scope, self._reader = scope, IndexReader()
        self.of = cache(self._read)

    def _read(self, access: MemoryEffect) -> Footprint:
        return Footprint(access, self._scope, self._reader)

    def _pair(self, first: MemoryEffect, second: MemoryEffect) -> tuple[Footprint, Footprint]:
        """Two executions of one access need unknowns of their own."""
        return self.of(first), self._read(second) if first == second else self.of(second)

    def may_follow(self, first: MemoryEffect, second: MemoryEffect) -> bool:
        """Whether `second` may touch an element after `first` has."""
        a, b = self._pair(first, second)
        return _may_meet(a, b, _orders(a, b, surely=False))

    def may_meet_across(self, first: MemoryEffect, second: MemoryEffect, loop: Operation) -> bool:
        """Whether they may touch one element in different iterations of `loop`."""
        a, b = self._pair(first, second)
        return _may_meet(a, b, [negation(_same_iteration(a, b, loop))])

    def may_meet_apart(
        self, first: MemoryEffect, second: MemoryEffect, loop: LoopLike, distance: int
    ) -> bool:
        """Whether they may touch one element `distance` or more trips apart on the first axis."""
        a, b = self._pair(first, second)
        if (step := self._reader.axes(loop)[0].step.static) is None:
            return True
        x, y, gap = a.counters[loop][0], b.counters[loop][0], distance * step
        return _may_meet(a, b, [x - y - gap, y - x - gap])

    def is_affine(self, access: MemoryEffect) -> bool:
        """Whether each of its indices is affine in the counters of the loops in the scope."""
        return None not in self.of(access).subscripts

    def is_covered(self, read: MemoryEffect, writes: Iterable[MemoryEffect]) -> bool:
        """Whether `read` sees only what `writes` have stored."""
        return self._always_meets(read, writes, is_later=False)

    def is_overwritten(self, write: MemoryEffect, others: Iterable[MemoryEffect]) -> bool:
        """Whether one of `others` follows `write` to each of its elements."""
        return self._always_meets(write, others, is_later=True)

    def _always_meets(
        self, access: MemoryEffect, writes: Iterable[MemoryEffect], is_later: bool
    ) -> bool:
        if not self.is_affine(access):
            return False
        own, cases = self.of(access), []
        for other in map(self.of, writes):
            if other.is_exact and (same := _same_element(other, own)) is not None:
                first, second = (own, other) if is_later else (other, own)
                in_order = any_of(_orders(first, second, surely=True))
                cases.append(exists(other.unknowns, [*other.constraints, *same, in_order]))
        return not _may_hold([*own.constraints, *own.in_bounds(), negation(any_of(cases))], (own,))

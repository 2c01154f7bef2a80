"""Finds what differs from item to item. All else is computed once for a whole vector of them."""

from __future__ import annotations

from functools import cached_property
from typing import Literal

from pyopt.analysis.index import Index, IndexReader
from pyopt.analysis.memory.flows import Flows
from pyopt.dialects import memref, scf
from pyopt.ir import (
    Bound,
    IndexedAccess,
    LoopLike,
    MemRefType,
    Operation,
    StoreLike,
    Terminator,
    Value,
    bit_width,
)
from pyopt.ir.carried import control_operands
from pyopt.ir.declarations.structured import IfLike
from pyopt.loops.items.independence import Items

# Where the elements of a vector of items lie.
Spread = Literal["same", "adjacent", "scattered"]


class Divergence:
    def __init__(self, items: Items) -> None:
        self._items = items
        self.reader = IndexReader()
        self.varying: set[Value] = set()  # with the scratch buffers whose contents vary
        self.divergent: set[Operation] = set()  # where items may go different ways
        flows = Flows()
        self._pending = [*items.loop.body.arguments, *items.growing]
        while self._pending:
            if (value := self._pending.pop()) not in self.varying:
                self.varying.add(value)
                for user in value.users:
                    if items.loop.contains(user) and user is not items.loop.body.terminator:
                        self._pending += flows.targets(value, user)
                        self._follow(value, user)

    def _follow(self, value: Value, user: Operation) -> None:
        if isinstance(user, LoopLike):
            lower, _, step = user.ranges[0]
            if value is step or value in Bound.of(lower).operands:
                self._pending.append(user.induction_var)
            if value in control_operands(user):
                self._diverge(user)
                self._pending += user.iter_args
        elif isinstance(user, IfLike):
            self._diverge(user)
        elif isinstance(user, scf.ConditionOp) and value is user.condition and user.parent_op:
            self._diverge(user.parent_op)
        elif isinstance(user, StoreLike):
            self._note_store(user)
        elif not (user.regions or isinstance(user, Terminator | memref.DimOp)):
            self._pending += (v for v in user.results if v not in self._items.scratch)

    def _diverge(self, op: Operation) -> None:
        if op not in self.divergent:
            self.divergent.add(op)
            self._pending += op.results
            for store in op.find(StoreLike):
                self._note_store(store)

    def _note_store(self, store: StoreLike) -> None:
        if store.accessed_memref in self._items.scratch:
            self._pending.append(store.accessed_memref)

    def varies(self, index: Index) -> bool:
        return not self.varying.isdisjoint(
            leaf for leaf in index.leaves() if isinstance(leaf, Value)
        )

    def is_regular(self, op: IndexedAccess) -> bool:
        """Whether its subscripts vary with the loop's counter alone."""
        values = {value for index in self.reader.apply(*op.access) for value in index.values}
        return values & self.varying <= {self._items.loop.induction_var}

    def stride(self, op: IndexedAccess) -> int | None:
        """How many elements apart successive items are, if that is fixed and in one row."""
        loop, type_ = self._items.loop, op.accessed_memref.type_as(MemRefType)
        layout, step = type_.strided_layout, self.reader.axes(loop)[0].step.constant
        if not type_.rank or not layout or layout.strides[-1] != 1 or bit_width(type_.element) == 1:
            return None
        *rows, column = self.reader.apply(*op.access)
        if any(map(self.varies, rows)) or not self.is_regular(op):
            return None
        factor = column.coefficient(loop.induction_var)
        return factor and factor * step

    @cached_property
    def direction(self) -> int:
        """-1 if the lanes take their items backwards, so that more accesses go forwards."""
        strides = [self.stride(op) for ops in self._items.accesses.values() for op in ops]
        return -1 if strides.count(-1) > strides.count(1) else 1

    def spread(self, op: IndexedAccess, without: int | None = None) -> Spread:
        """By its subscripts, `without` that of one dimension."""
        subscripts, buffer = self.reader.apply(*op.access), op.accessed_memref
        if not any(self.varies(s) for dim, s in enumerate(subscripts) if dim != without):
            return "same"
        is_own = (
            without is not None or buffer in self._items.scratch or buffer in self._items.growing
        )
        return "adjacent" if not is_own and self.stride(op) == self.direction else "scattered"

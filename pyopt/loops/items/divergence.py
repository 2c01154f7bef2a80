"""Finds what differs from item to item. All else is computed once for a whole vector of them."""

from __future__ import annotations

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
        self._pending = list[Value](items.loop.body.arguments)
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

    def spread(self, op: IndexedAccess, without: int | None = None) -> Spread:
        """By its subscripts, `without` that of one dimension."""
        subscripts = self.reader.apply(*op.access)
        if not any(self.varies(s) for dim, s in enumerate(subscripts) if dim != without):
            return "same"
        loop, type_ = self._items.loop, op.accessed_memref.type_as(MemRefType)
        *rows, column = subscripts
        layout = type_.strided_layout
        is_adjacent = (
            without is None
            and op.accessed_memref not in self._items.scratch
            and not any(map(self.varies, (*rows, column - loop.induction_var)))
            and self.reader.axes(loop)[0].step.static == 1
            and (layout is not None and layout.strides[-1] == 1 and bit_width(type_.element) > 1)
        )
        return "adjacent" if is_adjacent else "scattered"

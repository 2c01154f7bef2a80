"""Rewrites the statements by which several threads accumulate into one element."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from pyopt.dialects import arith, memref
from pyopt.gpu.offload.planning import GridNest
from pyopt.ir import I64, INDEX, Builder, Location, MemRefType, Operation, Value
from pyopt.loops.analysis.dependences import references
from pyopt.loops.ir import (
    Access,
    Array,
    Invariant,
    Node,
    Reduction,
    Rewrite,
    Statement,
    reduction_of,
)

_RMW_KINDS: dict[type[Operation], str] = {op: kind for kind, op in arith.RMW_OPS.items() if op}


class PartialSum(NamedTuple):
    """A thread accumulates into `register`; its block adds the total of those to `target`."""

    target: Access
    register: Array
    reduction: Reduction


class SharedSums:
    """`body` is that of the kernel, with each such statement made private or atomic.

    The Loop IR has no atomics. A plain store to a stand-in array marks each, for `make_atomic`.
    """

    def __init__(self, kernel: GridNest, on_device: Rewrite) -> None:
        self.partial: dict[Access, PartialSum] = {}
        self._on_device = on_device
        self._stand_ins: list[tuple[Value, Value, str]] = []  # with the buffer and kind of update
        self._contested = kernel.contested
        self._steady = [array for array in kernel.contested if _is_steady(kernel, array)]
        self.body = _map_statements(kernel.body, self._rewritten)

    def _rewritten(self, statement: Statement) -> Statement:
        target, reduction = statement.target, reduction_of(statement)
        if reduction is None or target.array not in self._contested:
            return self._uncached(statement)
        if target.array in self._steady:
            own = PartialSum(target, Array("partial", target.type), reduction)
            total = self.partial.setdefault(target, own).register[()]
            value = reduction.operator(total, reduction.contribution)
            return self._uncached(replace(statement, target=total, value=value))
        return self._uncached(self._atomic(target, reduction, statement.loc))

    def add_total(self, partial: PartialSum, total: Value) -> Statement:
        reduction = partial.reduction._replace(contribution=Invariant(total))
        return self._atomic(partial.target, reduction, total.loc)

    def _atomic(self, target: Access, reduction: Reduction, loc: Location) -> Statement:
        placed, before, _ = self._on_device.arrays[target.array]
        assert placed.source is not None
        stand_in = Value(placed.source.type)
        self._stand_ins.append((stand_in, placed.source, _RMW_KINDS[reduction.operator.op]))
        element = replace(placed, source=stand_in)[(*before, *target.operands)]
        return Statement("atomic", element, reduction.contribution, loc)

    def _uncached(self, statement: Statement) -> Statement:
        """Under a name of its own, an element is loaded anew after an atomic update."""
        placed = self._on_device.arrays
        renamed = {
            array: (replace(placed[array][0]), *placed[array][1:])
            for array in statement.arrays
            if array in self._contested
        }
        return statement.rewritten(Rewrite(arrays=renamed))

    def make_atomic(self) -> None:
        """Once the code is emitted."""
        for stand_in, buffer, kind in self._stand_ins:
            for store in list(stand_in.users):
                assert isinstance(store, memref.StoreOp)
                _update_atomically(Builder.before(store), kind, store, buffer)
                store.erase()


def _update_atomically(b: Builder, kind: str, store: memref.StoreOp, buffer: Value) -> None:
    value = store.value
    if value.type is INDEX:
        view = buffer.defined_by(memref.ViewOp)
        assert view is not None, "Residence allocates indices as bytes"
        integers = MemRefType(buffer.type_as(MemRefType).shape, I64)
        buffer = b.value(view.recreate(view.operands, [integers]))
        value = b.value(arith.IndexCastOp(value, I64))
    b.insert(memref.AtomicRMWOp(kind, value, buffer, store.indices))


def _is_steady(kernel: GridNest, array: Array) -> bool:
    """Whether all threads of a block only ever accumulate into the same few elements of it."""
    found = [reference for reference in references(kernel.body) if reference.access.array is array]
    varying = {loop.index for loop in kernel.lanes}
    combiners = {reference.combiner for reference in found}
    if None in combiners or len(combiners) > 1:
        return False
    # Under a condition or in a loop, the element might lie out of bounds when nothing touches it.
    return not array.shape or all(
        len(reference.path) <= 1
        and not reference.access.address_reads
        and varying.isdisjoint(reference.access.variables)
        for reference in found
    )


def _map_statements(node: Node, change: Callable[[Statement], Statement]) -> Node:
    if isinstance(node, Statement):
        return change(node)
    return node.with_body(_map_statements(child, change) for child in node.body)

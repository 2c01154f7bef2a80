"""Tells whether the iterations of a loop are independent, and what they must then keep apart."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

from pyopt.analysis.index import Index, IndexReader
from pyopt.analysis.index.operations import affine_result, arith_class
from pyopt.analysis.memory.aliasing import Aliases
from pyopt.analysis.memory.cells import Cells, CellTable
from pyopt.analysis.memory.flows import Flows
from pyopt.analysis.memory.footprints import Footprints, MemoryEffect
from pyopt.dialects import affine, cf, memref, scf
from pyopt.ir import (
    READ,
    WRITE,
    Elementwise,
    IndexedAccess,
    LoadLike,
    LoopLike,
    MemRefType,
    NoEffect,
    Operation,
    StoreLike,
    Type,
    Value,
    bit_width,
)
from pyopt.ir.declarations.loops import PINNED
from pyopt.loops.codegen.overlap import Doubts, doubts_among
from pyopt.loops.ir import Operator
from pyopt.loops.items.growth import Growing, growing_buffers
from pyopt.loops.items.scratch import Scratch, as_scratch, is_plain_allocation
from pyopt.loops.items.sums import Sum, sum_between
from pyopt.loops.reading.outside import Outside, UnsupportedError, is_scalar

ACCESSES = (memref.LoadOp, memref.StoreOp, affine.LoadOp, affine.StoreOp)
FOR_LOOPS = (scf.ForOp, affine.ForOp)
_CONTROL = (
    *(scf.IfOp, affine.IfOp, scf.WhileOp, memref.AllocaScopeOp, cf.AssertOp),
    *(scf.YieldOp, affine.YieldOp, scf.ConditionOp, memref.AllocaScopeReturnOp),
)
_MOST_COMPARED = 12  # accesses to one array, of which each pair is a question for isl


class Items(NamedTuple):
    """A loop whose iterations share only what they read, and sums."""

    loop: LoopLike
    accesses: dict[Value, list[IndexedAccess]]  # by buffer, but for those that grow
    unchanged: set[Value]  # those of them that it only reads
    totals: list[Sum]  # the carried values
    updates: dict[Operation, Sum]  # the loads and stores of the arrays in `summed`
    summed: dict[Value, Operator]  # the arrays to whose elements any item may add
    scratch: dict[Value, Scratch]
    growing: dict[Value, Growing]
    doubts: Doubts  # it all holds only if these are unfounded


def all_fit_lanes(loop: Operation) -> bool:
    """For the ops in its body, but the last."""
    growing = growing_buffers(loop)
    return all(fits_lanes(o, growing) for op in loop.regions[0].entry.ops[:-1] for o in op.walk())


def fits_lanes(op: Operation, growing: Collection[Value] = ()) -> bool:
    """Whether there is a way to run `op`, without the ops in it, for several items at once."""
    if isinstance(op, memref.AllocLikeOp):
        is_plain = op.result in growing or is_plain_allocation(op.result)
        return is_plain and _is_element(op.result.type_as(MemRefType).element)
    if isinstance(op, memref.CastOp):
        return op.result in growing
    if isinstance(op, memref.DeallocOp):
        return True
    if isinstance(op, memref.DimOp):
        return op.dimension is not None and isinstance(op.source.type, MemRefType)
    if isinstance(op, ACCESSES):
        return _is_element(op.accessed_memref.type_as(MemRefType).element)
    if not all(is_scalar(v.type) or v in growing for v in (*op.operands, *op.results)):
        return False
    if isinstance(op, FOR_LOOPS):
        return not op.is_unsigned and PINNED not in op.attributes
    if isinstance(op, _CONTROL):
        return True
    if not isinstance(op, NoEffect) or op.regions or not op.results:
        return False
    is_elementwise = issubclass(arith_class(op), Elementwise) and len(op.results) == 1
    return is_elementwise or not op.operands or affine_result(op.results[0], Index.of) is not None


def _is_element(type_: Type) -> bool:
    return is_scalar(type_) and bit_width(type_) in (1, 8, 16, 32, 64)


def items_of(loop: LoopLike, aliases: Aliases) -> Items | None:
    """For a loop in which every op `fits_lanes`."""
    flows, end = Flows(), loop.body.terminator
    totals = [sum_between(total, end, place, flows) for place, total in enumerate(loop.iter_args)]
    frees = loop.find(memref.DeallocOp)
    if not all(totals) or not all(loop.defines_inside(op.memref) for op in frees):
        return None
    accesses: dict[Value, list[IndexedAccess]] = {}
    growing = growing_buffers(loop)
    for op in loop.find(IndexedAccess):
        if op.accessed_memref not in growing:
            accesses.setdefault(op.accessed_memref, []).append(op)
    unchanged = accesses.keys() - {store.accessed_memref for store in loop.find(StoreLike)}
    items = Items(
        loop, accesses, unchanged, list(filter(None, totals)), {}, {}, {}, growing, Doubts([], [])
    )
    reader = IndexReader()
    for buffer, ops in accesses.items():
        is_inner = loop.defines_inside(buffer)
        if not is_inner and (buffer in unchanged or own_dimension(loop, ops, reader)):
            continue
        if scratch := as_scratch(buffer, loop):
            items.scratch[buffer] = scratch
        elif updates := _as_updates(ops, flows, aliases):
            items.updates.update(updates)
            items.summed[buffer] = updates[ops[0]].operator
        elif _may_meet(loop, ops):
            return None
    if _shows_order_on_failure(items):
        return None
    outside = Outside(reader)
    try:
        arrays = {b: outside.array(b, loop) for b in accesses if b not in items.scratch}
    except UnsupportedError:
        return None
    written = [array for buffer, array in arrays.items() if buffer not in unchanged]
    return items._replace(doubts=doubts_among(arrays.values(), written, aliases))


def _shows_order_on_failure(items: Items) -> bool:
    """Whether the message of a failed assertion, or the memory left, tells how far items got.

    Tests of bounds promise no order.
    """
    asserts = (op for op in items.loop.find(cf.AssertOp) if cf.OUT_OF_BOUNDS not in op.attributes)
    messages = {op.msg for op in asserts}
    written = items.accesses.keys() - items.unchanged
    is_seen = not all(buffer.defined_by(memref.AllocLikeOp) for buffer in written)
    return len(messages) > 1 or (bool(messages) and is_seen)


def own_dimension(
    loop: LoopLike, ops: Sequence[IndexedAccess], reader: IndexReader
) -> tuple[int, Index] | None:
    """A dimension in which all `ops` have one subscript, which is another for each item."""
    counter = loop.induction_var
    positions = (reader.apply(*op.access) for op in ops)
    for dim, (first, *others) in enumerate(zip(*positions, strict=True)):
        is_fixed = not any(loop.defines_inside(v) for v in first.values if v is not counter)
        if is_fixed and first.coefficient(counter) and all(other == first for other in others):
            return dim, first
    return None


def _as_updates(
    ops: Sequence[IndexedAccess], flows: Flows, aliases: Aliases
) -> dict[Operation, Sum] | None:
    """If the accesses to an array are all pairs that load an element, add to it and store it."""
    cells, updates = Cells(), dict[Operation, Sum]()
    loaded: CellTable[LoadLike] = CellTable(aliases)
    for op in ops:
        assert isinstance(op, LoadLike | StoreLike)
        cell = cells.of(op)
        if isinstance(op, LoadLike):
            loaded.set(cell, op)
            continue
        if (load := loaded.get(cell)) is None or load.block is not op.block:
            return None
        if (found := sum_between(load.result, op, 0, flows)) is None:
            return None
        updates[load] = updates[op] = found
        loaded.forget_overlapping(cell)
    is_alike = len({found.operator for found in updates.values()}) == 1
    return updates if is_alike and len(updates) == len(ops) else None


def _may_meet(loop: LoopLike, ops: Sequence[IndexedAccess]) -> bool:
    """Whether an item may touch an element that another one writes."""
    if len(ops) > _MOST_COMPARED:
        return True
    uses = [
        MemoryEffect(op, WRITE if isinstance(op, StoreLike) else READ, op.accessed_memref, order)
        for order, op in enumerate(ops)
    ]
    footprints = Footprints(loop.block)
    return any(
        footprints.may_meet_across(first, second, loop)
        for first, second in combinations_with_replacement(uses, 2)
        if WRITE in (first.kind, second.kind)
    )

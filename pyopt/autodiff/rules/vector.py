"""Derivatives of the vector dialect. The complex ops are first lowered to the simple ones."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from itertools import product
from math import prod
from typing import Any

from pyopt.autodiff.expansions import expands
from pyopt.autodiff.marks import ATOMIC
from pyopt.autodiff.prepare.kinks import EXTREMA, mark_running
from pyopt.autodiff.rules.accesses import add_atomically, load_and_store, take_atomically
from pyopt.autodiff.rules.buffered import run_on_buffers
from pyopt.autodiff.rules.elementwise import elementwise, same
from pyopt.autodiff.sweeps.forward import linear_tangent, tangent_rule
from pyopt.autodiff.sweeps.reverse import AdjointLane, adjoint_rule, transpose_rule
from pyopt.autodiff.terms import add
from pyopt.build.accesses import load_if
from pyopt.build.control import if_then
from pyopt.build.scalars import index_cast
from pyopt.build.values import is_tensor, zeros_like
from pyopt.dialects import arith, memref, vector
from pyopt.dialects.enzyme import Request
from pyopt.dialects.vector.base import shape_of
from pyopt.ir import (
    Builder,
    CompileError,
    ConstantLike,
    Operation,
    Rewriter,
    Value,
    VectorType,
)
from pyopt.lowering.vectors import accesses, movement, reductions, transfers

load_and_store(vector.LoadOp, vector.StoreOp)
elementwise(vector.FMAOp, lambda d, r, x, y, z: d * y, lambda d, r, x, y, z: d * x, same)
tangent_rule(
    vector.BroadcastOp,
    vector.ExtractOp,
    vector.FromElementsOp,
    vector.InsertOp,
    vector.MaskedLoadOp,
    vector.MaskedStoreOp,
    vector.ReductionOp,
    vector.ShapeCastOp,
    vector.ToElementsOp,
)(linear_tangent)


@transpose_rule(vector.ExtractOp)
def _extract(op: vector.ExtractOp, lane: AdjointLane, d: Value) -> None:
    b, total = lane.b, lane.take_or_zero(op.source)
    part = add(b, b.value(op.recreate([total, *op.operands[1:]])), d, lane.sweep.flags)
    lane.add(op.source, b.value(vector.InsertOp(part, total, op.position)))


@transpose_rule(vector.InsertOp)
def _insert(op: vector.InsertOp, lane: AdjointLane, d: Value) -> None:
    b, part = lane.b, op.value_to_store
    lane.add(
        part,
        b.value(vector.ExtractOp.create([d, *op.dynamic_position], [part.type], op.attributes)),
    )
    lane.add(op.dest, b.value(vector.InsertOp(zeros_like(b, part), d, op.position)))


@transpose_rule(vector.FromElementsOp)
def _from_elements(op: vector.FromElementsOp, lane: AdjointLane, d: Value) -> None:
    for element, adjoint in zip(op.elements, _elements(lane.b, d), strict=True):
        lane.add(element, adjoint)


@adjoint_rule(vector.ToElementsOp)
def _to_elements(op: vector.ToElementsOp, lane: AdjointLane) -> None:
    adjoints = [lane.take_or_zero(element) for element in op.results]
    lane.add(op.source, lane.b.value(vector.FromElementsOp(op.source.type, adjoints)))


@transpose_rule(vector.ShapeCastOp)
def _shape_cast(op: vector.ShapeCastOp, lane: AdjointLane, d: Value) -> None:
    lane.add(op.source, lane.b.value(vector.ShapeCastOp(d, op.source.type)))


@transpose_rule(vector.BroadcastOp)
def _broadcast(op: vector.BroadcastOp, lane: AdjointLane, d: Value) -> None:
    flags = arith.FastMathAttr(lane.sweep.flags)
    lane.add(op.source, lane.b.value(vector.ReductionOp("add", d, fastmath=flags)))


@transpose_rule(vector.ReductionOp)
def _sum(op: vector.ReductionOp, lane: AdjointLane, d: Value) -> None:
    lane.add(op.vector, lane.b.value(vector.BroadcastOp(d, op.vector.type)))
    if op.acc is not None:
        lane.add(op.acc, d)


@transpose_rule(vector.MaskedLoadOp)
def _masked_load(op: vector.MaskedLoadOp, lane: AdjointLane, d: Value) -> None:
    if ATOMIC in op.attributes:
        add_atomically(op, lane, d, op.mask)
        return
    b, place = lane.b, (lane.shadows[op.base], op.indices, op.mask)
    old = b.value(vector.MaskedLoadOp(*place, zeros_like(b, d)))
    b.insert(vector.MaskedStoreOp(*place, add(b, old, d, lane.sweep.flags)))


@adjoint_rule(vector.MaskedStoreOp)
def _masked_store(op: vector.MaskedStoreOp, lane: AdjointLane) -> None:
    if ATOMIC in op.attributes:
        lane.add(op.value_to_store, take_atomically(op, lane, op.value_to_store.type, op.mask))
        return
    b, place = lane.b, (lane.shadows[op.base], op.indices, op.mask)
    zero = zeros_like(b, op.value_to_store)
    lane.add(op.value_to_store, b.value(vector.MaskedLoadOp(*place, zero)))
    b.insert(vector.MaskedStoreOp(*place, zero))


@expands(vector.MaskedLoadOp)
def _select_afterwards(op: vector.MaskedLoadOp, r: Rewriter, request: Request) -> bool:
    """So that the result is active only through the memory."""
    if op.pass_thru.defined_by(ConstantLike):
        return False
    loaded = r.value(op.recreate([*op.operands[:-1], zeros_like(r, op.result)]))
    r.replace(op, arith.SelectOp(op.mask, loaded, op.pass_thru))
    return True


def _elements(b: Builder, value: Value) -> list[Value]:
    if not isinstance(value.type, VectorType):
        return [value]
    if value.type.scalable_dims:
        raise CompileError(b.loc, "this op cannot be differentiated on scalable vectors")
    return list(b.insert(vector.ToElementsOp(value)).results)


@expands(vector.BroadcastOp)
def _broadcast_by_elements(op: vector.BroadcastOp, r: Rewriter, request: Request) -> bool:
    source, shape = shape_of(op.source), shape_of(op.result)
    if len(shape) == 1 and not isinstance(op.source.type, VectorType):
        return False
    at = dict(zip(product(*map(range, source)), _elements(r, op.source), strict=True))
    trailing = (position[len(shape) - len(source) :] for position in product(*map(range, shape)))
    picked = [
        at[tuple(i % n for i, n in zip(position, source, strict=True))] for position in trailing
    ]
    r.replace(op, vector.FromElementsOp(op.result.type, picked))
    return True


@expands(vector.ShuffleOp)
def _shuffle_by_elements(op: vector.ShuffleOp, r: Rewriter, request: Request) -> bool:
    elements, size = [*_elements(r, op.v1), *_elements(r, op.v2)], prod(shape_of(op.result)[1:])
    picked = [elements[max(row, 0) * size + at] for row in op.mask for at in range(size)]
    r.replace(op, vector.FromElementsOp(op.result.type, picked))
    return True


@expands(vector.InsertStridedSliceOp)
def _insert_by_elements(op: vector.InsertStridedSliceOp, r: Rewriter, request: Request) -> bool:
    at = dict(zip(product(*map(range, shape_of(op.dest))), _elements(r, op.dest), strict=True))
    window = (range(start, start + size) for start, size in zip(op.offsets, op.sizes, strict=True))
    at.update(zip(product(*window), _elements(r, op.value_to_store), strict=True))
    r.replace(op, vector.FromElementsOp(op.result.type, at.values()))
    return True


@expands(vector.ReductionOp)
def _reduce_by_elements(op: vector.ReductionOp, r: Rewriter, request: Request) -> bool:
    if op.kind == "add" and shape_of(op.vector):
        return False
    terms = [*([op.acc] if op.acc else ()), *_elements(r, op.vector)]

    def combine(total: Value, term: Value) -> Value:
        step = r.insert(op.combiner(total, term, fastmath=op.fastmath))
        if isinstance(step, EXTREMA):
            mark_running(step, total)
        return step.result

    r.replace(op, reduce(combine, terms))
    return True


def _gather_or_scatter(op: vector.GatherOp | vector.ScatterOp, r: Rewriter) -> None:
    """One guarded access for each element, since two of them may have the same place."""
    given = op.pass_thru if isinstance(op, vector.GatherOp) else op.value_to_store
    gathered: list[Value] = []
    columns = (_elements(r, value) for value in (op.indices, op.mask, given))
    for offset, is_on, value in zip(*columns, strict=True):
        offset = index_cast(r, offset)
        indices = [*op.offsets[:-1], r.value(arith.AddIOp(op.offsets[-1], offset))]
        if isinstance(op, vector.ScatterOp):
            if_then(r, is_on).insert(memref.StoreOp(value, op.base, indices))
        else:
            gathered.append(load_if(r, is_on, op.base, indices, value))
    r.replace(op, [r.value(vector.FromElementsOp(given.type, gathered))] if gathered else [])


def _lowered(cls: type[Operation], lower: Callable[[Any, Rewriter], None]) -> None:
    @expands(cls)
    def expand(op: Operation, r: Rewriter, request: Request) -> bool:
        (run_on_buffers if any(map(is_tensor, op.operands)) else lower)(op, r)
        return op.parent is None


_lowered(vector.ContractionOp, reductions.lower_contraction)
_lowered(vector.MultiDimReductionOp, reductions.lower_multi_reduction)
_lowered(vector.OuterProductOp, reductions.lower_outer_product)
_lowered(vector.TransposeOp, movement.lower_transpose)
_lowered(vector.ExtractStridedSliceOp, movement.lower_extract_slice)
_lowered(vector.TransferReadOp, transfers.lower_read)
_lowered(vector.TransferWriteOp, transfers.lower_write)
_lowered(vector.GatherOp, _gather_or_scatter)
_lowered(vector.ScatterOp, _gather_or_scatter)
_lowered(vector.InterleaveOp, movement.lower_interleave)
_lowered(vector.DeinterleaveOp, movement.lower_deinterleave)
_lowered(vector.PackedAccess, accesses.split_into_lanes)

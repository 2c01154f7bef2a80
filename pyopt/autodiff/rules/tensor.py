"""Derivatives of the tensor dialect. Its ops move elements, so each adjoint moves them back."""

from __future__ import annotations

from itertools import product

from pyopt.analysis.index import Index
from pyopt.autodiff.expansions import expands
from pyopt.autodiff.sweeps.forward import linear_tangent, tangent_rule
from pyopt.autodiff.sweeps.reverse import AdjointLane, transpose_rule
from pyopt.autodiff.terms import add
from pyopt.build.indices import emit_all, emit_value
from pyopt.build.values import filled_tensor, generated_tensor, typed_sizes, zeros_like
from pyopt.dialects import arith, tensor
from pyopt.dialects.enzyme import Request
from pyopt.dialects.slices import Slice
from pyopt.ir import INDEX, Builder, Mixed, Rewriter, TensorType, Type, Value

tangent_rule(
    tensor.CastOp,
    tensor.CollapseShapeOp,
    tensor.ConcatOp,
    tensor.ExpandShapeOp,
    tensor.ExtractOp,
    tensor.ExtractSliceOp,
    tensor.FromElementsOp,
    tensor.InsertOp,
    tensor.InsertSliceOp,
    tensor.ReshapeOp,
)(linear_tangent)


def _cast(b: Builder, value: Value, type_: Type) -> Value:
    return value if value.type is type_ else b.value(tensor.CastOp(value, type_))


@transpose_rule(tensor.ExtractOp)
def _extract(op: tensor.ExtractOp, lane: AdjointLane, d: Value) -> None:
    b, total = lane.b, lane.take_or_zero(op.tensor)
    element = add(b, b.value(tensor.ExtractOp(total, op.indices)), d, lane.sweep.flags)
    lane.add(op.tensor, b.value(tensor.InsertOp(element, total, op.indices)))


@transpose_rule(tensor.InsertOp)
def _insert(op: tensor.InsertOp, lane: AdjointLane, d: Value) -> None:
    b = lane.b
    lane.add(op.scalar, b.value(tensor.ExtractOp(d, op.indices)))
    lane.add(op.dest, b.value(tensor.InsertOp(zeros_like(b, op.scalar), d, op.indices)))


@transpose_rule(tensor.ExtractSliceOp)
def _extract_slice(op: tensor.ExtractSliceOp, lane: AdjointLane, d: Value) -> None:
    b, total = lane.b, lane.take(op.source)
    if total is not None:
        d = add(b, b.value(tensor.ExtractSliceOp(total, op.slice, d.type)), d, lane.sweep.flags)
    total = total or zeros_like(b, op.source)
    lane.add(op.source, b.value(tensor.InsertSliceOp(d, total, op.slice)))


@transpose_rule(tensor.InsertSliceOp)
def _insert_slice(op: tensor.InsertSliceOp, lane: AdjointLane, d: Value) -> None:
    b = lane.b
    lane.add(op.source, b.value(tensor.ExtractSliceOp(d, op.slice, op.source.type)))
    lane.add(op.dest, b.value(tensor.InsertSliceOp(zeros_like(b, op.source), d, op.slice)))


@transpose_rule(tensor.FromElementsOp)
def _from_elements(op: tensor.FromElementsOp, lane: AdjointLane, d: Value) -> None:
    positions = product(*map(range, d.type_as(TensorType).static_shape))
    for element, position in zip(op.elements, positions, strict=True):
        indices = [emit_value(lane.b, at) for at in position]
        lane.add(element, lane.b.value(tensor.ExtractOp(d, indices)))


@transpose_rule(tensor.CastOp)
def _cast_back(op: tensor.CastOp, lane: AdjointLane, d: Value) -> None:
    lane.add(op.source, _cast(lane.b, d, op.source.type))


@transpose_rule(tensor.CollapseShapeOp)
def _collapse(op: tensor.CollapseShapeOp, lane: AdjointLane, d: Value) -> None:
    twin = tensor.ExpandShapeOp(d, op.reassociation, typed_sizes(op.src), op.src.type)
    lane.add(op.src, lane.b.value(twin))


@transpose_rule(tensor.ExpandShapeOp)
def _expand(op: tensor.ExpandShapeOp, lane: AdjointLane, d: Value) -> None:
    collapsed = lane.b.value(tensor.CollapseShapeOp(d, op.reassociation))
    lane.add(op.src, _cast(lane.b, collapsed, op.src.type))


@transpose_rule(tensor.ReshapeOp)
def _reshape(op: tensor.ReshapeOp, lane: AdjointLane, d: Value) -> None:
    b = lane.b
    sizes = [arith.index_value(b, size) for size in typed_sizes(op.source)]
    shape = b.value(tensor.FromElementsOp(sizes, TensorType((len(sizes),), INDEX)))
    lane.add(op.source, b.value(tensor.ReshapeOp(d, shape, op.source.type)))


@transpose_rule(tensor.ConcatOp)
def _concat(op: tensor.ConcatOp, lane: AdjointLane, d: Value) -> None:
    start = Index(0)
    for part in op.inputs:
        sizes = typed_sizes(part)
        offsets = emit_all(lane.b, (start * (dim == op.dim) for dim in range(len(sizes))))
        slice_ = Slice(offsets, sizes, [1] * len(sizes))
        lane.add(part, lane.b.value(tensor.ExtractSliceOp(d, slice_, part.type)))
        start += Index.of(sizes[op.dim])


@expands(tensor.SplatOp)
def _splat(op: tensor.SplatOp, r: Rewriter, request: Request) -> bool:
    r.replace(op, filled_tensor(r, op.mixed_sizes, op.input))
    return True


def _generated(r: Rewriter, op: tensor.GenerateOp | tensor.PadOp, sizes: list[Mixed]) -> Value:
    element = op.result.type_as(TensorType).element
    return generated_tensor(r, sizes, element, lambda inner, at: inner.inline_body(op.body, at)[0])


@expands(tensor.GenerateOp)
def _generate(op: tensor.GenerateOp, r: Rewriter, request: Request) -> bool:
    r.replace(op, _generated(r, op, op.mixed_sizes))
    return True


@expands(tensor.PadOp)
def _pad(op: tensor.PadOp, r: Rewriter, request: Request) -> bool:
    inner = typed_sizes(op.source)
    rows = zip(op.mixed_low, inner, op.mixed_high, strict=True)
    sizes = emit_all(r, (sum(map(Index.of, row), Index(0)) for row in rows))
    slice_ = Slice(op.mixed_low, inner, [1] * len(inner))
    padded = r.value(tensor.InsertSliceOp(op.source, _generated(r, op, sizes), slice_))
    r.replace(op, _cast(r, padded, op.result.type))
    return True

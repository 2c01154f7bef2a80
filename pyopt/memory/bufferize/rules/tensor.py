"""Bufferization of the tensor dialect."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from pyopt.build.buffers import as_contiguous, as_type
from pyopt.dialects import arith, builtin, linalg, memref, tensor
from pyopt.dialects.arrays import cast_to, size_of, sizes_for, sizes_of
from pyopt.dialects.reshapes import Reassociation, ReassociativeOp
from pyopt.dialects.slices import Slice
from pyopt.dialects.tensor.elements import IndexedBody
from pyopt.dialects.tensor.sizes import empty_of, joined_sizes, padded_sizes, sum_of
from pyopt.dialects.tensor.views import TensorSliceOp
from pyopt.ir import (
    ANY_MEMREF,
    AffineMap,
    Builder,
    IntegerType,
    MemRefType,
    Mixed,
    Rewriter,
    TensorType,
    Type,
    Value,
    element_type,
    static_product,
)
from pyopt.memory.buffer_types import buffer_type
from pyopt.memory.bufferize.rules import Use, bufferizers, decompositions, operand_uses

operand_uses(tensor.DimOp, tensor.RankOp)(lambda op, index: Use.SHAPE)
operand_uses(
    tensor.CastOp,
    tensor.CollapseShapeOp,
    tensor.ExpandShapeOp,
    tensor.ExtractSliceOp,
    tensor.ReshapeOp,
)(lambda op, index: Use.READ if index else Use.VIEW)


def _pointwise(builder: Builder, inputs: Sequence[Value], output: Value) -> linalg.GenericOp:
    rank = output.type_as(TensorType).rank
    maps = [AffineMap.identity(rank)] * (len(inputs) + 1)
    return builder.insert(linalg.GenericOp(inputs, [output], maps, [linalg.PARALLEL] * rank))


def _generate(rewriter: Rewriter, op: IndexedBody, sizes: list[Mixed]) -> Value:
    type_ = op.result.type_as(TensorType)
    generic = _pointwise(rewriter, [], empty_of(rewriter, type_, sizes))
    inside = rewriter.at(generic.body)
    position = [inside.value(linalg.IndexOp(dim)) for dim in range(type_.rank)]
    inside.insert(linalg.YieldOp(inside.inline_body(op.body, position)))
    return generic.result


def _insert_at(builder: Builder, piece: Value, whole: Value, offsets: Sequence[Mixed]) -> Value:
    type_ = piece.type_as(TensorType)
    if 0 in type_.shape or 0 in whole.type_as(TensorType).shape:
        return whole
    sizes = sizes_for(builder, type_, sizes_of(builder, piece))
    slice_ = Slice(offsets, sizes, [1] * type_.rank)
    if slice_.out_of_bounds(whole.type_as(TensorType).shape):  # so the piece is empty at run time
        return whole
    return builder.value(tensor.InsertSliceOp(piece, whole, slice_))


@decompositions(tensor.GenerateOp)
def generate_into_empty(op: tensor.GenerateOp, rewriter: Rewriter) -> bool:
    rewriter.replace(op, _generate(rewriter, op, op.mixed_sizes))
    return True


@decompositions(tensor.SplatOp)
def fill_empty(op: tensor.SplatOp, rewriter: Rewriter) -> bool:
    generic = _pointwise(rewriter, [], empty_of(rewriter, op.result_type, op.mixed_sizes))
    rewriter.at(generic.body).insert(linalg.YieldOp([op.input]))
    rewriter.replace(op, generic)
    return True


@decompositions(tensor.PadOp)
def insert_into_padding(op: tensor.PadOp, rewriter: Rewriter) -> bool:
    if any(isinstance(amount, int) and amount < 0 for amount in (*op.static_low, *op.static_high)):
        raise op.error("has a negative amount of padding")
    padding = _generate(rewriter, op, padded_sizes(rewriter, op))
    rewriter.replace(op, _insert_at(rewriter, op.source, padding, op.mixed_low))
    return True


@decompositions(tensor.ConcatOp)
def insert_each_piece(op: tensor.ConcatOp, rewriter: Rewriter) -> bool:
    type_ = op.result.type_as(TensorType)
    whole = empty_of(rewriter, type_, joined_sizes(rewriter, op))
    offsets: list[Mixed] = [0] * type_.rank
    for piece in op.inputs:
        whole = _insert_at(rewriter, piece, whole, offsets)
        size = size_of(rewriter, piece, op.dim)
        offsets[op.dim] = sum_of(rewriter, [offsets[op.dim], size])
    rewriter.replace(op, whole)
    return True


@decompositions(tensor.FromElementsOp)
def insert_each_element(op: tensor.FromElementsOp, rewriter: Rewriter) -> bool:
    type_ = op.result.type_as(TensorType)
    whole = empty_of(rewriter, type_, [])
    numbers = [arith.index_value(rewriter, n) for n in range(max(type_.static_shape, default=0))]
    positions = itertools.product(*(numbers[:size] for size in type_.static_shape))
    for element, position in zip(op.elements, positions, strict=True):
        whole = rewriter.value(tensor.InsertOp(element, whole, position))
    rewriter.replace(op, whole)
    return True


@decompositions(tensor.BitcastOp)
def bitcast_each_element(op: tensor.BitcastOp, rewriter: Rewriter) -> bool:
    def signless(type_: Type) -> Type:
        return IntegerType(type_.width) if isinstance(type_, IntegerType) else type_

    def with_sign_of(value: Value, type_: Type) -> Value:
        if value.type is type_:
            return value
        return inside.value(builtin.UnrealizedConversionCastOp.create([value], [type_]))

    ranked = next((t for t in (op.source.type, op.result.type) if isinstance(t, TensorType)), None)
    if ranked is None:
        raise op.error("needs an operand or a result of known rank to be bufferized")
    old, new = element_type(op.source.type), element_type(op.result.type)
    source = cast_to(rewriter, op.source, ranked.with_element(old))
    sizes = sizes_of(rewriter, source)
    output = empty_of(rewriter, ranked.with_element(new), sizes)
    generic = _pointwise(rewriter, [source], output)
    inside = rewriter.at(generic.body)
    bits = with_sign_of(generic.body.arguments[0], signless(old))
    bits = inside.folded(arith.BitcastOp(bits, signless(new)))
    inside.insert(linalg.YieldOp([with_sign_of(bits, new)]))
    rewriter.replace(op, cast_to(rewriter, generic.result, op.result.type))
    return True


@decompositions(tensor.CollapseShapeOp, tensor.ExpandShapeOp)
def state_unit_sizes(op: ReassociativeOp, rewriter: Rewriter) -> bool:
    """A memref of rank 0 can only be reshaped to and from sizes that are known to be 1."""
    source, result = op.src.type_as(TensorType), op.result.type_as(TensorType)
    if op.reassociation or (source.is_static and result.is_static):
        return False
    if source.rank:
        units = cast_to(rewriter, op.src, source.replace(shape=(1,) * source.rank))
        rewriter.replace(op, tensor.CollapseShapeOp(units, []))
    else:
        units = rewriter.value(tensor.ExpandShapeOp(op.src, [], [1] * result.rank))
        rewriter.replace(op, tensor.CastOp(units, result))
    return True


@bufferizers(tensor.EmptyOp)
def allocate(op: tensor.EmptyOp, rewriter: Rewriter) -> None:
    rewriter.replace(op, memref.AllocOp(buffer_type(op.result.type), op.dynamic_sizes))


@bufferizers(tensor.DimOp)
def dim_of_buffer(op: tensor.DimOp, rewriter: Rewriter) -> None:
    rewriter.replace(op, rewriter.folded(memref.DimOp(op.source, op.index)))


@bufferizers(tensor.RankOp)
def rank_of_buffer(op: tensor.RankOp, rewriter: Rewriter) -> None:
    rewriter.replace(op, memref.RankOp(op.tensor))


@bufferizers(tensor.ExtractOp)
def load(op: tensor.ExtractOp, rewriter: Rewriter) -> None:
    rewriter.replace(op, memref.LoadOp(op.tensor, op.indices))


@bufferizers(tensor.InsertOp)
def store(op: tensor.InsertOp, rewriter: Rewriter) -> None:
    rewriter.insert(memref.StoreOp(op.scalar, op.dest, op.indices))
    rewriter.replace(op, op.dest)


def _subview(builder: Builder, whole: Value, op: TensorSliceOp) -> Value:
    return builder.value(memref.SubViewOp(whole, *op.slice, op.dropped_dims))


@bufferizers(tensor.ExtractSliceOp)
def take_subview(op: tensor.ExtractSliceOp, rewriter: Rewriter) -> None:
    rewriter.replace(op, _subview(rewriter, op.source, op))


@bufferizers(tensor.SliceInsertion)
def copy_into_subview(op: tensor.SliceInsertion, rewriter: Rewriter) -> None:
    rewriter.insert(memref.CopyOp(op.source, _subview(rewriter, op.dest, op)))
    rewriter.replace(op, [op.dest] * len(op.results))


def _result_type(op: tensor.CastOp | tensor.ReshapeOp) -> Type:
    assert isinstance(op.source.type, ANY_MEMREF)
    return buffer_type(op.result.type, op.source.type.memory_space)


@bufferizers(tensor.CastOp)
def cast_buffer(op: tensor.CastOp, rewriter: Rewriter) -> None:
    source, type_ = op.source.type, _result_type(op)
    if isinstance(source, MemRefType) and isinstance(type_, MemRefType):
        rewriter.replace(op, cast_to(rewriter, op.source, source.replace(shape=type_.shape)))
    else:
        rewriter.replace(op, as_type(rewriter, op.source, type_))


@bufferizers(tensor.ReshapeOp)
def reshape_buffer(op: tensor.ReshapeOp, rewriter: Rewriter) -> None:
    source, shape = (as_contiguous(rewriter, buffer) for buffer in op.operands)
    rewriter.replace(op, memref.ReshapeOp(source, shape, _result_type(op)))


@bufferizers(tensor.ExpandShapeOp)
def expand_buffer(op: tensor.ExpandShapeOp, rewriter: Rewriter) -> None:
    sizes = sizes_for(rewriter, op.result.type_as(TensorType), op.mixed_output_shape)
    rewriter.replace(op, memref.ExpandShapeOp(op.src, op.reassociation, sizes))


@bufferizers(tensor.CollapseShapeOp)
def collapse_buffer(op: tensor.CollapseShapeOp, rewriter: Rewriter) -> None:
    is_view = groups_are_contiguous(op.src.type_as(MemRefType), op.reassociation)
    source = op.src if is_view else as_contiguous(rewriter, op.src)
    rewriter.replace(op, memref.CollapseShapeOp(source, op.reassociation))


def groups_are_contiguous(type_: MemRefType, groups: Reassociation) -> bool:
    strides = memref.layouts.strides_of(type_).strides
    for group in groups:
        for outer, inner in itertools.pairwise(dim for dim in group if type_.shape[dim] != 1):
            span = static_product([strides[inner], type_.shape[inner]])
            if span is None or span != strides[outer]:
                return False
    return memref.layouts.collapsed_type(type_, groups) is not None

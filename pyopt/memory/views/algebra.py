"""Where the elements of a view lie: among those of its source, and in the buffer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyopt.analysis.index import ONE, ZERO, Index, as_index, as_indices, maximum, product
from pyopt.build.indices import emit_composed
from pyopt.dialects import arith, memref
from pyopt.dialects.memref.layouts import strides_of
from pyopt.dialects.slices import without_dims
from pyopt.ir import (
    ANY_MEMREF,
    Builder,
    MemRefType,
    Mixed,
    Operation,
    StridedLayout,
    Value,
    as_static,
    split_mixed,
)


class ViewDimension(NamedTuple):
    """A dimension of a view moves `step` at a time along `source_dim`, or nowhere if None."""

    source_dim: int | None
    step: Index = ONE


class Embedding(NamedTuple):
    """A linear map from the indices of a view to those of its source."""

    origin: Sequence[Index]
    axes: Sequence[ViewDimension]

    def position(self, indices: Sequence[Index]) -> list[Index]:
        position = list(self.origin)
        for index, (dim, step) in zip(indices, self.axes, strict=True):
            if dim is not None:
                position[dim] += index * step
        return position


def embedding_of(op: Operation) -> Embedding | None:
    """None if `op` is no view of its first operand, or not a linear one."""
    source = op.operands[0].type if op.operands else None
    if not isinstance(source, MemRefType):
        return None
    origin = [ZERO] * source.rank
    match op:
        case memref.SubViewOp():
            axes = map(ViewDimension, range(source.rank), as_indices(op.mixed_strides))
            return Embedding(as_indices(op.mixed_offsets), without_dims(axes, op.dropped_dims))
        case memref.TransposeOp():
            return Embedding(origin, list(map(ViewDimension, op.order)))
        case memref.ExpandShapeOp():
            sizes = as_indices(op.mixed_output_shape)
            split = [
                ViewDimension(source_dim, product(sizes[dim + 1 : group[-1] + 1]))
                for source_dim, group in enumerate(op.reassociation)
                for dim in group
            ]
            return Embedding(origin, split or [ViewDimension(None)] * len(sizes))
        case memref.CastOp() if isinstance(op.result.type, MemRefType):
            return Embedding(origin, list(map(ViewDimension, range(source.rank))))
    return None


class Layout(NamedTuple):
    """Element `[i, j]` lies `offset + i * strides[0] + j * strides[1]` elements past the base."""

    offset: Mixed
    sizes: Sequence[Mixed]
    strides: Sequence[Mixed]

    @staticmethod
    def contiguous(b: Builder, sizes: Sequence[Mixed]) -> Layout:
        strides = (product(as_indices(sizes[dim + 1 :])) for dim in range(len(sizes)))
        return Layout(0, sizes, [emit_composed(b, stride) for stride in strides])

    def with_facts_of(self, type_: MemRefType) -> Layout:
        """With the numbers that `type_` states, and those that constants hold."""

        def merge(static: Sequence[int | None], entries: Sequence[Mixed]) -> list[Mixed]:
            pairs = zip(static, entries, strict=True)
            return [as_static(entry) if known is None else known for known, entry in pairs]

        layout = strides_of(type_)
        (offset,) = merge([layout.offset], [self.offset])
        return Layout(offset, merge(type_.shape, self.sizes), merge(layout.strides, self.strides))

    def address(self, position: Sequence[Index]) -> Index:
        steps = zip(position, as_indices(self.strides), strict=True)
        return sum((index * stride for index, stride in steps), ZERO) + as_index(self.offset)

    def extent(self, b: Builder) -> Mixed:
        """How many elements from the base on are needed to hold them all."""
        end = as_index(self.offset) + 1
        for size, stride in zip(self.sizes, self.strides, strict=True):
            span = (as_index(size) - 1) * as_index(stride)
            is_forward = isinstance(stride, int) and stride >= 0
            end += span if is_forward else maximum(0, span)
        return emit_composed(b, maximum(0, end))

    def packed(self, b: Builder) -> Layout:
        """With no offset, and a leading dimension whose last slice is this layout."""
        slices = emit_composed(b, as_index(self.offset) + 1)
        return Layout(0, [slices, *self.sizes], [1, *self.strides])

    def unpacked(self, b: Builder) -> Layout:
        offset = emit_composed(b, as_index(self.sizes[0]) - 1)
        return Layout(offset, self.sizes[1:], self.strides[1:])

    def embed(self, b: Builder, embedding: Embedding, sizes: Sequence[Mixed]) -> Layout:
        strides = [
            1 if dim is None else emit_composed(b, step * as_index(self.strides[dim]))
            for dim, step in embedding.axes
        ]
        return Layout(emit_composed(b, self.address(embedding.origin)), sizes, strides)

    def collapse(self, b: Builder, op: memref.CollapseShapeOp) -> Layout:
        groups = op.reassociation
        sizes = [
            emit_composed(b, product(as_index(self.sizes[d]) for d in group)) for group in groups
        ]
        if op.result.type_as(MemRefType).layout is None:
            return Layout.contiguous(b, sizes)
        return Layout(self.offset, sizes, [self._group_stride(b, g) for g in groups])

    def _group_stride(self, b: Builder, group: Sequence[int]) -> Mixed:
        """That of the last dimension whose size is not 1; the stride of a unit one is arbitrary."""
        stride = self.strides[group[0]]
        for dim in group[1:]:
            size, inner = self.sizes[dim], self.strides[dim]
            if isinstance(size, Value) and inner != stride:
                is_unit = b.value(arith.CmpIOp("eq", size, arith.index_value(b, 1)))
                choices = [arith.index_value(b, choice) for choice in (stride, inner)]
                stride = b.value(arith.SelectOp(is_unit, *choices))
            elif size != 1:
                stride = inner
        return stride


def reinterpret(b: Builder, base: Value, layout: Layout, type_: MemRefType | None = None) -> Value:
    """The view of `base` with this layout: of `type_`, or else of the most telling type."""

    def entry(index: Mixed, least: int) -> Mixed:
        """An attribute cannot hold a negative size or offset, but an operand can."""
        return arith.index_value(b, index) if isinstance(index, int) and index < least else index

    offset, sizes = entry(layout.offset, 0), [entry(size, 0) for size in layout.sizes]
    if type_ is None:
        (static_offset, *shape), strides = split_mixed([offset, *sizes])[0], layout.strides
        stated = StridedLayout(split_mixed(strides)[0], static_offset)
        is_plain = stated in (StridedLayout(()), StridedLayout((1,)))
        type_ = memref_like(base, shape).replace(layout=None if is_plain else stated)
    return b.value(memref.ReinterpretCastOp(base, offset, sizes, layout.strides, type_))


def memref_like(value: Value, shape: Sequence[int | None]) -> MemRefType:
    """A contiguous type with the elements and the memory space of `value`."""
    assert isinstance(value.type, ANY_MEMREF)
    return MemRefType(tuple(shape), value.type.element, None, value.type.memory_space)

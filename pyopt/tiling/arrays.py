"""Cuts a tile from a tensor or a memref."""

from __future__ import annotations

from pyopt.analysis.index import index_of
from pyopt.build.indices import emit_all
from pyopt.dialects import memref, tensor
from pyopt.dialects.arrays import cast_to
from pyopt.dialects.slices import Slice, SliceOp
from pyopt.ir import Builder, MemRefType, ShapedType, TensorType, Type, Value
from pyopt.tiling.interface import Refusal, Span, Tile, whole


def tile_type(array: Value, tile: Tile) -> Type:
    return array.type_as(ShapedType).replace(shape=tuple(span.size.static for span in tile))


def emit_slice(b: Builder, tile: Tile) -> Slice:
    # An empty span may start at the end of its array, which a static offset may not.
    offsets = emit_all(b, (size if size == 0 else offset for offset, size in tile))
    return Slice(offsets, emit_all(b, (span.size for span in tile)), [1] * len(tile))


def tile_of(op: SliceOp) -> Tile:
    """The box that a slice selects."""
    offsets, sizes, strides = (list(map(index_of, entries)) for entries in op.slice)
    if any(stride != 1 and size != 1 for size, stride in zip(sizes, strides, strict=True)):
        raise Refusal(f"'{op.name}' has a stride, so it skips elements")
    return tuple(map(Span, offsets, sizes))


def empty_tile(b: Builder, array: Value, tile: Tile) -> Value:
    """A tensor for `tile` of the tensor `array`, without its contents."""
    sizes = emit_all(b, (span.size for span in tile if span.size.static is None))
    return b.value(tensor.EmptyOp.build(dynamic_sizes=sizes, result=tile_type(array, tile)))


def cut(b: Builder, array: Value, tile: Tile) -> Value:
    """A copy of the tile of a tensor, or a view of that of a memref. A scalar is its own tile."""
    if not tile or (tile == whole(array) and tile_type(array, tile) is array.type):
        return array
    if array.defined_by(tensor.EmptyOp):
        return empty_tile(b, array, tile)
    if isinstance(array.type, MemRefType):
        return b.value(memref.SubViewOp(array, *emit_slice(b, tile)))
    return b.value(tensor.ExtractSliceOp(array, emit_slice(b, tile)))


def as_tile(b: Builder, insertion: tensor.SliceInsertion, tile: Tile) -> Value:
    """What `insertion` inserts, with the rank and the type that `cut` would give it."""
    value, expected = insertion.source, tile_type(insertion.dest, tile)
    if value.type_as(TensorType).rank < len(tile):
        sizes = insertion.mixed_sizes
        room = b.value(tensor.EmptyOp(sizes, value.type_as(TensorType).element))
        slice_ = Slice([0] * len(tile), sizes, [1] * len(tile))
        value = b.value(tensor.InsertSliceOp(value, room, slice_))
    return cast_to(b, value, expected)

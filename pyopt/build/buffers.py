"""Writes new buffers, copies of buffers, and buffers of a wanted layout."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.analysis.index import Index
from pyopt.build.control import for_range
from pyopt.build.indices import IndexLike, emit_all
from pyopt.dialects import arith, memref
from pyopt.dialects.arrays import cast_to, size_of
from pyopt.dialects.memref.layouts import layout_map
from pyopt.ir import (
    ANY_MEMREF,
    INDEX,
    Builder,
    CompileError,
    MemRefType,
    Type,
    UnrankedMemRefType,
    Value,
    split_mixed,
)


def allocate(builder: Builder, sizes: Sequence[IndexLike], element: Type) -> Value:
    """A contiguous buffer on the heap."""
    shape, dynamic_sizes = split_mixed(emit_all(builder, map(Index.of, sizes)))
    return builder.value(memref.AllocOp(MemRefType(shape, element), dynamic_sizes))


def copy_of(builder: Builder, source: Value, type_: Type | None = None) -> Value:
    """A new buffer with the contents of `source`. It is contiguous, unless `type_` says not."""
    assert isinstance(source.type, ANY_MEMREF)
    if isinstance(source.type, UnrankedMemRefType):
        copy = _allocate_unranked(builder, source)
    else:
        own = source.type.replace(layout=None)
        if isinstance(type_, MemRefType):
            own = own.replace(memory_space=type_.memory_space)
            own = own if can_view(own, type_) else own.replace(layout=type_.layout)
        if layout_map(own).num_symbols:
            raise CompileError(builder.loc, f"cannot allocate a buffer with the layout of '{own}'")
        sizes = (size_of(builder, source, dim) for dim in own.dynamic_dims)
        copy = builder.value(memref.AllocOp(own, [arith.index_value(builder, n) for n in sizes]))
    builder.insert(memref.CopyOp(source, copy))
    return cast_to(builder, copy, type_ or copy.type)


def _allocate_unranked(builder: Builder, like: Value) -> Value:
    rank = builder.value(memref.RankOp(like))
    shape = allocate(builder, [rank], INDEX)
    loop = for_range(builder, 0, rank, inits=[arith.index_value(builder, 1)])
    size = loop.b.value(memref.DimOp(like, loop.counter))
    loop.b.insert(memref.StoreOp(size, shape, [loop.counter]))
    total = loop.carry_on([loop.b.value(arith.MulIOp(loop.carried[0], size))])
    type_ = like.type_as(UnrankedMemRefType)
    flat_type = MemRefType((None,), type_.element, None, type_.memory_space)
    flat = builder.value(memref.AllocOp(flat_type, total))
    shaped = builder.value(memref.ReshapeOp(flat, shape, type_))
    builder.insert(memref.DeallocOp(shape))
    return shaped


def can_view(source: Type, target: Type) -> bool:
    """Whether a cast is not just valid, but right for every memref of type `source`."""
    if not memref.are_cast_compatible(source, target):
        return source is target
    if not isinstance(source, MemRefType):
        return True
    if not isinstance(target, MemRefType) or target.layout is None:
        contiguous = source.replace(layout=None).strided_layout
        is_known = contiguous is not None and None not in contiguous.strides
        return source.layout is None or (is_known and source.strided_layout is contiguous)
    found, wanted = source.strided_layout, target.strided_layout
    if found is None or wanted is None:
        return source.layout is target.layout
    pairs = zip((found.offset, *found.strides), (wanted.offset, *wanted.strides), strict=True)
    return all(stated in (None, actual) for actual, stated in pairs)


def as_type(builder: Builder, buffer: Value, type_: Type) -> Value:
    """`buffer` under another type, or a copy if its layout does not fit.

    An unranked result is contiguous.
    """
    if can_view(buffer.type, type_):
        return cast_to(builder, buffer, type_)
    return copy_of(builder, buffer, type_)


def as_contiguous(builder: Builder, buffer: Value) -> Value:
    if not isinstance(buffer.type, MemRefType):
        return buffer
    return as_type(builder, buffer, buffer.type.replace(layout=None))

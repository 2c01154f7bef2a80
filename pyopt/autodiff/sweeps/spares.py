"""Shadows for the buffers that come without one."""

from __future__ import annotations

from collections.abc import Callable

from pyopt.analysis.index import Index, maximum, minimum
from pyopt.autodiff.shadows import mark_zeroed
from pyopt.build.indices import emit_value
from pyopt.build.values import typed_sizes
from pyopt.dialects import memref
from pyopt.dialects.arrays import cast_to
from pyopt.dialects.memref.layouts import are_cast_compatible
from pyopt.ir import AffineMap, Builder, CompileError, MemRefType, Value

# Accesses to a shadow keep the alignment that they state, and bytes may be viewed as anything.
_ALIGNMENT = 64


def zeros_laid_out_like(b: Builder, buffer: Value) -> tuple[Value, Value]:
    def zeros(type_: MemRefType, sizes: list[Value]) -> Value:
        return mark_zeroed(b.value(memref.AllocOp(type_, sizes, alignment=_ALIGNMENT)))

    return laid_out_like(b, buffer, zeros)


def laid_out_like(
    b: Builder, buffer: Value, allocate: Callable[[MemRefType, list[Value]], Value]
) -> tuple[Value, Value]:
    """A new memref with the type and sizes of `buffer`, and the allocation to free."""
    type_ = buffer.type_as(MemRefType)
    sizes = typed_sizes(buffer, b)
    dynamic = [size for size, n in zip(sizes, type_.shape, strict=True) if n is None]
    if are_cast_compatible(dense := type_.replace(layout=None), type_) and _may_be_dense(type_):
        allocation = allocate(dense, [emit_value(b, size) for size in dynamic])
        return cast_to(b, allocation, type_), allocation
    if (layout := type_.strided_layout) is None:
        if isinstance(type_.layout, AffineMap) and type_.layout.num_symbols:
            raise CompileError(buffer.loc, f"cannot make a shadow for a '{type_}'; pass one")
        allocation = allocate(type_, [emit_value(b, size) for size in dynamic])
        return allocation, allocation
    found = b.insert(memref.ExtractStridedMetadataOp(buffer)).strides
    strides = [value if n is None else n for value, n in zip(found, layout.strides, strict=True)]
    reaches = [(Index.of(n) - 1) * Index.of(s) for n, s in zip(sizes, strides, strict=True)]
    before = Index(0) - sum((minimum(reach, 0) for reach in reaches), Index(0))
    offset = emit_value(b, before) if layout.offset is None else layout.offset
    length = sum((maximum(reach, 0) for reach in reaches), Index.of(offset) + 1)
    allocation = allocate(type_.replace(shape=(None,), layout=None), [emit_value(b, length)])
    return b.value(memref.ReinterpretCastOp(allocation, offset, sizes, strides, type_)), allocation


def _may_be_dense(type_: MemRefType) -> bool:
    """A cast would let a stated stride pass for one that depends on the sizes."""
    dense, stated = type_.replace(layout=None).strided_layout, type_.strided_layout
    pairs = zip(dense.strides, stated.strides, strict=True) if dense and stated else ()
    return all(given in (None, natural) for natural, given in pairs)

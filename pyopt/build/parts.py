"""Views a buffer of complex numbers as one of their parts."""

from __future__ import annotations

from pyopt.analysis.index import Index
from pyopt.build.indices import emit_all
from pyopt.dialects import builtin, memref
from pyopt.ir import Builder, ComplexType, MemRefType, Mixed, Value


def parts_view(b: Builder, buffer: Value) -> Value:
    """Floats with one more dimension, last: the real part and the imaginary. It must be strided."""
    type_ = buffer.type_as(MemRefType)
    assert isinstance(type_.element, ComplexType) and (layout := type_.strided_layout)
    part, found = type_.element.element, b.insert(memref.ExtractStridedMetadataOp(buffer))
    base = b.value(builtin.PartsCastOp(found.base_buffer))

    def known(static: int | None, dynamic: Value) -> Mixed:
        return dynamic if static is None else static

    sizes = list(map(known, type_.shape, found.sizes))
    steps = map(known, (layout.offset, *layout.strides), (found.offset, *found.strides))
    offset, *strides = emit_all(b, (Index.of(step) * 2 for step in steps))
    dense = MemRefType((*type_.shape, 2), part, None, type_.memory_space)
    view_type = dense if type_.layout is None else None
    return b.value(memref.ReinterpretCastOp(base, offset, [*sizes, 2], [*strides, 1], view_type))

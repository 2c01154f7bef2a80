"""Views a buffer of complex numbers as one of their parts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyopt.analysis.index import Index
from pyopt.build.indices import emit_all
from pyopt.dialects import affine, builtin, memref
from pyopt.ir import AffineConstant, AffineMap, Builder, ComplexType, MemRefType, Value


class PartsView(NamedTuple):
    """Floats that hold a complex buffer. Part 0 of a number is real, and part 1 imaginary."""

    floats: Value
    is_in_rows: bool  # then rows are twice as long, which vectorizes; else a dimension is added

    def position(self, number: AffineMap, part: int) -> AffineMap:
        results = [*number.results, AffineConstant(part)]
        if self.is_in_rows:
            results[-2:] = [results[-2] * 2 + part]
        return AffineMap.of(number.num_dims, number.num_symbols, results)

    def indices(self, b: Builder, number: Sequence[Value], part: int) -> Sequence[Value]:
        return affine.expand_map(b, self.position(AffineMap.identity(len(number)), part), number)


def parts_view(b: Builder, buffer: Value) -> PartsView:
    """The layout must be strided."""
    type_ = buffer.type_as(MemRefType)
    layout = type_.strided_layout
    assert isinstance(type_.element, ComplexType) and layout is not None
    found = b.insert(memref.ExtractStridedMetadataOp(buffer))
    base = b.value(builtin.PartsCastOp(found.base_buffer))

    def known(static: int | None, dynamic: Value) -> Index:
        return Index.of(dynamic if static is None else static)

    sizes = list(map(known, type_.shape, found.sizes))
    steps = map(known, (layout.offset, *layout.strides), (found.offset, *found.strides))
    offset, *strides = (step * 2 for step in steps)
    if is_in_rows := layout.strides[-1:] == (1,):
        sizes[-1], strides[-1] = sizes[-1] * 2, Index(1)
    else:
        sizes, strides = [*sizes, Index(2)], [*strides, Index(1)]
    view = memref.ReinterpretCastOp(
        base, emit_all(b, [offset])[0], emit_all(b, sizes), emit_all(b, strides)
    )
    if type_.layout is None:
        view.result.type = view.sliced_type.replace(layout=None)
    return PartsView(b.value(view), is_in_rows)

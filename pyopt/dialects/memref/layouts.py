"""The types that views of a memref have."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects.reshapes import Reassociation, collapsed_shape
from pyopt.dialects.slices import Slice, static_part, without_dims
from pyopt.ir import (
    ANY_MEMREF,
    AffineDim,
    AffineMap,
    AffineSymbol,
    MemRefType,
    Shape,
    StridedLayout,
    Type,
    as_expr,
    shapes_are_compatible,
    static_product,
)


def strides_of(type_: MemRefType) -> StridedLayout:
    """The layout of a type that is known to be strided."""
    layout = type_.strided_layout
    assert layout is not None, f"{type_} is not strided"
    return layout


def has_identity_layout(type_: MemRefType) -> bool:
    """`strided<[1]>` counts, since as a map it is the identity."""
    return type_.layout in (None, StridedLayout((1,)))


def says_no_less(source: MemRefType, target: MemRefType) -> bool:
    """Whether all that is static in `target` is static in `source`, which casts to it."""
    a, b = source.strided_layout, target.strided_layout
    known, stated = source.shape, target.shape
    if a is not None and b is not None:
        known, stated = (*known, a.offset, *a.strides), (*stated, b.offset, *b.strides)
    return all(fact in (None, given) for given, fact in zip(known, stated, strict=True))


def layout_map(type_: MemRefType) -> AffineMap:
    """The layout as a map. A dynamic offset, and then each dynamic stride, is a symbol."""
    if not isinstance(layout := type_.layout, StridedLayout):
        return layout or AffineMap.identity(type_.rank)
    entries = (layout.offset, *layout.strides)
    symbols = map(AffineSymbol, range(entries.count(None)))
    address, *strides = (next(symbols) if entry is None else as_expr(entry) for entry in entries)
    for dim, stride in enumerate(strides):
        address += AffineDim(dim) * stride
    return AffineMap(type_.rank, entries.count(None), (address,))


def base_type(type_: MemRefType) -> MemRefType:
    """The type of the buffer that `extract_strided_metadata` gives."""
    return type_.replace(shape=(), layout=None)


def are_cast_compatible(source: Type, target: Type) -> bool:
    if not isinstance(source, ANY_MEMREF) or not isinstance(target, ANY_MEMREF):
        return False
    if source.element is not target.element or source.memory_space is not target.memory_space:
        return False
    if not isinstance(source, MemRefType) or not isinstance(target, MemRefType):
        return isinstance(source, MemRefType) or isinstance(target, MemRefType)
    if not shapes_are_compatible(source.shape, target.shape):
        return False
    if source.layout is target.layout:
        return True
    a, b = source.strided_layout, target.strided_layout
    if a is None or b is None:
        return False
    units = [dim for dim in range(source.rank) if 1 in (source.shape[dim], target.shape[dim])]
    return shapes_are_compatible(
        (a.offset, *without_dims(a.strides, units)), (b.offset, *without_dims(b.strides, units))
    )


def subview_type(source: MemRefType, slice_: Slice, dropped: Sequence[int] = ()) -> MemRefType:
    layout = strides_of(source)
    offsets, sizes, steps = map(static_part, slice_)
    terms = [layout.offset, *map(static_product, zip(offsets, layout.strides, strict=True))]
    offset = None if None in terms else sum(filter(None, terms))
    strides = map(static_product, zip(steps, layout.strides, strict=True))
    return source.replace(
        shape=without_dims(sizes, dropped),
        layout=StridedLayout(without_dims(strides, dropped), offset),
    )


def dropped_view_dims(full: MemRefType, reduced: MemRefType) -> tuple[int, ...] | None:
    """The unit dimensions that `full` loses to become `reduced`; the first ones if in doubt."""
    if reduced.strided_layout is None:
        return None
    wanted = list(zip(reduced.shape, strides_of(reduced).strides, strict=True))
    dropped: list[int] = []
    for dim, stride in reversed(list(enumerate(strides_of(full).strides))):
        if wanted and wanted[-1] == (full.shape[dim], stride):
            wanted.pop()
        elif full.shape[dim] == 1:
            dropped.insert(0, dim)
        else:
            return None
    return None if wanted else tuple(dropped)


def transposed_type(source: MemRefType, permutation: Sequence[int]) -> MemRefType:
    layout = strides_of(source)
    return source.replace(
        shape=tuple(source.shape[dim] for dim in permutation),
        layout=StridedLayout(tuple(layout.strides[dim] for dim in permutation), layout.offset),
    )


def expanded_type(source: MemRefType, groups: Reassociation, shape: Shape) -> MemRefType:
    if has_identity_layout(source):
        return source.replace(shape=shape, layout=None)
    layout = strides_of(source)
    strides = [
        static_product([stride, *shape[dim + 1 : group[-1] + 1]])
        for group, stride in zip(groups, layout.strides, strict=True)
        for dim in group
    ]
    return source.replace(
        shape=shape, layout=StridedLayout(tuple(strides or [1] * len(shape)), layout.offset)
    )


def collapsed_type(source: MemRefType, groups: Reassociation) -> MemRefType | None:
    """None if the dimensions of a group are known not to be contiguous."""
    shape = collapsed_shape(source.shape, groups)
    if has_identity_layout(source):
        return source.replace(shape=shape, layout=None)
    layout = strides_of(source)
    strides = []
    for group in groups:
        innermost = next((dim for dim in reversed(group) if source.shape[dim] != 1), group[0])
        # A dynamic size may be 1, and then the stride of a dimension further out counts.
        is_known = source.shape[innermost] is not None or innermost == group[0]
        stride = layout.strides[innermost] if is_known else None
        for dim in group[:-1]:
            contiguous = static_product([stride, *source.shape[dim + 1 : group[-1] + 1]])
            is_free = source.shape[dim] == 1 or None in (contiguous, layout.strides[dim])
            if not is_free and contiguous != layout.strides[dim]:
                return None
        strides.append(stride)
    return source.replace(shape=shape, layout=StridedLayout(tuple(strides), layout.offset))

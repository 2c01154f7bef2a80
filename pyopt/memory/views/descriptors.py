"""Follows chains of views to their buffers, with ops that compute each view's layout."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyopt.analysis.index import ONE, ZERO, Index, as_indices, evaluate_map, product
from pyopt.analysis.memory.spans import is_strided
from pyopt.build.indices import emit_composed
from pyopt.dialects import memref
from pyopt.dialects.memref.folds import stated_size
from pyopt.dialects.memref.layouts import base_type, layout_map
from pyopt.ir import Builder, MemRefType, Mixed, Value, join_mixed, split_mixed
from pyopt.memory.views.algebra import Layout, embedding_of, memref_like, reinterpret
from pyopt.memory.views.editing import Editor


class Descriptor(NamedTuple):
    base: Value  # of rank 0
    flat: Value  # of rank 1: from the base on, and long enough for the view
    layout: Layout


def has_offset(type_: MemRefType) -> bool:
    layout = type_.strided_layout
    return layout is not None and layout.offset != 0


def ranked_origin(value: Value) -> Value:
    """The ranked memref that `value` is, or is a cast of; else `value`."""
    origin = value
    while not isinstance(origin.type, MemRefType):
        if not isinstance(cast := origin.defining_op, memref.CastOp):
            return value
        origin = cast.source
    return origin


def _parent(value: Value) -> Value | None:
    """The memref from whose descriptor that of `value` follows."""
    op, type_ = value.defining_op, value.type_as(MemRefType)
    match op:
        case memref.ReinterpretCastOp():
            parent = ranked_origin(op.source)
        case memref.CastOp():
            parent = ranked_origin(op.source)
            if not isinstance(parent.type, MemRefType) or parent.type.rank != type_.rank:
                return None
        case memref.AssumeAlignmentOp() | memref.MemorySpaceCastOp() if has_offset(type_):
            parent = op.view_source
        case (
            memref.CollapseShapeOp()
            | memref.ExpandShapeOp()
            | memref.SubViewOp()
            | memref.TransposeOp()
        ):
            parent = op.view_source
        case _:
            return None
    return parent if is_strided(parent) else None


class Descriptors:
    """The ops that describe a view go right after it, and so outside the loops that use it."""

    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._known: dict[Value, Descriptor] = {}

    def __getitem__(self, view: Value) -> Descriptor:
        chain: dict[Value, None] = {}
        value: Value | None = view
        while value is not None and value not in self._known and value not in chain:
            chain[value] = None
            value = _parent(value)
        for value in reversed(chain):
            parent = _parent(value)
            source = None if parent is None else self._known.get(parent)
            self._known[value] = _describe(self._editor.after(value), value, source)
        return self._known[view]

    def rebuild(self, view: Value) -> None:
        """Replaces the uses of `view` with a reinterpretation of its base."""
        b = self._editor.after(view)  # taken first, so that it comes after the describing ops
        described = self[view]
        new = reinterpret(b, described.base, described.layout, view.type_as(MemRefType))
        self._known[new] = described
        b.replace_uses(view, new)

    def flatten_allocation(self, op: memref.AllocLikeOp) -> None:
        """Allocates one row instead, of which the old result becomes a view."""
        b, type_ = self._editor.before(op), op.memref.type_as(MemRefType)
        layout = _allocated_layout(b, op).with_facts_of(type_)
        shape, sizes = split_mixed([_extent(b, layout, type_)])
        row = type(op)(memref_like(op.memref, shape), sizes, (), op.alignment)
        row.attributes.update(op.discardable_attributes)
        flat = b.value(row)
        view = reinterpret(b, flat, layout, type_)
        self._known[view] = Descriptor(_base(b, flat), flat, layout)
        b.replace(op, view)


def _describe(b: Builder, value: Value, source: Descriptor | None) -> Descriptor:
    op, type_ = value.defining_op, value.type_as(MemRefType)
    if isinstance(op, memref.ReinterpretCastOp):
        base = source.base if source else reinterpret(b, op.source, Layout(0, (), ()))
        stated = Layout(op.mixed_offsets[0], op.mixed_sizes, op.mixed_strides)
        return _anchor(b, base, stated.with_facts_of(type_), type_)
    if source is None or op is None:
        return _describe_root(b, value)
    if isinstance(op, memref.MemorySpaceCastOp):
        base = b.value(memref.MemorySpaceCastOp(source.base, base_type(type_)))
        return _anchor(b, base, source.layout, type_)
    layout = source.layout
    if isinstance(op, memref.CollapseShapeOp):
        layout = layout.collapse(b, op)
    elif not isinstance(op, memref.CastOp) and (embedding := embedding_of(op)) is not None:
        inherited = [1 if dim is None else layout.sizes[dim] for dim, _ in embedding.axes]
        layout = layout.embed(b, embedding, _sizes(value, inherited))
    return source._replace(layout=layout.with_facts_of(type_))


def _describe_root(b: Builder, root: Value) -> Descriptor:
    type_ = root.type_as(MemRefType)
    if type_ is base_type(type_):
        return _anchor(b, root, Layout(0, (), ()), type_)
    metadata = b.insert(memref.ExtractStridedMetadataOp(root))
    sizes = _sizes(root, metadata.sizes)
    if type_.layout is not None:
        layout = Layout(metadata.offset, sizes, metadata.strides).with_facts_of(type_)
    else:
        layout = Layout.contiguous(b, sizes)
        if type_.rank == 1:
            return Descriptor(metadata.base_buffer, root, layout)
    return _anchor(b, metadata.base_buffer, layout, type_)


def _sizes(value: Value, otherwise: Sequence[Mixed]) -> list[Mixed]:
    stated = (stated_size(value, dim) for dim in range(len(otherwise)))
    return [other if size is None else size for size, other in zip(stated, otherwise, strict=True)]


def _anchor(b: Builder, base: Value, layout: Layout, type_: MemRefType) -> Descriptor:
    """Describes a view that may reach beyond those it was made from."""
    row = Layout(0, [_extent(b, layout, type_)], [1])
    return Descriptor(base, reinterpret(b, base, row), layout)


def _extent(b: Builder, layout: Layout, type_: MemRefType) -> Mixed:
    if type_.layout is None:
        return emit_composed(b, product(as_indices(layout.sizes)))
    return layout.extent(b)


def _base(b: Builder, buffer: Value) -> Value:
    return b.insert(memref.ExtractStridedMetadataOp(buffer)).base_buffer


def _allocated_layout(b: Builder, op: memref.AllocLikeOp) -> Layout:
    type_ = op.memref.type_as(MemRefType)
    sizes = join_mixed(type_.shape, op.dynamic_sizes)
    if type_.layout is None:
        return Layout.contiguous(b, sizes)

    def address(moved: int | None) -> Index:
        position = [ONE if dim == moved else ZERO for dim in range(type_.rank)]
        return evaluate_map(layout_map(type_), [*position, *as_indices(op.symbol_operands)])[0]

    strides = [emit_composed(b, address(dim) - address(None)) for dim in range(type_.rank)]
    return Layout(emit_composed(b, address(None)), sizes, strides)

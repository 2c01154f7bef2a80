"""Views, casts and queries. None touches an element: each moves the pointer or changes strides."""

from __future__ import annotations

from pyopt.backend.abi.unranked import Unranked, new_descriptor
from pyopt.backend.llvm.code import Parts, Range
from pyopt.backend.llvm.types import size_of
from pyopt.backend.llvm.values import Val, index, poison
from pyopt.backend.runtime.checks import check_equal, check_shape, check_slice, check_strides
from pyopt.backend.runtime.faults import is_checked, require
from pyopt.backend.translation.lifetimes import may_escape
from pyopt.backend.translation.translator import Translator, translates
from pyopt.backend.translation.views import View, dense_view, load_element, row_major
from pyopt.dialects import memref
from pyopt.ir import MemRefType, Operation, StridedLayout, Value, join_mixed


def _result_type(op: Operation) -> MemRefType:
    return op.result.type_as(MemRefType)


def _strided(t: Translator, value: Value) -> View:
    return t.view(value).require_strides()


def _pointers(t: Translator, value: Value) -> tuple[Val, Val]:
    """The allocated pointer and the base of a memref, ranked or not."""
    if isinstance(value.type, MemRefType):
        view = t.view(value)
        return view.allocated, view.base(t)
    allocated, base, _ = Unranked.of(t, value).header(t)
    return allocated, base


@translates(memref.SubViewOp)
def _subview(t: Translator, op: memref.SubViewOp) -> View:
    source = _strided(t, op.source)
    starts, sizes, steps = map(t.each, (op.mixed_offsets, op.mixed_sizes, op.mixed_strides))
    check_slice(t, op, source, [starts, sizes, steps])
    shift = index(0)
    for start, stride in zip(starts, source.strides, strict=True):
        shift = t.add(shift, t.multiply(start, stride))
    dropped = op.dropped_dims
    kept = [dim for dim in range(source.type.rank) if dim not in dropped]
    return source._replace(
        data=t.advance(source.data, source.storage, shift),
        offset=t.add(source.offset, shift),
        sizes=[sizes[dim] for dim in kept],
        strides=[t.multiply(source.strides[dim], steps[dim]) for dim in kept],
    )


@translates(memref.ReinterpretCastOp)
def _reinterpret_cast(t: Translator, op: memref.ReinterpretCastOp) -> View:
    extents = t.each([*op.mixed_offsets, *op.mixed_sizes, *op.mixed_strides])
    return View.from_descriptor(t, _result_type(op), [*_pointers(t, op.source), *extents])


@translates(memref.TransposeOp)
def _transpose(t: Translator, op: memref.TransposeOp) -> View:
    source = _strided(t, op.source)
    return source._replace(
        sizes=[source.sizes[dim] for dim in op.order],
        strides=[source.strides[dim] for dim in op.order],
    )


@translates(memref.ExpandShapeOp)
def _expand_shape(t: Translator, op: memref.ExpandShapeOp) -> View:
    source, sizes = _strided(t, op.src), t.each(op.mixed_output_shape)
    strides = [index(1)] * len(sizes)
    if is_checked(t):
        check_shape(t, op, sizes, source.type.element)
    for group, whole, stride in zip(op.reassociation, source.sizes, source.strides, strict=True):
        if is_checked(t):
            check_equal(t, op, "size", [t.product(sizes[dim] for dim in group)], [whole])
        for dim in reversed(group):
            strides[dim], stride = stride, t.multiply(stride, sizes[dim])
    return source._replace(sizes=sizes, strides=strides)


@translates(memref.CollapseShapeOp)
def _collapse_shape(t: Translator, op: memref.CollapseShapeOp) -> View:
    source, strides = _strided(t, op.src), []
    for first, *others in op.reassociation:
        # That of the innermost dimension whose size is not one: the others' strides mean nothing.
        stride = source.strides[first]
        for dim in others:
            size, inner = source.sizes[dim], source.strides[dim]
            if size.number is None:
                stride = t.select(t.compare("eq", size, 1), stride, inner)
            elif size.number != 1:
                stride = inner
        strides.append(stride)
    if is_checked(t) and source.type.layout is not None:
        needed = [
            t.multiply(stride, dense)
            for stride, group in zip(strides, op.reassociation, strict=True)
            for dense in row_major(t, [source.sizes[dim] for dim in group])
        ]
        check_strides(t, op, source.sizes, source.strides, needed or source.strides)
    sizes = [t.product(source.sizes[dim] for dim in group) for group in op.reassociation]
    return source._replace(sizes=sizes, strides=strides)


@translates(memref.ViewOp)
def _view(t: Translator, op: memref.ViewOp) -> View:
    source, type_, shift = t.view(op.source), _result_type(op), t[op.byte_shift]
    sizes = t.each(join_mixed(type_.shape, op.sizes))
    if is_checked(t):
        check_shape(t, op, sizes, type_.element)
        end = t.add(shift, t.product([index(size_of(type_.element)), *sizes]))
        fits = t.binary("and", t.compare("ule", shift, end), t.compare("ule", end, source.sizes[0]))
        message = f"'{op.name}' bytes %lld to %lld are out of bounds for a buffer of size %lld"
        require(t, op, fits, message, shift, end, source.sizes[0])
    return dense_view(t, type_, source.allocated, t.advance(source.data, "i8", shift), sizes)


@translates(memref.ReshapeOp)
def _reshape(t: Translator, op: memref.ReshapeOp) -> View | Parts:
    shape, type_, pointers = t.view(op.shape), op.result.type, _pointers(t, op.source)

    def size(dim: Val) -> Val:
        return t.resize(load_element(t, shape.type.element, shape.address(t, [dim]))[0], "i64")

    if isinstance(type_, MemRefType):
        sizes = [size(index(dim)) if n is None else index(n) for dim, n in enumerate(type_.shape)]
        if is_checked(t) and isinstance(op.source.type, MemRefType):
            check_shape(t, op, sizes, type_.element)
            counts = [t.product(sizes)], [t.product(t.view(op.source).sizes)]
            check_equal(t, op, "element count", *counts)
        return dense_view(t, type_, *pointers, sizes)
    (rank,) = shape.sizes
    result = Unranked(rank, new_descriptor(t, rank, may_escape(op.result)))
    t.store_fields([*pointers, index(0)], result.descriptor)

    def fill(from_end: Val, stride: Parts) -> Parts:
        dim = t.subtract(t.subtract(rank, index(1)), from_end)
        extent = size(dim)
        t.store(extent, result.size_address(t, dim))
        t.store(stride[0], result.stride_address(t, dim))
        return [t.multiply(stride[0], extent)]

    t.loop(Range(index(0), rank), [index(1)], fill)
    return list(result)


@translates(memref.CastOp, memref.MemorySpaceCastOp)
def _cast(t: Translator, op: memref.CastOp | memref.MemorySpaceCastOp) -> Parts:
    type_, parts = op.result.type, t.values[op.source]
    if not isinstance(type_, MemRefType):
        memref_ = Unranked.of(t, op.source)
        if isinstance(op.source.type, MemRefType) and may_escape(op.result):
            memref_ = memref_.copied(t, new_descriptor(t, memref_.rank))
        return list(memref_)
    if isinstance(op.source.type, MemRefType):
        parts = t.view(op.source).parts
    else:
        check_equal(t, op, "rank", parts[:1], [index(type_.rank)])
        fully_dynamic = type_.replace(
            shape=(None,) * type_.rank, layout=StridedLayout((None,) * type_.rank, None)
        )
        parts = Unranked(*parts).ranked(t, fully_dynamic).parts
    view = View.of(type_, parts)
    check_equal(t, op, "size", parts[3 : 3 + type_.rank], view.sizes)
    is_dense = isinstance(op.source.type, MemRefType) and op.source.type.layout is None
    if is_checked(t) and view.layout_map is None and not (is_dense and type_.layout is None):
        strides = row_major(t, view.sizes) if type_.layout is None else view.strides
        check_strides(t, op, view.sizes, parts[3 + type_.rank :], strides)
    return parts


@translates(memref.AssumeAlignmentOp)
def _assume_alignment(t: Translator, op: memref.AssumeAlignmentOp) -> Parts:
    if isinstance(op.memref.type, MemRefType):
        promise = f'["align"({t.view(op.memref).data}, {index(op.alignment)})]'
        t.emit(f"call void @llvm.assume(i1 1) {promise}")
    return t.values[op.memref]


@translates(memref.DistinctObjectsOp)
def _distinct_objects(t: Translator, op: memref.DistinctObjectsOp) -> Parts:
    # LLVM's `separate_storage` would claim more: that no two are views of one allocation.
    return t.parts(op.inputs)


@translates(memref.DimOp)
def _dim(t: Translator, op: memref.DimOp) -> Val:
    dim = t[op.index]
    if not isinstance(op.source.type, MemRefType):
        source = Unranked.of(t, op.source)
        if is_checked(t):
            message = f"'{op.name}' asks for dimension %lld at rank %lld"
            require(t, op, t.compare("ult", dim, source.rank), message, dim, source.rank)
        return t.load("i64", source.size_address(t, dim))
    result = poison("i64")
    for position, size in enumerate(t.view(op.source).sizes):
        if dim.number is None:
            result = t.select(t.compare("eq", dim, position), size, result)
        elif dim.number == position:
            result = size
    return result


@translates(memref.RankOp)
def _rank(t: Translator, op: memref.RankOp) -> Val:
    type_ = op.memref.type
    return index(type_.rank) if isinstance(type_, MemRefType) else Unranked.of(t, op.memref).rank


@translates(memref.ExtractStridedMetadataOp)
def _extract_strided_metadata(t: Translator, op: memref.ExtractStridedMetadataOp) -> Parts:
    view = _strided(t, op.source)
    return [view.allocated, view.base(t), index(0), view.offset, *view.sizes, *view.strides]


@translates(memref.ExtractAlignedPointerAsIndexOp)
def _extract_aligned_pointer(t: Translator, op: memref.ExtractAlignedPointerAsIndexOp) -> Val:
    return t.cast("ptrtoint", _pointers(t, op.source)[1], "i64")

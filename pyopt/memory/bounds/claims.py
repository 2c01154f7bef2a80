"""What each op needs of its sizes and subscripts."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from pyopt.analysis.index import ONE, ZERO, Index, Variable, evaluate_map, maximum, minimum, product
from pyopt.analysis.memory.extents import reinterpreted_buffer
from pyopt.dialects import arith, bufferization, cf, linalg, memref, tensor, vector
from pyopt.dialects.dimensions import DimLike
from pyopt.dialects.prefetching import Prefetching
from pyopt.dialects.reshapes import ExpandingOp
from pyopt.dialects.slices import SliceOp, without_dims
from pyopt.dialects.tensor.elements import SizedByOperands
from pyopt.dialects.tensor.views import SliceInsertion
from pyopt.dialects.vector.memory import Masked
from pyopt.ir import (
    AffineDim,
    Elementwise,
    IndexedAccess,
    MemRefType,
    Operation,
    ShapedType,
    TensorType,
    Value,
    VectorType,
    element_type,
    row_major_strides,
)
from pyopt.memory.bounds.readers import SizeReader


class Claim(NamedTuple):
    """That `0 <= position < limit`, wherever no premise is negative."""

    complaint: str
    position: Index
    limit: Index | None = None
    premises: Sequence[Index] = ()
    unknowns: Sequence[tuple[Variable, Index]] = ()  # each takes all values from 0 to below a size
    subscripts: Sequence[Value] = ()  # the operands that the position comes from, at an access

    @property
    def margins(self) -> list[Index]:
        """What must not be negative."""
        return [self.position] + ([] if self.limit is None else [self.limit - self.position - 1])


Claims = Iterator[Claim]


def claims_of(op: Operation, reader: SizeReader) -> list[Claim]:
    """The same ones, in the same order, whichever reader it is."""
    rules = (rule for kinds, rule in _RULES if isinstance(op, kinds))
    return [claim for rule in rules for claim in rule(op, reader)]


def _equal(complaint: str, found: Index, wanted: Index) -> Claim:
    return Claim(complaint, found - wanted, ONE)


def _same_sizes(found: Sequence[Index], wanted: Sequence[Index]) -> Claims:
    for dim, pair in enumerate(zip(found, wanted, strict=True)):
        yield _equal(f"has sizes that disagree in dimension {dim}", *pair)


def _outside(dim: int) -> str:
    return f"is out of bounds in dimension {dim}"


# Sizes


def _one_shape(op: Operation, reader: SizeReader) -> Claims:
    # A select of memrefs chooses a buffer, and reads no element.
    kinds = TensorType if isinstance(op, arith.SelectOp) else TensorType | MemRefType
    shapes = [reader.sizes(v) for v in op.operands if isinstance(v.type, kinds)]
    for shape in shapes[1:]:
        yield from _same_sizes(shape, shapes[0])


def _cast(op: Operation, reader: SizeReader) -> Claims:
    if isinstance(op.operands[0].type, ShapedType) and isinstance(op.result.type, ShapedType):
        yield from _same_sizes(reader.sizes(op.operands[0]), reader.sizes(op.result))


def _assertion(op: cf.AssertOp, reader: SizeReader) -> Claims:
    if cf.HOISTABLE not in op.attributes or not (test := op.arg.defined_by(arith.CmpIOp)):
        return
    if test.predicate == "ult":  # of a subscript with a size
        yield Claim(op.msg, reader.read(test.lhs), reader.read(test.rhs))
    else:
        yield from (Claim(op.msg, margin) for margin in reader.conditions(op.arg) or ())


def _made_sizes(op: SizedByOperands, reader: SizeReader) -> Claims:
    for size in op.dynamic_sizes:
        yield Claim("has a negative size", reader.read(size))


def _structured(op: linalg.StructuredOp, reader: SizeReader) -> Claims:
    trips, extents = trip_counts(op, reader), op.loop_extents
    counters = [Variable("counter") for _ in trips]
    for number, (operand, map_) in enumerate(zip(op.operands, op.indexing_maps, strict=True)):
        for dim, expr in enumerate(map_.results):
            size, where = reader.size(operand, dim), f"dimension {dim} of operand {number}"
            if isinstance(expr, AffineDim):
                first, along = extents[expr.position][0]
                complaint = f"needs {where} to match dimension {along} of operand {first}"
                yield _equal(complaint, size, trips[expr.position])
            else:
                position = evaluate_map(map_, list(map(Index.of, counters)))[dim]
                unknowns = list(zip(counters, trips, strict=True))
                yield Claim(f"is out of bounds in {where}", position, size, unknowns=unknowns)


def trip_counts(op: linalg.StructuredOp, reader: SizeReader) -> list[Index]:
    return [reader.size(op.operands[number], dim) for (number, dim), *_ in op.loop_extents]


def _relayout(op: linalg.RelayoutOp, reader: SizeReader) -> Claims:
    outer, tiles = reader.sizes(op.plain), list(map(reader.read, op.tiles))
    for dim, tile in zip(op.inner_dims_pos, tiles, strict=True):
        yield Claim("has a tile size that is not positive", tile - 1)
        if isinstance(op, linalg.PackOp) and op.padding_value is None:
            yield _equal("needs a padding value for a partial tile", outer[dim] % tile, ZERO)
        outer[dim] = outer[dim].ceildiv(tile)
    packed = [*(outer[dim] for dim in op.outer_order), *tiles]
    yield from _same_sizes(reader.sizes(op.packed), packed)


def _concat(op: tensor.ConcatOp, reader: SizeReader) -> Claims:
    whole, parts = reader.sizes(op.result), list(map(reader.sizes, op.inputs))
    total = sum((part[op.dim] for part in parts), ZERO)
    for part in parts:
        yield from _same_sizes([*part[: op.dim], total, *part[op.dim + 1 :]], whole)


def _pad(op: tensor.PadOp, reader: SizeReader) -> Claims:
    low, high = (list(map(reader.read, side)) for side in (op.mixed_low, op.mixed_high))
    for width in (*low, *high):
        yield Claim("has a negative padding", width)
    padded = [a + n + b for a, n, b in zip(low, reader.sizes(op.source), high, strict=True)]
    yield from _same_sizes(padded, reader.sizes(op.result))


def _expansion(op: ExpandingOp, reader: SizeReader) -> Claims:
    sizes = list(map(reader.read, op.mixed_output_shape))
    for size in sizes:
        yield Claim("has a negative size", size)
    groups = [product(sizes[dim] for dim in group) for group in op.reassociation]
    yield from _same_sizes(groups, reader.sizes(op.src))


# Slices


def _slice(op: SliceOp, reader: SizeReader) -> Claims:
    whole = reader.sizes(op.dest if isinstance(op, SliceInsertion) else op.operands[0])
    offsets, sizes, steps = _fields(op, reader)
    for dim, (first, size, step) in enumerate(zip(offsets, sizes, steps, strict=True)):
        yield Claim("has a negative size", size)
        for position in (first, first + (size - 1) * step):
            yield Claim(_outside(dim), position, whole[dim], [size - 1])
    if isinstance(op, SliceInsertion):
        yield from _same_sizes(reader.sizes(op.source), without_dims(sizes, op.dropped_dims))


def _fields(op: SliceOp, reader: SizeReader) -> list[list[Index]]:
    fields = op.mixed_offsets, op.mixed_sizes, op.mixed_strides
    return [list(map(reader.read, field)) for field in fields]


def _reinterpretation(op: memref.ReinterpretCastOp, reader: SizeReader) -> Claims:
    (offset,), sizes, strides = _fields(op, reader)
    for size in sizes:
        yield Claim("has a negative size", size)
    buffer = reinterpreted_buffer(op.result)
    if buffer is not None and _is_dense(buffer, op.result):
        reaches = [(size - 1) * stride for size, stride in zip(sizes, strides, strict=True)]
        for extremum in (minimum, maximum):
            end = sum((extremum(reach, 0) for reach in reaches), offset)
            count, premises = product(reader.sizes(buffer)), [size - 1 for size in sizes]
            yield Claim("reaches outside its buffer", end, count, premises)


def _is_dense(buffer: Value, view: Value) -> bool:
    type_ = buffer.type_as(MemRefType)
    return type_.layout is None and type_.element is view.type_as(MemRefType).element


# Subscripts


def _element(op: tensor.ExtractOp | tensor.InsertOp, reader: SizeReader) -> Claims:
    array = op.tensor if isinstance(op, tensor.ExtractOp) else op.dest
    for dim, index in enumerate(op.indices):
        yield Claim(_outside(dim), reader.read(index), reader.size(array, dim), subscripts=[index])


def _dimension(op: DimLike, reader: SizeReader) -> Claims:
    if isinstance(type_ := op.source.type, ShapedType):
        yield Claim("asks for a dimension past the rank", reader.read(op.index), Index(type_.rank))


def _access(op: IndexedAccess, reader: SizeReader) -> Claims:
    if isinstance(op, Prefetching) or has_irregular_lanes(op):
        return
    (map_, operands), type_ = op.access, op.accessed_memref.type_as(MemRefType)
    starts, sizes = reader.apply(map_, operands), reader.sizes(op.accessed_memref)
    shape = _vector_shape(op)
    active = _active_lengths(op, shape, reader)
    lengths, premises = ([ONE] * type_.rank + active)[len(active) :], [n - 1 for n in active]
    strides = row_major_strides(type_.shape)
    if shape and type_.rank > 1 and type_.layout is None and None not in strides:
        # A vector may run on into the next row.
        lasts = [start + length - 1 for start, length in zip(starts, lengths, strict=True)]
        end = sum((last * (stride or 0) for last, stride in zip(lasts, strides, strict=True)), ZERO)
        yield Claim("runs past the end of its memref", end, product(sizes), premises)
        lengths[-1] = ONE
    for dim, (start, length, size) in enumerate(zip(starts, lengths, sizes, strict=True)):
        expr = map_.results[dim]
        used = [operands[expr.position]] if isinstance(expr, AffineDim) else operands
        yield Claim(_outside(dim), start, size - length + 1, premises, subscripts=used)


def _vector_shape(op: IndexedAccess) -> Sequence[int]:
    """That of the elements which it moves; empty if it moves one."""
    vectors = (t for t in (*op.result_types, *op.operand_types[::-1]) if isinstance(t, VectorType))
    moved = next(vectors, None)
    return moved.shape if moved and moved is not element_type(op.accessed_memref.type) else ()


def _transfer(op: vector.TransferOp, reader: SizeReader) -> Claims:
    if has_irregular_lanes(op):
        return
    starts, sizes = list(map(reader.read, op.indices)), reader.sizes(op.base)
    window = transfer_window(op)
    active = _active_lengths(op, [length for length, _ in window.values()], reader)
    lengths = dict(zip(window, active, strict=False))
    clipped = [dim for dim, (_, is_in_bounds) in window.items() if not is_in_bounds]
    premises = [length - 1 for length in active] + [sizes[d] - starts[d] - 1 for d in clipped]
    for dim, (start, size) in enumerate(zip(starts, sizes, strict=True)):
        limit = None if dim in clipped else size - lengths.get(dim, ONE) + 1
        yield Claim(_outside(dim), start, limit, premises)


def transfer_window(op: vector.TransferOp) -> dict[int, tuple[int, bool]]:
    """The length along each dimension of the base that it moves in, and whether that is to fit."""
    dims = zip(op.base_dims, op.vector_type.shape, op.in_bounds, strict=False)
    return dict(sorted((dim, (n, fits)) for dim, n, fits in dims if dim is not None))


def has_irregular_lanes(op: Operation) -> bool:
    """Whether the elements that it touches are other than a box at its indices."""
    if isinstance(op, vector.ScatteredAccess | vector.PackedAccess):
        return True
    mask = _mask_of(op)
    return mask is not None and not isinstance(
        mask.defining_op, vector.CreateMaskOp | vector.ConstantMaskOp
    )


def _mask_of(op: Any) -> Value | None:
    mask: Value | None = op.mask if isinstance(op, Masked | vector.TransferOp) else None
    return mask


def _active_lengths(op: Operation, shape: Sequence[int], reader: SizeReader) -> list[Index]:
    mask = _mask_of(op)
    match maker := mask.defining_op if mask else None:
        case vector.CreateMaskOp():
            bounds = zip(maker.bounds, shape or [1], strict=True)
            return [minimum(reader.read(bound), length) for bound, length in bounds]
        case vector.ConstantMaskOp():
            return list(map(Index, maker.mask_dim_sizes))
    return list(map(Index, shape))


_RULES: list[tuple[Any, Callable[[Any, SizeReader], Claims]]] = [
    (Elementwise | memref.CopyOp | linalg.SoftmaxOp, _one_shape),
    (bufferization.MaterializeInDestinationOp, _one_shape),
    (tensor.CastOp | memref.CastOp, _cast),
    (cf.AssertOp, _assertion),
    (SizedByOperands, _made_sizes),
    (linalg.StructuredOp, _structured),
    (linalg.RelayoutOp, _relayout),
    (tensor.ConcatOp, _concat),
    (tensor.PadOp, _pad),
    (ExpandingOp, _expansion),
    (memref.SubViewOp | tensor.ExtractSliceOp | SliceInsertion, _slice),
    (memref.ReinterpretCastOp, _reinterpretation),
    (tensor.ExtractOp | tensor.InsertOp, _element),
    (DimLike, _dimension),
    (IndexedAccess, _access),
    (vector.TransferOp, _transfer),
]

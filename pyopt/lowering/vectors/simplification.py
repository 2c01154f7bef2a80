"""Patterns that put vector ops in the forms that lower best."""

from __future__ import annotations

from pyopt.dialects import arith, tensor, vector
from pyopt.dialects.slices import with_dims
from pyopt.dialects.vector import shape_of, type_of
from pyopt.dialects.vector.folds.memory import is_unconditional
from pyopt.ir import AffineMap, OpTable, Pattern, Rewriter, Value, constant_int
from pyopt.lowering.vectors.rows import spread

into_contractions: OpTable[Pattern] = OpTable()
without_permutations: OpTable[Pattern] = OpTable()
through_slices: OpTable[Pattern] = OpTable()
through_padding: OpTable[Pattern] = OpTable()


@into_contractions(vector.MultiDimReductionOp)
def contract_products(op: vector.MultiDimReductionOp, r: Rewriter) -> bool:
    product, rank = op.source.defining_op, len(shape_of(op.source))
    if op.kind != "add" or not op.reduction_dims:
        return False
    if not isinstance(product, arith.MulFOp | arith.MulIOp):
        return False
    maps = [*[AffineMap.identity(rank)] * 2, AffineMap.projection(rank, op.kept_dims)]
    kinds = ["parallel" if dim in op.kept_dims else "reduction" for dim in range(rank)]
    r.replace(op, vector.ContractionOp(product.lhs, product.rhs, op.acc, maps, kinds))
    return True


@into_contractions(vector.ContractionOp)
def absorb_rearrangement(op: vector.ContractionOp, r: Rewriter) -> bool:
    """An indexing map takes the place of a transpose, or of a broadcast along new dimensions."""
    iterators = op.iterators
    for number, factor in enumerate(op.operands[:2]):
        own, maker = iterators[number], factor.defining_op
        if isinstance(maker, vector.TransposeOp):
            kept = [own[maker.permutation.index(dim)] for dim in range(len(own))]
        elif isinstance(maker, vector.BroadcastOp) and (shape := shape_of(maker.source)):
            added, kept = own[: -len(shape)], list(own[-len(shape) :])
            is_covered = all(it in iterators[1 - number] and it in iterators[2] for it in added)
            if shape != shape_of(factor)[-len(shape) :] or not is_covered:
                continue
        else:
            continue
        maps, operands = list(op.indexing_maps), list(op.operands)
        maps[number] = AffineMap.projection(len(op.iterator_types), kept)
        operands[number] = maker.operands[0]
        with r.modifying(op):
            op.set_operands(operands)
            op.indexing_maps = tuple(maps)
        return True
    return False


@without_permutations(vector.TransferReadOp, vector.TransferWriteOp)
def transfer_in_order(op: vector.TransferOp, r: Rewriter) -> bool:
    """The vector moves in the order of the base, and is rearranged in registers."""
    whole, dims = op.vector_type, sorted(dim for dim in op.base_dims if dim is not None)
    order = list(map(op.base_dims.index, dims))
    is_plain = len(op.base_dims) == whole.rank and not whole.scalable_dims
    if not dims or order == list(range(whole.rank)) or not is_plain:
        return False
    map_, fits = AffineMap.projection(len(op.indices), dims), [op.in_bounds[dim] for dim in order]
    if isinstance(op, vector.TransferWriteOp):
        value = r.value(vector.TransposeOp(op.value_to_store, order))
        r.replace(op, vector.TransferWriteOp(value, op.base, op.indices, op.mask, map_, fits))
        return True
    assert isinstance(op, vector.TransferReadOp)
    type_ = whole.replace(shape=tuple(whole.shape[dim] for dim in order))
    read = vector.TransferReadOp(type_, op.base, op.indices, op.padding, op.mask, map_, fits)
    r.replace(op, spread(r, r.value(read), order, whole))
    return True


@through_slices(vector.TransferReadOp)
def read_whole_tensor(op: vector.TransferReadOp, r: Rewriter) -> bool:
    slice_ = op.base.defined_by(tensor.ExtractSliceOp)
    if slice_ is None or not all(op.in_bounds) or not _has_unit_strides(slice_):
        return False
    indices, map_ = _in_whole(r, op, slice_)
    fields = op.padding, op.mask, map_, op.in_bounds
    r.replace(op, vector.TransferReadOp(op.vector_type, slice_.source, indices, *fields))
    return True


@through_slices(tensor.InsertSliceOp)
def write_whole_tensor(op: tensor.InsertSliceOp, r: Rewriter) -> bool:
    write = op.source.defined_by(vector.TransferWriteOp)
    if write is None or not is_unconditional(write) or not _has_unit_strides(op):
        return False
    written = dict(zip(write.base_dims, type_of(write.value_to_store).shape, strict=False))
    if any(size != written.get(dim, 1) for dim, size in enumerate(write.base_type.shape)):
        return False
    indices, map_ = _in_whole(r, write, op)
    value = write.value_to_store
    r.replace(op, vector.TransferWriteOp(value, op.dest, indices, None, map_, write.in_bounds))
    return True


def _has_unit_strides(op: tensor.ExtractSliceOp | tensor.InsertSliceOp) -> bool:
    return all(constant_int(stride) == 1 for stride in op.mixed_strides)


def _in_whole(
    r: Rewriter, op: vector.TransferOp, slice_: tensor.ExtractSliceOp | tensor.InsertSliceOp
) -> tuple[list[Value], AffineMap]:
    """The indices and the permutation of a transfer on a slice, in the whole tensor."""
    starts = with_dims(op.indices, slice_.dropped_dims, arith.index_value(r, 0))
    pairs = zip(starts, slice_.mixed_offsets, strict=True)
    indices = [r.folded(arith.AddIOp(at, arith.index_value(r, offset))) for at, offset in pairs]
    kept = [dim for dim in range(len(starts)) if dim not in slice_.dropped_dims]
    renamed = op.permutation_map.apply(AffineMap.projection(len(starts), kept).results)
    return indices, AffineMap.of(len(starts), 0, renamed)


@through_padding(vector.TransferReadOp)
def read_unpadded(op: vector.TransferReadOp, r: Rewriter) -> bool:
    """What lies beyond the end of the source is the read's own padding."""
    pad = op.base.defined_by(tensor.PadOp)
    if pad is None or pad.padding_value is None or not is_unconditional(op):
        return False
    is_aligned = all(constant_int(low) == 0 for low in pad.mixed_low)
    fixed = (high for dim, high in enumerate(pad.mixed_high) if dim not in op.base_dims)
    if not is_aligned or any(constant_int(high) != 0 for high in fixed):
        return False
    (padding,) = (
        r.clone_body(pad.body, {}) if pad.defines_inside(pad.padding_value) else [pad.padding_value]
    )
    fields = padding, None, op.permutation_map, [dim is None for dim in op.base_dims]
    r.replace(op, vector.TransferReadOp(op.vector_type, pad.source, op.indices, *fields))
    return True

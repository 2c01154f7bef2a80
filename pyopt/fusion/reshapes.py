"""Takes reshapes out from between structured ops, by giving those the loops of one shape."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import TypeVar

from pyopt.dialects import linalg, tensor
from pyopt.dialects.affine.builders import composed_product
from pyopt.dialects.arrays import sizes_for, sizes_of
from pyopt.dialects.linalg.structured import shape_of
from pyopt.dialects.reshapes import Reassociation, ReassociativeOp
from pyopt.dialects.slices import static_part
from pyopt.dialects.tensor.sizes import empty_of
from pyopt.fusion.generics import (
    MappedOperand,
    is_move,
    is_one_pass,
    mapped_operands,
    may_rewrite,
    rebuilt,
    sized_loops,
)
from pyopt.fusion.patterns import spares_movement
from pyopt.ir import (
    AffineDim,
    AffineExpr,
    AffineMap,
    Builder,
    Mixed,
    Operation,
    OpResult,
    Rewriter,
    TensorType,
    Value,
    as_expr,
    static_product,
)
from pyopt.memory.bufferize.rules.tensor import insert_each_piece, insert_into_padding

_MOST_LOOPS = 8

T = TypeVar("T")


@spares_movement(linalg.StructuredOp)
def drop_unit_dimensions(op: linalg.StructuredOp, r: Rewriter) -> bool:
    """They only disguise broadcasts and reductions, and keep alike ops apart."""
    if not any(1 in shape_of(value) for value in op.operands) or not may_rewrite(op):
        return False
    ranges = op.static_loop_ranges
    kept = [loop for loop, trips in enumerate(ranges) if trips != 1]
    counters = (AffineDim(kept.index(loop)) if loop in kept else 0 for loop in range(len(ranges)))
    to_loops = AffineMap.of(len(kept), 0, counters)
    maps, groups = [], list[Reassociation | None]()
    for value, old in mapped_operands(op):
        indices, shape = old.compose(to_loops).results, shape_of(value)
        for index, former, size in zip(indices, old.results, shape, strict=True):
            if not isinstance(index, AffineDim) or isinstance(former, AffineDim):
                continue
            if size is None or size != ranges[kept[index.position]]:
                return False  # an index that becomes a counter must span its dimension
        dims = [dim for dim, size in enumerate(shape) if size != 1 or indices[dim] != as_expr(0)]
        maps.append(to_loops.with_results(indices[dim] for dim in dims))
        groups.append(_groups_around(dims, len(shape)) if len(dims) < len(shape) else None)
    outputs = list(zip(op.outputs, groups[op.num_inputs :], strict=True))
    # What a loop carries would no longer be seen to stay in its buffer.
    is_carried = any(group is not None and not value.defining_op for value, group in outputs)
    if is_carried or all(group is None for group in groups):
        return False
    values = (
        value if group is None else r.value(tensor.CollapseShapeOp(value, group))
        for value, group in zip(op.operands, groups, strict=True)
    )
    new = rebuilt(r, op, list(zip(values, maps, strict=True)), to_loops)
    r.replace(
        op,
        [
            result if group is None else _expanded_like(r, result, group, output)
            for result, (output, group) in zip(new.results, outputs, strict=True)
        ],
    )
    return True


def _groups_around(kept: Sequence[int], rank: int) -> Reassociation:
    starts = [0, *kept[1:]] if kept else []
    return [list(range(*ends)) for ends in zip(starts, [*starts[1:], rank], strict=False)]


def _expanded_like(b: Builder, value: Value, groups: Reassociation, model: Value) -> Value:
    sizes = _typed_sizes(b, model)
    return b.value(tensor.ExpandShapeOp(value, groups, sizes, model.type))


def _typed_sizes(b: Builder, value: Value) -> list[Mixed]:
    return sizes_for(b, value.type_as(TensorType), sizes_of(b, value))


def _only_moves_units(op: Operation | None) -> bool:
    if not isinstance(op, ReassociativeOp):
        return False
    before, after = ([size for size in shape_of(v) if size != 1] for v in (op.src, op.result))
    return before == after


@spares_movement(tensor.CollapseShapeOp)
def extract_without_units(op: tensor.CollapseShapeOp, r: Rewriter) -> bool:
    if (taken := op.src.defined_by(tensor.ExtractSliceOp)) is None or not _only_moves_units(op):
        return False
    # In the old place, since the source may be updated after it.
    tile = r.at_op(taken).value(tensor.ExtractSliceOp(taken.source, taken.slice, op.result.type))
    r.replace(op, tile)
    return True


@spares_movement(tensor.SliceInsertion)
def insert_without_units(op: tensor.SliceInsertion, r: Rewriter) -> bool:
    """So that the tile can still be computed in its place."""
    expansion = op.source.defined_by(tensor.ExpandShapeOp)
    if expansion is None or not _only_moves_units(expansion):
        return False
    with r.modifying(op):
        op.source = expansion.src
    return True


@spares_movement(tensor.PadOp, tensor.ConcatOp)
def expose_insertions(op: tensor.PadOp | tensor.ConcatOp, r: Rewriter) -> bool:
    if not any(_only_moves_units(v.defined_by(tensor.ExpandShapeOp)) for v in op.operands):
        return False
    return insert_into_padding(op, r) if isinstance(op, tensor.PadOp) else insert_each_piece(op, r)


@spares_movement(tensor.CollapseShapeOp, tensor.ExpandShapeOp)
def reshape_of_empty(op: ReassociativeOp, r: Rewriter) -> bool:
    if (empty := op.src.defined_by(tensor.EmptyOp)) is None:
        return False
    if isinstance(op, tensor.ExpandShapeOp):
        sizes = op.mixed_output_shape
    else:
        sizes = [composed_product(r, [empty.mixed_sizes[d] for d in g]) for g in op.reassociation]
    r.replace(op, empty_of(r, op.result.type_as(TensorType), sizes))
    return True


@spares_movement(linalg.StructuredOp)
def read_before_collapse(op: linalg.StructuredOp, r: Rewriter) -> bool:
    for value, map_ in mapped_operands(op):
        collapse = value.defined_by(tensor.CollapseShapeOp)
        if collapse is not None and _may_split(op, collapse.src.defining_op, collapse, map_):
            split_loops(r, op, _splits(collapse, map_, _typed_sizes(r, collapse.src)))
            return True
    return False


@spares_movement(tensor.ExpandShapeOp)
def write_after_expansion(op: tensor.ExpandShapeOp, r: Rewriter) -> bool:
    result, producer = op.src, op.src.defining_op
    if not isinstance(producer, linalg.StructuredOp) or producer.block is not op.block:
        return False
    assert isinstance(result, OpResult)
    sources = (size.defining_op for size in op.output_shape)
    if any(each and each.block is op.block and not each.is_before(producer) for each in sources):
        return False
    map_ = producer.indexing_maps[producer.num_inputs + result.index]
    if not any(_may_split(producer, user, op, map_) for user in op.result.users):
        return False
    split_loops(r.at_op(producer), producer, _splits(op, map_, op.mixed_output_shape))
    return True


def _splits(reshape: ReassociativeOp, map_: AffineMap, sizes: Sequence[T]) -> dict[int, list[T]]:
    """For the loops that the reshape cuts, the sizes of their parts."""
    pairs = zip(map_.dim_positions or (), reshape.reassociation, strict=False)
    return {loop: [sizes[dim] for dim in group] for loop, group in pairs if len(group) > 1}


def _may_split(
    op: linalg.StructuredOp, neighbour: Operation | None, reshape: ReassociativeOp, map_: AffineMap
) -> bool:
    """Whether `op` can take the finer shape of the reshape, and then fuse with what is beyond."""
    if not isinstance(neighbour, linalg.StructuredOp) or not is_one_pass(neighbour):
        return False
    fine = max(shape_of(reshape.src), shape_of(reshape.result), key=len)
    splits = _splits(reshape, map_, fine)
    if not splits or not may_rewrite(op) or not may_rewrite(neighbour):
        return False
    parts = [size for sizes in splits.values() for size in sizes]
    if 1 in parts or op.num_loops + len(parts) - len(splits) > _MOST_LOOPS:
        return False
    if any(None in splits.get(index.dim, [])[1:] for index in op.index_ops):
        return False
    # A contraction keeps its long loops. Only those over a batch cost nothing to cut.
    is_batch = all(splits.keys() <= sized_loops([operand]) for operand in mapped_operands(op))
    if not is_one_pass(op) and not (is_batch and is_move(neighbour)):
        return False
    if any(not output.defining_op for output in op.outputs):
        return False
    return all(
        static_product(splits[part.position]) == size and part is index
        for value, own in mapped_operands(op)
        for index, size in zip(own.results, shape_of(value), strict=True)
        for part in index.walk()
        if isinstance(part, AffineDim) and part.position in splits
    )


def split_loops(
    r: Rewriter, op: linalg.StructuredOp, splits: Mapping[int, list[Mixed]]
) -> linalg.GenericOp:
    """Replaces `op` by one in which those loops have become several, of those sizes."""
    counts = [len(splits.get(loop, [1])) for loop in range(op.num_loops)]
    parts = [range(*ends) for ends in pairwise(accumulate(counts, initial=0))]

    def counter(loop: int) -> AffineExpr:
        """It is wrong, and unused, where a size is dynamic."""
        total: AffineExpr = AffineDim(parts[loop][0])
        for part, size in zip(parts[loop][1:], static_part(splits.get(loop, []))[1:], strict=True):
            total = total * (size or 1) + AffineDim(part)
        return total

    to_loops = AffineMap.of(sum(counts), 0, map(counter, range(op.num_loops)))
    operands: list[MappedOperand] = []
    regroupings: list[Reassociation | None] = []
    for value, map_ in mapped_operands(op):
        if splits.keys().isdisjoint(sized_loops([(value, map_)])):
            operands.append((value, map_.compose(to_loops)))
            regroupings.append(None)
            continue
        groups, sizes, indices = [], list[Mixed](), list[AffineExpr]()
        rows = map_.results, map_.compose(to_loops).results, _typed_sizes(r, value)
        for index, composed, size in zip(*rows, strict=True):
            loop = index.position if isinstance(index, AffineDim) else -1
            indices += map(AffineDim, parts[loop]) if loop in splits else [composed]
            groups.append(list(range(len(sizes), len(indices))))
            sizes += splits.get(loop, [size])
        expanded = r.value(tensor.ExpandShapeOp(value, groups, sizes))
        operands.append((expanded, to_loops.with_results(indices)))
        regroupings.append(groups)
    new = rebuilt(r, op, operands, to_loops)
    results = zip(new.results, regroupings[op.num_inputs :], strict=True)
    r.replace(op, [v if g is None else r.value(tensor.CollapseShapeOp(v, g)) for v, g in results])
    return new

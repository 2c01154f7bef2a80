"""Rewrites linalg ops on memrefs as loop nests."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from pyopt.build.control import ForNest, parallel_loop
from pyopt.dialects import affine, arith, linalg, memref
from pyopt.dialects.arrays import size_of
from pyopt.ir import (
    AffineDim,
    AffineMap,
    Bound,
    Builder,
    MemRefType,
    Mixed,
    Operation,
    Rewriter,
    Value,
)
from pyopt.ir.carried import without
from pyopt.passes import CompileOptions, register_pass


def _indices(b: Builder, counters: Sequence[Value], map_: AffineMap) -> list[Value]:
    return [
        counters[expr.position]
        if isinstance(expr, AffineDim)
        else b.value(affine.ApplyOp(map_.with_results([expr]), counters))
        for expr in map_.results
    ]


def _trip_counts(b: Builder, op: linalg.StructuredOp) -> list[Mixed]:
    return [
        size_of(b, op.operands[extents[0][0]], extents[0][1]) if size is None else size
        for size, extents in zip(op.static_loop_ranges, op.loop_extents, strict=True)
    ]


def lower_to_loops(op: linalg.StructuredOp, prefer_affine: bool, in_parallel: bool = False) -> None:
    """A nest whose bounds are not affine symbols where it stands gets `scf.for` in any case."""
    b = Rewriter.before(op)
    sizes, scope = _trip_counts(b, op), affine.affine_scope(op)
    is_affine = prefer_affine and all(
        isinstance(size, int) or affine.is_valid_symbol(size, scope) for size in sizes
    )
    inside, maps, free = b, op.indexing_maps, _independent_loops(op) if in_parallel else []
    if free:
        zero, one = arith.index_value(b, 0), arith.index_value(b, 1)
        inside = parallel_loop(b, [(zero, arith.index_value(b, sizes[n]), one) for n in free])
    ends = (Bound.of(n) if is_affine else n for n in without(sizes, free))
    nest = ForNest(inside, [(0, end, 1) for end in ends])
    counters = nest.counters
    for number, loop in enumerate(free):
        counters.insert(loop, inside.block.arguments[number])
    for index in op.index_ops:
        b.replace(index, counters[index.dim])

    def element(number: int, operand: Value) -> Value:
        if not isinstance(operand.type, MemRefType) or not op.reads(number):
            return operand
        if is_affine:
            return nest.b.value(affine.LoadOp(operand, *_used(counters, maps[number])))
        return nest.b.value(memref.LoadOp(operand, _indices(nest.b, counters, maps[number])))

    yielded = nest.b.inline_body(op.body, [element(*each) for each in enumerate(op.operands)])
    for value, number in zip(yielded, op.destination_indices, strict=True):
        buffer, map_ = op.operands[number], maps[number]
        if is_affine:
            nest.b.insert(affine.StoreOp(value, buffer, *_used(counters, map_)))
        else:
            nest.b.insert(memref.StoreOp(value, buffer, _indices(nest.b, counters, map_)))
    b.erase(op)


def _independent_loops(op: linalg.StructuredOp) -> list[int]:
    """The parallel ones whose iterations write to different elements of each output."""
    written = [op.indexing_maps[number].results for number in op.destination_indices]
    parallel = (n for n, kind in enumerate(op.iterator_types) if kind == linalg.PARALLEL)
    return [n for n in parallel if all(AffineDim(n) in results for results in written)]


def _used(counters: Sequence[Value], map_: AffineMap) -> tuple[Sequence[Value], AffineMap]:
    """The access without the counters that it ignores, which spares `canonicalize` a sweep."""
    if (positions := map_.dim_positions) is None:
        return counters, map_
    return [counters[n] for n in sorted(positions)], _compressed(positions)


@cache
def _compressed(positions: tuple[int, ...]) -> AffineMap:
    return AffineMap.projection(len(positions), map(sorted(positions).index, positions))


def _lower_all(root: Operation, prefer_affine: bool, in_parallel: bool = False) -> None:
    for softmax in root.find(linalg.SoftmaxOp):
        if not softmax.results:
            from pyopt.lowering.linalg_decompose import decompose

            decompose(softmax)
    for op in root.find(linalg.StructuredOp):
        if not op.is_on_tensors:
            lower_to_loops(op, prefer_affine, in_parallel)


@register_pass("convert-linalg-to-loops")
def convert_linalg_to_loops(root: Operation, options: CompileOptions) -> None:
    """Rewrite linalg ops on memrefs as nests of `scf.for`."""
    _lower_all(root, prefer_affine=False)


@register_pass("convert-linalg-to-affine-loops")
def convert_linalg_to_affine_loops(root: Operation, options: CompileOptions) -> None:
    """Rewrite linalg ops on memrefs as nests of `affine.for`."""
    _lower_all(root, prefer_affine=True)


@register_pass("convert-linalg-to-parallel-loops")
def convert_linalg_to_parallel_loops(root: Operation, options: CompileOptions) -> None:
    """Rewrite linalg ops on memrefs as an `scf.parallel` around an `scf.for` for each reduction."""
    _lower_all(root, prefer_affine=False, in_parallel=True)

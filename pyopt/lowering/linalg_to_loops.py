"""Rewrites linalg ops on memrefs as loop nests."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import affine, arith, linalg, memref, scf
from pyopt.ir import (
    AffineDim,
    AffineMap,
    Builder,
    MemRefType,
    Mixed,
    Operation,
    Rewriter,
    Value,
)
from pyopt.passes import CompileOptions, register_pass


class _ScfNest:
    """Moves its builder inwards, a loop at a time."""

    def __init__(self, b: Rewriter, sizes: Sequence[Mixed]) -> None:
        self.b = b
        self.counters: list[Value] = []
        for loop, terminator in self._loops(sizes):
            self.b.insert(loop)
            self.b = self.b.at_op(self.b.at(loop.body).insert(terminator))
            self.counters.append(loop.induction_var)

    def _loops(self, sizes: Sequence[Mixed]) -> list[tuple[scf.ForOp | affine.ForOp, Operation]]:
        zero, one, *bounds = (arith.index_value(self.b, n) for n in (0, 1, *sizes))
        return [(scf.ForOp(zero, bound, one), scf.YieldOp()) for bound in bounds]

    def load(self, buffer: Value, map_: AffineMap) -> Value:
        return self.b.value(memref.LoadOp(buffer, self._indices(map_)))

    def store(self, value: Value, buffer: Value, map_: AffineMap) -> None:
        self.b.insert(memref.StoreOp(value, buffer, self._indices(map_)))

    def _indices(self, map_: AffineMap) -> list[Value]:
        return [
            self.counters[expr.position]
            if isinstance(expr, AffineDim)
            else self.b.value(affine.ApplyOp(map_.with_results([expr]), self.counters))
            for expr in map_.results
        ]


class _AffineNest(_ScfNest):
    def _loops(self, sizes: Sequence[Mixed]) -> list[tuple[scf.ForOp | affine.ForOp, Operation]]:
        return [(affine.ForOp(0, size), affine.YieldOp()) for size in sizes]

    def load(self, buffer: Value, map_: AffineMap) -> Value:
        return self.b.value(affine.LoadOp(buffer, self.counters, map_))

    def store(self, value: Value, buffer: Value, map_: AffineMap) -> None:
        self.b.insert(affine.StoreOp(value, buffer, self.counters, map_))


def _trip_counts(b: Builder, op: linalg.StructuredOp) -> list[Mixed]:
    return [
        memref.size_of(b, op.operands[extents[0][0]], extents[0][1]) if size is None else size
        for size, extents in zip(op.static_loop_ranges, op.loop_extents, strict=True)
    ]


def lower_to_loops(op: linalg.StructuredOp, prefer_affine: bool) -> None:
    """A nest whose bounds are not affine symbols where it stands gets `scf.for` in any case."""
    b = Rewriter.before(op)
    sizes, scope = _trip_counts(b, op), affine.affine_scope(op)
    is_affine = prefer_affine and all(
        isinstance(size, int) or affine.is_valid_symbol(size, scope) for size in sizes
    )
    nest = _AffineNest(b, sizes) if is_affine else _ScfNest(b, sizes)
    for index in op.index_ops:
        b.replace(index, nest.counters[index.dim])
    maps = op.indexing_maps
    elements = [
        nest.load(operand, maps[number])
        if isinstance(operand.type, MemRefType) and op.reads(number)
        else operand
        for number, operand in enumerate(op.operands)
    ]
    yielded = nest.b.inline_body(op.body, elements)
    for value, number in zip(yielded, op.destination_indices, strict=True):
        nest.store(value, op.operands[number], maps[number])
    b.erase(op)


def _lower_all(root: Operation, prefer_affine: bool) -> None:
    for softmax in root.find(linalg.SoftmaxOp):
        if not softmax.results:
            from pyopt.lowering.linalg_decompose import decompose

            decompose(softmax)
    for op in root.find(linalg.StructuredOp):
        if not op.is_on_tensors:
            lower_to_loops(op, prefer_affine)


@register_pass("convert-linalg-to-loops")
def convert_linalg_to_loops(root: Operation, options: CompileOptions) -> None:
    """Rewrite linalg ops on memrefs as nests of `scf.for`."""
    _lower_all(root, prefer_affine=False)


@register_pass("convert-linalg-to-affine-loops")
def convert_linalg_to_affine_loops(root: Operation, options: CompileOptions) -> None:
    """Rewrite linalg ops on memrefs as nests of `affine.for`."""
    _lower_all(root, prefer_affine=True)

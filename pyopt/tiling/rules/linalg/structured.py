"""How a structured op is tiled: its indexing maps say it all."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.analysis.index import Index, evaluate, size_of
from pyopt.build.indices import emit_value
from pyopt.dialects import linalg, memref, tensor
from pyopt.ir import (
    AffineBinary,
    AffineConstant,
    AffineDim,
    AffineExpr,
    AffineMap,
    Builder,
    TensorType,
    Value,
)
from pyopt.lowering.linalg_generalize import generalize
from pyopt.tiling.interface import (
    Dimension,
    Refusal,
    Span,
    Tile,
    Tiled,
    Tiler,
    clipped,
    may_be_empty,
    partial_dims,
    tilers,
    whole,
    whole_domain,
)


def _loops_in(expr: AffineExpr) -> set[int]:
    return {part.position for part in expr.walk() if isinstance(part, AffineDim)}


def _slides(expr: AffineExpr) -> bool:
    """Whether it is a sum with no negative term. Then it is the same map within any tile."""
    match expr:
        case AffineBinary("+", lhs, rhs) | AffineBinary("*", lhs, AffineConstant() as rhs):
            return _slides(lhs) and _slides(rhs)
        case AffineConstant(value):
            return value >= 0
    return isinstance(expr, AffineDim)


@tilers(linalg.StructuredOp)
class StructuredTiler(Tiler):
    """A dimension whose index does not slide stays whole, and the tiled op gathers from it."""

    def __init__(self, op: linalg.StructuredOp) -> None:
        self.op = op
        self.maps = op.indexing_maps
        self._domain = list(map(self._dimension, range(op.num_loops), op.loop_extents))

    def _dimension(self, loop: int, extents: Sequence[tuple[int, int]]) -> Dimension:
        # The size of an output is the one that the loops must be seen to cover.
        ordered = sorted(extents, key=lambda extent: extent[0] < self.op.num_inputs)
        sizes = [size_of(self.op.operands[operand], dim) for operand, dim in ordered]
        is_written = all(
            AffineDim(loop) in self.maps[n].results for n in self.op.destination_indices
        )
        is_parallel = is_written and self.op.iterator_types[loop] == linalg.PARALLEL
        return Dimension(min(sizes, key=lambda size: size.static is None), is_parallel)

    def domain(self) -> Sequence[Dimension]:
        return self._domain

    def array_tiles(self, iteration: Tile) -> Sequence[Tile]:
        tiled = set(partial_dims(iteration, whole_domain(self)))
        for number in self.op.destination_indices:
            moving = [expr for expr in self.maps[number].results if _loops_in(expr) & tiled]
            if self.maps[number].with_results(moving).dim_positions is None:
                raise Refusal(f"output #{number} is not indexed by distinct plain loop counters")
        tiles = [
            tuple(
                self._span(expr, everything, iteration, tiled)
                for expr, everything in zip(map_.results, whole(operand), strict=True)
            )
            for operand, map_ in zip(self.op.operands, self.maps, strict=True)
        ]
        return [*tiles, *tiles[self.op.num_inputs :][: len(self.op.results)]]

    @staticmethod
    def _span(expr: AffineExpr, everything: Span, iteration: Tile, tiled: set[int]) -> Span:
        if isinstance(expr, AffineDim):
            span = iteration[expr.position]
            return span if expr.position in tiled or span.size.static is not None else everything
        if not _loops_in(expr) & tiled or not _slides(expr):
            return everything
        # The map keeps its constant term, so the tile starts that much before the first element.
        constant = evaluate(expr, [Index(0)] * len(iteration))
        offset = evaluate(expr, [span.offset for span in iteration]) - constant
        window = Span(offset, evaluate(expr, [span.size - 1 for span in iteration]) + 1)
        is_idle = any(may_be_empty(iteration[loop].size) for loop in _loops_in(expr))
        return clipped(window, everything) if is_idle else window

    def iteration_tile(self, position: int, tile: Tile) -> Tile:
        count = len(self.op.operands)
        number = position if position < count else position - count + self.op.num_inputs
        spans: dict[int, Span] = {}
        for dim in partial_dims(tile, whole(self.op.operands[number])):
            expr = self.maps[number].results[dim]
            if not isinstance(expr, AffineDim):
                raise Refusal(f"dimension {dim} of operand #{number} is indexed by '{expr}'")
            if spans.setdefault(expr.position, tile[dim]) != tile[dim]:
                raise Refusal(f"a loop indexes two dimensions of operand #{number}")
        return tuple(spans.get(loop, span) for loop, span in enumerate(whole_domain(self)))

    def tiled(self, b: Builder, iteration: Tile, slices: Sequence[Value]) -> Tiled:
        op = b.insert(linalg.with_operands(self.op, slices))
        for index in op.index_ops:
            if (offset := iteration[index.dim].offset) != 0:
                users = list(index.result.users)
                shifted = emit_value(b.after_op(index), Index.of(index.result) + offset)
                for user in users:
                    user.replace_operand(index.result, shifted)
        tiled = set(partial_dims(iteration, whole_domain(self)))
        for number in range(op.num_inputs):
            exprs = self.maps[number].results
            if stuck := [e for e in exprs if _loops_in(e) & tiled and not _slides(e)]:
                op = _gather(generalize(op), number, stuck, iteration)
        return Tiled(op, op.results)


def _gather(
    op: linalg.GenericOp, number: int, stuck: Sequence[AffineExpr], iteration: Tile
) -> linalg.GenericOp:
    """Reads an input in the body, where the `stuck` indices can count from the true origin.

    The input stays an operand, since it may be what gives a loop its size.
    """
    maps, array = list(op.indexing_maps), op.operands[number]
    b = Builder(op.body, op.body.first, op.loc)
    local = [Index.of(b.value(linalg.IndexOp(loop))) for loop in range(op.num_loops)]
    absolute = [index + span.offset for index, span in zip(local, iteration, strict=True)]
    exprs = maps[number].results
    indices = [emit_value(b, evaluate(e, absolute if e in stuck else local)) for e in exprs]
    read = tensor.ExtractOp if isinstance(array.type, TensorType) else memref.LoadOp
    op.body.arguments[number].replace_uses_with(b.value(read(array, indices)))
    maps[number] = AffineMap.of(op.num_loops, 0, (0 if e in stuck else e for e in exprs))
    op.stated_maps = tuple(maps)
    return op

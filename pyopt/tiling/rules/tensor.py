"""How tensor.pad is tiled."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.analysis.index import Index, index_of, maximum, minimum
from pyopt.build.indices import emit_all, emit_value
from pyopt.dialects import tensor
from pyopt.ir import Builder, Value
from pyopt.tiling.arrays import tile_type
from pyopt.tiling.interface import Dimension, Refusal, Span, Tile, Tiled, Tiler, tilers, whole


def _clamp(index: Index, limit: Index) -> Index:
    return minimum(maximum(index, 0), limit)


@tilers(tensor.PadOp)
class PadTiler(Tiler):
    """It iterates over the result. A tile that is all padding reads an empty tile."""

    def __init__(self, op: tensor.PadOp) -> None:
        self.op = op
        self.source, self.result = whole(op.source), whole(op.result)
        self.low = list(map(index_of, op.mixed_low))
        self.high = list(map(index_of, op.mixed_high))

    def _is_padded(self, dim: int) -> bool:
        return self.low[dim] != 0 or self.high[dim] != 0

    def domain(self) -> Sequence[Dimension]:
        return [Dimension(span.size, is_parallel=True) for span in self.result]

    def _read(self, dim: int, span: Span) -> tuple[Span, Index]:
        """The span of the source within `span` of the result, and the padding before it."""
        if span == self.result[dim]:
            return self.source[dim], self.low[dim]
        if not self._is_padded(dim):
            return span, Index(0)
        first, limit = span.offset - self.low[dim], self.source[dim].size
        start, end = _clamp(first, limit), _clamp(first + span.size, limit)
        return Span(start, end - start), _clamp(first * -1, span.size)

    def array_tiles(self, iteration: Tile) -> Sequence[Tile]:
        read = tuple(self._read(dim, span)[0] for dim, span in enumerate(iteration))
        return [read, *[()] * (len(self.op.operands) - 1), iteration]

    def iteration_tile(self, position: int, tile: Tile) -> Tile:
        if position:
            return tile
        spans = list(self.result)
        for dim, span in enumerate(tile):
            if span != self.source[dim]:
                if self._is_padded(dim):
                    raise Refusal(f"no tile of the source leads to the padding of dimension {dim}")
                spans[dim] = span
        return tuple(spans)

    def tiled(self, b: Builder, iteration: Tile, slices: Sequence[Value]) -> Tiled:
        reads = [self._read(dim, span) for dim, span in enumerate(iteration)]
        low = [before for _, before in reads]
        high = [s.size - before - r.size for s, (r, before) in zip(iteration, reads, strict=True)]
        type_ = tile_type(self.op.result, iteration)
        pad = b.insert(tensor.PadOp(slices[0], emit_all(b, low), emit_all(b, high), type_))
        pad.nofold = self.op.nofold
        pad.attributes.update(self.op.discardable_attributes)
        inside = b.at(pad.body)
        positions: dict[Value, Value] = {
            old: emit_value(inside, Index.of(new) + span.offset)
            for old, new, span in zip(
                self.op.body.arguments, pad.body.arguments, iteration, strict=True
            )
            if old.users
        }
        inside.insert(tensor.YieldOp(*inside.clone_body(self.op.body, positions)))
        return Tiled(pad, pad.results)

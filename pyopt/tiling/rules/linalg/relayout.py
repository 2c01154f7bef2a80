"""How pack and unpack are tiled. A *block* is one of their own inner tiles."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.analysis.index import Index, index_of, known_divisor, minimum
from pyopt.dialects import linalg
from pyopt.dialects.arrays import cast_to
from pyopt.ir import Builder, TensorType, Value, split_mixed
from pyopt.tiling.arrays import cut, empty_tile
from pyopt.tiling.interface import (
    Dimension,
    Refusal,
    Span,
    Tile,
    Tiled,
    Tiler,
    clipped,
    from_origin,
    may_be_empty,
    tilers,
    whole,
)


def _is_aligned(offset: Index, block: Index) -> bool:
    return offset == 0 or (block.static is not None and known_divisor(offset) % block.static == 0)


class _RelayoutTiler(Tiler):
    def __init__(self, op: linalg.PackOp | linalg.UnPackOp) -> None:
        self.op = op
        self.blocks = {dim: index_of(size) for dim, size in op.tile_of_dim.items()}
        self.plain, packed = whole(op.plain), whole(op.packed)
        self.outer = packed[: len(self.plain)]
        self.inner = packed[len(self.plain) :]
        self.scalars: list[Tile] = [()] * (len(op.operands) - 2)

    def start(self, dim: int, span: Span) -> Index:
        """Where a span of the plain tensor starts; for an empty one, no later than at the end."""
        block = self.blocks.get(dim, Index(1))
        if _is_aligned(span.offset, block) or not may_be_empty(span.size):
            return span.offset
        return minimum(span.offset, self.plain[dim].size)

    def blocks_around(self, plain: Tile) -> Tile:
        """The outer dimensions of the least packed tile that holds `plain`."""
        spans = []
        for dim, everything in zip(self.op.outer_order, self.outer, strict=True):
            offset, size = self.start(dim, plain[dim]), plain[dim].size
            block = self.blocks.get(dim, Index(1))
            if plain[dim] == self.plain[dim]:
                spans.append(everything)
            elif _is_aligned(offset, block):
                spans.append(Span(offset // block, size.ceildiv(block)))
            else:
                spans.append(Span(offset // block, (offset % block + size).ceildiv(block)))
        return tuple(spans)

    def elements_of(self, outer: Tile) -> Tile:
        """The tile of the plain tensor that these blocks hold."""
        spans = list(self.plain)
        for dim, span, everything in zip(self.op.outer_order, outer, self.outer, strict=True):
            if span != everything:
                block, extent = self.blocks.get(dim, Index(1)), self.plain[dim].size
                offset, size = span.offset * block, span.size * block
                if extent % block == 0 or self._has_only_full_blocks:
                    spans[dim] = Span(offset, size)
                elif may_be_empty(span.size):
                    spans[dim] = clipped(Span(offset, size), self.plain[dim])
                else:
                    spans[dim] = Span(offset, minimum(size, extent - offset))
        return tuple(spans)

    @property
    def _has_only_full_blocks(self) -> bool:
        return isinstance(self.op, linalg.PackOp) and self.op.padding_value is None

    def copy(self, b: Builder, source: Value, dest: Value) -> linalg.RelayoutOp:
        """A block's size is a number in both the op and the packed type if it is in either."""
        op = linalg.with_operands(self.op, [source, dest, *self.op.operands[2:]])
        type_, rank = op.packed.type_as(TensorType), len(self.plain)
        blocks = [known or tile for known, tile in zip(type_.shape[rank:], op.tiles, strict=True)]
        op.static_inner_tiles, op.inner_tiles = split_mixed(blocks)
        if isinstance(op, linalg.UnPackOp):
            shape = (*type_.shape[:rank], *op.static_inner_tiles)
            op.source = cast_to(b, source, type_.replace(shape=shape))
        return b.insert(op)


@tilers(linalg.PackOp)
class PackTiler(_RelayoutTiler):
    """It iterates over the blocks."""

    def domain(self) -> Sequence[Dimension]:
        return [Dimension(span.size, is_parallel=True) for span in self.outer]

    def array_tiles(self, iteration: Tile) -> Sequence[Tile]:
        packed = iteration + self.inner
        return [self.elements_of(iteration), packed, *self.scalars, packed]

    def iteration_tile(self, position: int, tile: Tile) -> Tile:
        return tile[: len(self.outer)] if position else self.blocks_around(tile)

    def tiled(self, b: Builder, iteration: Tile, slices: Sequence[Value]) -> Tiled:
        op = self.copy(b, slices[0], slices[1])
        return Tiled(op, op.results)


@tilers(linalg.UnPackOp)
class UnPackTiler(_RelayoutTiler):
    """It iterates over the result."""

    def domain(self) -> Sequence[Dimension]:
        return [Dimension(span.size, is_parallel=True) for span in self.plain]

    def array_tiles(self, iteration: Tile) -> Sequence[Tile]:
        return [self.blocks_around(iteration) + self.inner, iteration, *self.scalars, iteration]

    def iteration_tile(self, position: int, tile: Tile) -> Tile:
        if position:
            return tile
        if tile[len(self.outer) :] != self.inner:
            raise Refusal("the tile has only a part of each inner tile")
        return self.elements_of(tile[: len(self.outer)])

    def tiled(self, b: Builder, iteration: Tile, slices: Sequence[Value]) -> Tiled:
        skipped = [
            Index(0)
            if _is_aligned(span.offset, block := self.blocks.get(dim, Index(1)))
            else self.start(dim, span) % block
            for dim, span in enumerate(iteration)
        ]
        if all(count == 0 for count in skipped):
            op = self.copy(b, slices[0], slices[1])
            return Tiled(op, op.results)
        # The tile starts inside a block: unpack from that block's start, and drop the excess.
        wanted = tuple(Span(n, span.size) for n, span in zip(skipped, iteration, strict=True))
        room = empty_tile(b, self.op.dest, from_origin(n + size for n, size in wanted))
        op = self.copy(b, slices[0], room)
        return Tiled(op, [cut(b, op.result, wanted)])

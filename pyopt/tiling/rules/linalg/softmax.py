"""How softmax is tiled."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import linalg
from pyopt.ir import Builder, Value
from pyopt.tiling.interface import (
    Dimension,
    Refusal,
    Tile,
    Tiled,
    Tiler,
    partial_dims,
    tilers,
    whole,
)


@tilers(linalg.SoftmaxOp)
class SoftmaxTiler(Tiler):
    """It iterates over the output, and a tile has whole rows."""

    def __init__(self, op: linalg.SoftmaxOp) -> None:
        self.op = op
        self.everything = whole(op.output)

    def domain(self) -> Sequence[Dimension]:
        axis = self.op.dimension
        return [Dimension(span.size, dim != axis) for dim, span in enumerate(self.everything)]

    def array_tiles(self, iteration: Tile) -> Sequence[Tile]:
        tiled = partial_dims(iteration, self.everything)
        if self.op.dimension in tiled:
            raise Refusal(f"each element depends on all of dimension {self.op.dimension}")
        return [
            tuple(iteration[dim] if dim in tiled else own for dim, own in enumerate(whole(array)))
            for array in (*self.op.operands, *self.op.results)
        ]

    def iteration_tile(self, position: int, tile: Tile) -> Tile:
        array = self.op.output if position else self.op.input
        tiled = set(partial_dims(tile, whole(array))) - {self.op.dimension}
        return tuple(tile[d] if d in tiled else span for d, span in enumerate(self.everything))

    def tiled(self, b: Builder, iteration: Tile, slices: Sequence[Value]) -> Tiled:
        op = b.insert(linalg.with_operands(self.op, slices))
        return Tiled(op, op.results)

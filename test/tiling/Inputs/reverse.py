"""A plug-in op that reverses a vector, and joins the tiling interface."""

from pyopt.dialects import linalg
from pyopt.ir import TENSOR, AffineDim, AffineMap, DestinationStyle, Operand, Pure, Result, Rewriter
from pyopt.passes import register_pass
from pyopt.tiling import Dimension, Span, Tiled, Tiler, tilers, whole


class ReverseOp(DestinationStyle, Pure, name="demo.reverse"):
    source = Operand(TENSOR)
    dest = Operand(TENSOR)
    result = Result(TENSOR)
    destination_indices = (1,)


@tilers(ReverseOp)
class ReverseTiler(Tiler):
    def __init__(self, op):
        self.length = whole(op.dest)[0].size

    def mirrored(self, tile):
        ((offset, size),) = tile
        return (Span(self.length - offset - size, size),)

    def domain(self):
        return [Dimension(self.length, is_parallel=True)]

    def array_tiles(self, iteration):
        return [self.mirrored(iteration), iteration, iteration]

    def iteration_tile(self, position, tile):
        return tile if position else self.mirrored(tile)

    def tiled(self, b, iteration, slices):
        op = b.insert(ReverseOp(source=slices[0], dest=slices[1], result=slices[1].type))
        return Tiled(op, op.results)


@register_pass("lower-reverse")
def lower_reverse(root, options):
    """Rewrite demo.reverse on static shapes as linalg.generic."""
    for op in root.find(ReverseOp):
        maps = [
            AffineMap.of(1, 0, [op.dest.type.shape[0] - 1 - AffineDim(0)]),
            AffineMap.identity(1),
        ]
        generic = linalg.GenericOp([op.source], [op.dest], maps, [linalg.PARALLEL])
        generic.body.insert(linalg.YieldOp(generic.body.arguments[:1]))
        Rewriter.before(op).replace(op, generic)

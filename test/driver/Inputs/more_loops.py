"""Loops of other shapes than that of the example."""

from pyopt.ir import (
    INDEX,
    INTEGER,
    LoopLike,
    NestedRegion,
    Operand,
    Operands,
    ParallelLike,
    RecursiveEffects,
    Results,
)


class GridOp(ParallelLike, RecursiveEffects, name="more.grid"):
    sizes = Operands(INDEX)
    region = NestedRegion("one")

    @property
    def ranges(self):
        return [(0, size, 1) for size in self.sizes]


class OddOp(LoopLike, name="more.odd"):
    """Counts in any integer type, and declares no effects."""

    end = Operand(INTEGER)
    inits = Operands()
    outputs = Results()
    region = NestedRegion("one")

    @property
    def ranges(self):
        return [(1, self.end, 2)]

    @property
    def carried_inits(self):
        return self.inits


class SecretOp(LoopLike, RecursiveEffects, name="more.secret"):
    """Tells no ranges, though its operands have that name."""

    ranges = Operands(INDEX)
    region = NestedRegion("one")

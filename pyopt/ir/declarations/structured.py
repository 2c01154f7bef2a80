"""What the ops that run regions share: two-way branches, and checks of the values passed around."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pyopt.ir.attributes.base import Type
from pyopt.ir.declarations.fields import NestedRegion, Results
from pyopt.ir.declarations.interfaces import Flow, ForwardsValues, ReturnLike
from pyopt.ir.declarations.traits import RecursiveEffects
from pyopt.ir.graph import Block, Operation, OpT, Value


def yields_of(op: Operation) -> list[Operation]:
    """The terminators that leave the regions of `op`."""
    ends = (block.terminator for region in op.regions for block in region.blocks)
    return [end for end in ends if isinstance(end, ReturnLike)]


class SelectsRegion(ForwardsValues, RecursiveEffects):
    """Runs at most one of its regions, once, and gives what that yields."""

    outputs = Results()

    @property
    def yields(self) -> list[Operation]:
        return yields_of(self)

    def flows(self) -> Iterator[Flow]:
        for end in self.yields:
            yield from zip(end.operands, self.results, strict=True)

    def verify(self) -> None:
        for index, region in enumerate(self.regions):
            if region.blocks and region.entry.arguments:
                raise self.error(f"region #{index} should have no arguments")
        for end in self.yields:
            check_types(self, "yielded values", end.operands, "results", self.result_types)


class IfLike(SelectsRegion):
    """Chooses between two regions, of which the second may be empty."""

    then_region = NestedRegion("one")
    else_region = NestedRegion("at most one")

    @property
    def then_block(self) -> Block:
        return self.then_region.entry

    @property
    def else_block(self) -> Block | None:
        return self.else_region.entry if self.else_region.blocks else None

    @property
    def is_speculatable(self) -> bool:
        return True

    def verify(self) -> None:
        if self.results and self.else_block is None:
            raise self.error("must have an else block if defining values")


def check_types(
    op: Operation, what: str, values: Sequence[Value], against: str, types: Sequence[Type]
) -> None:
    """An error at `op` unless `values` have `types`. `what` and `against` name the two lists."""
    if len(values) != len(types):
        raise op.error(f"has {len(values)} {what}, but {len(types)} {against}")
    for index, (value, wanted) in enumerate(zip(values, types, strict=True)):
        if value.type is not wanted:
            raise op.error(
                f"types mismatch between {what} and {against} at #{index}: "
                f"'{value.type}' vs '{wanted}'"
            ).with_note(value.loc, "value defined here")


def expect_terminator(op: Operation, block: Block, cls: type[OpT]) -> OpT:
    """The terminator of a block of `op`; an error if it is not a `cls`."""
    end = block.terminator
    if not isinstance(end, cls):
        error = op.error(f"expects region to end with '{cls.name}', found '{end.name}'")
        raise error.with_note(end.loc, "terminator here")
    return end

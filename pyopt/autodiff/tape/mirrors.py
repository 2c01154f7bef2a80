"""The blocks of the reverse sweep, and the primal blocks that they stand for."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from pyopt.ir import Block, Operation, Value


class Mirror(NamedTuple):
    """The block of the reverse sweep that stands for a primal one."""

    block: Block
    values: dict[Value, Value]  # what the primal values are here, as far as that is settled
    runs_forwards: bool = False  # if it is a loop's body: whether it repeats the primal order


def next_to_be_reversed(op: Operation, mirrors: Mapping[Block, Mirror]) -> Operation:
    """The mirror of the last loop or branch before `op`, or else the end of its block's mirror."""
    earlier = op.prev
    while earlier is not None:
        for block in (block for region in earlier.regions for block in region.blocks):
            if block in mirrors and (twin := mirrors[block].block.parent_op):
                return twin
        earlier = earlier.prev
    return mirrors[op.block].block.terminator

"""The loops that derivatives know, and the ops around a block.

The index arithmetic of a derivative is built in affine form. Whether its operands are valid there
depends on where they end up, and is settled when the derivative is finished.
"""

from __future__ import annotations

from pyopt.dialects import affine, scf
from pyopt.ir import (
    Block,
    Operation,
)

SequentialLoop = affine.ForOp | scf.ForOp
ParallelLoop = affine.ParallelOp | scf.ParallelOp
CountedLoop = SequentialLoop | ParallelLoop


def path_to(block: Block, root: Block) -> list[Operation]:
    """The ops between `root` and `block`, outermost first. Empty if `block` is not below it."""
    path = []
    while block is not root:
        owner = block.parent_op
        if owner is None or owner.parent is None:
            return []
        path.append(owner)
        block = owner.parent
    return path[::-1]

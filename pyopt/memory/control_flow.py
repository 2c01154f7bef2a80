"""What bufferization and deallocation both need of control flow."""

from __future__ import annotations

from pyopt.dialects import cf, memref
from pyopt.ir import Block, BranchLike, Builder
from pyopt.ir.declarations.structured import SelectsRegion

# The ops that run a region at most once, and give what that yields.
RUNS_ONCE = (SelectsRegion, memref.AllocaScopeOp)


def split_edge(branch: BranchLike, index: int) -> BranchLike:
    """The jump that takes one edge and no other: `branch`, or one in a new block."""
    region = branch.block.parent
    assert region is not None
    if len(branch.successors) == 1:
        return branch
    block = region.add(Block())
    jump = cf.BranchOp(branch.successors[index], branch.successor_operands(index))
    branch.set_successor_operands(index, ())
    branch.successors = (*branch.successors[:index], block, *branch.successors[index + 1 :])
    return Builder(block, loc=branch.loc).insert(jump)

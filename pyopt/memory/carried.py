"""Adds and removes the values that loops, branches and blocks pass along."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from pyopt.dialects import cf, memref
from pyopt.dialects.region_patterns import without
from pyopt.ir import (
    Block,
    BranchLike,
    Builder,
    LoopLike,
    Operation,
    Value,
)
from pyopt.ir.declarations.structured import SelectsRegion, yields_of

# The ops that run a region at most once, and give what that yields.
RUNS_ONCE = (SelectsRegion, memref.AllocaScopeOp)


def inits_of(loop: Operation) -> Sequence[Value]:
    return loop.schema.operands[-1].values(loop)


def set_inits(loop: Operation, inits: Sequence[Value]) -> None:
    loop.schema.operands[-1].assign(loop, inits)


def drop_yielded(op: Operation, dropped: Collection[int]) -> None:
    """Removes some unused results, with what is yielded for them."""
    for end in yields_of(op):
        end.set_operands(without(end.operands, dropped))
    op.erase_results(dropped)


def carry_no_more(loop: LoopLike, dropped: Collection[int]) -> None:
    """Removes some carried values; their initial values stand in, inside the loop and after it."""
    inits, arguments = loop.carried_inits, loop.iter_args
    for index in dropped:
        arguments[index].replace_uses_with(inits[index])
        loop.results[index].replace_uses_with(inits[index])
    loop.body.erase_arguments([arguments[index].index for index in dropped])
    set_inits(loop, without(inits, dropped))
    drop_yielded(loop, dropped)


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

"""Turns a private buffer of one element into values, which loops, branches and blocks pass on."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated

from pyopt.dialects import affine, memref, scf
from pyopt.ir import BranchLike, MemRefType, Operation, ReturnLike
from pyopt.ir.declarations.loops import is_sequential
from pyopt.ir.declarations.structured import IfLike
from pyopt.memory.variables import replace_by_values
from pyopt.passes import CompileOptions, register_pass, run_pipeline

_Load = affine.LoadOp | memref.LoadOp
_Store = affine.StoreOp | memref.StoreOp


@register_pass("mem2reg")
def mem2reg(
    root: Operation,
    options: CompileOptions,
    *,
    region_simplify: Annotated[bool, "canonicalize, which drops needless arguments"] = True,
) -> None:
    """Replace each memref.alloca of one element, if only loads and stores use it, by values."""
    for op in root.find(memref.AllocaOp):
        type_ = op.result.type_as(MemRefType)
        if type_.is_static and type_.num_elements == 1:
            promote(op, through_branches=True)
    if region_simplify:
        run_pipeline(root, "canonicalize", options)


def promote(
    allocation: Operation,
    through_branches: bool,
    must_stay: Callable[[Operation], bool] = lambda op: False,
) -> None:
    """Does so if it can. A counted loop may always store to the buffer."""
    users, region = list(allocation.result.users), allocation.block.parent
    assert region is not None
    around: dict[Operation, bool] = {}  # the ops that hold users, and whether one is a store
    crosses_blocks = False
    for user in users:
        is_store = isinstance(user, _Store) and user.value is not allocation.result
        if not (is_store or isinstance(user, _Load | memref.DeallocOp)):
            return
        while user.block.parent is not region:
            assert user.parent_op is not None
            user = user.parent_op
            around[user] = around.get(user, False) or is_store
        crosses_blocks |= user.block is not allocation.block
    branches = (IfLike, scf.WhileOp) if through_branches else ()
    storing = (op for op, stores in around.items() if stores)
    if not all(is_sequential(op) or isinstance(op, branches) for op in storing):
        return
    if crosses_blocks:
        is_known = (isinstance(b.terminator, BranchLike | ReturnLike) for b in region.blocks)
        if not (through_branches and allocation.block is region.entry and all(is_known)):
            return
    if any(map(must_stay, (allocation, *users, *around))):
        return
    accesses = [user for user in users if not isinstance(user, memref.DeallocOp)]
    replace_by_values(dict.fromkeys(accesses, allocation), allocation.block, crosses_blocks)
    for op in (*allocation.result.users, allocation):
        op.erase()

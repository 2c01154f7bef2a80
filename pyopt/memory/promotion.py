"""Turns a private buffer of one element into values, which loops, branches and blocks pass on."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated

from pyopt.dialects import affine, memref, ub
from pyopt.ir import (
    Block,
    BranchLike,
    Builder,
    MemRefType,
    Operation,
    ReturnLike,
    Value,
    element_type,
)
from pyopt.ir.carried import append_operands, carry
from pyopt.ir.declarations.loops import is_sequential
from pyopt.ir.declarations.structured import IfLike
from pyopt.passes import CompileOptions, register_pass, run_pipeline

_Load = affine.LoadOp | memref.LoadOp
_Store = affine.StoreOp | memref.StoreOp


@register_pass("mem2reg")
def mem2reg(
    root: Operation,
    options: CompileOptions,
    *,
    region_simplify: Annotated[bool, "canonicalize, which drops needless block arguments"] = True,
) -> None:
    """Replace each memref.alloca of one element, if only loads and stores use it, by values."""
    for op in root.find(memref.AllocaOp):
        type_ = op.result.type_as(MemRefType)
        if type_.is_static and type_.num_elements == 1:
            promote(op, ub.PoisonOp(element_type(type_)), through_branches=True)
    if region_simplify and any(len(r.blocks) > 1 for op in root.walk() for r in op.regions):
        run_pipeline(root, "canonicalize", options)


def promote(
    allocation: Operation,
    start: Operation,
    through_branches: bool,
    must_stay: Callable[[Operation], bool] = lambda op: False,
) -> None:
    """Does so if it can. `start` gives the first value; a loop may always store to the buffer."""
    users, region = dict.fromkeys(allocation.result.users), allocation.block.parent
    assert region is not None
    around: dict[Operation, bool] = {}  # the ops that hold users, and whether one is a store
    blocks = {allocation.block}
    for user in users:
        is_store = isinstance(user, _Store) and user.value is not allocation.result
        if not (is_store or isinstance(user, _Load | memref.DeallocOp)):
            return
        while user.block.parent is not region:
            assert user.parent_op is not None
            user = user.parent_op
            around[user] = around.get(user, False) or is_store
        blocks.add(user.block)
    kinds = (IfLike,) if through_branches else ()
    storing = (op for op, stores in around.items() if stores)
    if not all(is_sequential(op) or isinstance(op, kinds) for op in storing):
        return
    crosses_blocks = len(blocks) > 1
    ends = (block.terminator for block in region.blocks) if crosses_blocks else ()
    if crosses_blocks and not (through_branches and allocation.block is region.entry):
        return
    if not all(isinstance(end, BranchLike | ReturnLike) for end in ends):
        return
    if any(map(must_stay, (allocation, *users, *around))):
        return

    def forward(block: Block, value: Value) -> Value:
        for op in list(block.ops):
            if is_sequential(op) and around.get(op):
                argument, value = carry(op, value)
                append_operands(op.body.terminator, [forward(op.body, argument)])
            elif isinstance(op, IfLike) and around.get(op):
                if op.else_block is None:
                    op.else_region.add(Block()).insert(type(op.then_block.terminator)())
                for arm in (arm.entry for arm in op.regions):
                    append_operands(arm.terminator, [forward(arm, value)])
                value = op.add_result(value.type)
            elif op in around:
                for inner in (inner for region in op.regions for inner in region.blocks):
                    forward(inner, value)
            elif op in users:
                if isinstance(op, _Load):
                    op.result.replace_uses_with(value)
                value = op.value if isinstance(op, _Store) else value
                op.erase()
        return value

    first = Builder.before(allocation).value(start)
    for block in region.blocks if crosses_blocks else [allocation.block]:
        last = forward(
            block, first if block is allocation.block else block.add_argument(first.type)
        )
        if crosses_blocks and isinstance(end := block.terminator, BranchLike):
            for edge in range(len(end.successors)):
                end.set_successor_operands(edge, [*end.successor_operands(edge), last])
    allocation.erase()

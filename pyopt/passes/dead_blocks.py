"""Removes the blocks that control cannot reach, and the values that only keep each other alive."""

from __future__ import annotations

from pyopt.ir import (
    Block,
    BlockArgument,
    BranchLike,
    Operation,
    Region,
    Value,
    is_removable,
    reverse_postorder,
)


def simplify_control_flow(root: Operation) -> bool:
    """True if anything changed."""
    regions = [region for op in root.walk() for region in op.regions if len(region.blocks) > 1]
    changed = False
    for region in reversed(regions):
        changed |= erase_unreachable_blocks(region)
        changed |= _erase_dead_values(region)
    return changed


def erase_unreachable_blocks(region: Region) -> bool:
    reachable = set(reverse_postorder(region))
    dead = [block for block in region.blocks if block not in reachable]
    region.blocks = [block for block in region.blocks if block in reachable]
    for block in dead:
        for op in block.ops:
            op.erase()
        block.parent = None
    return bool(dead)


def _erase_dead_values(region: Region) -> bool:
    live = _live_values(region)
    dead_arguments = {
        block: {argument.index for argument in block.arguments if argument not in live}
        for block in region.blocks[1:]
    }
    changed = any(dead_arguments.values())
    for block in region.blocks:
        if isinstance(branch := block.last, BranchLike):
            for number, successor in enumerate(branch.successors):
                passed = enumerate(branch.successor_operands(number))
                kept = [value for index, value in passed if index not in dead_arguments[successor]]
                branch.set_successor_operands(number, kept)
        for op in block.ops:
            if live.isdisjoint(op.results) and is_removable(op):
                op.erase()
                changed = True
    for block, indices in dead_arguments.items():
        block.erase_arguments(indices)
    return changed


def _live_values(region: Region) -> set[Value]:
    """Those that an effect or a decision depends on."""
    incoming: dict[Value, list[Value]] = {}
    pending: list[Value] = []
    for block in region.blocks:
        for op in block.ops:
            if isinstance(op, BranchLike):
                deciding = list(op.operands)
                for source, target in op.flows():
                    incoming.setdefault(target, []).append(source)
                    deciding.remove(source)
                pending += deciding
            elif not is_removable(op):
                pending += _inputs(op)
                pending += (argument for b in op.successors for argument in b.arguments)
    blocks: set[Block] = set(region.blocks)
    live: set[Value] = set()
    while pending:
        value = pending.pop()
        if value not in live and value.block in blocks:
            live.add(value)
            if isinstance(value, BlockArgument):
                pending += incoming.get(value, ())
            elif value.defining_op is not None:
                pending += _inputs(value.defining_op)
    return live


def _inputs(op: Operation) -> list[Value]:
    return [value for nested in op.walk() for value in nested.operands]

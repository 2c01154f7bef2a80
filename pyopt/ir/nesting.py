"""What an op holds in its regions."""

from __future__ import annotations

from collections.abc import Iterator

from pyopt.ir.graph import Block, Operation, Value


def nested_ops(op: Operation) -> list[Operation]:
    """The ops directly in the regions of `op`."""
    return [nested for region in op.regions for block in region.blocks for nested in block.ops]


def nesting_below(op: Operation) -> int:
    """The most regions that lie within each other in `op`."""
    return bool(op.regions) + max(map(nesting_below, nested_ops(op)), default=0)


def defined_values(op: Operation) -> Iterator[Value]:
    """Its results, and then the arguments of its blocks."""
    yield from op.results
    for region in op.regions:
        for block in region.blocks:
            yield from block.arguments


def captured_values(op: Operation) -> list[Value]:
    """What the regions of `op` use from outside, in the order of first use."""
    ops = op.walk()
    inside = {block for owner in ops for region in owner.regions for block in region.blocks}
    used = (value for user in ops[1:] for value in user.operands)
    return list(dict.fromkeys(value for value in used if value.block not in inside))


def ops_between(block: Block, first: Operation | None, last: Operation | None) -> list[Operation]:
    """Those after `first` and before `last`; None stands for an end of the block."""
    ops, op = [], first.next if first else block.first
    while op is not None and op is not last:
        ops.append(op)
        op = op.next
    return ops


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

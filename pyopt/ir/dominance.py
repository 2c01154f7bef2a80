"""Control flow between the blocks of a region, and which definitions reach where."""

from __future__ import annotations

from pyopt.ir.graph import Block, Operation, Region, Value


def predecessors(region: Region) -> dict[Block, list[Block]]:
    """For each block, the source of each edge into it."""
    found: dict[Block, list[Block]] = {block: [] for block in region.blocks}
    for block in region.blocks:
        for successor in block.successors:
            found[successor].append(block)
    return found


def reverse_postorder(region: Region) -> list[Block]:
    """The reachable blocks, each after all that dominate it."""
    if len(region.blocks) <= 1:
        return list(region.blocks)
    order, seen = [], {region.entry}
    stack = [(region.entry, reversed(region.entry.successors))]
    while stack:
        block, successors = stack[-1]
        if (successor := next((s for s in successors if s not in seen), None)) is None:
            order.append(block)
            stack.pop()
        else:
            seen.add(successor)
            stack.append((successor, reversed(successor.successors)))
    return order[::-1]


def dominator_tree(region: Region) -> dict[Block, list[Block]]:
    """The blocks that each reachable block immediately dominates (Cooper, Harvey and Kennedy)."""
    order = reverse_postorder(region)
    if len(order) <= 1:
        return {block: [] for block in order}
    number = {block: index for index, block in enumerate(order)}
    sources = predecessors(region)
    dominator = {0: 0}

    def common(a: int, b: int) -> int:
        while a != b:
            a, b = (dominator[a], b) if a > b else (a, dominator[b])
        return a

    changed = True
    while changed:
        changed = False
        for index, block in enumerate(order[1:], 1):
            known = [number[s] for s in sources[block] if number.get(s) in dominator]
            best, *others = sorted(known, reverse=True)  # so that a chain is climbed only once
            for other in others:
                best = common(best, other)
            changed |= dominator.get(index) != best
            dominator[index] = best
    children: dict[Block, list[Block]] = {block: [] for block in order}
    for index, block in enumerate(order[1:], 1):
        children[order[dominator[index]]].append(block)
    return children


class Dominance:
    """Dominance queries. It caches each region's tree, so it is stale once branches change."""

    def __init__(self) -> None:
        # A block dominates those whose number in a preorder walk lies in its range.
        self._ranges: dict[Region, dict[Block, range]] = {}

    def _ranges_around(self, block: Block) -> dict[Block, range]:
        assert block.parent is not None
        if block.parent not in self._ranges:
            self._ranges[block.parent] = _subtree_ranges(block.parent)
        return self._ranges[block.parent]

    def is_reachable(self, block: Block) -> bool:
        return block in self._ranges_around(block)

    def block_dominates(self, a: Block, b: Block) -> bool:
        """For blocks of one region. Every block dominates an unreachable one."""
        if a is b:
            return True
        ranges = self._ranges_around(a)
        return b not in ranges or (a in ranges and ranges[b].start in ranges[a])

    def is_available(self, value: Value, op: Operation) -> bool:
        """Whether `op` may use `value`."""
        if value.defining_op is not None:
            return self.precedes(value.defining_op, op)
        user = _ancestor_in(value.block.parent, op)
        return user is not None and self.block_dominates(value.block, user.block)

    def precedes(self, a: Operation, b: Operation) -> bool:
        """Whether `a` has finished on every path to `b`."""
        user = _ancestor_in(a.block.parent, b)
        if user is None:
            return False
        return (
            a.is_before(user)
            if user.parent is a.parent
            else self.block_dominates(a.block, user.block)
        )


def _ancestor_in(region: Region | None, op: Operation) -> Operation | None:
    found: Operation | None = op
    while found is not None and (found.parent is None or found.parent.parent is not region):
        found = found.parent_op
    return found


def _subtree_ranges(region: Region) -> dict[Block, range]:
    children = dominator_tree(region)
    sizes: dict[Block, int] = {}
    for block in reversed(children):
        sizes[block] = 1 + sum(sizes[child] for child in children[block])
    ranges = {region.entry: range(sizes[region.entry])}
    for block, dominated in children.items():
        start = ranges[block].start + 1
        for child in dominated:
            ranges[child] = range(start, start + sizes[child])
            start += sizes[child]
    return ranges

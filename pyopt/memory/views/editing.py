"""Rewrites views, and then sweeps up the ops that this leaves unused."""

from __future__ import annotations

from collections.abc import Iterator

from pyopt.ir import (
    Listener,
    Operation,
    Rewriter,
    Value,
    ViewLike,
    is_trivially_dead,
    reverse_postorder,
)


class Editor(Listener):
    """Hands out rewriters, and remembers what they insert."""

    def __init__(self, root: Operation) -> None:
        self._root = root
        self._made: dict[Operation, None] = {}

    def inserted(self, op: Operation) -> None:
        self._made[op] = None

    def before(self, op: Operation) -> Rewriter:
        return Rewriter(op.block, op, op.loc, self)

    def after(self, value: Value) -> Rewriter:
        op = value.defining_op
        return Rewriter(value.block, value.block.first if op is None else op.next, value.loc, self)

    def sweep(self) -> None:
        """Erases the unused views, and the unused ops among those inserted."""
        pending = self._root.walk()
        while pending:
            op = pending.pop()
            is_ours = op in self._made or isinstance(op, ViewLike)
            if is_ours and op.parent is not None and is_trivially_dead(op):
                pending += filter(None, (operand.defining_op for operand in op.operands))
                op.erase()


def definitions_first(root: Operation) -> Iterator[Operation]:
    """The ops inside `root`, in an order where each comes after those whose results it uses."""
    for region in root.regions:
        reachable = reverse_postorder(region) if len(region.blocks) > 1 else []
        for block in dict.fromkeys([*reachable, *region.blocks]):
            for op in block.ops:
                yield op
                yield from definitions_first(op)

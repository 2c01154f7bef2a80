"""Whether a use of a value can run after some op, while the value is still the same."""

from __future__ import annotations

import enum

from pyopt.ir import Block, Operation, Region, Value, predecessors, reverse_postorder
from pyopt.memory.carried import RUNS_ONCE


class When(enum.Enum):
    NEVER = enum.auto()
    LATER = enum.auto()
    IN_ANOTHER_TRIP = enum.auto()  # of a loop around the op, in which indices may have changed


class Order:
    """Remembers which blocks reach which, so it goes stale if branches change."""

    def __init__(self) -> None:
        self._reached: dict[tuple[Block, Block | None], set[Block]] = {}

    def of_use(self, value: Value, user: Operation, op: Operation) -> When:
        """When `user` runs after `op` has started, with no new definition of `value` between."""
        home = value.block
        is_later = user is not op and op.contains(user)
        while True:
            block, parent = op.block, op.parent_op
            assert block.parent is not None and parent is not None
            is_home = block.parent is home.parent
            if (beside := block.ancestor_of(user)) is not None:
                is_later |= op.is_before(beside)
            if len(block.parent.blocks) > 1:
                reached = self._reached_from(block, home if is_home else None)
                if any(around.parent in reached for around in (user, *user.ancestors())):
                    if block in reached:
                        return When.IN_ANOTHER_TRIP
                    is_later = True
            if is_home or parent.defines_inside(value):
                return When.LATER if is_later else When.NEVER
            if not isinstance(parent, RUNS_ONCE) and parent.contains(user):
                return When.IN_ANOTHER_TRIP
            op = parent

    def _reached_from(self, start: Block, avoided: Block | None) -> set[Block]:
        if (start, avoided) not in self._reached:
            reached = self._reached[start, avoided] = set()
            pending = list(start.successors)
            while pending:
                if (block := pending.pop()) is not avoided and block not in reached:
                    reached.add(block)
                    pending += block.successors
        return self._reached[start, avoided]


def is_in_sight(value: Value, op: Operation) -> bool:
    """False if neither `op` nor any op that is listed after it can be followed by a use."""
    home = value.block
    if (anchor := home.ancestor_of(op)) is None:
        return any(around.block.parent is home.parent for around in _up_to_function(op))
    users = map(home.ancestor_of, value.users)
    return not all(user is not None and user.is_before(anchor) for user in users)


def _up_to_function(op: Operation) -> list[Operation]:
    return [around for around in (op, *op.ancestors()) if around.parent is not None]


def loop_headers(region: Region) -> list[Block]:
    """Blocks that lie on every cycle of branches: those that a later block jumps to."""
    if len(region.blocks) < 2:
        return []
    position = {block: number for number, block in enumerate(reverse_postorder(region))}
    sources = predecessors(region)
    return [b for b in position if any(position.get(s, 0) >= position[b] for s in sources[b])]

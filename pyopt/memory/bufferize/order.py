"""Whether a use of a value can run after some op, while the value is still the same."""

from __future__ import annotations

import enum

from pyopt.ir import Block, Operation, Region, Value, predecessors, reverse_postorder
from pyopt.memory.control_flow import RUNS_ONCE


class When(enum.Enum):
    NEVER = enum.auto()
    LATER = enum.auto()
    IN_ANOTHER_TRIP = enum.auto()  # of a loop around the op, in which indices may have changed


class Order:
    """Remembers which blocks reach which, so it goes stale if branches change."""

    def __init__(self) -> None:
        self._predecessors: dict[Block, list[Block]] = {}
        self._positions: dict[Block, int] = {}
        self._reaching: dict[tuple[Block, Block], set[Block]] = {}
        self._last_positions: dict[Value, int] = {}

    def of_use(self, value: Value, user: Operation, op: Operation) -> When:
        """When `user` runs after `op` has started, with no new definition of `value` between."""
        home = value.block
        is_later = user is not op and op.contains(user)
        while True:
            block, parent = op.block, op.parent_op
            assert block.parent is not None and parent is not None
            if (beside := block.ancestor_of(user)) is not None:
                is_later |= op.is_before(beside)
            target = _block_in(block.parent, user) if block.successors else None
            if target is not None and block in self._blocks_reaching(target, home):
                if block in self._blocks_reaching(block, home):
                    return When.IN_ANOTHER_TRIP
                is_later = True
            if parent.defines_inside(value):
                return When.LATER if is_later else When.NEVER
            if not isinstance(parent, RUNS_ONCE) and parent.contains(user):
                return When.IN_ANOTHER_TRIP
            op = parent

    def is_in_sight(self, value: Value, op: Operation) -> bool:
        """False if no use can follow `op`, or any op that comes after it in reverse postorder."""
        home = value.block
        assert home.parent is not None
        if (anchor := home.ancestor_of(op)) is not None:
            users = map(home.ancestor_of, value.users)
            return not all(user is not None and user.is_before(anchor) for user in users)
        if (block := _block_in(home.parent, op)) is None:
            return False
        if value not in self._last_positions:
            used = [b for user in value.users if (b := _block_in(home.parent, user)) is not None]
            live = [*used, *(b for target in used for b in self._blocks_reaching(target, home))]
            self._last_positions[value] = max(map(self._position, live), default=-1)
        return self._position(block) <= self._last_positions[value]

    def _position(self, block: Block) -> int:
        if block not in self._positions:
            assert block.parent is not None
            self._positions |= {b: n for n, b in enumerate(reverse_postorder(block.parent))}
        return self._positions[block]

    def _blocks_reaching(self, target: Block, avoided: Block) -> set[Block]:
        """The blocks whose branches lead to `target` without entering `avoided`."""
        if target not in self._predecessors:
            assert target.parent is not None
            self._predecessors |= predecessors(target.parent)
        if (target, avoided) not in self._reaching:
            found = self._reaching[target, avoided] = set()
            pending = [target]
            while pending:
                if (block := pending.pop()) is not avoided:
                    pending += (b for b in self._predecessors[block] if b not in found)
                    found.update(self._predecessors[block])
        return self._reaching[target, avoided]


def _block_in(region: Region, op: Operation) -> Block | None:
    """The block of `region` that holds `op`, at any depth."""
    blocks = (around.parent for around in (op, *op.ancestors()))
    return next((block for block in blocks if block and block.parent is region), None)


def loop_headers(region: Region) -> list[Block]:
    """Blocks that lie on every cycle of branches: those that a later block jumps to."""
    if len(region.blocks) < 2:
        return []
    position = {block: number for number, block in enumerate(reverse_postorder(region))}
    sources = predecessors(region)
    return [b for b in position if any(position.get(s, 0) >= position[b] for s in sources[b])]

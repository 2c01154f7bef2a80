"""Tests a view where it is used, since passes move views out of the branches that guard them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pyopt.dialects import gpu, memref
from pyopt.ir import Block, Builder, Operation


def probe_views(ops: Sequence[Operation]) -> dict[Operation, list[Operation]]:
    """For each view that only nested blocks use, an unused copy at the start of each of those."""
    probes: dict[Operation, list[Operation]] = {}
    for op in reversed(ops):
        if isinstance(op, memref.SubViewOp | memref.ReinterpretCastOp) and len(op.operands) > 1:
            users = [user for user in op.result.users if user not in probes]
            if (homes := list(_homes(op.block, users))) and homes != [op.block]:
                probes[op] = [Builder(home, home.first, op.loc).clone(op, {}) for home in homes]
    return probes


def _homes(block: Block, users: Sequence[Operation]) -> Iterator[Block]:
    """The outermost blocks, from `block` inwards, in which one of `users` stands."""
    inner: dict[Block, list[Operation]] = defaultdict(list)
    for user in users:
        chain = (user, *user.ancestors())
        child = next((op for op in chain if op.parent_op and op.parent_op.parent is block), None)
        if child is None or isinstance(child.parent_op, gpu.LaunchOp):
            yield block
            return
        inner[child.block].append(user)
    for nested, its_users in inner.items():
        yield from _homes(nested, its_users)

"""Finds the arrays through which the statements of a loop pass values to later iterations."""

from __future__ import annotations

from typing import NamedTuple

from pyopt.loops.analysis.dependences import references, references_to
from pyopt.loops.ir import Access, Array, Loop, Node, Statement


class Window(NamedTuple):
    """A row that a loop runs along, with each access at or behind the store before it.

    What is read there has been stored at most `reach` iterations ago, and can come from registers.
    """

    stores: tuple[Statement, ...]
    # For a read in a statement: the store that it sees, and how many iterations ago that was.
    sources: dict[tuple[Statement, Access], tuple[Statement, int]]
    reach: int


def windows_of(loop: Loop) -> dict[Array, Window]:
    """For the arrays that only the loop's own statements use, outside any guard or inner loop."""
    nested = {r.access.array for r in references(loop) if len(r.path) > 1}
    rows = (array for array in loop.written if array.shape and array not in loop.locals)
    found = {array: _window(array, loop) for array in rows if array not in nested}
    return {array: window for array, window in found.items() if window}


def _window(array: Array, loop: Loop) -> Window | None:
    users = [node for node in loop.body if isinstance(node, Statement) and array in node.arrays]
    leading = next(user.target for user in users if user.target.array is array)
    if leading.stride(loop.index) != 1:
        return None
    stores: list[Statement] = []
    sources, reach = {}, 0
    for user in users:
        for place, access in enumerate((*user.reads, user.target)):
            if access.array is not array:
                continue
            offset = (stores[-1].target if stores else leading).offset_from(access)
            if offset is None or any(offset[:-1]) or (offset[-1] < 0 if stores else offset[-1] > 0):
                return None
            reach = max(reach, offset[-1])
            if place == len(user.reads):
                stores.append(user)
            elif stores:
                sources[user, access] = stores[-1], offset[-1]
    return Window(tuple(stores), sources, reach)


def is_read_only_at_ends(window: Window, loop: Loop, others: Node) -> bool:
    """Whether `others` read none of the elements that `loop` stores, except perhaps the last."""
    target = window.stores[-1].target
    column = target.indices[-1]
    assert column is not None
    first, last = (column.substitute({loop.index: end}) for end in (loop.lower, loop.upper - 1))
    reads = (r.access for r in references_to(target.array, others) if r.is_read)
    return all(
        (index := read.indices[-1]) is not None
        and (((first - index).static or 0) > 0 or ((index - last + 1).static or 0) > 0)
        for read in reads
    )

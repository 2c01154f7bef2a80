"""Passes values from one vector to the next in registers, where a loop would reload them.

A vector load that overlaps a recent store in part waits until the store has reached the cache.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace

from pyopt.loops.analysis.windows import windows_of
from pyopt.loops.ir import Access, Array, Expr, Guard, Loop, Node, Rewrite, Statement
from pyopt.loops.ir.expressions import Shuffle


def slide(loop: Loop, lanes: int, expendable: Collection[Array]) -> Node:
    """For a loop whose every iteration is one vector. Of `expendable`, it stores only the last.

    for i step 4:                    for i step 4:
      b[i : i + 4] = ...        ->     new = ...
      ... b[i - 1 : i + 3]             ... shuffle(old, new); old = new
    """
    windows = [
        window
        for array, window in windows_of(loop).items()
        if window.reach <= lanes and (window.reach or array in expendable)
    ]
    if not windows:
        return loop
    stores = [store for window in windows for store in window.stores]
    old, new = ({store: _register(store.target, lanes) for store in stores} for _ in range(2))
    kept = [w.stores[-1] for w in windows if w.stores[-1].target.array not in expendable]
    sources = {use: source for window in windows for use, source in window.sources.items()}
    body: list[Node] = []
    for node in loop.body:
        reads = {
            read: _lagging(old[store], new[store], lag, lanes)
            for (user, read), (store, lag) in sources.items()
            if user is node
        }
        if isinstance(node, Statement) and node in new:
            value = Rewrite(expressions=reads)(node.value)
            body.append(replace(node, target=new[node], value=value))
            body += [replace(node, value=new[node])] if node in kept else []
        else:
            body.append(node.rewritten(Rewrite(expressions=reads)))
    body += (replace(store, target=old[store], value=new[store]) for store in stores)
    sliding = loop.with_body(body, [*loop.locals, *(register.array for register in new.values())])
    nodes: list[Node] = [*_before(loop, old, sources.values()), sliding, *_after(loop, old)]
    if_it_runs = Guard((loop.upper - loop.lower - 1,))
    return if_it_runs.with_body(nodes, [register.array for register in old.values()])


def _before(
    loop: Loop, old: dict[Statement, Access], sources: Collection[tuple[Statement, int]]
) -> Iterator[Statement]:
    """Loads the lanes that the first iteration takes from before the loop."""
    for store, register in old.items():
        if lag := max((lag for source, lag in sources if source is store), default=0):
            first = Rewrite({loop.index: loop.lower - lag})(store.target)
            value = _lagging(first, first, register.lanes - lag, register.lanes)
            yield replace(store, target=register, value=value)


def _after(loop: Loop, old: dict[Statement, Access]) -> Iterator[Statement]:
    """To repeat the stores of the last iteration, in their order, brings memory up to date."""
    last = Rewrite({loop.index: loop.upper - loop.step})
    for store, register in old.items():
        yield replace(store, target=last.access(store.target), value=register)


def _register(element: Access, lanes: int) -> Access:
    return Array(element.array.name, element.type, lanes=lanes)[()]


def _lagging(old: Expr, new: Expr, lag: int, lanes: int) -> Expr:
    """The last `lag` lanes of `old`, and then the first of `new`."""
    return Shuffle(old, new, tuple(range(lanes - lag, 2 * lanes - lag))) if lag else new

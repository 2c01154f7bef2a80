"""Passes values from one vector to the next in registers, where a loop would reload them.

A vector load that overlaps a recent store in part waits until the store has reached the cache.
"""

from __future__ import annotations

from collections.abc import Collection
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
    reads: dict[Node, dict[Access, Expr]] = {node: {} for node in loop.body}
    lags = dict.fromkeys(stores, 0)
    for window in windows:
        for (user, read), (store, lag) in window.sources.items():
            reads[user][read] = _lagging(old[store], new[store], lag, lanes)
            lags[store] = max(lags[store], lag)

    body: list[Node] = []
    final = [window.stores[-1] for window in windows]
    kept = [store for store in final if store.target.array not in expendable]
    for node in loop.body:
        rewrite = Rewrite(expressions=reads[node])
        if isinstance(node, Statement) and node in new:
            body.append(replace(node, target=new[node], value=rewrite(node.value)))
            body += [replace(node, value=new[node])] if node in kept else []
        else:
            body.append(node.rewritten(rewrite))
    body += (replace(store, target=old[store], value=new[store]) for store in stores)

    before, after = [], []
    for store, lag in lags.items():
        if lag:
            first = Rewrite({loop.index: loop.lower - lag})(store.target)
            start = _lagging(first, first, lanes - lag, lanes)
            before.append(replace(store, target=old[store], value=start))
        # To repeat the stores of the last iteration, in their order, brings memory up to date.
        last = Rewrite({loop.index: loop.upper - lanes}).access(store.target)
        after.append(replace(store, target=last, value=old[store]))
    loop = loop.with_body(body, [*loop.locals, *(register.array for register in new.values())])
    if_it_runs = Guard((loop.upper - loop.lower - 1,))
    return if_it_runs.with_body([*before, loop, *after], [r.array for r in old.values()])


def _register(element: Access, lanes: int) -> Access:
    return Array(element.array.name, element.type, lanes=lanes)[()]


def _lagging(old: Expr, new: Expr, lag: int, lanes: int) -> Expr:
    """The last `lag` lanes of `old`, and then the first of `new`."""
    return Shuffle(old, new, tuple(range(lanes - lag, 2 * lanes - lag))) if lag else new

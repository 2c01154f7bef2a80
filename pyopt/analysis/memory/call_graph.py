"""Sorts functions so that each comes after those that it calls, as far as recursion allows."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from pyopt.dialects.func import FuncOp


def callees_first(
    functions: Iterable[FuncOp], callees_of: Callable[[FuncOp], Iterable[FuncOp]]
) -> tuple[list[FuncOp], list[tuple[FuncOp, FuncOp]]]:
    """All that `functions` reach, and each caller and callee that close a cycle of calls."""
    done: dict[FuncOp, None] = {}
    closing = []
    for start in functions:
        active = {} if start in done else {start: iter(callees_of(start))}
        while active:
            caller = next(reversed(active))
            if (callee := next(active[caller], None)) is None:
                del active[caller]
                done[caller] = None
            elif callee in active:
                closing.append((caller, callee))
            elif callee not in done:
                active[callee] = iter(callees_of(callee))
    return list(done), closing

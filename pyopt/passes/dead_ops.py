"""Erases unused ops, and folds nothing."""

from __future__ import annotations

from pyopt.ir import Operation, is_trivially_dead


def erase_dead_ops(root: Operation) -> None:
    for op in reversed(root.walk()[1:]):
        if op.parent is not None and is_trivially_dead(op):
            op.erase()

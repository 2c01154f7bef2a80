"""How far from zero an index can be, and so whether arithmetic on it may wrap."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from pyopt.analysis.index.algebra import Index, Leaf, Nonlinear, Size, Variable
from pyopt.analysis.index.reader import LARGEST_COUNT, IndexReader, is_modest

SAFE_MAGNITUDE = 2**62
_SYMBOL_LIMITS = (LARGEST_COUNT, 2**40, 2**30, 2**20)
_LARGEST_SMALL_STEP = 2**12


def is_small(index: Index, reader: IndexReader) -> bool:
    """Whether it is made of sizes, narrow integers and counts of trips, which all stay small."""
    return is_modest(index) and all(_is_small(leaf, reader) for leaf in index.leaves())


def _is_small(leaf: Leaf, reader: IndexReader) -> bool:
    if isinstance(leaf, Variable):
        return leaf.source is None or _is_small(leaf.source, reader)
    if isinstance(leaf, Size) or reader.proves(Index.of(leaf), -(2**32), 2**32):
        return True
    axis = reader.axis(leaf)
    has_small_step = axis and 0 < (axis.step.static or 0) <= _LARGEST_SMALL_STEP
    return bool(axis and has_small_step and is_small(axis.first, reader))


def safe_limit(indices: Sequence[Index], is_narrow: Callable[[Leaf], bool]) -> int | None:
    """If no leaf is further from zero than this, no part of the `indices` is near to wrapping."""

    def magnitude(index: Index, limit: int) -> int:
        total = abs(index.constant)
        for term, factor in index.terms.items():
            if isinstance(term, Nonlinear):
                parts = [magnitude(part, limit) for part in term.operands]
                total += abs(factor) * (math.prod(parts) if term.operator == "*" else max(parts))
            else:
                total += abs(factor) * (min(limit, 2**31) if is_narrow(term) else limit)
        return total

    for limit in _SYMBOL_LIMITS:
        if all(magnitude(index, limit) < SAFE_MAGNITUDE for index in indices):
            return limit
    return None

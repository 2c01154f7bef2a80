"""How large an index can get, given the ranges of its leaves. It is quick, and not always tight."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from pyopt.analysis.index.algebra import Index, Leaf, Nonlinear, Term, maximum, minimum, product

_MOST_STEPS = 300  # for one question, since each extremum may double them


class Limits(NamedTuple):
    """From `low` to `high` inclusive, whose own leaves have a lesser `depth`. None is no end."""

    low: Index | None = None
    high: Index | None = None
    depth: int = 0


Ranges = Callable[[Leaf], Limits | None]


def upper_limit(index: Index, ranges: Ranges) -> Index | None:
    """An expression that `index` never exceeds, in the leaves that have no range."""
    return _Elimination(ranges).upper_limit(index)


def lower_limit(index: Index, ranges: Ranges) -> Index | None:
    limit = upper_limit(-index, ranges)
    return limit and -limit


def corners(index: Index, leaf: Leaf, low: Index, high: Index) -> list[Index] | None:
    """Its values at those ends of a leaf's range at which it may be greatest, if it is at one."""
    trend = index.trend(leaf)
    if trend is None and any(leaf in part.leaves() for part in index.split(leaf)):
        return None
    ends = [low, high] if trend is None else [high if trend > 0 else low]
    return [index.substitute({leaf: end}) for end in ends]


def is_at_most(index: Index, number: int, ranges: Ranges) -> bool:
    return _Elimination(ranges).is_at_most(index, number)


class _Elimination:
    def __init__(self, ranges: Ranges) -> None:
        self._ranges = ranges
        self._steps = 0

    def is_at_most(self, index: Index, number: int) -> bool:
        limit = self.upper_limit(index)
        choices = limit.alternatives("min") if limit else ()
        return any(not choice.terms and choice.constant <= number for choice in choices)

    def _depth(self, term: Index | Term) -> int:
        ranges = filter(None, map(self._ranges, Index.of(term).leaves()))
        return max((range_.depth for range_ in ranges), default=-1)

    def upper_limit(self, index: Index) -> Index | None:
        # Innermost first, and a function of a leaf before the leaf, so that the most cancels.
        order = {term: (self._depth(term), Index.of(term).weight) for term in index.terms}
        term = max(order, key=order.__getitem__, default=None)
        if term is None or order[term][0] < 0:
            return index
        self._steps += 1
        if self._steps > _MOST_STEPS:
            return None
        factor = index.terms[term]
        rest = index - Index(0, {term: factor})
        if isinstance(term, Nonlinear) and term.operator in ("min", "max"):
            found = [self.upper_limit(rest + operand * factor) for operand in term.operands]
            limits = [limit for limit in found if limit is not None]
            if (term.operator == "min") == (factor > 0):
                return minimum(*limits) if limits else None
            return maximum(*limits) if len(limits) == len(found) else None
        greatest = self._greatest(term, factor, rest)
        return greatest and self.upper_limit(rest + greatest)

    def _greatest(self, term: Term, factor: int, rest: Index) -> Index | None:
        """Something simpler than `term * factor` that is never less."""
        if not isinstance(term, Nonlinear):
            end = self._end(Index.of(term), factor)
            return end and end * factor
        if term.operator == "*":
            return self._greatest_product(term, factor)
        dividend, divisor = term.operands
        if term.divisor is None and not self.is_at_most(-divisor, 0):
            return None
        if term.operator == "mod":
            return (divisor - 1) * max(factor, 0)
        if term.divisor is None:
            return dividend * max(factor, 0) if self.is_at_most(-dividend, 0) else None
        opposes = (rest.terms.get(t, 0) * n * factor < 0 for t, n in dividend.terms.items())
        if factor % term.divisor == 0 and any(opposes):
            # It is part of a remainder, whose dividend must cancel.
            return (dividend if factor > 0 else dividend - divisor + 1) * (factor // term.divisor)
        end = self._limit(dividend, factor)
        return end and end // divisor * factor

    def _greatest_product(self, term: Nonlinear, factor: int) -> Index | None:
        *others, deepest = sorted(term.operands, key=self._depth)
        scale = product(others) * factor
        is_signed = all(self.is_at_most(-other, 0) for other in others)
        found = [self._end(deepest, side) for side in ([factor] if is_signed else [1, -1])]
        ends = [end * scale for end in found if end is not None]
        return maximum(*ends) if len(ends) == len(found) else None

    def _end(self, index: Index, side: int) -> Index | None:
        """As `_limit`, but a leaf gives the end of its own range, whose leaves may yet cancel."""
        leaf = index.sole_term
        if leaf is None or isinstance(leaf, Nonlinear) or not (range_ := self._ranges(leaf)):
            return self._limit(index, side)
        return range_.high if side > 0 else range_.low

    def _limit(self, index: Index, side: int) -> Index | None:
        sign = 1 if side > 0 else -1
        limit = self.upper_limit(index * sign)
        return limit and limit * sign

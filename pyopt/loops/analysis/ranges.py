"""The bounds of loops in another order, and boxes around the values that indices take."""

from __future__ import annotations

import math
from collections.abc import Sequence

from pyopt.analysis.index import Index, Variable, maximum, minimum
from pyopt.analysis.sets import implies
from pyopt.loops.ir import Loop

_MOST_CONSTRAINTS = 48
_MOST_CHOICES = 8


class ScheduleError(Exception):
    """A step cannot be taken. The message says why."""


def _normalized(constraint: Index) -> Index:
    return constraint // (math.gcd(*constraint.terms.values()) or 1)


def _slope(constraint: Index, index: Variable) -> int:
    if (slope := constraint.coefficient(index)) is None:
        raise ScheduleError(f"a bound is not linear in {index}")
    return slope


def eliminate(constraints: Sequence[Index], index: Variable, exactly: bool) -> list[Index]:
    """What must hold for some value of `index` to satisfy `constraints`; `exactly`, if asked."""
    slopes = [(constraint, _slope(constraint, index)) for constraint in constraints]
    shadow = [constraint for constraint, slope in slopes if slope == 0]
    for below, up in slopes:
        for above, down in slopes:
            if up > 0 > down:
                if exactly and up > 1 and down < -1:
                    raise ScheduleError(f"the range of {index} has gaps")
                shadow.append(_normalized(below * -down + above * up))
    if len(shadow) > _MOST_CONSTRAINTS:
        raise ScheduleError("the bounds are too involved")
    return [c for c in dict.fromkeys(shadow) if c.terms or c.constant < 0]


def essential(constraints: Sequence[Index], known: Sequence[Index]) -> list[Index]:
    """`constraints` less those that follow from the others and from what is `known`."""
    kept = list(dict.fromkeys(constraints))
    for constraint in reversed(kept[:]):
        others = [other for other in kept if other is not constraint]
        if implies([*known, *others], constraint):
            kept = others
    return kept


def scan(
    headers: Sequence[Loop], constraints: Sequence[Index], known: Sequence[Index]
) -> tuple[list[Loop], list[Index]]:
    """Bounds with which `headers` visit the points of `constraints`, and what no loop enforces."""
    levels = []
    for header in reversed(headers):
        levels.append([c for c in constraints if header.index in c.variables])
        constraints = eliminate(constraints, header.index, exactly=False)
    loops, known = [], list(known)
    for header, level in zip(headers, reversed(levels), strict=True):
        index, sides = header.index, []
        for sign in (1, -1):
            side = [c for c in level if _slope(c, index) * sign > 0]
            sides.append(side if len(side) == 1 else essential(side, known) or side[:1])
        lowers = [(Index(0, {index: c.terms[index]}) - c).ceildiv(c.terms[index]) for c in sides[0]]
        uppers = [(c - Index(0, {index: c.terms[index]})) // -c.terms[index] + 1 for c in sides[1]]
        loops.append(header.between(lowers, uppers))
        known += sides[0] + sides[1]
    return loops, list(constraints)


def ceilings(value: Index, loops: Sequence[Loop]) -> list[Index]:
    """Expressions without the indices of `loops`, none of which `value` ever exceeds."""
    choices = [value]
    for loop in reversed(loops):
        found: list[Index] = []
        for choice in choices:
            if trend := choice.trend(loop.index):
                ends = [upper - 1 for upper in loop.uppers] if trend > 0 else loop.lowers
                found += (choice.substitute({loop.index: end}) for end in ends)
            elif trend == 0:
                found.append(choice)
        if not found:
            raise ScheduleError(f"{value} has no simple bound over {loop.index}")
        choices = list(minimum(*found).alternatives("min"))[:_MOST_CHOICES]
    return choices


def origin_of(loop: Loop, around: Sequence[Loop]) -> Index:
    """A lower bound of the index that moves with no loop of `around` but those over tiles."""
    points = [outer for outer in around if outer.index.kind != "tile"]
    choices = [-end for lower in loop.lowers for end in ceilings(-lower, points)]
    return max(choices, key=lambda end: sum(v.kind == "tile" for v in end.variables))


def extent_of(loop: Loop, origin: Index, around: Sequence[Loop], is_tight: bool) -> Index:
    """A size, in symbols only, that `index - origin` stays below. A constant, unless `is_tight`."""
    size = minimum(*(end for upper in loop.uppers for end in ceilings(upper - origin, around)))
    fixed = [choice for choice in size.alternatives("min") if choice.static is not None]
    return maximum(fixed[0], Index.of(0)) if fixed and not is_tight else size

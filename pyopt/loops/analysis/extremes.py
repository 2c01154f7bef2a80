"""Keeps the bounds of a nest away from the ends of `index`, since steps take them as exact.

No loop lives to make 2^46 trips and no array is that long. So where a symbol of a bound is huge,
a loop is as a rule empty or ended by another bound, and stays so if the symbol is clamped. Where
that cannot be shown, as for a loop between two symbols, they are tested instead.
"""

from __future__ import annotations

from typing import NamedTuple

from pyopt.analysis.index import Index, IndexReader, Variable
from pyopt.analysis.index.magnitudes import is_small, safe_limit
from pyopt.analysis.index.reader import LARGEST_COUNT
from pyopt.ir import Value
from pyopt.loops.ir import (
    Access,
    Expr,
    Guard,
    Invariant,
    Loop,
    Node,
    Position,
    Statement,
    subexpressions,
    walk,
)

_HUGE = range(2**46, 2**61)
_CLAMPS = (-LARGEST_COUNT, LARGEST_COUNT)


class Precautions(NamedTuple):
    clamped: list[Value]  # to `LARGEST_COUNT` either way, wherever the nest uses them
    tests: list[Index]  # which must not be negative


def precautions_for(nest: Guard) -> Precautions:
    around = dict.fromkeys(node for _, path in walk(nest) for node in path)
    limits = dict.fromkeys(limit for node in around for limit in _limits_of(node))
    reader = IndexReader()
    symbols = dict.fromkeys(leaf for limit in limits for leaf in limit.leaves())
    wild = [s for s in symbols if isinstance(s, Variable) and not is_small(Index.of(s), reader)]
    if not wild or _may_clamp(nest, frozenset(wild)):
        return Precautions([s.source for s in wild if isinstance(s.source, Value)], [])
    most = safe_limit(list(limits), lambda leaf: leaf not in wild) or 0
    return Precautions([], [side + most for s in map(Index.of, wild) for side in (s, -s)])


def _limits_of(node: Loop | Guard) -> tuple[Index, ...]:
    return (*node.lowers, *node.uppers) if isinstance(node, Loop) else node.conditions


def _may_clamp(node: Node, wild: frozenset[Variable]) -> bool:
    """`wild` holds the symbols that may be huge where `node` runs."""
    if not wild:
        return True
    if isinstance(node, Statement):
        return not _exposes([node.target, node.value], wild)
    if not all(_survives_clamping(limit, wild) for limit in _limits_of(node)):
        return False
    if isinstance(node, Guard) and node.predicate and _exposes([node.predicate], wild):
        return False
    if isinstance(node, Loop):
        ends = [end for end in (node.lowers, node.uppers) if any(e.variables & wild for e in end)]
        if len(ends) == 2:
            return False
        if ends and len(ends[0]) == 1 and _is_huge_at_clamps(ends[0][0], wild):
            wild -= ends[0][0].variables  # the body runs only if that bound is small
    return all(_may_clamp(child, wild) for child in node.body)


def _survives_clamping(index: Index, wild: frozenset[Variable]) -> bool:
    """Whether it has at most one wild symbol, and beyond each clamp is huge or changes no more."""
    if len(own := list(index.variables & wild)) != 1:
        return not own
    pairs = ((_value_at(index, wild, end), _value_at(index, wild, 2 * end)) for end in _CLAMPS)
    is_settled = all(abs(there) in _HUGE or there == beyond for there, beyond in pairs)
    return is_settled and bool(index.trend(own[0]))


def _is_huge_at_clamps(index: Index, wild: frozenset[Variable]) -> bool:
    return all(abs(_value_at(index, wild, end)) in _HUGE for end in _CLAMPS)


def _value_at(index: Index, wild: frozenset[Variable], value: int) -> int:
    """With that value for each wild symbol, and zero for all that is small."""
    return index.substitute({v: Index(value * (v in wild)) for v in index.variables}).constant


def _exposes(roots: list[Expr], wild: frozenset[Variable]) -> bool:
    """Whether a huge symbol may show in a value, other than by putting an access out of range."""
    sources, exprs = {symbol.source for symbol in wild}, subexpressions(roots)
    subscripts, values = list[Expr](), list(roots)
    for expr in exprs:
        (subscripts if isinstance(expr, Access) else values).extend(expr.operands)
    return (
        any(isinstance(e, Invariant) and e.value in sources for e in exprs)
        or any(isinstance(e, Position) and e.variables & wild for e in values)
        or not all(
            _survives_clamping(e.affine, wild) for e in subscripts if isinstance(e, Position)
        )
    )

"""Brings a map and its operands to their simplest form."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache

from pyopt.dialects.affine.control import ForOp, ParallelOp
from pyopt.dialects.affine.indices import ApplyOp
from pyopt.dialects.affine.validity import is_induction_var, is_valid_dim, is_valid_symbol
from pyopt.ir import (
    AffineDim,
    AffineExpr,
    AffineMap,
    AffineSymbol,
    BlockArgument,
    Bound,
    Mixed,
    Value,
    as_static,
)
from pyopt.ir.affine_simplify import (
    Multiples,
    has_undefined_division,
    is_affine,
    range_of,
    simplify_map,
)

# Composition stops at expressions of this many nodes, since each step may double them.
_LARGEST_COMPOSITION = 200


def canonicalize_map(map_: AffineMap, operands: Sequence[Mixed]) -> Bound:
    """An equal map that is simplified and has no constant, repeated or unused operand.

    Every valid symbol becomes a symbol, and every other valid dimension a dimension.
    """
    if not operands:
        return Bound(_simplified(map_), ())
    bound = _canonicalize(map_, [as_static(operand) for operand in operands])
    # A constant zero divisor stays an operand: no map can hold it, but the op may never run.
    return _canonicalize(map_, operands) if has_undefined_division(bound.map.results) else bound


def _canonicalize(map_: AffineMap, known: Sequence[Mixed]) -> Bound:
    values = [(v, i >= map_.num_dims) for i, v in enumerate(known) if isinstance(v, Value)]
    is_symbol: dict[Value, bool] = {}
    for value, was_symbol in values:
        is_symbol[value] = was_symbol or is_symbol.get(value, False) or is_valid_symbol(value)
    demoted = [v for v, was in values if was and not is_valid_symbol(v) and is_valid_dim(v)]
    renumbered = _renumber(map_, known, is_symbol | dict.fromkeys(demoted, False))
    if demoted and not is_affine(renumbered.map.results):
        renumbered = _renumber(map_, known, is_symbol)
    return _drop_unused(_simplified(renumbered.map), renumbered.operands)


def compose_map(map_: AffineMap, operands: Sequence[Mixed]) -> Bound:
    """As `canonicalize_map`, and it also takes in the `affine.apply` ops that define operands."""
    bound = canonicalize_map(map_, operands)
    for _ in range(_LARGEST_COMPOSITION):  # unreachable code may hold a cycle
        if not any(value.defined_by(ApplyOp) for value in bound.operands):
            break
        composed = canonicalize_map(*_inline_applies(*bound))
        sizes = (sum(1 for _ in result.walk()) for result in composed.map.results)
        if max(sizes) > _LARGEST_COMPOSITION or not is_legal(*composed):
            break
        if has_undefined_division(composed.map.results):
            break
        bound = composed
    return bound


def simplify_in_context(map_: AffineMap, operands: Sequence[Mixed]) -> Bound:
    """As `compose_map`, and it also uses the bounds and steps of the loops around."""
    map_, values = compose_map(map_, operands)
    if all(isinstance(result, AffineDim | AffineSymbol) for result in map_.results):
        return Bound(map_, values)
    return _drop_unused(simplify_map(map_, operand_ranges(map_, values)), values)


def is_legal(map_: AffineMap, operands: Sequence[Value]) -> bool:
    """Whether an `affine.apply` may hold it: it is affine, and no mere dimension is a symbol."""
    symbols = operands[map_.num_dims :]
    return is_affine(map_.results) and all(
        is_valid_symbol(v) or not is_valid_dim(v) for v in symbols
    )


def operand_ranges(map_: AffineMap, operands: Sequence[Value]) -> dict[AffineExpr, Multiples]:
    """What the loops around say of the inputs of `map_`."""
    pairs = zip(_inputs(map_), operands, strict=True)
    return {leaf: _induction_range(value) for leaf, value in pairs if is_induction_var(value)}


def _induction_range(counter: Value) -> Multiples:
    assert isinstance(counter, BlockArgument)
    loop = counter.block.parent_op
    assert isinstance(loop, ForOp | ParallelOp)
    (lower, _), (upper, _), step = loop.ranges[counter.index]
    starts = [range_of(result, {}) for result in lower.results]
    divisor = math.gcd(step, *(start.divisor for start in starts))
    low = max(start.low for start in starts)
    high = min(range_of(result, {}).high for result in upper.results) - 1
    if high < low:  # the loop never runs
        return Multiples()
    if not math.isinf(high):
        high -= (high - low) % step if lower.constant_results else high % divisor
    return Multiples(low, high, divisor)


# A program has many accesses but few distinct maps, so what depends on the map alone is kept.
@cache
def _inputs(map_: AffineMap) -> tuple[AffineExpr, ...]:
    return (*map(AffineDim, range(map_.num_dims)), *map(AffineSymbol, range(map_.num_symbols)))


@cache
def _parts(map_: AffineMap) -> frozenset[AffineExpr]:
    return frozenset(part for result in map_.results for part in result.walk())


@cache
def _substituted(map_: AffineMap, shell: AffineMap, *inputs: AffineExpr | int) -> AffineMap:
    return shell.with_results(map_.apply(inputs))


_simplified = cache(simplify_map)


def _renumber(map_: AffineMap, operands: Sequence[Mixed], is_symbol: dict[Value, bool]) -> Bound:
    """The map over the keys of `is_symbol`. An operand that is not among them is unused."""
    dims = [value for value, symbolic in is_symbol.items() if not symbolic]
    symbols = [value for value, symbolic in is_symbol.items() if symbolic]
    shell = AffineMap(len(dims), len(symbols), ())
    leaves = dict(zip((*dims, *symbols), _inputs(shell), strict=True))
    inputs = [leaves.get(v, 0) if isinstance(v, Value) else v for v in operands]
    return Bound(_substituted(map_, shell, *inputs), (*dims, *symbols))


def _drop_unused(map_: AffineMap, operands: Sequence[Value]) -> Bound:
    used = _parts(map_)
    pairs = zip(_inputs(map_), operands, strict=True)
    kept = {value: isinstance(leaf, AffineSymbol) for leaf, value in pairs if leaf in used}
    return Bound(map_, operands) if len(kept) == len(operands) else _renumber(map_, operands, kept)


def _inline_applies(map_: AffineMap, operands: Sequence[Value]) -> Bound:
    dims: list[Value] = []
    symbols: list[Value] = []

    def leaf(value: Value, is_symbol: bool) -> AffineExpr:
        group = symbols if is_symbol else dims
        group.append(value)
        return (AffineSymbol if is_symbol else AffineDim)(len(group) - 1)

    def expression(value: Value, is_symbol: bool) -> AffineExpr:
        if (op := value.defined_by(ApplyOp)) is None:
            return leaf(value, is_symbol)
        inner = [leaf(v, is_symbol or i >= op.map.num_dims) for i, v in enumerate(op.operands)]
        return op.map.apply(inner)[0]

    results = map_.apply([expression(v, i >= map_.num_dims) for i, v in enumerate(operands)])
    return Bound(AffineMap.of(len(dims), len(symbols), results), dims + symbols)

"""Builds index arithmetic that is composed and folded as it is made."""

from __future__ import annotations

import math
from collections.abc import Sequence

from pyopt.dialects.affine.expansion import expand_max, expand_min
from pyopt.dialects.affine.indices import ApplyOp, MaxOp, MinOp
from pyopt.dialects.affine.maps import compose_map, is_legal
from pyopt.ir import (
    AffineConstant,
    AffineDim,
    AffineExpr,
    AffineMap,
    AffineSymbol,
    Builder,
    Mixed,
    as_expr,
)
from pyopt.ir.affine_simplify import Ranges, range_of, simplify_expr


def composed_apply(
    b: Builder, function: AffineMap | AffineExpr, operands: Sequence[Mixed]
) -> Mixed:
    """The value of one expression: a number or an operand if it can be, else a new op.

    `operands` are the dimensions and then the symbols. An expression that is not affine over
    them, such as a product of two loop counters, is computed with arith ops.
    """
    if isinstance(function, AffineExpr):
        symbols = [part.position + 1 for part in function.walk() if isinstance(part, AffineSymbol)]
        num_symbols = max(symbols, default=0)
        function = AffineMap(len(operands) - num_symbols, num_symbols, (function,))
    return _extremum(b, MinOp, function, operands)


def composed_product(b: Builder, factors: Sequence[Mixed]) -> Mixed:
    symbols = map(AffineSymbol, range(len(factors)))
    return composed_apply(b, math.prod(symbols, start=as_expr(1)), factors)


def composed_min(b: Builder, map_: AffineMap, operands: Sequence[Mixed]) -> Mixed:
    """The least result of `map_`, as `composed_apply` gives one."""
    return _extremum(b, MinOp, map_, operands)


def composed_max(b: Builder, map_: AffineMap, operands: Sequence[Mixed]) -> Mixed:
    """The greatest result of `map_`, as `composed_apply` gives one."""
    return _extremum(b, MaxOp, map_, operands)


def prune_extremum(map_: AffineMap, is_min: bool, ranges: Ranges | None = None) -> AffineMap:
    """Drops the results that can never be the only least, or the only greatest, one."""

    def beats(winner: AffineExpr, loser: AffineExpr) -> bool:
        margin = simplify_expr(loser - winner if is_min else winner - loser)
        return range_of(margin, ranges or {}).low >= 0

    kept: list[AffineExpr] = []
    for result in map_.results:
        if not any(beats(other, result) for other in kept):
            kept = [*(other for other in kept if not beats(result, other)), result]
    return map_.with_results(kept)


def _extremum(
    b: Builder, cls: type[MinOp | MaxOp], map_: AffineMap, operands: Sequence[Mixed]
) -> Mixed:
    map_, values = compose_map(map_, operands)
    if (pruned := prune_extremum(map_, cls is MinOp)) is not map_:
        map_, values = compose_map(pruned, values)
    match map_.results:
        case [AffineConstant(value)]:
            return value
        case [AffineDim() | AffineSymbol()]:
            return values[0]
    if not is_legal(map_, values):
        return (expand_min if cls is MinOp else expand_max)(b, map_, values)
    return b.value(ApplyOp(map_, values) if len(map_.results) == 1 else cls(map_, values))

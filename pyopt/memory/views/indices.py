"""Arithmetic on indices that makes ops only for its final results."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pyopt.dialects import affine, arith
from pyopt.dialects.affine.builders import composed_apply, composed_max
from pyopt.dialects.affine.maps import compose_map
from pyopt.ir import (
    AffineConstant,
    AffineExpr,
    AffineMap,
    AffineSymbol,
    Builder,
    Mixed,
    Value,
    as_static,
)

ZERO, ONE = AffineConstant(0), AffineConstant(1)


class Indices:
    """Stands a symbol for each value, so that Python's operators compute with them."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self._symbols: dict[Value, AffineExpr] = {}

    def expr(self, index: Mixed) -> AffineExpr:
        if isinstance(index := as_static(index), int):
            return AffineConstant(index)
        return self._symbols.setdefault(index, AffineSymbol(len(self._symbols)))

    def exprs(self, indices: Iterable[Mixed]) -> list[AffineExpr]:
        return list(map(self.expr, indices))

    def mixed(self, expr: AffineExpr) -> Mixed:
        if isinstance(expr, AffineConstant):
            return expr.value
        if isinstance(expr, AffineSymbol):
            return list(self._symbols)[expr.position]
        return composed_apply(self.builder, self._map([expr]), list(self._symbols))

    def value(self, expr: AffineExpr) -> Value:
        return arith.index_value(self.builder, self.mixed(expr))

    def at_least_zero(self, expr: AffineExpr) -> AffineExpr:
        return self.expr(composed_max(self.builder, self._map([expr, ZERO]), list(self._symbols)))

    def bound(self, exprs: Sequence[AffineExpr]) -> affine.Bound:
        """A map and its operands, which may or may not be valid for an affine access."""
        return compose_map(self._map(exprs), list(self._symbols))

    def _map(self, exprs: Sequence[AffineExpr]) -> AffineMap:
        return AffineMap(0, len(self._symbols), tuple(exprs))


def product(factors: Iterable[AffineExpr]) -> AffineExpr:
    total: AffineExpr = ONE
    for factor in factors:
        total *= factor
    return total


def dot(left: Iterable[AffineExpr], right: Iterable[AffineExpr]) -> AffineExpr:
    total: AffineExpr = ZERO
    for a, b in zip(left, right, strict=True):
        total += a * b
    return total

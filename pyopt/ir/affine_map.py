"""Affine maps and integer sets."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache, cached_property

from pyopt.ir.affine import AffineConstant, AffineDim, AffineExpr, AffineSymbol, as_expr
from pyopt.ir.attributes.base import Attribute, Speller


def _spell_inputs(num_dims: int, num_symbols: int) -> str:
    dims = ", ".join(f"d{i}" for i in range(num_dims))
    symbols = ", ".join(f"s{i}" for i in range(num_symbols))
    return f"({dims})[{symbols}]" if symbols else f"({dims})"


class AffineMap(Attribute):
    num_dims: int
    num_symbols: int
    results: tuple[AffineExpr, ...]

    @staticmethod
    def of(num_dims: int, num_symbols: int, results: Iterable[AffineExpr | int]) -> AffineMap:
        return AffineMap(num_dims, num_symbols, tuple(map(as_expr, results)))

    @staticmethod
    @cache
    def identity(rank: int) -> AffineMap:
        return AffineMap.projection(rank, range(rank))

    @staticmethod
    def projection(num_dims: int, positions: Iterable[int]) -> AffineMap:
        return AffineMap(num_dims, 0, tuple(map(AffineDim, positions)))

    @staticmethod
    @cache
    def constant(*values: int) -> AffineMap:
        return AffineMap.of(0, 0, values)

    @property
    def num_inputs(self) -> int:
        return self.num_dims + self.num_symbols

    @cached_property
    def is_identity(self) -> bool:
        return self.results == tuple(map(AffineDim, range(self.num_dims)))

    @cached_property
    def dim_positions(self) -> tuple[int, ...] | None:
        """Which dimension each result is, if the results are distinct plain dimensions."""
        positions = tuple(e.position for e in self.results if isinstance(e, AffineDim))
        return positions if len(set(positions)) == len(self.results) else None

    @cached_property
    def constant_results(self) -> tuple[int, ...] | None:
        values = tuple(e.value for e in self.results if isinstance(e, AffineConstant))
        return values if len(values) == len(self.results) else None

    def with_results(self, results: Iterable[AffineExpr | int]) -> AffineMap:
        return AffineMap.of(self.num_dims, self.num_symbols, results)

    def apply(self, inputs: Sequence[AffineExpr | int]) -> tuple[AffineExpr, ...]:
        """The results at `inputs`, which are the dimensions and then the symbols."""
        dims, symbols = inputs[: self.num_dims], inputs[self.num_dims :]
        return tuple(result.substitute(dims, symbols) for result in self.results)

    @cache  # noqa: B019 (a map lives for ever in any case)
    def compose(self, inner: AffineMap) -> AffineMap:
        """`self` after `inner`. The symbols of `self` come first."""
        total = self.num_symbols + inner.num_symbols
        shifted = [AffineSymbol(i) for i in range(self.num_symbols, total)]
        dims = [result.substitute((), shifted) for result in inner.results]
        return AffineMap.of(inner.num_dims, total, (e.substitute(dims) for e in self.results))

    @property
    def body(self) -> str:
        results = ", ".join(map(str, self.results))
        return f"{_spell_inputs(self.num_dims, self.num_symbols)} -> ({results})"

    def spell(self, nested: Speller) -> str:
        return f"affine_map<{self.body}>"


class IntegerSet(Attribute):
    """The points where each constraint is zero (an equality) or else not negative."""

    num_dims: int
    num_symbols: int
    constraints: tuple[AffineExpr, ...]
    is_equality: tuple[bool, ...]

    @property
    def num_inputs(self) -> int:
        return self.num_dims + self.num_symbols

    def spell(self, nested: Speller) -> str:
        rows = zip(self.constraints, self.is_equality, strict=True)
        body = ", ".join(f"{expr} {'==' if equal else '>='} 0" for expr, equal in rows)
        return f"affine_set<{_spell_inputs(self.num_dims, self.num_symbols)} : ({body})>"

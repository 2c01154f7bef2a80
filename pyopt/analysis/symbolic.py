"""Index arithmetic on SSA values that makes no op: sums of terms, in a normal form."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Literal, NamedTuple

from pyopt.ir import Value


class Size(NamedTuple):
    """The size of one dimension of a tensor or memref."""

    array: Value
    dim: int


class Nonlinear(NamedTuple):
    operator: Literal["min", "max", "floordiv", "*"]
    operands: tuple[Index, ...]


Term = Value | Size | Nonlinear


class Index:
    """`constant` plus each term times its factor. Equal sums compare equal, to an int too."""

    __slots__ = ("constant", "terms")

    def __init__(self, constant: int = 0, terms: Mapping[Term, int] | None = None) -> None:
        self.constant = constant
        self.terms = {term: factor for term, factor in (terms or {}).items() if factor}

    @staticmethod
    def of(what: Index | Term | int) -> Index:
        if isinstance(what, Index):
            return what
        return Index(what) if isinstance(what, int) else Index(0, {what: 1})

    @property
    def static(self) -> int | None:
        return None if self.terms else self.constant

    @property
    def sole_term(self) -> Term | None:
        """The term that it is, if it is nothing more."""
        is_plain = not self.constant and list(self.terms.values()) == [1]
        return next(iter(self.terms)) if is_plain else None

    def leaves(self) -> Iterator[Value | Size]:
        for term in self.terms:
            if isinstance(term, Nonlinear):
                for operand in term.operands:
                    yield from operand.leaves()
            else:
                yield term

    def substitute(self, replace: Callable[[Value | Size], Index]) -> Index:
        total = Index(self.constant)
        for term, factor in self.terms.items():
            if isinstance(term, Nonlinear):
                operands = (operand.substitute(replace) for operand in term.operands)
                total += _OPERATORS[term.operator](*operands) * factor
            else:
                total += replace(term) * factor
        return total

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Index):
            return self.constant == other.constant and self.terms == other.terms
        return isinstance(other, int) and self.static == other

    def __hash__(self) -> int:
        return self.constant + sum(map(hash, self.terms.items()))

    def __add__(self, other: Index | int) -> Index:
        other, terms = Index.of(other), dict(self.terms)
        for term, factor in other.terms.items():
            terms[term] = terms.get(term, 0) + factor
        return Index(self.constant + other.constant, terms)

    def __sub__(self, other: Index | int) -> Index:
        return self + other * -1

    def __mul__(self, other: Index | int) -> Index:
        other = Index.of(other)
        if (by := other.static) is not None:
            return Index(self.constant * by, {t: factor * by for t, factor in self.terms.items()})
        return Index.of(Nonlinear("*", (self, other))) if self.terms else other * self

    def __floordiv__(self, other: Index | int) -> Index:
        other = Index.of(other)
        if (by := other.static) is None or by <= 0:
            return self if self == 0 else Index.of(Nonlinear("floordiv", (self, other)))
        exact = {term: factor // by for term, factor in self.terms.items() if factor % by == 0}
        rest = Index(self.constant % by, {t: f for t, f in self.terms.items() if t not in exact})
        quotient = Index(self.constant // by, exact)
        return quotient + Index.of(Nonlinear("floordiv", (rest, other))) if rest.terms else quotient

    def __mod__(self, other: Index | int) -> Index:
        return self - self // other * other

    def ceildiv(self, other: Index | int) -> Index:
        """For a positive divisor."""
        return (self + other - 1) // other

    def __repr__(self) -> str:
        return " + ".join([*(f"{f}*{term}" for term, f in self.terms.items()), str(self.constant)])


def _extremum(operator: Literal["min", "max"], operands: tuple[Index | int, ...]) -> Index:
    choose = min if operator == "min" else max
    # Of the operands that differ by a constant, one always wins.
    best: dict[Index, int] = {}
    for index in map(Index.of, operands):
        term = index.sole_term
        is_nested = isinstance(term, Nonlinear) and term.operator == operator
        for operand in term.operands if isinstance(term, Nonlinear) and is_nested else (index,):
            variable = operand - operand.constant
            best[variable] = choose(best.get(variable, operand.constant), operand.constant)
    kept = tuple(variable + constant for variable, constant in best.items())
    return kept[0] if len(kept) == 1 else Index.of(Nonlinear(operator, kept))


def minimum(*operands: Index | int) -> Index:
    return _extremum("min", operands)


def maximum(*operands: Index | int) -> Index:
    return _extremum("max", operands)


_OPERATORS: dict[str, Callable[..., Index]] = {
    "min": minimum,
    "max": maximum,
    "floordiv": Index.__floordiv__,
    "*": Index.__mul__,
}

"""Statements about integers, and their text for isl."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from pyopt.analysis.index import Index, Leaf, Nonlinear, Term

# isl's steps get longer with each division in a constraint, so counting them is not limit enough.
_MOST_DIVISIONS = 8


class TooComplexError(Exception):
    """The question would take too long to answer, or is not about affine expressions."""


class Compound(NamedTuple):
    connective: Literal["and", "or", "not", "zero", "exists"]
    parts: tuple[Formula, ...]
    bound: tuple[Leaf, ...] = ()


# An index states that it is not negative.
Formula = Index | Compound


def all_of(formulas: Iterable[Formula]) -> Formula:
    return Compound("and", tuple(formulas))


def any_of(formulas: Iterable[Formula]) -> Formula:
    return Compound("or", tuple(formulas))


def negation(formula: Formula) -> Formula:
    return Compound("not", (formula,))


def equal(a: Index, b: Index | Term | int) -> Formula:
    return Compound("zero", (a - b,))


def exists(unknowns: Iterable[Leaf], formulas: Iterable[Formula]) -> Formula:
    """That some values of `unknowns`, which stand nowhere else, satisfy all `formulas`."""
    return Compound("exists", (all_of(formulas),), tuple(unknowns))


def precedes(first: Sequence[Index], second: Sequence[Index]) -> Formula:
    """That one point comes before another in lexicographic order."""
    pairs = list(zip(first, second, strict=True))
    same = [equal(a, b) for a, b in pairs]
    return any_of(all_of([*same[:level], b - a - 1]) for level, (a, b) in enumerate(pairs))


def indices_in(formulas: Iterable[Formula]) -> list[Index]:
    found = ([each] if isinstance(each, Index) else indices_in(each.parts) for each in formulas)
    return [index for indices in found for index in indices]


def set_text(formula: Formula, leading: Sequence[Leaf] = ()) -> str:
    """The set of the points that satisfy `formula`, with `leading` as their first coordinates."""
    return set_text_and_coordinates(formula, leading)[0]


def set_text_and_coordinates(formula: Formula, leading: Sequence[Leaf]) -> tuple[str, list[Term]]:
    speller = _Speller()
    for leaf in leading:
        speller.name(leaf)
    body = speller.spell(formula)
    return f"{{ [{', '.join(speller.free.values())}] : {body} }}", list(speller.free)


class _Speller:
    """Numbers unknowns as they are met, so that formulas of one form share their text.

    A term that is not affine is one more unknown, which can only add points to the set.
    """

    def __init__(self) -> None:
        self.free: dict[Term, str] = {}
        self._bound: dict[Term, str] = {}

    def name(self, term: Term) -> str | None:
        if name := self.free.get(term) or self._bound.get(term):
            return name
        if isinstance(term, Nonlinear):
            if term.is_affine:
                return None
            if not self._bound.keys().isdisjoint(Index.of(term).leaves()):
                raise TooComplexError
        self.free[term] = f"x{len(self.free)}"
        return self.free[term]

    def _side(self, index: Index) -> str:
        terms = index.nonlinear_terms() if index.weight > _MOST_DIVISIONS else ()
        if len({term for term in terms if term.divisor}) > _MOST_DIVISIONS:
            raise TooComplexError
        return index.spell(self.name)

    def spell(self, formula: Formula) -> str:
        if isinstance(formula, Index):
            return f"{self._side(formula)} >= 0"
        connective, parts, bound = formula
        if connective == "zero":
            assert isinstance(parts[0], Index)
            return f"{self._side(parts[0])} = 0"
        names = [self._bound.setdefault(leaf, f"e{len(self._bound)}") for leaf in bound]
        texts = [self.spell(part) for part in parts]
        if connective == "not":
            return f"(not ({texts[0]}))"
        if connective == "exists":
            return f"(exists ({', '.join(names)} : {texts[0]}))" if names else texts[0]
        if not texts:
            return "true" if connective == "and" else "false"
        return f"({f' {connective} '.join(texts)})"

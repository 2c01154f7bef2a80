"""Index arithmetic that makes no op: sums of terms, in a form in which equal ones compare equal.

Terms keep the order in which they were met, so nothing that is made from them depends on a hash.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, KeysView, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from pyopt.ir import (
    AffineBinary,
    AffineConstant,
    AffineDim,
    AffineExpr,
    AffineMap,
    AffineSymbol,
    IntegerSet,
    Value,
)

# A remainder repeats its dividend, and a product that is multiplied out repeats both factors.
# Past these sizes each stays one term, so that nesting them does not double the expression.
_LARGEST_REPEATED_DIVIDEND = 16
_MOST_PARTIAL_PRODUCTS = 32

Extremum = Literal["min", "max"]
Operator = Literal["min", "max", "floordiv", "mod", "*"]


class Size(NamedTuple):
    """The size of one dimension of a tensor or memref."""

    array: Value
    dim: int


@dataclass(frozen=True, eq=False)
class Variable:
    """An unknown with a name: the index of a loop, or a symbol, which is fixed while it runs."""

    name: str
    kind: Literal["symbol", "index", "tile", "lane"] = "index"
    source: Value | Size | None = None  # what a symbol stands for
    lanes: int = 1  # a lane variable takes this many values at once

    def __repr__(self) -> str:
        return self.name


class Nonlinear:
    """A term that is a function of sums. Products are multiplied out: `(i + 1) * n` has `i * n`."""

    __slots__ = ("_hash", "operands", "operator")
    __match_args__ = ("operator", "operands")

    def __init__(self, operator: Operator, operands: tuple[Index, ...]) -> None:
        self.operator = operator
        self.operands = operands
        self._hash = hash((operator, frozenset(operands)))

    @property
    def divisor(self) -> int | None:
        """That of a quotient or remainder, if it is a positive number."""
        by = self.operands[1].constant if self._divides and not self.operands[1].terms else 0
        return by if by > 0 else None

    @property
    def is_affine(self) -> bool:
        """Whether linear constraints can describe it, given its operands."""
        return self.operator in ("min", "max") or self.divisor is not None

    @property
    def may_trap(self) -> bool:
        return self._divides and self.divisor is None

    @property
    def _divides(self) -> bool:
        return self.operator in ("floordiv", "mod")

    def with_operands(self, operands: Iterable[Index]) -> Index:
        return _OPERATORS[self.operator](*operands)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Nonlinear) or self.operator != other.operator:
            return False
        if self.operands == other.operands:
            return True
        return not self._divides and Counter(self.operands) == Counter(other.operands)


# A value stands for its signed reading, whatever its width.
Leaf = Value | Size | Variable
Term = Leaf | Nonlinear


class Index:
    """`constant` plus each term times its factor. Equal sums compare equal, to an int too."""

    __slots__ = ("_hash", "_leaves", "_variables", "_weight", "constant", "terms")

    def __init__(self, constant: int = 0, terms: Mapping[Term, int] | None = None) -> None:
        self.constant = constant
        self.terms: dict[Term, int] = dict(terms) if terms else {}
        if 0 in self.terms.values():
            self.terms = {term: factor for term, factor in self.terms.items() if factor}
        self._hash: int | None = None
        self._leaves: KeysView[Leaf] | None = None
        self._variables: frozenset[Variable] | None = None
        self._weight: int | None = None

    @staticmethod
    def of(what: Index | Term | int) -> Index:
        if isinstance(what, Index):
            return what
        return Index(what) if isinstance(what, int) else Index(0, {what: 1})

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Index):
            return self.constant == other.constant and self.terms == other.terms
        return isinstance(other, int) and self.static == other

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = self.constant + (hash(frozenset(self.terms.items())) if self.terms else 0)
        return self._hash

    def __add__(self, other: Index | Term | int) -> Index:
        if isinstance(other, int):
            return Index(self.constant + other, self.terms) if other else self
        return self._plus(Index.of(other), 1)

    def __sub__(self, other: Index | Term | int) -> Index:
        return self + -other if isinstance(other, int) else self._plus(Index.of(other), -1)

    def _plus(self, other: Index, times: int) -> Index:
        terms = dict(self.terms)
        for term, factor in other.terms.items():
            terms[term] = terms.get(term, 0) + factor * times
        return Index(self.constant + other.constant * times, terms)

    def __neg__(self) -> Index:
        return self * -1

    def __mul__(self, other: Index | int) -> Index:
        if isinstance(other, int):
            return Index(self.constant * other, {t: n * other for t, n in self.terms.items()})
        if not self.terms or not other.terms:
            return self * other.constant if self.terms else other * self.constant
        if len(self.terms) * len(other.terms) > _MOST_PARTIAL_PRODUCTS:
            return Index.of(Nonlinear("*", (self, other)))
        products: Counter[Term] = Counter()
        for left, m in self.terms.items():
            for right, n in other.terms.items():
                products[Nonlinear("*", (*factors_of(left), *factors_of(right)))] += m * n
        return Index(0, products) + Index(0, self.terms) * other.constant + other * self.constant

    def __floordiv__(self, other: Index | int) -> Index:
        by = other if isinstance(other, int) else other.static
        if by is None or by <= 0:
            return self if self == 0 else Index.of(Nonlinear("floordiv", (self, Index.of(other))))
        exact = {term: factor // by for term, factor in self.terms.items() if factor % by == 0}
        quotient = Index(self.constant // by, exact)
        if len(exact) == len(self.terms):
            return quotient
        rest = Index(self.constant % by, {t: n for t, n in self.terms.items() if t not in exact})
        return quotient + Nonlinear("floordiv", (rest, Index(by)))

    def __mod__(self, other: Index | int) -> Index:
        other = Index.of(other)
        if self == 0 or other == 1:
            return ZERO
        if other.terms or self.weight > _LARGEST_REPEATED_DIVIDEND:
            return Index.of(Nonlinear("mod", (self, other)))
        return self - self // other * other

    def ceildiv(self, other: Index | int) -> Index:
        """For a positive divisor."""
        return (self + other - 1) // other

    @property
    def static(self) -> int | None:
        return None if self.terms else self.constant

    @property
    def sole_term(self) -> Term | None:
        """The term that it is, if it is nothing more."""
        is_plain = not self.constant and list(self.terms.values()) == [1]
        return next(iter(self.terms)) if is_plain else None

    def leaves(self) -> KeysView[Leaf]:
        if self._leaves is None:
            found: dict[Leaf, None] = {}
            for term in self.terms:
                if isinstance(term, Nonlinear):
                    found |= {leaf: None for part in term.operands for leaf in part.leaves()}
                else:
                    found[term] = None
            self._leaves = found.keys()
        return self._leaves

    @property
    def variables(self) -> frozenset[Variable]:
        if self._variables is None:
            self._variables = frozenset([v for v in self.leaves() if isinstance(v, Variable)])
        return self._variables

    @property
    def values(self) -> list[Value]:
        """The values among its leaves, and the arrays whose sizes are."""
        leaves = (leaf.array if isinstance(leaf, Size) else leaf for leaf in self.leaves())
        return [leaf for leaf in leaves if isinstance(leaf, Value)]

    @property
    def weight(self) -> int:
        """How many terms its text has, at all depths."""
        if self._weight is None:
            parts = (part for term in self.terms for part in _operands(term))
            self._weight = len(self.terms) + sum(part.weight for part in parts)
        return self._weight

    def nonlinear_terms(self) -> list[Nonlinear]:
        """At all depths, outer ones first."""
        own = [term for term in self.terms if isinstance(term, Nonlinear)]
        return own + [t for term in own for part in term.operands for t in part.nonlinear_terms()]

    def is_affine_in(self, varies: Callable[[Leaf], bool]) -> bool:
        """Whether no leaf that `varies` is in a product, or in a division by an unknown."""
        others = (term for term in self.nonlinear_terms() if not term.is_affine)
        return not any(varies(leaf) for term in others for leaf in Index.of(term).leaves())

    def coefficient(self, leaf: Leaf) -> int | None:
        """The factor of `leaf`, or None if the expression is not linear in it."""
        if leaf not in self.leaves():
            return 0
        for term in self.terms:
            if isinstance(term, Nonlinear) and any(leaf in part.leaves() for part in term.operands):
                return None
        return self.terms[leaf]

    def split(self, factor: Term) -> tuple[Index, Index]:
        """What multiplies `factor`, and the rest: by `n`, `i * n + n + j` is `i + 1` and `j`."""
        cofactor, rest, sought = ZERO, Index(self.constant), Index.of(factor)
        for term, number in self.terms.items():
            if sought in (others := list(factors_of(term))):
                others.remove(sought)
                cofactor += product(others) * number
            else:
                rest += Index(0, {term: number})
        return cofactor, rest

    def trend(self, leaf: Leaf) -> int | None:
        """1 if it never falls as `leaf` grows, -1 if it never rises, 0 if both, else None."""
        trends = set()
        for term, factor in self.terms.items():
            inner: list[int | None] = [1] if term == leaf else []
            if isinstance(term, Nonlinear):
                inner = [part.trend(leaf) for part in term.operands if leaf in part.leaves()]
                if inner and (not term.is_affine or term.operator == "mod"):
                    return None
            for trend in inner:
                if trend is None:
                    return None
                trends.add(trend if factor > 0 else -trend)
        trends.discard(0)
        return None if len(trends) > 1 else max(trends, default=0)

    def alternatives(self, function: Extremum) -> tuple[Index, ...]:
        """Expressions of which this one is the `function`."""
        for term, factor in self.terms.items():
            sought = function if factor > 0 else _OPPOSITES[function]
            if isinstance(term, Nonlinear) and term.operator == sought:
                rest = self - Index(0, {term: factor})
                return tuple(rest._plus(operand, factor) for operand in term.operands)
        return (self,)

    def substitute(self, values: Mapping[Any, Index]) -> Index:
        """With the leaves that are keys of `values` replaced, all at once."""
        if self.leaves().isdisjoint(values.keys()):
            return self
        total = Index(self.constant)
        for term, factor in self.terms.items():
            if isinstance(term, Nonlinear):
                new = term.with_operands([part.substitute(values) for part in term.operands])
            else:
                new = values.get(term) or Index(0, {term: 1})
            total = total._plus(new, factor)
        return total

    def estimate(self, guess: Callable[[Any], float]) -> float:
        """Its value, given a `guess` at that of each leaf."""
        total = float(self.constant)
        for term, factor in self.terms.items():
            if isinstance(term, Nonlinear):
                parts = [part.estimate(guess) for part in term.operands]
                total += factor * _ON_NUMBERS[term.operator](parts)
            else:
                total += factor * guess(term)
        return total

    def spell(self, name: Callable[[Term], str | None] = lambda _: None) -> str:
        """The text, which isl reads if it is affine. `name` may give the text of any term."""
        text = ""
        for term, factor in self.terms.items():
            word = name(term) or _spell_term(term, name)
            text += " - " if factor < 0 else " + "
            text += word if abs(factor) == 1 else f"{abs(factor)} * {word}"
        if self.constant or not text:
            text += f" - {-self.constant}" if self.constant < 0 else f" + {self.constant}"
        return text[3:] if text[1] == "+" else f"-{text[3:]}"

    def __repr__(self) -> str:
        return self.spell()


ZERO, ONE = Index(0), Index(1)


def _operands(term: Term) -> tuple[Index, ...]:
    return term.operands if isinstance(term, Nonlinear) else ()


def factors_of(term: Term) -> tuple[Index, ...]:
    is_product = isinstance(term, Nonlinear) and term.operator == "*"
    return _operands(term) if is_product else (Index.of(term),)


def _spell_term(term: Term, name: Callable[[Term], str | None]) -> str:
    if not isinstance(term, Nonlinear):
        return repr(term)
    parts = [part.spell(name) for part in term.operands]
    if term.operator in ("min", "max"):
        return f"{term.operator}({', '.join(parts)})"
    tight = [text if text.isalnum() else f"({text})" for text in parts]
    if term.operator == "floordiv":
        return f"floor(({parts[0]}) / {tight[1]})"
    return " * ".join(tight) if term.operator == "*" else f"({tight[0]} mod {tight[1]})"


def _extremum(function: Extremum, operands: Sequence[Index | int]) -> Index:
    if len(operands) == 1 and len((only := Index.of(operands[0])).alternatives(function)) == 1:
        return only
    choose = min if function == "min" else max
    constants: dict[Index, int] = {}  # of the operands that differ by a constant, one always wins
    for operand in operands:
        for choice in Index.of(operand).alternatives(function):
            part = Index(0, choice.terms)
            constants[part] = choose(constants.get(part, choice.constant), choice.constant)
    kept = tuple(part + constant for part, constant in constants.items())
    return kept[0] if len(kept) == 1 else Index.of(Nonlinear(function, kept))


def minimum(*operands: Index | int) -> Index:
    return _extremum("min", operands)


def maximum(*operands: Index | int) -> Index:
    return _extremum("max", operands)


def product(factors: Iterable[Index]) -> Index:
    return math.prod(factors, start=ONE)


def evaluate(expr: AffineExpr, dims: Sequence[Index], symbols: Sequence[Index] = ()) -> Index:
    """An expression of MLIR's, at these inputs."""
    match expr:
        case AffineDim(position):
            return dims[position]
        case AffineSymbol(position):
            return symbols[position]
        case AffineBinary(operator, lhs, rhs):
            return _OPERATORS[operator](evaluate(lhs, dims, symbols), evaluate(rhs, dims, symbols))
    assert isinstance(expr, AffineConstant)
    return Index(expr.value)


def evaluate_map(map_: AffineMap | IntegerSet, inputs: Sequence[Index]) -> list[Index]:
    """The results of a map, or the left sides of the constraints of a set."""
    exprs = map_.results if isinstance(map_, AffineMap) else map_.constraints
    return [evaluate(expr, inputs[: map_.num_dims], inputs[map_.num_dims :]) for expr in exprs]


_OPPOSITES = {"min": "max", "max": "min"}
_OPERATORS: dict[str, Callable[..., Index]] = {
    "+": Index.__add__,
    "*": lambda *factors: product(factors),
    "floordiv": Index.__floordiv__,
    "ceildiv": Index.ceildiv,
    "mod": Index.__mod__,
    "min": minimum,
    "max": maximum,
}
# A guess at a divisor may be 0 though the divisor never is.
_ON_NUMBERS: dict[Operator, Callable[[list[float]], float]] = {
    "*": math.prod,
    "floordiv": lambda parts: parts[0] // (parts[1] or 1),
    "mod": lambda parts: parts[0] % (parts[1] or 1),
    "min": min,
    "max": max,
}

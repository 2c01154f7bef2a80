"""Flattens affine expressions to linear forms, and simplifies them by what is known of inputs."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from pyopt.ir.affine import (
    AffineBinary,
    AffineConstant,
    AffineDim,
    AffineExpr,
    AffineOperator,
    AffineSymbol,
    combine,
)
from pyopt.ir.affine_map import AffineMap


class Multiples(NamedTuple):
    """The multiples of `divisor` from `low` to `high` inclusive; either may be infinite."""

    low: float = -math.inf
    high: float = math.inf
    divisor: int = 1


# What is known of some dimensions and symbols.
Ranges = Mapping[AffineExpr, Multiples]


class LinearForm(NamedTuple):
    """`constant` plus a non-zero multiple of each term.

    A term is a dimension, a symbol, a quotient, a remainder or a product of two non-constants.
    """

    terms: Mapping[AffineExpr, int]
    constant: int = 0

    def plus(self, other: LinearForm, factor: int = 1) -> LinearForm:
        terms = dict(self.terms)
        for term, coefficient in other.terms.items():
            terms[term] = terms.get(term, 0) + factor * coefficient
        kept = {term: coefficient for term, coefficient in terms.items() if coefficient}
        return LinearForm(kept, self.constant + factor * other.constant)

    def times(self, factor: int) -> LinearForm:
        return _ZERO.plus(self, factor)

    def divided(self, factor: int) -> LinearForm:
        """`factor` must divide every coefficient; the constant rounds down."""
        return LinearForm({t: c // factor for t, c in self.terms.items()}, self.constant // factor)

    @property
    def is_linear(self) -> bool:
        """Whether every term is a plain dimension or symbol."""
        return not any(isinstance(term, AffineBinary) for term in self.terms)

    @property
    def expr(self) -> AffineExpr:
        """Dimensions first, then symbols, the other terms and the constant."""
        total: AffineExpr = AffineConstant(0)
        for term in sorted(self.terms, key=_term_order):
            total += term * self.terms[term]
        return total + self.constant


_ZERO = LinearForm({})


def flatten(expr: AffineExpr, ranges: Ranges | None = None) -> LinearForm:
    """`expr` as a sum of simplified terms. Like MLIR, it takes every divisor to be positive."""
    if isinstance(expr, AffineConstant):
        return LinearForm({}, expr.value)
    if not isinstance(expr, AffineBinary):
        return LinearForm({expr: 1})
    lhs, rhs = flatten(expr.lhs, ranges), flatten(expr.rhs, ranges)
    if expr.operator == "+":
        return _recombine(lhs.plus(rhs))
    if expr.operator == "*":
        return _product(lhs, rhs)
    if expr.operator == "mod":
        lhs = _without_inner_remainders(lhs, rhs.expr)
    if rhs.terms:
        return _divide_by_symbol(expr.operator, lhs, rhs.expr)
    if rhs.constant <= 0:
        return _opaque(expr.operator, lhs, rhs.expr)
    divide = _remainder if expr.operator == "mod" else _quotient
    return divide(expr.operator, lhs, rhs.constant, ranges or {})


def simplify_expr(expr: AffineExpr, ranges: Ranges | None = None) -> AffineExpr:
    if not isinstance(expr, AffineBinary):
        return expr
    return _simplified(expr, tuple(ranges.items()) if ranges else ())


def simplify_map(map_: AffineMap, ranges: Ranges | None = None) -> AffineMap:
    return map_.with_results(simplify_expr(result, ranges) for result in map_.results)


def range_of(expr: AffineExpr, ranges: Ranges) -> Multiples:
    """A range that holds every value of `expr`."""
    if isinstance(expr, AffineConstant):
        return Multiples(expr.value, expr.value, abs(expr.value))
    if not isinstance(expr, AffineBinary):
        return ranges.get(expr, Multiples())
    a, b = range_of(expr.lhs, ranges), range_of(expr.rhs, ranges)
    if expr.operator == "+":
        return Multiples(a.low + b.low, a.high + b.high, math.gcd(a.divisor, b.divisor))
    if expr.operator == "*":
        corners = [x * y if x and y else 0 for x in (a.low, a.high) for y in (b.low, b.high)]
        return Multiples(min(corners), max(corners), a.divisor * b.divisor)
    if not isinstance(expr.rhs, AffineConstant) or (by := expr.rhs.value) <= 0:
        return Multiples()
    if expr.operator == "mod":
        divisor = math.gcd(a.divisor, by)
        return Multiples(0, min(by - divisor, a.high if a.low >= 0 else by), divisor)
    shift = by - 1 if expr.operator == "ceildiv" else 0
    low, high = (end if math.isinf(end) else (end + shift) // by for end in (a.low, a.high))
    return Multiples(low, high, a.divisor // by if a.divisor % by == 0 else 1)


def is_affine(exprs: Iterable[AffineExpr]) -> bool:
    """Whether MLIR can read them: no product of two dimensions, and no division by one."""
    return all(
        part.operator == "+"
        or part.rhs.is_symbolic
        or (part.operator == "*" and part.lhs.is_symbolic)
        for expr in exprs
        for part in expr.walk()
        if isinstance(part, AffineBinary)
    )


def has_undefined_division(exprs: Iterable[AffineExpr]) -> bool:
    """Whether one divides by a constant that is not positive."""
    return any(
        part.operator not in ("+", "*")
        and isinstance(part.rhs, AffineConstant)
        and part.rhs.value <= 0
        for expr in exprs
        for part in expr.walk()
        if isinstance(part, AffineBinary)
    )


@lru_cache(maxsize=4096)
def _simplified(expr: AffineExpr, ranges: tuple[tuple[AffineExpr, Multiples], ...]) -> AffineExpr:
    simple = flatten(expr, dict(ranges)).expr
    constants = (part.value for part in simple.walk() if isinstance(part, AffineConstant))
    return simple if all(abs(value) < 2**63 for value in constants) else expr


def _term_order(term: AffineExpr) -> tuple[int, int, str]:
    if isinstance(term, AffineDim | AffineSymbol):
        return isinstance(term, AffineSymbol), term.position, ""
    return 2, 0, str(term)


def _opaque(operator: AffineOperator, lhs: LinearForm, rhs: AffineExpr) -> LinearForm:
    term = combine(operator, lhs.expr, rhs)
    return LinearForm({}, term.value) if isinstance(term, AffineConstant) else LinearForm({term: 1})


def _product(lhs: LinearForm, rhs: LinearForm) -> LinearForm:
    if not rhs.terms:
        return lhs.times(rhs.constant)
    if not lhs.terms:
        return rhs.times(lhs.constant)
    left, right = _content(lhs), _content(rhs)
    return _opaque("*", lhs.divided(left), rhs.divided(right).expr).times(left * right)


def _content(form: LinearForm) -> int:
    """The common factor of all its numbers, with the sign of a lone term."""
    if len(form.terms) == 1 and not form.constant:
        return sum(form.terms.values())
    return math.gcd(form.constant, *form.terms.values())


def _recombine(form: LinearForm) -> LinearForm:
    """Applies `e = (e floordiv c) * c + e mod c` wherever that leaves fewer terms."""
    for term, coefficient in form.terms.items():
        match term:
            case AffineBinary("floordiv", e, AffineConstant(by)) if by > 0 and not coefficient % by:
                zero = LinearForm({term: by}).plus(flatten(e % by)).plus(flatten(e), -1)
                other = form.plus(zero, -coefficient // by)
                if _weight(other) < _weight(form):
                    return _recombine(other)
    return form


def _weight(form: LinearForm) -> int:
    return sum(1 for term in form.terms for _ in term.walk())


def _split(form: LinearForm, by: int, ranges: Ranges | None) -> tuple[LinearForm, LinearForm]:
    """The part that `by` divides, and the rest. Without `ranges`, only coefficients count."""

    def is_multiple(term: AffineExpr, coefficient: int) -> bool:
        return coefficient * (1 if ranges is None else range_of(term, ranges).divisor) % by == 0

    terms = {term: factor for term, factor in form.terms.items() if is_multiple(term, factor)}
    multiples = LinearForm(terms, 0 if form.constant % by else form.constant)
    return multiples, form.plus(multiples, -1)


def _fixed_quotient(
    operator: AffineOperator, form: LinearForm, by: int, ranges: Ranges
) -> int | None:
    low, high, _ = range_of(AffineBinary(operator, form.expr, AffineConstant(by)), ranges)
    return int(low) if low == high else None


def _quotient(operator: AffineOperator, form: LinearForm, by: int, ranges: Ranges) -> LinearForm:
    multiples, rest = _split(form, by, None)
    if (fixed := _fixed_quotient(operator, rest, by, ranges)) is not None:
        return multiples.divided(by).plus(LinearForm({}, fixed))
    if operator == "ceildiv":  # MLIR never splits a ceiling, and trip counts read better so
        multiples, rest = _ZERO, form
    else:
        rest = _without_low_digits(rest, by, ranges)
    common = math.gcd(by, rest.constant, *rest.terms.values())
    rest = rest.divided(common)
    if common != by:
        rest = _opaque(operator, rest, AffineConstant(by // common))
    return multiples.divided(by).plus(rest)


def _without_low_digits(form: LinearForm, by: int, ranges: Ranges) -> LinearForm:
    """Drops what is too small to change `form floordiv by`, as `j` in `(4i + j) floordiv 8`."""
    units = {math.gcd(by, c * range_of(term, ranges).divisor) for term, c in form.terms.items()}
    for unit in sorted(units - {1}, reverse=True):
        high_digits, low_digits = _split(form, unit, ranges)
        if _fixed_quotient("floordiv", low_digits, unit, ranges) == 0:
            return high_digits
    return form


def _remainder(operator: AffineOperator, form: LinearForm, by: int, ranges: Ranges) -> LinearForm:
    _, rest = _split(form, by, ranges)
    if (fixed := _fixed_quotient("floordiv", rest, by, ranges)) is not None:
        return rest.plus(LinearForm({}, -fixed * by))
    return _opaque(operator, rest, AffineConstant(by))


def _without_inner_remainders(form: LinearForm, modulus: AffineExpr) -> LinearForm:
    """Under `mod m`, a term `e mod m` is as good as `e`."""
    for term, coefficient in form.terms.items():
        if isinstance(term, AffineBinary) and term.operator == "mod" and term.rhs is modulus:
            form = form.plus(flatten(term.lhs).plus(LinearForm({term: -1})), coefficient)
    return form


def _divide_by_symbol(operator: AffineOperator, form: LinearForm, by: AffineExpr) -> LinearForm:
    quotient = rest = _ZERO
    for term, coefficient in form.terms.items():
        if (cofactor := _cofactor(term, by)) is None:
            rest = rest.plus(LinearForm({term: coefficient}))
        else:
            quotient = quotient.plus(flatten(cofactor), coefficient)
    rest = LinearForm(rest.terms, form.constant)
    if rest != _ZERO:
        rest = _opaque(operator, rest, by)
    return rest if operator == "mod" else quotient.plus(rest)


def _cofactor(term: AffineExpr, factor: AffineExpr) -> AffineExpr | None:
    """What is left of a product when `factor` is taken out of it."""
    if term is factor:
        return AffineConstant(1)
    if isinstance(term, AffineBinary) and term.operator == "*":
        for side, other in ((term.lhs, term.rhs), (term.rhs, term.lhs)):
            if (left := _cofactor(side, factor)) is not None:
                return left * other
    return None

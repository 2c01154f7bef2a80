"""Integer expressions for bounds and subscripts, kept as sums so that equal ones compare equal."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pyopt.ir import Value


@dataclass(frozen=True, eq=False)
class Variable:
    """A loop's index, or a symbol, which is fixed while the nest runs."""

    name: str
    kind: Literal["symbol", "index", "tile", "lane"] = "index"
    source: Value | tuple[Value, int] | None = None  # a symbol's value, or a memref's dimension
    lanes: int = 1  # a lane variable takes this many values at once

    def __repr__(self) -> str:
        return self.name


class Quotient(NamedTuple):
    """Rounds down. The divisor is positive."""

    dividend: Affine
    divisor: int


class Extremum(NamedTuple):
    function: Literal["min", "max"]
    operands: tuple[Affine, ...]


class Product(NamedTuple):
    """Not affine, so only code generation makes one, after all analysis."""

    lhs: Affine
    rhs: Affine


@dataclass(frozen=True)
class Ratio:
    """Rounds down, and neither part is negative. Like a product, it comes after all analysis."""

    dividend: Affine
    divisor: Affine


Atom = Variable | Quotient | Extremum | Product | Ratio


class Affine:
    """A constant plus integer multiples of atoms."""

    __slots__ = ("_hash", "_variables", "constant", "terms")

    def __init__(self, terms: Mapping[Atom, int], constant: int = 0) -> None:
        self.terms = {atom: factor for atom, factor in terms.items() if factor}
        self.constant = constant
        self._variables: frozenset[Variable] | None = None
        self._hash: int | None = None

    @property
    def variables(self) -> frozenset[Variable]:
        if self._variables is None:
            self._variables = frozenset().union(*map(_variables_of, self.terms))
        return self._variables

    @staticmethod
    def of(value: Affine | Atom | int) -> Affine:
        if isinstance(value, Affine):
            return value
        return Affine({}, value) if isinstance(value, int) else Affine({value: 1})

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash((frozenset(self.terms.items()), self.constant))
        return self._hash

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Affine)
            and self.constant == other.constant
            and self.terms == other.terms
        )

    def __add__(self, other: Affine | Variable | int) -> Affine:
        other = Affine.of(other)
        terms = dict(self.terms)
        for atom, factor in other.terms.items():
            terms[atom] = terms.get(atom, 0) + factor
        return Affine(terms, self.constant + other.constant)

    def __neg__(self) -> Affine:
        return self * -1

    def __sub__(self, other: Affine | Variable | int) -> Affine:
        return self + -Affine.of(other)

    def __mul__(self, other: Affine | int) -> Affine:
        if isinstance(other, int):
            scaled = {atom: factor * other for atom, factor in self.terms.items()}
            return Affine(scaled, self.constant * other)
        if not self.terms:
            return other * self.constant
        return Affine.of(Product(self, other)) if other.terms else self * other.constant

    def __floordiv__(self, divisor: int) -> Affine:
        whole = {atom: n // divisor for atom, n in self.terms.items() if n % divisor == 0}
        rest = {atom: n for atom, n in self.terms.items() if atom not in whole}
        quotient = Affine(whole, self.constant // divisor)
        if not rest:
            return quotient
        return quotient + Affine.of(Quotient(Affine(rest, self.constant % divisor), divisor))

    def __mod__(self, divisor: int) -> Affine:
        return self - self // divisor * divisor

    def ceildiv(self, divisor: int) -> Affine:
        return (self + (divisor - 1)) // divisor

    @property
    def as_int(self) -> int | None:
        return None if self.terms else self.constant

    def coefficient(self, variable: Variable) -> int | None:
        """The factor of `variable`, or None if the expression is not linear in it."""
        if variable not in self.variables:
            return 0
        if any(atom is not variable and variable in _variables_of(atom) for atom in self.terms):
            return None
        return self.terms[variable]

    def trend(self, variable: Variable) -> int | None:
        """1 if it never falls as `variable` grows, -1 if it never rises, 0 if both, else None."""
        trends = set()
        for atom, factor in self.terms.items():
            if variable not in _variables_of(atom):
                continue
            if isinstance(atom, Product | Ratio):
                return None
            for trend in [part.trend(variable) for part in _parts_of(atom)] or [1]:
                if trend is None:
                    return None
                trends.add(trend if factor > 0 else -trend)
        trends.discard(0)
        return None if len(trends) > 1 else max(trends, default=0)

    def substitute(self, values: Mapping[Variable, Affine]) -> Affine:
        if self.variables.isdisjoint(values):
            return self
        total = Affine.of(self.constant)
        for atom, factor in self.terms.items():
            parts = [part.substitute(values) for part in _parts_of(atom)]
            match atom:
                case Variable():
                    term = values[atom] if atom in values else Affine.of(atom)
                case Quotient():
                    term = parts[0] // atom.divisor
                case Extremum():
                    term = _extremum(atom.function, parts)
                case Product():
                    term = parts[0] * parts[1]
                case Ratio():
                    term = Affine.of(Ratio(*parts))
            total += term * factor
        return total

    def evaluate(self, value_of: Callable[[Variable], float]) -> float:
        total = float(self.constant)
        for atom, factor in self.terms.items():
            parts = [part.evaluate(value_of) for part in _parts_of(atom)]
            match atom:
                case Variable():
                    total += factor * value_of(atom)
                case Quotient():
                    total += factor * (parts[0] // atom.divisor)
                case Extremum():
                    total += factor * (min(parts) if atom.function == "min" else max(parts))
                case Product():
                    total += factor * parts[0] * parts[1]
                case Ratio():
                    total += factor * (parts[0] // parts[1])
        return total

    def alternatives(self, function: Literal["min", "max"]) -> tuple[Affine, ...]:
        """Expressions of which this one is the `function`."""
        for atom, factor in self.terms.items():
            if isinstance(atom, Extremum) and (atom.function == function) == (factor > 0):
                rest = self - Affine({atom: factor})
                return tuple(rest + operand * factor for operand in atom.operands)
        return (self,)

    def spell(self, name: Callable[[Variable], str] = repr) -> str:
        """The text, in a form that isl reads."""
        text = ""
        for atom, factor in self.terms.items():
            parts = [part.spell(name) for part in _parts_of(atom)]
            match atom:
                case Variable():
                    term = name(atom)
                case Quotient():
                    term = f"floor(({parts[0]}) / {atom.divisor})"
                case Extremum():
                    term = f"{atom.function}({', '.join(parts)})"
                case Product():
                    term = f"({parts[0]}) * ({parts[1]})"
                case Ratio():
                    term = f"floor(({parts[0]}) / ({parts[1]}))"
            text += " - " if factor < 0 else " + "
            text += term if abs(factor) == 1 else f"{abs(factor)} * {term}"
        if self.constant or not text:
            text += f" - {-self.constant}" if self.constant < 0 else f" + {self.constant}"
        return text[3:] if text[1] == "+" else f"-{text[3:]}"

    def __repr__(self) -> str:
        return self.spell()


def _parts_of(atom: Atom) -> tuple[Affine, ...]:
    match atom:
        case Variable():
            return ()
        case Quotient():
            return (atom.dividend,)
        case Extremum():
            return atom.operands
        case Product():
            return tuple(atom)
        case Ratio():
            return atom.dividend, atom.divisor


def _variables_of(atom: Atom) -> Iterable[Variable]:
    if isinstance(atom, Variable):
        return (atom,)
    return frozenset().union(*[part.variables for part in _parts_of(atom)])


def _extremum(function: Literal["min", "max"], operands: Iterable[Affine]) -> Affine:
    choose = min if function == "min" else max
    constants: dict[Affine, int] = {}  # of operands that differ by a constant, one is enough
    for operand in operands:
        for choice in operand.alternatives(function):
            part = Affine(choice.terms)
            constants[part] = choose(constants.get(part, choice.constant), choice.constant)
    kept = tuple(part + constant for part, constant in constants.items())
    return kept[0] if len(kept) == 1 else Affine.of(Extremum(function, kept))


def least(operands: Iterable[Affine]) -> Affine:
    return _extremum("min", operands)


def greatest(operands: Iterable[Affine]) -> Affine:
    return _extremum("max", operands)


ZERO = Affine.of(0)
ONE = Affine.of(1)

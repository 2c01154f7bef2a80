"""Affine expressions. The operators simplify as MLIR's do, since the printed form shows it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Literal

from pyopt.ir.attributes.base import Uniqued

AffineOperator = Literal["+", "*", "mod", "floordiv", "ceildiv"]


class AffineExpr(Uniqued):
    def __add__(self, other: AffineExpr | int) -> AffineExpr:
        return _add(self, as_expr(other))

    def __radd__(self, other: int) -> AffineExpr:
        return self + other

    def __mul__(self, other: AffineExpr | int) -> AffineExpr:
        return _multiply(self, as_expr(other))

    def __rmul__(self, other: int) -> AffineExpr:
        return self * other

    def __neg__(self) -> AffineExpr:
        return self * -1

    def __sub__(self, other: AffineExpr | int) -> AffineExpr:
        return self + -other

    def __rsub__(self, other: int) -> AffineExpr:
        return -self + other

    def __floordiv__(self, other: AffineExpr | int) -> AffineExpr:
        return _divide("floordiv", self, as_expr(other))

    def ceildiv(self, other: AffineExpr | int) -> AffineExpr:
        return _divide("ceildiv", self, as_expr(other))

    def __mod__(self, other: AffineExpr | int) -> AffineExpr:
        return _modulo(self, as_expr(other))

    def walk(self) -> Iterator[AffineExpr]:
        """All subexpressions, operands before their operator."""
        if isinstance(self, AffineBinary):
            yield from self.lhs.walk()
            yield from self.rhs.walk()
        yield self

    @cached_property
    def is_symbolic(self) -> bool:
        """Whether no dimension occurs in it."""
        if isinstance(self, AffineBinary):
            return self.lhs.is_symbolic and self.rhs.is_symbolic
        return not isinstance(self, AffineDim)

    @cached_property
    def depth(self) -> int:
        return 1 + max(self.lhs.depth, self.rhs.depth) if isinstance(self, AffineBinary) else 0

    @property
    def is_pure_affine(self) -> bool:
        """Whether every product, quotient and remainder is by a constant."""
        return all(
            part.operator == "+" or isinstance(part.rhs, AffineConstant)
            for part in self.walk()
            if isinstance(part, AffineBinary)
        )

    @property
    def known_divisor(self) -> int:
        """The largest number known to divide every value of the expression."""
        match self:
            case AffineConstant(value):
                return abs(value)
            case AffineBinary("*", lhs, rhs):
                return lhs.known_divisor * rhs.known_divisor
            case AffineBinary("+" | "mod", lhs, rhs):
                return math.gcd(lhs.known_divisor, rhs.known_divisor)
            case AffineBinary(_, lhs, AffineConstant(by)) if by and lhs.known_divisor % by == 0:
                return abs(lhs.known_divisor // by)
        return 1

    def map_leaves(self, replace: Callable[[AffineExpr], AffineExpr]) -> AffineExpr:
        if not isinstance(self, AffineBinary):
            return replace(self)
        lhs, rhs = self.lhs.map_leaves(replace), self.rhs.map_leaves(replace)
        return self if lhs is self.lhs and rhs is self.rhs else combine(self.operator, lhs, rhs)

    def substitute(
        self, dims: Sequence[AffineExpr | int] = (), symbols: Sequence[AffineExpr | int] = ()
    ) -> AffineExpr:
        """Replaces the leading dimensions and symbols. All integers in give a constant out."""

        def replace(leaf: AffineExpr) -> AffineExpr:
            match leaf:
                case AffineDim(position) if position < len(dims):
                    return as_expr(dims[position])
                case AffineSymbol(position) if position < len(symbols):
                    return as_expr(symbols[position])
            return leaf

        return self.map_leaves(replace)

    def spell(self, name: Callable[[AffineExpr], str] = str, tight: bool = False) -> str:
        """The text, with `name` for dimensions and symbols; `tight` parenthesizes operators."""
        if isinstance(self, AffineConstant):
            return str(self.value)
        if not isinstance(self, AffineBinary):
            return name(self)
        text = _spell_binary(self, name)
        return f"({text})" if tight else text

    def __repr__(self) -> str:
        return self.spell()


class AffineConstant(AffineExpr):
    value: int


class AffineDim(AffineExpr):
    position: int

    def __repr__(self) -> str:
        return f"d{self.position}"


class AffineSymbol(AffineExpr):
    position: int

    def __repr__(self) -> str:
        return f"s{self.position}"


class AffineBinary(AffineExpr):
    """An operator node as it stands. Use Python's operators or `combine` to build one."""

    operator: AffineOperator
    lhs: AffineExpr
    rhs: AffineExpr


def as_expr(value: AffineExpr | int) -> AffineExpr:
    return AffineConstant(value) if isinstance(value, int) else value


def combine(operator: AffineOperator, lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr:
    if operator == "+":
        return _add(lhs, rhs)
    if operator == "*":
        return _multiply(lhs, rhs)
    return _modulo(lhs, rhs) if operator == "mod" else _divide(operator, lhs, rhs)


def _fits(value: int) -> bool:
    return -(2**63) <= value < 2**63


def _scaled(expr: AffineExpr) -> tuple[AffineExpr, int]:
    match expr:
        case AffineBinary("*", term, AffineConstant(factor)):
            return term, factor
    return expr, 1


def _ordered(operator: AffineOperator, lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr:
    """A commutative node with dimensions before symbols, each kind by position."""
    match lhs, rhs:
        case (AffineDim(left), AffineDim(right)) | (AffineSymbol(left), AffineSymbol(right)):
            swap = left > right
        case _:
            swap = isinstance(lhs, AffineSymbol) and isinstance(rhs, AffineDim)
    return AffineBinary(operator, rhs, lhs) if swap else AffineBinary(operator, lhs, rhs)


def _add(lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr:
    match lhs, rhs:
        case AffineConstant(a), AffineConstant(b):
            return AffineConstant(a + b) if _fits(a + b) else AffineBinary("+", lhs, rhs)
        case _ if isinstance(lhs, AffineConstant) or (lhs.is_symbolic and not rhs.is_symbolic):
            return rhs + lhs
        case _, AffineConstant(0):
            return lhs
        case AffineBinary("+", term, AffineConstant(a)), AffineConstant(b) if _fits(a + b):
            return term + (a + b)
    (left, left_factor), (right, right_factor) = _scaled(lhs), _scaled(rhs)
    if left is right:
        return left * (AffineConstant(left_factor) + right_factor)
    match lhs:
        case AffineBinary("+", term, AffineConstant() as constant):
            if not isinstance(rhs, AffineConstant):
                return term + rhs + constant
    return _as_remainder(lhs, rhs) or _ordered("+", lhs, rhs)


def _as_remainder(lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr | None:
    """Recognizes `e - (e floordiv q) * q` as `e mod q`."""
    match rhs:
        case AffineBinary(
            "*", AffineBinary("*", AffineBinary("floordiv", e, q), factor), AffineConstant(-1)
        ) if e is lhs and q is factor:
            return lhs % q
        case AffineBinary("*", AffineBinary("floordiv", e, q), factor) if e is lhs:
            if q is -factor and isinstance(q, AffineConstant) and q.value > 0:
                return lhs % q
    return None


def _multiply(lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr:
    match lhs, rhs:
        case AffineConstant(a), AffineConstant(b):
            return AffineConstant(a * b) if _fits(a * b) else AffineBinary("*", lhs, rhs)
        case _ if not lhs.is_symbolic and not rhs.is_symbolic:
            return _ordered("*", lhs, rhs)
        case _ if isinstance(lhs, AffineConstant) or not rhs.is_symbolic:
            return rhs * lhs
        case _, AffineConstant(1):
            return lhs
        case _, AffineConstant(0):
            return rhs
        case AffineBinary("*", term, AffineConstant(a)), AffineConstant(b):
            return term * (a * b) if _fits(a * b) else AffineBinary("*", lhs, rhs)
        case AffineBinary("*", term, AffineConstant() as constant), _:
            return term * rhs * constant
    return _ordered("*", lhs, rhs)


def _divide(operator: AffineOperator, lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr:
    if isinstance(rhs, AffineConstant) and (by := rhs.value):
        match lhs:
            case AffineConstant(value) if _fits(value // by):
                return AffineConstant(value // by if operator == "floordiv" else -(-value // by))
            case _ if by == 1:
                return lhs
            case AffineBinary("*", term, AffineConstant(factor)) if factor % by == 0:
                return term * (factor // by)
            case AffineBinary("+", a, b) if operator == "floordiv":
                if a.known_divisor % by == 0 or b.known_divisor % by == 0:
                    return a // by + b // by
    return AffineBinary(operator, lhs, rhs)


def _modulo(lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr:
    if isinstance(rhs, AffineConstant) and (by := rhs.value) >= 1:
        match lhs:
            case AffineConstant(value):
                return AffineConstant(value % by)
            case _ if lhs.known_divisor % by == 0:
                return AffineConstant(0)
            case AffineBinary("+", a, b) if a.known_divisor % by == 0:
                return b % by
            case AffineBinary("+", a, b) if b.known_divisor % by == 0:
                return a % by
            case AffineBinary("mod", term, AffineConstant(inner)) if inner >= 1 and inner % by == 0:
                return term % by
    return AffineBinary("mod", lhs, rhs)


def _spell_binary(expr: AffineBinary, name: Callable[[AffineExpr], str]) -> str:
    if expr.operator != "+":
        lhs = expr.lhs.spell(name, tight=True)
        if expr.operator == "*" and expr.rhs is AffineConstant(-1):
            return f"-{lhs}"
        return f"{lhs} {expr.operator} {expr.rhs.spell(name, tight=True)}"
    lhs = expr.lhs.spell(name)
    match expr.rhs:
        case AffineBinary("*", term, AffineConstant(-1)):
            is_sum = isinstance(term, AffineBinary) and term.operator == "+"
            return f"{lhs} - {term.spell(name, tight=is_sum)}"
        case AffineBinary("*", term, AffineConstant(factor)) if factor < 0:
            return f"{lhs} - {term.spell(name, tight=True)} * {-factor}"
        case AffineConstant(value) if value < 0:
            return f"{lhs} - {-value}"
    return f"{lhs} + {expr.rhs.spell(name)}"

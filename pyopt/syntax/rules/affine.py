"""Builders for affine expressions, maps and sets."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.ir import (
    MAX_AFFINE_DEPTH,
    AffineConstant,
    AffineDim,
    AffineExpr,
    AffineMap,
    AffineSymbol,
    IntegerSet,
    Value,
)
from pyopt.syntax.parsing.reader import Reader
from pyopt.syntax.parsing.tokens import Token
from pyopt.syntax.registry import rule
from pyopt.syntax.rules.literals import integer_value

Constraint = tuple[AffineExpr, bool]


@rule
def affine_inputs(r: Reader, dims: list[str], symbols: list[str] | None) -> tuple[int, int]:
    r.affine_names = {}
    for names, kind in ((dims, AffineDim), (symbols or [], AffineSymbol)):
        for position, name in enumerate(names):
            if name in r.affine_names:
                raise ValueError(f"redefinition of identifier '{name}'")
            r.affine_names[name] = kind(position)
    return len(dims), len(symbols or ())


@rule
def affine_name(r: Reader, name: str) -> AffineExpr:
    if name not in r.affine_names:
        raise ValueError(f"use of undeclared identifier '{name}'")
    return r.affine_names[name]


@rule
def affine_map(r: Reader, inputs: tuple[int, int], results: list[AffineExpr]) -> AffineMap:
    return AffineMap.of(*inputs, results)


@rule
def affine_set(r: Reader, inputs: tuple[int, int], rows: list[Constraint]) -> IntegerSet:
    rows = rows or [(AffineConstant(0), True)]
    return IntegerSet(*inputs, tuple(e for e, _ in rows), tuple(equal for _, equal in rows))


@rule
def affine_at_least(r: Reader, lhs: AffineExpr, rhs: AffineExpr) -> Constraint:
    return lhs - rhs, False


@rule
def affine_at_most(r: Reader, lhs: AffineExpr, rhs: AffineExpr) -> Constraint:
    return rhs - lhs, False


@rule
def affine_equal(r: Reader, lhs: AffineExpr, rhs: AffineExpr) -> Constraint:
    return lhs - rhs, True


@rule
def affine_constant(r: Reader, digits: Token) -> AffineExpr:
    if (value := integer_value(digits)) >= 2**63:
        raise r.error(digits, "constant too large for index")
    return AffineConstant(value)


@rule
def affine_negate(r: Reader, operand: AffineExpr) -> AffineExpr:
    return -operand


def _shallow(expr: AffineExpr) -> AffineExpr:
    if expr.depth > MAX_AFFINE_DEPTH:
        raise ValueError(f"an affine expression is more than {MAX_AFFINE_DEPTH} operators deep")
    return expr


@rule
def affine_add(r: Reader, lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr:
    return _shallow(lhs + rhs)


@rule
def affine_subtract(r: Reader, lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr:
    return _shallow(lhs - rhs)


@rule
def affine_multiply(r: Reader, lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr:
    if not lhs.is_symbolic and not rhs.is_symbolic:
        raise ValueError(
            "non-affine expression: at least one of the multiply operands "
            "has to be either a constant or symbolic"
        )
    return _shallow(lhs * rhs)


def _divisor(rhs: AffineExpr, operator: str) -> AffineExpr:
    if not rhs.is_symbolic:
        raise ValueError(
            f"non-affine expression: right operand of {operator} "
            "has to be either a constant or symbolic"
        )
    return rhs


@rule
def affine_floordiv(r: Reader, lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr:
    return _shallow(lhs // _divisor(rhs, "floordiv"))


@rule
def affine_ceildiv(r: Reader, lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr:
    return _shallow(lhs.ceildiv(_divisor(rhs, "ceildiv")))


@rule
def affine_mod(r: Reader, lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr:
    return _shallow(lhs % _divisor(rhs, "mod"))


def _operand(r: Reader, name: Token, kind: type[AffineDim | AffineSymbol]) -> AffineExpr:
    """A value stays the dimension or symbol that it was at its first use in the map."""
    if name.value not in r.affine_operands:
        position = sum(isinstance(expr, kind) for expr, _ in r.affine_operands.values())
        r.affine_operands[name.value] = kind(position), r.index(name)
    return r.affine_operands[name.value][0]


@rule
def affine_dim_value(r: Reader, name: Token) -> AffineExpr:
    return _operand(r, name, AffineDim)


@rule
def affine_symbol_value(r: Reader, name: Token) -> AffineExpr:
    return _operand(r, name, AffineSymbol)


@rule
def affine_indices(
    r: Reader, results: Sequence[AffineExpr] | None
) -> tuple[AffineMap, list[Value]]:
    """Closes the `affine_value` expressions read since the last call into a map."""
    used, r.affine_operands = r.affine_operands.values(), {}
    dims: list[Value] = []
    symbols: list[Value] = []
    for expr, value in used:
        (dims if isinstance(expr, AffineDim) else symbols).append(value)
    return AffineMap(len(dims), len(symbols), tuple(results or ())), dims + symbols

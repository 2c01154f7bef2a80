"""Reads index arithmetic as affine expressions."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import affine, arith, index
from pyopt.ir import (
    AffineBinary,
    AffineConstant,
    AffineDim,
    AffineExpr,
    AffineMap,
    AffineSymbol,
    Operation,
)
from pyopt.loops.ir import Affine, greatest, least

_LARGEST_CONSTANT = 2**40  # beyond it, a program may well count on index arithmetic to wrap
_MOST_CHARACTERS = 400  # nested quotients and extrema can double with each op


def _modest(value: Affine) -> Affine | None:
    numbers = (value.constant, *value.terms.values())
    is_modest = all(abs(number) < _LARGEST_CONSTANT for number in numbers)
    return value if is_modest and len(repr(value)) < _MOST_CHARACTERS else None


def _combined(operator: str, lhs: Affine, rhs: Affine) -> Affine | None:
    if operator == "+":
        return lhs + rhs
    if operator == "*":
        return None if lhs.terms and rhs.terms else lhs * rhs
    if rhs.terms or (divisor := rhs.constant) <= 0:
        return None
    if operator == "mod":
        return lhs % divisor
    return lhs // divisor if operator == "floordiv" else lhs.ceildiv(divisor)


def read_expression(expr: AffineExpr, num_dims: int, inputs: Sequence[Affine]) -> Affine | None:
    match expr:
        case AffineConstant(value):
            return _modest(Affine.of(value))
        case AffineDim(position):
            return inputs[position]
        case AffineSymbol(position):
            return inputs[num_dims + position]
    assert isinstance(expr, AffineBinary)
    lhs, rhs = (read_expression(side, num_dims, inputs) for side in (expr.lhs, expr.rhs))
    combined = lhs and rhs and _combined(expr.operator, lhs, rhs)
    return combined and _modest(combined)


def read_map(map_: AffineMap, inputs: Sequence[Affine]) -> list[Affine] | None:
    results = [read_expression(result, map_.num_dims, inputs) for result in map_.results]
    return None if None in results else [result for result in results if result]


_OPERATORS: dict[type[Operation], str] = {
    **dict.fromkeys((arith.AddIOp, index.AddOp), "+"),
    **dict.fromkeys((arith.MulIOp, index.MulOp), "*"),
    **dict.fromkeys((arith.FloorDivSIOp, index.FloorDivSOp), "floordiv"),
    **dict.fromkeys((arith.CeilDivSIOp, index.CeilDivSOp), "ceildiv"),
}


def read_arithmetic(op: Operation, operands: Sequence[Affine]) -> Affine | None:
    """The result of an op on indices, if it is an affine function of them."""
    value: Affine | None = None
    if isinstance(op, affine.ApplyOp | affine.MinOp | affine.MaxOp):
        if results := read_map(op.map, operands):
            value = greatest(results) if isinstance(op, affine.MaxOp) else least(results)
    elif isinstance(op, arith.SubIOp | index.SubOp):
        value = operands[0] - operands[1]
    elif isinstance(op, arith.MinSIOp | index.MinSOp):
        value = least(operands)
    elif isinstance(op, arith.MaxSIOp | index.MaxSOp):
        value = greatest(operands)
    elif type(op) in _OPERATORS:
        value = _combined(_OPERATORS[type(op)], *operands)
    return value and _modest(value)


def read_constant(value: int) -> Affine | None:
    return _modest(Affine.of(value))

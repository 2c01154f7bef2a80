"""Evaluates affine expressions, and divides with their rounding."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

from pyopt.backend.llvm.code import Code, Parts, Range
from pyopt.backend.llvm.values import Val, index
from pyopt.ir import AffineBinary, AffineConstant, AffineDim, AffineExpr, AffineMap, AffineSymbol


def floor_divide(code: Code, dividend: Val, divisor: Val) -> Val:
    if _is_power_of_two(divisor):
        return code.binary("ashr", dividend, int(divisor.ref).bit_length() - 1)
    quotient, is_inexact, is_negative = _divide(code, dividend, divisor)
    adjust = code.binary("and", is_inexact, is_negative)
    return code.binary("sub", quotient, code.cast("zext", adjust, quotient.element))


def ceil_divide(code: Code, dividend: Val, divisor: Val) -> Val:
    quotient, is_inexact, is_negative = _divide(code, dividend, divisor)
    adjust = code.binary("and", is_inexact, code.binary("xor", is_negative, 1))
    return code.binary("add", quotient, code.cast("zext", adjust, quotient.element))


def modulo(code: Code, dividend: Val, divisor: Val) -> Val:
    """The remainder that is not negative, for a positive divisor."""
    if _is_power_of_two(divisor):
        return code.binary("and", dividend, int(divisor.ref) - 1)
    remainder = code.binary("srem", dividend, divisor)
    is_negative = code.compare("slt", remainder, 0)
    return code.select(is_negative, code.binary("add", remainder, divisor), remainder)


def _divide(code: Code, dividend: Val, divisor: Val) -> tuple[Val, Val, Val]:
    """The truncated quotient, whether it is inexact, and whether the signs differ."""
    return (
        code.binary("sdiv", dividend, divisor),
        code.compare("ne", code.binary("srem", dividend, divisor), 0),
        code.compare("slt", code.binary("xor", dividend, divisor), 0),
    )


def _is_power_of_two(value: Val) -> bool:
    number = value.number or 0
    return number > 0 and number.bit_count() == 1 and value.width > 1


def trip_count(code: Code, counter: Range) -> Val:
    lower, upper, step = counter.lower, counter.upper, counter.step
    if lower.number is not None and upper.number is not None and step.number:
        return index(max(-((lower.number - upper.number) // step.number), 0))
    # The distance between two indices fits in 64 bits only without a sign.
    steps = code.binary("udiv", code.binary("sub", code.binary("sub", upper, lower), 1), step)
    return code.select(code.compare("slt", lower, upper), code.binary("add", steps, 1), 0)


def extreme(code: Code, intrinsic: str, values: Parts) -> Val:
    """The `smin` or `smax` of one or more values."""
    return reduce(lambda a, b: code.intrinsic(intrinsic, a, b), values)


_OPERATORS = {
    "+": Code.add,
    "*": Code.multiply,
    "mod": modulo,
    "floordiv": floor_divide,
    "ceildiv": ceil_divide,
}


Inspect = Callable[[Val], None] | None  # sees each divisor before it is used


def evaluate_expression(
    code: Code, expr: AffineExpr, dims: Parts, symbols: Parts, inspect: Inspect = None
) -> Val:
    # A long sum leans left, so walk that side without recursion.
    pending = []
    while isinstance(expr, AffineBinary):
        pending.append(expr)
        expr = expr.lhs
    if isinstance(expr, AffineConstant):
        result = index(expr.value)
    else:
        assert isinstance(expr, AffineDim | AffineSymbol)
        result = (dims if isinstance(expr, AffineDim) else symbols)[expr.position]
    for node in reversed(pending):
        operand = evaluate_expression(code, node.rhs, dims, symbols, inspect)
        if inspect and node.operator not in ("+", "*"):
            inspect(operand)
        result = _OPERATORS[node.operator](code, result, operand)
    return result


def evaluate(code: Code, map_: AffineMap, inputs: Parts, inspect: Inspect = None) -> list[Val]:
    dims, symbols = inputs[: map_.num_dims], inputs[map_.num_dims :]
    return [evaluate_expression(code, result, dims, symbols, inspect) for result in map_.results]


def largest_value(code: Code, expr: AffineExpr, last: Parts, symbols: Parts) -> Val:
    """An upper bound of `expr`, where each dimension lies between zero and its `last`."""

    def bounds(part: AffineExpr) -> Parts:
        if isinstance(part, AffineDim):
            return index(0), last[part.position]
        if not isinstance(part, AffineBinary) or part.is_symbolic:
            return [evaluate_expression(code, part, (), symbols)] * 2
        left, right = bounds(part.lhs), bounds(part.rhs)
        if part.operator == "mod":
            return index(0), code.subtract(right[1], index(1))
        corners = [_OPERATORS[part.operator](code, a, b) for a in left for b in right]
        return extreme(code, "smin", corners), extreme(code, "smax", corners)

    return bounds(expr)[1]

"""Reorders arithmetic so that little of it has to wait for the operands that come last."""

from __future__ import annotations

from collections.abc import Collection
from functools import cache
from typing import NamedTuple

from pyopt.dialects import arith, math
from pyopt.ir import Operation, number_attr
from pyopt.loops.ir import Access, Apply, Constant, Expr, Operator
from pyopt.loops.ir.reductions import combiner_of

_SUMS = (arith.AddFOp, arith.SubFOp)
_ONE_INSTRUCTION = ("", "+", "*", "*+")


class _Linear(NamedTuple):
    """`scale * core + rest`, of which only `core` is late. None stands for no such part."""

    core: Expr
    scale: Expr | None = None
    rest: Expr | None = None
    path: str = ""  # the operations that `core` went through as written


def with_late_reads_last(value: Expr, late: Collection[Access]) -> Expr:
    """As far as the flags of its ops allow.

    u + w * (x + y + z)  ->  w * x + (u + w * (y + z))
    min(min(x, y), z)    ->  min(x, min(y, z))
    """

    def is_late(expr: Expr) -> bool:
        return any(read in late for read in expr.reads)

    def sole_late(expr: Expr) -> int | None:
        places = [place for place, operand in enumerate(expr.operands) if is_late(operand)]
        return places[0] if len(places) == 1 else None

    def linear(expr: Expr) -> _Linear:
        place = sole_late(expr)
        if not isinstance(expr, Apply) or place is None or not _is_linear_in(expr.operator, place):
            return _Linear(expr)
        return _extended(linear(expr.operands[place]), expr, place)

    @cache
    def shortened(expr: Expr) -> Expr:
        if not isinstance(expr, Apply) or not is_late(expr):
            return expr
        core, scale, rest, path = linear(expr)
        if path not in _ONE_INSTRUCTION:
            return _multiply_add(expr.operator, shortened(core), scale, rest)
        expr = expr.with_operands(tuple(map(shortened, expr.operands)))
        place, join = sole_late(expr), _exact_combiner(expr.operator)
        if place is None or join is None:
            return expr
        inner, early = expr.operands[place], expr.operands[1 - place]
        place = sole_late(inner)
        if not isinstance(inner, Apply) or place is None or inner.operator.op is not join.op:
            return expr
        return join(inner.operands[place], join(inner.operands[1 - place], early))

    return shortened(value)


def _exact_combiner(operator: Operator) -> Operator | None:
    """The operator, if the order of its operands cannot change a result."""
    combiner = None if operator.op in (*_SUMS, arith.MulFOp) else combiner_of(operator)
    return combiner if combiner and combiner.op is operator.op else None


def _is_linear_in(operator: Operator, place: int) -> bool:
    if operator.op is arith.DivFOp:
        return place == 0 and operator.fastmath >= {"reassoc", "nsz", "arcp"}
    return operator.op in (*_SUMS, arith.MulFOp) and operator.fastmath >= {"reassoc", "nsz"}


def _extended(inner: _Linear, expr: Apply, place: int) -> _Linear:
    """The form of `expr`, given that of its operand at `place`."""

    def apply(op: type[Operation], *operands: Expr) -> Expr:
        return expr.operator._replace(op=op)(*operands)

    core, scale, rest, path = inner
    op, early = expr.operator.op, expr.operands[1 - place]
    one = Constant(number_attr(expr.type, 1))
    if op is arith.SubFOp and place == 1:
        rest = apply(op, early, rest) if rest else early
        return _Linear(core, apply(arith.NegFOp, scale or one), rest, f"{path}+")
    if op in _SUMS:
        alone = early if op is arith.AddFOp else apply(arith.NegFOp, early)
        return _Linear(core, scale, apply(op, rest, early) if rest else alone, f"{path}+")
    factor = early if op is arith.MulFOp else apply(op, one, early)
    scale = apply(arith.MulFOp, scale, factor) if scale else factor
    rest = rest and apply(arith.MulFOp, rest, factor)
    return _Linear(core, scale, rest, path + ("*" if op is arith.MulFOp else "/"))


def _multiply_add(like: Operator, core: Expr, scale: Expr | None, rest: Expr | None) -> Expr:
    """As one op if it may be, since LLVM puts the terms of a sum in an order of its own."""
    if scale and rest and "contract" in like.fastmath:
        return like._replace(op=math.FmaOp)(scale, core, rest)
    product = like._replace(op=arith.MulFOp)(scale, core) if scale else core
    return like._replace(op=arith.AddFOp)(rest, product) if rest else product

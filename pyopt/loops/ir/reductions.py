"""Recognizes the statements whose instances may run in any order."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from pyopt.dialects import arith
from pyopt.ir import FloatType, Operation, number_attr
from pyopt.loops.ir.expressions import Access, Apply, Constant, Expr, Operator
from pyopt.loops.ir.nest import Statement

_SUM_OF: dict[type[Operation], type[Operation]] = {
    arith.SubFOp: arith.AddFOp,
    arith.SubIOp: arith.AddIOp,
}
_ROUNDING = (arith.AddFOp, arith.MulFOp)


class Reduction(NamedTuple):
    """`target = operator(target, contribution)`, for an operator that may be reassociated."""

    operator: Operator
    contribution: Expr

    @property
    def rounds(self) -> bool:
        """Whether the order of the contributions can change the result."""
        return self.operator.op in _ROUNDING

    @property
    def identity(self) -> Constant:
        return Constant(self.operator.identity)


@lru_cache(maxsize=4096)
def reduction_of(statement: Statement) -> Reduction | None:
    target = statement.target
    if target not in statement.value.reads:
        return None
    if any(read.array is target.array for read in target.address_reads):
        return None
    return _split(statement.value, target)


def combiner_of(operator: Operator) -> Operator | None:
    """The operator that joins partial results, without flags that only held in the old order."""
    op = _SUM_OF.get(operator.op, operator.op)
    if op not in arith.RMW_OPS.values() or (op in _ROUNDING and "reassoc" not in operator.fastmath):
        return None
    if not isinstance(operator.type, FloatType):
        return Operator(op, operator.type)
    flags = arith.FastMathAttr(operator.fastmath - {"nnan", "ninf"})
    return Operator(op, operator.type, (("fastmath", flags),))


def _split(value: Expr, target: Access) -> Reduction | None:
    if not isinstance(value, Apply) or (combiner := combiner_of(value.operator)) is None:
        return None
    running, term = value.operands
    if value.operator.op in _SUM_OF:
        term = _negated(term, combiner)
    elif target in term.reads:
        running, term = term, running
    if target in term.reads:
        return None
    if running is target:
        return Reduction(combiner, term)
    inner = _split(running, target)
    if inner is None or inner.operator.op is not combiner.op:
        return None
    return Reduction(combiner, combiner(inner.contribution, term))


def _negated(term: Expr, addition: Operator) -> Expr:
    if addition.op is arith.AddFOp:
        return addition._replace(op=arith.NegFOp)(term)
    return addition._replace(op=arith.SubIOp)(Constant(number_attr(term.type, 0)), term)

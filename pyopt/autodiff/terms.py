"""The numbers that derivative rules compute with, which know what a derivative is scaled by."""

from __future__ import annotations

from collections.abc import Hashable
from functools import reduce
from math import inf
from operator import or_
from typing import NamedTuple

from pyopt.autodiff.analysis.intervals import ANYTHING, Interval, interval_of
from pyopt.build.operators import Computed, Number
from pyopt.build.values import is_tensor
from pyopt.dialects import arith, linalg, math
from pyopt.dialects import complex as cx
from pyopt.ir import (
    AffineMap,
    Builder,
    Operation,
    TensorType,
    Value,
    constant_value,
)


class Emitter:
    """Where ops go.

    Those that depend on a derivative go to `linear` and the rest to `primal`, beside the op being
    differentiated. That lets reverse mode tape a partial derivative in place of its inputs.
    """

    def __init__(
        self,
        primal: Builder,
        linear: Builder,
        flags: frozenset[str] = frozenset(),
        strong_zero: bool = False,
    ) -> None:
        self._primal, self._linear = primal, linear
        self.flags = flags
        self.strong_zero = strong_zero
        self._known: dict[Hashable, Value] = {}

    def emit(self, op: Operation, *operands: Term) -> Term:
        if self.flags and "fastmath" in op.schema.inherent:
            op.attributes["fastmath"] = arith.FastMathAttr(self.flags)
        if any(term.is_linear for term in operands):
            factors = tuple(factor for term in operands for factor in term.factors)
            return Term(self, self._linear.value(op), is_linear=True, factors=factors)
        interval = interval_of(op, [term.interval for term in operands])
        # Formulas share their parts, which would otherwise be taped once for each.
        key = op.name, op.operands, op.result_types, tuple(op.attributes.items())
        if key in self._known:
            op.erase()
        else:
            self._known[key] = self._primal.value(op)
        return Term(self, self._known[key], interval)


class _Factor(NamedTuple):
    """What a derivative has been multiplied or divided by."""

    term: Term
    is_divisor: bool

    @property
    def is_finite(self) -> bool:
        interval = self.term.interval
        if self.term.emitter.strong_zero and constant_value(self.term.value) is None:
            return False
        return interval.is_safe_divisor if self.is_divisor else interval.is_finite

    @property
    def may_vanish(self) -> bool:
        interval = self.term.interval
        return interval.may_be_infinite if self.is_divisor else interval.may_be_zero

    def vanishes(self) -> Term:
        """Tested beside the product, so that the outcome needs no tape."""
        term = Term(self.term.emitter, self.term.value, is_linear=True)
        return abs(term) == inf if self.is_divisor else term == 0


class Term(Computed):
    """A number; `is_linear` if it is a tangent or an adjoint, or is scaled from one."""

    def __init__(
        self,
        emitter: Emitter,
        value: Value,
        interval: Interval = ANYTHING,
        is_linear: bool = False,
        factors: tuple[_Factor, ...] = (),
    ) -> None:
        self.emitter = emitter
        self.value = value
        self.interval = interval
        self.is_linear = is_linear
        self.factors = factors

    def guarded(self, derivative: Term, may_be_infinite: bool) -> Term:
        """This multiple of `derivative`, but zero where a zero has met an infinity or a NaN."""
        zeros = [f.vanishes() for f in self.factors if may_be_infinite and f.may_vanish]
        if not all(factor.is_finite for factor in self.factors):
            zeros.append(derivative == 0)
        return self.zero_if_nan(reduce(or_, zeros)) if zeros else self

    def zero_if_nan(self, condition: Term) -> Term:
        """An ordinary product stays, since a higher derivative needs its slope at zero."""
        return (condition & self.is_nan()).select(0, self)

    def lift(self, number: Number) -> Term:
        if isinstance(number, Term):
            return number
        assert isinstance(number, int | float)
        return self.emitter.emit(arith.constant_op(self.value.type, number))

    def derive(self, op: Operation, *operands: Term) -> Term:
        return self.emitter.emit(op, *operands)

    def is_nan(self) -> Term:
        return self != self if self.is_complex else self.compare("uno", self)

    def _scale(self, cls: type[Operation], by: Number) -> Term:
        scaled = self.apply(cls, by := self.lift(by))
        if self.is_linear:
            scaled.factors += (_Factor(by, is_divisor=cls in (arith.DivFOp, cx.DivOp)),)
        return scaled

    def __mul__(self, other: Number) -> Term:
        return self._scale(cx.MulOp if self.is_complex else arith.MulFOp, other)

    def __truediv__(self, other: Number) -> Term:
        return self._scale(cx.DivOp if self.is_complex else arith.DivFOp, other)

    def sqrt(self) -> Term:
        return self.apply(math.SqrtOp)


def add(b: Builder, lhs: Value, rhs: Value, flags: frozenset[str]) -> Value:
    """The sum of two derivatives, which may be tensors."""
    fastmath = arith.FastMathAttr(flags)
    if is_tensor(lhs):
        rank = lhs.type_as(TensorType).rank
        maps, iterators = [AffineMap.identity(rank)] * 2, [linalg.PARALLEL] * rank
        generic = b.insert(linalg.GenericOp([rhs], [lhs], maps, iterators))
        inner, (term, total) = b.at(generic.body), generic.body.arguments
        inner.insert(linalg.YieldOp([add(inner, total, term, flags)]))
        return generic.result
    if cx.COMPLEX.accepts(lhs.type):
        return b.value(cx.AddOp(lhs, rhs, fastmath=fastmath))
    if negation := rhs.defined_by(arith.NegFOp):
        return b.value(arith.SubFOp(lhs, negation.operand, fastmath=fastmath))
    return b.value(arith.AddFOp(lhs, rhs, fastmath=fastmath))

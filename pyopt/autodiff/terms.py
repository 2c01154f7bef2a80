"""Float arithmetic with Python's operators, for writing derivative rules."""

from __future__ import annotations

import math as floats
from collections.abc import Hashable

from pyopt.build.values import is_tensor
from pyopt.dialects import arith, linalg, math
from pyopt.ir import (
    AffineMap,
    Builder,
    FloatAttr,
    Operation,
    TensorType,
    Type,
    Value,
    constant_value,
    number_attr,
    splat_scalar,
)


class Emitter:
    """Where ops go.

    Those that depend on a derivative go to `linear` and the rest to `primal`, beside the op being
    differentiated. That lets reverse mode tape a partial derivative in place of its inputs.
    """

    def __init__(
        self, primal: Builder, linear: Builder, flags: frozenset[str], strong_zero: bool
    ) -> None:
        self._primal, self._linear = primal, linear
        self.flags = flags
        self.strong_zero = strong_zero
        self._known: dict[Hashable, Value] = {}

    def emit(self, op: Operation, is_linear: bool) -> Term:
        if self.flags and "fastmath" in op.schema.inherent:
            op.attributes["fastmath"] = arith.FastMathAttr(self.flags)
        if is_linear:
            return Term(self, self._linear.value(op), is_linear)
        # Formulas share their parts, which would otherwise be taped once for each.
        key = op.name, op.operands, op.result_types, tuple(op.attributes.items())
        if key in self._known:
            op.erase()
        else:
            self._known[key] = self._primal.value(op)
        return Term(self, self._known[key])


class Term:
    """A float value; `is_linear` if it is a tangent or an adjoint, or is scaled from one."""

    def __init__(self, emitter: Emitter, value: Value, is_linear: bool = False) -> None:
        self.emitter = emitter
        self.value = value
        self.is_linear = is_linear

    def lift(self, other: Term | float) -> Term:
        if isinstance(other, Term):
            return other
        return self.emitter.emit(arith.ConstantOp(number_attr(self.value.type, other)), False)

    def apply(self, cls: type[arith.SameTypeOp], *others: Term | float) -> Term:
        terms = [self, *map(self.lift, others)]
        is_linear = any(term.is_linear for term in terms)
        return self.emitter.emit(cls(*(term.value for term in terms)), is_linear)

    def cast(self, cls: type[arith.CastOp], type_: Type) -> Term:
        return self.emitter.emit(cls(self.value, type_), self.is_linear)

    def compare(self, predicate: str, other: Term | float) -> Term:
        op = arith.CmpFOp(predicate, self.value, self.lift(other).value)
        return self.emitter.emit(op, self.is_linear)

    def is_nan(self) -> Term:
        return self.compare("uno", self)

    def where(self, chosen: Term | float, otherwise: Term | float) -> Term:
        """Selects by this condition. At least one side is a term."""
        typed = chosen if isinstance(chosen, Term) else otherwise
        assert isinstance(typed, Term)
        first, second = typed.lift(chosen), typed.lift(otherwise)
        op = arith.SelectOp(self.value, first.value, second.value)
        return self.emitter.emit(op, self.is_linear or first.is_linear or second.is_linear)

    def _scale(self, cls: type[arith.SameTypeOp], by: Term | float) -> Term:
        scaled = self.apply(cls, by)
        if self.emitter.strong_zero and self.is_linear and not _is_ordinary_constant(by):
            # An ordinary product stays, since a higher derivative needs its slope at zero.
            return (self.compare("oeq", 0) & scaled.is_nan()).where(0, scaled)
        return scaled

    def __mul__(self, other: Term | float) -> Term:
        return self._scale(arith.MulFOp, other)

    def __truediv__(self, other: Term | float) -> Term:
        return self._scale(arith.DivFOp, other)

    def __add__(self, other: Term | float) -> Term:
        return self.apply(arith.AddFOp, other)

    def __sub__(self, other: Term | float) -> Term:
        return self.apply(arith.SubFOp, other)

    def __rsub__(self, other: float) -> Term:
        return self.lift(other) - self

    def __neg__(self) -> Term:
        return self.apply(arith.NegFOp)

    def __and__(self, other: Term) -> Term:
        return self.apply(arith.AndIOp, other)

    def __or__(self, other: Term) -> Term:
        return self.apply(arith.OrIOp, other)

    def sqrt(self) -> Term:
        return self.apply(math.SqrtOp)


def _is_ordinary_constant(factor: Term | float) -> bool:
    if not isinstance(factor, Term):
        return True
    known = splat_scalar(constant_value(factor.value))
    return isinstance(known, FloatAttr) and floats.isfinite(known.value) and known.value != 0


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
    if negation := rhs.defined_by(arith.NegFOp):
        return b.value(arith.SubFOp(lhs, negation.operand, fastmath=fastmath))
    return b.value(arith.AddFOp(lhs, rhs, fastmath=fastmath))

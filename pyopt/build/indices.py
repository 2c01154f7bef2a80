"""Turns indices into ops: those of arith, or with affine maps where a map can hold them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial, reduce
from typing import Generic, TypeVar

from pyopt.analysis.index import Index, Leaf, Nonlinear, Size, Term, Variable
from pyopt.dialects import affine, arith, memref, tensor
from pyopt.ir import (
    INDEX,
    AffineConstant,
    AffineDim,
    AffineExpr,
    AffineMap,
    AffineSymbol,
    Bound,
    Builder,
    Mixed,
    Operation,
    TensorType,
    Value,
    constant_int,
)
from pyopt.ir.affine import combine
from pyopt.ir.attributes.builtin import wrap_integer

T = TypeVar("T")
IndexLike = Index | Mixed

_OPS: dict[str, type[arith.IntegerBinaryOp]] = {
    "*": arith.MulIOp,
    "floordiv": arith.FloorDivSIOp,
    "min": arith.MinSIOp,
    "max": arith.MaxSIOp,
}


class IndexEmitter(Generic[T]):
    """Breaks an index down into binary ops of arith. A subclass says where they go."""

    def index_constant(self, number: int) -> T:
        raise NotImplementedError

    def leaf(self, leaf: Leaf) -> T:
        raise NotImplementedError

    def binary(self, op: type[arith.IntegerBinaryOp], lhs: T, rhs: T) -> T:
        raise NotImplementedError

    def index(self, index: Index) -> T:
        if not index.terms:
            return self.index_constant(index.constant)
        if (term := index.sole_term) is None:
            return self._sum(index)
        return self._nonlinear(term) if isinstance(term, Nonlinear) else self.leaf(term)

    def _sum(self, index: Index) -> T:
        if index.constant:
            return self._with_number(arith.AddIOp, index - index.constant, index.constant)
        terms = sorted(index.terms.items(), key=lambda term: term[1] < 0)
        total = self._multiple(*terms[0])
        for term, factor in terms[1:]:
            op = arith.AddIOp if factor > 0 else arith.SubIOp
            total = self.binary(op, total, self._multiple(term, abs(factor)))
        return total

    def _multiple(self, term: Term, factor: int) -> T:
        one = Index.of(term)
        return self.index(one) if factor == 1 else self._with_number(arith.MulIOp, one, factor)

    def _with_number(self, op: type[arith.IntegerBinaryOp], lhs: Index, rhs: int) -> T:
        return self.binary(op, self.index(lhs), self.index_constant(rhs))

    def _nonlinear(self, term: Nonlinear) -> T:
        first, second = term.operands[:2]
        if term.operator == "mod":
            whole = self.binary(arith.MulIOp, self.index(first // second), self.index(second))
            return self.binary(arith.SubIOp, self.index(first), whole)
        if term.divisor and term.divisor.bit_count() == 1:
            return self._with_number(arith.ShRSIOp, first, term.divisor.bit_length() - 1)
        op = _OPS[term.operator]
        return reduce(lambda a, b: self.binary(op, a, b), map(self.index, term.operands))


def emit_mixed(b: Builder, index: Index) -> Mixed:
    """A number if `index` is one, else a value. An op that is already there is used again."""
    return emit_value(b, index) if index.terms else index.constant


def emit_value(b: Builder, index: IndexLike) -> Value:
    return _AffineEmitter(b).index(Index.of(index))


def emit_all(b: Builder, indices: Iterable[Index]) -> list[Mixed]:
    return [emit_mixed(b, index) for index in indices]


def emit_composed(b: Builder, index: Index) -> Mixed:
    """As `emit_mixed`, with one op that takes in products and the maps that define its values."""
    match term := index.sole_term:
        case Value():
            return term
        case Nonlinear("min" | "max" as function, operands):
            compose = affine.composed_min if function == "min" else affine.composed_max
            return compose(b, *as_map(b, operands))
    if not index.terms:
        return wrap_integer(INDEX, index.constant)
    return affine.composed_apply(b, *as_map(b, [index]))


def composed_value(b: Builder, index: Index) -> Value:
    return arith.index_value(b, emit_composed(b, index))


def as_map(b: Builder, indices: Iterable[Index]) -> Bound:
    """A map whose symbols may be any values. Only an extremum, which no map holds, makes an op."""
    symbols: dict[Value, AffineSymbol] = {}

    def as_input(term: Term) -> AffineExpr | None:
        if isinstance(term, Nonlinear) and term.operator not in ("min", "max"):
            return None
        return symbols.setdefault(composed_value(b, Index.of(term)), AffineSymbol(len(symbols)))

    def factored(index: Index) -> AffineExpr:
        """With one product for each stride, as in `(i + 1) * n`."""
        for term in (term for term in index.terms if isinstance(term, Nonlinear)):
            if term.operator == "*" and (last := term.operands[-1].sole_term):
                cofactor, rest = index.split(last)
                return factored(cofactor) * factored(Index.of(last)) + factored(rest)
        return _as_expr(index, as_input)

    exprs = list(map(factored, indices))
    return Bound(AffineMap.of(0, len(symbols), exprs), list(symbols))


def compare(b: Builder, predicate: str, lhs: IndexLike, rhs: IndexLike) -> Value:
    return b.value(arith.CmpIOp(predicate, emit_value(b, lhs), emit_value(b, rhs)))


class _AffineEmitter(IndexEmitter[Value]):
    def __init__(self, builder: Builder) -> None:
        self._builder = builder

    def index_constant(self, number: int) -> Value:
        return arith.index_value(self._builder, number)

    def leaf(self, leaf: Leaf) -> Value:
        assert not isinstance(leaf, Variable)
        if isinstance(leaf, Size):
            return _emit_size(self._builder, *leaf)
        return (
            leaf if leaf.type is INDEX else _reusing(self._builder, arith.IndexCastOp(leaf, INDEX))
        )

    def binary(self, op: type[arith.IntegerBinaryOp], lhs: Value, rhs: Value) -> Value:
        return _reusing(self._builder, op(lhs, rhs))

    def _sum(self, index: Index) -> Value:
        return self._mapped(affine.ApplyOp, [index])

    def _nonlinear(self, term: Nonlinear) -> Value:
        if term.divisor:
            return self._sum(Index.of(term))
        if term.is_affine:
            return self._mapped(
                affine.MinOp if term.operator == "min" else affine.MaxOp, term.operands
            )
        return super()._nonlinear(term)

    def _mapped(
        self, cls: type[affine.ApplyOp | affine.MinOp | affine.MaxOp], results: Iterable[Index]
    ) -> Value:
        # Any value may be a dimension of these ops, but not any a symbol.
        dims: dict[Value, AffineDim] = {}

        def as_input(term: Term) -> AffineExpr | None:
            if isinstance(term, Nonlinear) and term.divisor:
                return None
            return dims.setdefault(self.index(Index.of(term)), AffineDim(len(dims)))

        exprs = [_as_expr(result, as_input) for result in results]
        return _reusing(self._builder, cls(AffineMap.of(len(dims), 0, exprs), dims))


def _as_expr(index: Index, as_input: Callable[[Term], AffineExpr | None]) -> AffineExpr:
    """`as_input` gives the dimension or symbol for each term that is not to be taken apart."""
    total: AffineExpr = AffineConstant(0)
    for term, factor in index.terms.items():
        if (expr := as_input(term)) is None:
            assert isinstance(term, Nonlinear) and term.operator not in ("min", "max")
            parts = (_as_expr(part, as_input) for part in term.operands)
            expr = reduce(partial(combine, term.operator), parts)
        total += expr * wrap_integer(INDEX, factor)
    return total + wrap_integer(INDEX, index.constant)


def _emit_size(b: Builder, array: Value, dim: int) -> Value:
    """It goes next to the array, and so outside the loops in which it does not change."""
    cls = tensor.DimOp if isinstance(array.type, TensorType) else memref.DimOp
    for user in array.users:
        if isinstance(user, cls) and constant_int(user.operands[1]) == dim and _precedes(user, b):
            return user.result
    op = array.defining_op
    home = b.at_start(array.block) if op is None else b.after_op(op)
    if home.block is b.block and home.anchor is b.anchor:
        home = b
    return home.value(cls(array, arith.index_value(home, dim)))


def _reusing(b: Builder, new: Operation) -> Value:
    for old in new.operands[0].users:
        is_same = type(old) is type(new) and old.operands == new.operands
        if is_same and old is not new and old.attributes == new.attributes and _precedes(old, b):
            new.erase()
            return old.result
    return b.value(new)


def _precedes(op: Operation, b: Builder) -> bool:
    """Whether the results of `op` may be used at the builder's insertion point."""
    if op.parent is b.block:
        return b.anchor is None or op.is_before(b.anchor)
    owner = b.block.parent_op
    around = op.parent.ancestor_of(owner) if op.parent and owner else None
    return around is not None and op.is_before(around)

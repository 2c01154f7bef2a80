"""Turns symbolic indices into ops."""

from __future__ import annotations

from collections.abc import Iterable

from pyopt.analysis.symbolic import Index, Nonlinear, Size, Term
from pyopt.dialects import affine, arith, memref, tensor
from pyopt.ir import (
    AffineConstant,
    AffineDim,
    AffineExpr,
    AffineMap,
    Builder,
    Mixed,
    Operation,
    TensorType,
    Value,
    constant_int,
)


def emit_mixed(b: Builder, index: Index) -> Mixed:
    """A number if `index` is one, else a value. An op that is already there is used again."""
    if index.static is not None:
        return index.static
    match term := index.sole_term:
        case Value():
            return term
        case Size(array, dim):
            return _emit_size(b, array, dim)
        case Nonlinear("min" | "max" as kind, operands):
            return _emit_map(b, affine.MinOp if kind == "min" else affine.MaxOp, operands)
        case Nonlinear(kind, (lhs, rhs)) if _affine_divisor(term) is None:
            cls = arith.MulIOp if kind == "*" else arith.FloorDivSIOp
            return _reusing(b, cls(emit_value(b, lhs), emit_value(b, rhs)))
    return _emit_map(b, affine.ApplyOp, [index])


def emit_value(b: Builder, index: Index) -> Value:
    return arith.index_value(b, emit_mixed(b, index))


def emit_all(b: Builder, indices: Iterable[Index]) -> list[Mixed]:
    return [emit_mixed(b, index) for index in indices]


def _affine_divisor(term: Term | None) -> int | None:
    if not isinstance(term, Nonlinear) or term.operator != "floordiv":
        return None
    divisor = term.operands[1].static
    return divisor if divisor and divisor > 0 else None


def _emit_map(
    b: Builder, cls: type[affine.ApplyOp | affine.MinOp | affine.MaxOp], results: Iterable[Index]
) -> Value:
    # Any value may be a dimension of these ops, but not any a symbol.
    dims: dict[Value, AffineDim] = {}

    def as_expr(index: Index) -> AffineExpr:
        total: AffineExpr = AffineConstant(0)
        for term, factor in index.terms.items():
            if isinstance(term, Nonlinear) and (divisor := _affine_divisor(term)):
                total += as_expr(term.operands[0]) // divisor * factor
            else:
                value = emit_value(b, Index.of(term))
                total += dims.setdefault(value, AffineDim(len(dims))) * factor
        return total + index.constant

    exprs = list(map(as_expr, results))
    return _reusing(b, cls(AffineMap.of(len(dims), 0, exprs), dims))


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

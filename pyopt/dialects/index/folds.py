"""Folds of the index dialect. An index has 64 bits, so they are those of arith."""

from __future__ import annotations

from collections.abc import Callable

from pyopt.dialects import index
from pyopt.dialects.arith.folds.comparisons import (
    compare_integers,
    fold_integer_comparison,
    mirrored,
)
from pyopt.dialects.arith.folds.constants import evaluate_op
from pyopt.dialects.arith.folds.integers import fold_as
from pyopt.ir import (
    FALSE,
    I1,
    INDEX,
    TRUE,
    Attribute,
    FoldResult,
    IntegerAttr,
    Operation,
    Type,
    constant_int,
    constant_value,
    folds,
    materializers,
)

# The values that each op can give when its right operand is n, in the order that it uses.
_RANGES: dict[type[Operation], tuple[str, Callable[[int], tuple[int, int]]]] = {
    index.MaxSOp: ("s", lambda n: (n, 2**63 - 1)),
    index.MinSOp: ("s", lambda n: (-(2**63), n)),
    index.MaxUOp: ("u", lambda n: (n, 2**64 - 1)),
    index.MinUOp: ("u", lambda n: (0, n)),
}


@materializers(index.BinaryOp, index.CastOp, index.CmpOp)
def materialize_index(value: Attribute, type_: Type) -> Operation | None:
    if isinstance(value, IntegerAttr) and type_ is INDEX:
        return index.ConstantOp(value.value)
    return index.BoolConstantOp(value is TRUE) if value in (TRUE, FALSE) else None


@folds(index.BinaryOp)
def fold_binary(op: index.BinaryOp) -> FoldResult:
    return fold_as(op.counterpart, op)


@folds(index.CastOp)
def fold_cast(op: index.CastOp) -> FoldResult:
    return evaluate_op(lambda a: a.signed if isinstance(op, index.CastSOp) else a.unsigned, op)


@folds(index.CmpOp)
def fold_comparison(op: index.CmpOp) -> FoldResult:
    return fold_integer_comparison(op.predicate, op)


@folds(index.CmpOp)
def compare_clamped_value(op: index.CmpOp) -> FoldResult:
    """max(x, 1) > 0 whatever x is."""
    predicate, (clamped, other) = op.predicate, op.operands
    if constant_int(other) is None:
        predicate, clamped, other = mirrored(predicate), other, clamped
    clamp, bound = clamped.defining_op, constant_value(other)
    if clamp is None or type(clamp) not in _RANGES or not isinstance(bound, IntegerAttr):
        return None
    if (limit := constant_int(clamp.operands[1])) is None:
        return None
    order, range_for = _RANGES[type(clamp)]
    ends = [IntegerAttr(INDEX, end) for end in range_for(limit)]
    if predicate in ("eq", "ne"):
        is_below, is_above = (
            compare_integers(f"{order}lt", bound, ends[0]),
            compare_integers(f"{order}gt", bound, ends[1]),
        )
        return IntegerAttr(I1, predicate == "ne") if is_below or is_above else None
    first, last = (compare_integers(predicate, end, bound) for end in ends)
    return IntegerAttr(I1, first) if first == last and predicate[0] == order else None

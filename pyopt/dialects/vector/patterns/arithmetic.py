"""Patterns on vector products and reductions."""

from __future__ import annotations

from pyopt.dialects import arith, vector
from pyopt.dialects.arith.folds.integers import both_orders
from pyopt.dialects.vector import Dim, dims_of
from pyopt.ir import Rewriter, VectorType, canonicalizes, constant_value, splat_scalar


@canonicalizes(vector.ReductionOp)
def reduce_single_element(op: vector.ReductionOp, rewriter: Rewriter) -> bool:
    dims = dims_of(op.vector.type)
    if dims not in ([], [Dim(1)]):
        return False
    element = rewriter.value(vector.ExtractOp(op.vector, [0] * len(dims)))
    if op.acc is None:
        rewriter.replace(op, element)
    else:
        flags = {"fastmath": op.fastmath} if issubclass(op.combiner, arith.HasFastMath) else {}
        rewriter.replace(op, op.combiner(op.acc, element, **flags))
    return True


@canonicalizes(vector.MultiDimReductionOp)
def reduce_unit_dims(op: vector.MultiDimReductionOp, rewriter: Rewriter) -> bool:
    dims, type_ = dims_of(op.source.type), op.result.type
    reduced = [size for dim, size in enumerate(dims) if dim in op.reduction_dims]
    if any(size != Dim(1) for size in reduced) or vector.combiner_of(op.kind, type_) is None:
        return False
    if isinstance(type_, VectorType):
        term = rewriter.value(vector.ShapeCastOp(op.source, type_))
    else:
        term = rewriter.value(vector.ExtractOp(op.source, [0] * len(dims)))
    rewriter.replace(op, op.combiner(op.acc, term))
    return True


@canonicalizes(vector.ContractionOp)
def accumulate_in_place(op: vector.ContractionOp, rewriter: Rewriter) -> bool:
    """contract(a, b, 0) + c is contract(a, b, c), where sums may be regrouped."""
    zero = splat_scalar(constant_value(op.acc))
    if op.kind != "add" or zero is None or zero.value or not op.result.has_one_use:
        return False
    (total,) = op.result.users
    may_regroup = isinstance(total, arith.AddFOp) and "reassoc" in total.fastmath.flags
    if not may_regroup and not isinstance(total, arith.AddIOp):
        return False
    addend = next(other for own, other in both_orders(total) if own is op.result)
    rewriter.replace(total, op.recreate([op.lhs, op.rhs, addend]))
    return True

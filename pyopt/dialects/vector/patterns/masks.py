"""Patterns that keep a mask in the form of its bounds."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import arith, vector
from pyopt.dialects.arith.folds.comparisons import compare_integers
from pyopt.dialects.vector import Dim, dims_of, shape_of
from pyopt.dialects.vector.folds.constants import mask_bounds
from pyopt.dialects.vector.origins import is_fixed
from pyopt.ir import (
    INDEX,
    IntegerAttr,
    Mixed,
    Operation,
    Rewriter,
    Value,
    canonicalizes,
    constant_int,
    constant_value,
    number_attr,
    splat_scalar,
)


def _replace_with_mask(op: Operation, bounds: Sequence[Mixed], rewriter: Rewriter) -> bool:
    values = [arith.index_value(rewriter, bound) for bound in bounds]
    rewriter.replace(op, vector.CreateMaskOp(op.result.type, values))
    return True


def _movable_bounds(mask: Value) -> list[Mixed] | None:
    """`create_mask` cannot say what `constant_mask` does of a scalable dimension."""
    is_scalable_constant = mask.defined_by(vector.ConstantMaskOp) and not is_fixed(mask)
    return None if is_scalable_constant or not shape_of(mask) else mask_bounds(mask)


@canonicalizes(vector.CreateMaskOp)
def use_constant_bounds(op: vector.CreateMaskOp, rewriter: Rewriter) -> bool:
    dims, known = dims_of(op.result.type) or [Dim(1)], list(map(constant_int, op.bounds))
    if any(bound is not None and bound <= 0 for bound in known):
        sizes = [0] * len(dims)
    elif None in known or not is_fixed(op.result):
        return False
    else:
        sizes = [min(bound, dim.size) for bound, dim in zip(known, dims, strict=True) if bound]
    rewriter.replace(op, vector.ConstantMaskOp(op.result.type, sizes))
    return True


@canonicalizes(vector.ExtractOp)
def extract_from_mask(op: vector.ExtractOp, rewriter: Rewriter) -> bool:
    if (bounds := _movable_bounds(op.source)) is None:
        return False
    is_inside: list[bool | None] = []
    for index, bound, dim in zip(op.position, bounds, dims_of(op.source.type), strict=False):
        if isinstance(index, int) and isinstance(bound, int):
            is_inside.append(index < bound)
        elif isinstance(bound, int) and not dim.is_scalable and not 0 < bound < dim.size:
            is_inside.append(bound > 0)
        else:
            is_inside.append(None)
    rest = bounds[len(is_inside) :]
    if False in is_inside or (all(is_inside) and not rest):
        rewriter.replace(op, arith.constant(rewriter, op.result.type, all(is_inside)))
        return True
    return all(is_inside) and _replace_with_mask(op, rest, rewriter)


@canonicalizes(vector.ExtractStridedSliceOp)
def slice_mask(op: vector.ExtractStridedSliceOp, rewriter: Rewriter) -> bool:
    if (bounds := _movable_bounds(op.source)) is None:
        return False
    for dim, offset in enumerate(op.offsets):
        if isinstance(bound := bounds[dim], int):
            bounds[dim] = max(bound - offset, 0)
        elif offset:
            bounds[dim] = rewriter.value(arith.SubIOp(bound, arith.index_value(rewriter, offset)))
    return _replace_with_mask(op, bounds, rewriter)


@canonicalizes(vector.TransposeOp)
def transpose_mask(op: vector.TransposeOp, rewriter: Rewriter) -> bool:
    if (bounds := _movable_bounds(op.vector)) is None:
        return False
    return _replace_with_mask(op, [bounds[dim] for dim in op.permutation], rewriter)


@canonicalizes(vector.ShapeCastOp)
def drop_trailing_unit_dims_of_mask(op: vector.ShapeCastOp, rewriter: Rewriter) -> bool:
    bounds, kept = mask_bounds(op.source), dims_of(op.result.type)
    dropped = len(shape_of(op.source)) - len(kept)
    if bounds is None or not kept or dims_of(op.source.type) != kept + [Dim(1)] * dropped:
        return False
    if bounds[len(kept) :] != [1] * dropped:
        return False
    if (constant := op.source.defined_by(vector.ConstantMaskOp)) is None:
        return _replace_with_mask(op, bounds[: len(kept)], rewriter)
    rewriter.replace(
        op, vector.ConstantMaskOp(op.result.type, constant.mask_dim_sizes[: len(kept)])
    )
    return True


@canonicalizes(vector.StepOp)
def decide_comparisons(op: vector.StepOp, rewriter: Rewriter) -> bool:
    """Folds the comparisons with a constant that come out the same for every step."""
    changed, last = False, shape_of(op.result)[0] - 1
    for test in list(op.result.users) if is_fixed(op.result) else ():
        if not isinstance(test, arith.CmpIOp):
            continue
        if not isinstance(bound := splat_scalar(constant_value(test.rhs)), IntegerAttr):
            continue
        telling = (0, last, min(max(bound.signed, 0), last))
        outcomes = {compare_integers(test.predicate, IntegerAttr(INDEX, n), bound) for n in telling}
        if len(outcomes) == 1:
            rewriter.replace(test, arith.ConstantOp(number_attr(test.result.type, *outcomes)))
            changed = True
    return changed

"""Patterns for `collapse_shape` and `expand_shape`."""

from __future__ import annotations

from pyopt.dialects import memref
from pyopt.dialects.memref.folds import better_typed_source
from pyopt.dialects.memref.layouts import collapsed_type, has_identity_layout
from pyopt.dialects.memref.patterns.views import replace_with_better_typed, replace_with_cast
from pyopt.dialects.reshapes import (
    ReassociativeOp,
    collapsed_shape,
    compose_groups,
    infer_groups,
)
from pyopt.dialects.slices import static_part
from pyopt.ir import MemRefType, Rewriter, as_static, canonicalizes


def _is_plain(*ops: ReassociativeOp) -> bool:
    return all(has_identity_layout(op.src.type_as(MemRefType)) for op in ops)


@canonicalizes(memref.CollapseShapeOp)
def merge_collapses(op: memref.CollapseShapeOp, b: Rewriter) -> bool:
    inner = op.src.defined_by(memref.CollapseShapeOp)
    if inner is None or not _is_plain(inner):
        return False
    groups = compose_groups(op.reassociation, inner.reassociation)
    return replace_with_better_typed(op, memref.CollapseShapeOp(inner.src, groups), b)


@canonicalizes(memref.ExpandShapeOp)
def merge_expansions(op: memref.ExpandShapeOp, b: Rewriter) -> bool:
    inner = op.src.defined_by(memref.ExpandShapeOp)
    if inner is None or not _is_plain(inner):
        return False
    groups = compose_groups(inner.reassociation, op.reassociation)
    with b.modifying(op):
        op.src, op.reassociation = inner.src, tuple(map(tuple, groups))
    return True


@canonicalizes(memref.CollapseShapeOp)
def collapse_of_expansion(op: memref.CollapseShapeOp, b: Rewriter) -> bool:
    inner = op.src.defined_by(memref.ExpandShapeOp)
    if inner is None:
        return False
    if inner.reassociation == op.reassociation:
        return replace_with_cast(op, inner.src, b)
    # Where each of its groups is made of whole groups of the expansion, that was a detour.
    groups = [
        [dim for dim, part in enumerate(inner.reassociation) if set(part) <= set(group)]
        for group in op.reassociation
    ]
    if not _is_plain(inner) or not groups or not all(groups):
        return False
    if sum(map(len, groups)) != len(inner.reassociation):
        return False
    return replace_with_better_typed(op, memref.CollapseShapeOp(inner.src, groups), b)


@canonicalizes(memref.CollapseShapeOp, memref.ExpandShapeOp)
def reshape_static_in_one_step(op: ReassociativeOp, b: Rewriter) -> bool:
    inner = op.src.defined_by(ReassociativeOp)
    if inner is None or not _is_plain(inner):
        return False
    before, after = inner.src.type_as(MemRefType), op.result.type_as(MemRefType)
    if (groups := infer_groups(before.shape, after.shape)) is not None:
        return replace_with_better_typed(op, memref.CollapseShapeOp(inner.src, groups), b)
    if (groups := infer_groups(after.shape, before.shape)) is not None:
        new = memref.ExpandShapeOp(inner.src, groups, after.static_shape)
        return replace_with_better_typed(op, new, b)
    return False


@canonicalizes(memref.CollapseShapeOp)
def collapse_before_cast(op: memref.CollapseShapeOp, b: Rewriter) -> bool:
    source = better_typed_source(op.src)
    if source is None or collapsed_type(source.type_as(MemRefType), op.reassociation) is None:
        return False
    return replace_with_better_typed(op, memref.CollapseShapeOp(source, op.reassociation), b)


@canonicalizes(memref.ExpandShapeOp)
def expand_before_cast(op: memref.ExpandShapeOp, b: Rewriter) -> bool:
    source = better_typed_source(op.src)
    sizes = [as_static(size) for size in op.mixed_output_shape]
    if source is None or any(isinstance(size, int) and size < 0 for size in sizes):
        return False
    if collapsed_shape(static_part(sizes), op.reassociation) != source.type_as(MemRefType).shape:
        return False
    return replace_with_better_typed(op, memref.ExpandShapeOp(source, op.reassociation, sizes), b)

"""Patterns for `collapse_shape` and `expand_shape`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

from pyopt.dialects import tensor
from pyopt.dialects.affine.builders import composed_product
from pyopt.dialects.arrays import cast_to
from pyopt.dialects.reshapes import (
    Reassociation,
    ReassociativeOp,
    collapsed_shape,
    compose_groups,
    infer_groups,
)
from pyopt.dialects.slices import static_part, with_constants
from pyopt.dialects.tensor.folds import before_cast
from pyopt.dialects.tensor.patterns.common import replace_with_cast
from pyopt.ir import (
    Mixed,
    Rewriter,
    Shape,
    TensorType,
    Value,
    canonicalizes,
    shapes_are_compatible,
)

# Stands for a dynamic size: no static one is a multiple of it.
_LARGE_PRIME = 2**89 - 1
# Dimensions of a source, and the dimensions of a result that hold the same elements.
_Run = tuple[Sequence[int], Sequence[int]]


def _shape(value: Value) -> Shape:
    return value.type_as(TensorType).shape


def _expand(
    op: ReassociativeOp,
    rewriter: Rewriter,
    src: Value,
    groups: Reassociation,
    sizes: Sequence[Mixed],
) -> bool:
    needed = collapsed_shape(static_part(sizes), groups)
    fits = shapes_are_compatible(static_part(sizes), _shape(op.result))
    if not fits or not shapes_are_compatible(needed, _shape(src)):
        return False
    src = cast_to(rewriter, src, src.type_as(TensorType).replace(shape=needed))
    return replace_with_cast(op, tensor.ExpandShapeOp(src, groups, sizes), rewriter)


@canonicalizes(tensor.CollapseShapeOp, tensor.ExpandShapeOp)
def reshape_elements(op: ReassociativeOp, rewriter: Rewriter) -> bool:
    """Makes the tensor in its new shape at once."""
    source = op.src.defining_op
    if not isinstance(source, tensor.SplatOp | tensor.FromElementsOp) or None in _shape(op.result):
        return False
    rewriter.replace(op, source.recreate(source.operands, op.result_types))
    return True


@canonicalizes(tensor.CollapseShapeOp)
def collapse_before_cast(op: tensor.CollapseShapeOp, rewriter: Rewriter) -> bool:
    if (src := before_cast(op.src)) is op.src:
        return False
    return replace_with_cast(op, tensor.CollapseShapeOp(src, op.reassociation), rewriter)


@canonicalizes(tensor.ExpandShapeOp)
def expand_before_cast(op: tensor.ExpandShapeOp, rewriter: Rewriter) -> bool:
    src, sizes = before_cast(op.src), with_constants(op.mixed_output_shape)
    if src is op.src or static_part(sizes) == _shape(op.result):
        return False
    return _expand(op, rewriter, src, op.reassociation, sizes)


@canonicalizes(tensor.CollapseShapeOp, tensor.ExpandShapeOp)
def reshape_in_one_step(op: ReassociativeOp, rewriter: Rewriter) -> bool:
    inner = op.src.defined_by(ReassociativeOp)
    if inner is None or inner is op:
        return False
    before, after = _shape(inner.src), _shape(op.result)
    runs = list(_runs(inner, op))
    if len(before) >= len(after) and (groups := _regroup(before, after, runs)) is not None:
        return replace_with_cast(op, tensor.CollapseShapeOp(inner.src, groups), rewriter)
    groups = _regroup(after, before, [(new, old) for old, new in runs])
    if groups is None:
        return False
    if isinstance(op, tensor.ExpandShapeOp):
        return _expand(op, rewriter, inner.src, groups, op.mixed_output_shape)
    assert isinstance(inner, tensor.ExpandShapeOp)
    factors = ([inner.mixed_output_shape[dim] for dim in group] for group in op.reassociation)
    return _expand(
        op, rewriter, inner.src, groups, [composed_product(rewriter, f) for f in factors]
    )


def _runs(first: ReassociativeOp, second: ReassociativeOp) -> Iterator[_Run]:
    """The finest runs that the two reshapes keep apart."""
    a, b = first.reassociation, second.reassociation
    if not a or not b:
        yield range(len(_shape(first.src))), range(len(_shape(second.result)))
    elif isinstance(first, tensor.CollapseShapeOp):
        if isinstance(second, tensor.CollapseShapeOp):
            yield from ((group, [dim]) for dim, group in enumerate(compose_groups(b, a)))
        else:
            yield from zip(a, b, strict=True)
    elif isinstance(second, tensor.ExpandShapeOp):
        yield from (([dim], group) for dim, group in enumerate(compose_groups(a, b)))
    else:
        ends = {group[-1]: dim + 1 for dim, group in enumerate(b)}
        old = new = 0
        for dim, group in enumerate(a):
            if group[-1] in ends:
                yield range(old, dim + 1), range(new, ends[group[-1]])
                old, new = dim + 1, ends[group[-1]]


def _regroup(fine: Shape, coarse: Shape, runs: Sequence[_Run]) -> Reassociation | None:
    """The groups that collapse `fine` to `coarse`, if they are sure to do so."""
    groups: list[Sequence[int]] = []
    for fine_dims, coarse_dims in runs:
        if len(coarse_dims) == 1 and fine_dims:
            groups.append(list(fine_dims))
            continue
        found = _infer([fine[dim] for dim in fine_dims], [coarse[dim] for dim in coarse_dims])
        if found is None:
            return None if None in fine + coarse else infer_groups(fine, coarse)
        groups += ([fine_dims[dim] for dim in group] for group in found)
    return groups


def _infer(fine: list[int | None], coarse: list[int | None]) -> Reassociation | None:
    """A lone dynamic size on each side follows from the number of elements."""
    if fine.count(None) == coarse.count(None) == 1 and 0 not in fine + coarse:
        ratio, remainder = divmod(math.prod(filter(None, fine)), math.prod(filter(None, coarse)))
        if remainder:
            return None
        fine[fine.index(None)], coarse[coarse.index(None)] = _LARGE_PRIME, _LARGE_PRIME * ratio
    return infer_groups(tuple(fine), tuple(coarse))

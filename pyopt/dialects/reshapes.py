"""What the memref and tensor ops that split and merge dimensions share."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

from pyopt.ir import (
    I64_ATTR,
    INDEX,
    STATIC_INDICES,
    Attr,
    Mixed,
    Operand,
    Operands,
    Pure,
    Result,
    Shape,
    ShapedType,
    TensorType,
    array_of,
    join_mixed,
    split_mixed,
)

# For each collapsed dimension, the run of expanded dimensions that it stands for.
Reassociation = Sequence[Sequence[int]]


class ReassociativeOp(Pure):
    """Splits or merges adjacent dimensions. A subclass narrows `src` and `result`."""

    src = Operand()
    reassociation = Attr(array_of(array_of(I64_ATTR)))
    result = Result()

    def check_groups(self, collapsed: ShapedType, expanded: ShapedType) -> None:
        groups = self.reassociation
        if collapsed.rank > expanded.rank:
            raise self.error(
                f"expected the expanded type '{expanded}' to have at least the rank of "
                f"the collapsed type '{collapsed}'"
            )
        if len(groups) != collapsed.rank:
            raise self.error(
                f"invalid number of reassociation groups: found {len(groups)}, "
                f"expected {collapsed.rank}"
            )
        units = (1, None) if isinstance(expanded, TensorType) else (1,)
        if not groups and any(size not in units for size in expanded.shape):
            raise self.error("rank 0 can only be expanded to or collapsed from sizes of 1")
        listed = [dim for group in groups for dim in group]
        if groups and (listed != list(range(expanded.rank)) or not all(groups)):
            raise self.error(
                "reassociation indices must be contiguous "
                f"and cover the expanded rank ({expanded.rank})"
            )
        expected = collapsed_shape(expanded.shape, groups)
        for dim, (size, product) in enumerate(zip(collapsed.shape, expected, strict=True)):
            if (size is None) != (product is None):
                raise self.error(
                    f"collapsed dim ({dim}) must be dynamic if and only if "
                    "reassociation group is dynamic"
                )
            if size != product:
                raise self.error(
                    f"collapsed dim size ({size}) must equal reassociation group size ({product})"
                )
        if collapsed.element is not expanded.element:
            raise self.error("expected the source and the result to have the same element type")


class CollapsingOp(ReassociativeOp):
    def verify(self) -> None:
        self.check_groups(self.result.type_as(ShapedType), self.src.type_as(ShapedType))


class ExpandingOp(ReassociativeOp):
    output_shape = Operands(INDEX)
    static_output_shape = Attr(STATIC_INDICES)

    @property
    def mixed_output_shape(self) -> list[Mixed]:
        return join_mixed(self.static_output_shape, self.output_shape)

    def verify(self) -> None:
        expanded, stated = self.result.type_as(ShapedType), self.static_output_shape
        self.check_groups(self.src.type_as(ShapedType), expanded)
        if len(stated) != expanded.rank:
            raise self.error(
                "expected number of static shape bounds to be equal to the output rank "
                f"({expanded.rank}) but found {len(stated)} inputs instead"
            )
        if stated.count(None) != len(self.output_shape):
            raise self.error(
                f"static_output_shape has {stated.count(None)} dynamic dims "
                f"while output_shape has {len(self.output_shape)} values"
            )
        for dim, (size, given) in enumerate(zip(expanded.shape, stated, strict=True)):
            if size not in (None, given):
                raise self.error(f"invalid output shape provided at pos {dim}")


def output_shape_fields(sizes: Iterable[Mixed]) -> dict[str, Any]:
    """For the constructor of an `ExpandingOp`."""
    static, dynamic = split_mixed(sizes)
    return {"static_output_shape": static, "output_shape": dynamic}


def collapsed_shape(expanded: Shape, groups: Reassociation) -> Shape:
    def product(sizes: list[int | None]) -> int | None:
        return None if None in sizes else math.prod(size or 0 for size in sizes)

    return tuple(product([expanded[dim] for dim in group]) for group in groups)


def compose_groups(coarse: Reassociation, fine: Reassociation) -> list[list[int]]:
    """One reassociation for two in a row; `coarse` groups the groups of `fine`."""
    return [[dim for member in group for dim in fine[member]] for group in coarse]


def infer_groups(expanded: Shape, collapsed: Shape) -> list[list[int]] | None:
    """A reassociation that takes one static shape to the other, if there is one."""
    if None in expanded or None in collapsed or 0 in expanded:
        return None
    groups: list[list[int]] = []
    dim = 0
    for size in collapsed:
        group: list[int] = []
        product = 1
        while dim < len(expanded) and (not group or product != size):
            product *= expanded[dim] or 0
            group.append(dim)
            dim += 1
        if not group or product != size:
            return None
        groups.append(group)
    if any(size != 1 for size in expanded[dim:]):
        return None
    if groups:
        groups[-1] += range(dim, len(expanded))
    return groups

"""The tensor ops that take out or put in a slice, and those that regroup dimensions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pyopt.dialects.reshapes import (
    CollapsingOp,
    ExpandingOp,
    Reassociation,
    collapsed_shape,
    output_shape_fields,
)
from pyopt.dialects.slices import Slice, SliceOp, dropped_dims, static_part
from pyopt.ir import (
    TENSOR,
    DestinationStyle,
    HasParent,
    Mixed,
    NoEffect,
    Operand,
    Operation,
    Pure,
    Result,
    ShapedType,
    TensorType,
    Type,
    Value,
)


class _Source(Operation):
    source = Operand(TENSOR)


class _SourceAndDest(_Source):
    dest = Operand(TENSOR)


class TensorSliceOp(SliceOp):
    """Relates a tile to a slice of a whole tensor. The tile may lack unit dimensions."""

    @property
    def tile(self) -> Value:
        raise NotImplementedError

    @property
    def dropped_dims(self) -> tuple[int, ...]:
        return dropped_dims(self.static_sizes, self.tile.type_as(ShapedType).shape) or ()

    def verify(self) -> None:
        self.check_rank_reduction(self.tile.type_as(TensorType))
        self.check_in_bounds()


class ExtractSliceOp(TensorSliceOp, _Source, Pure, name="tensor.extract_slice"):
    """A slice of a tensor."""

    result = Result(TENSOR)

    def __init__(self, source: Value, slice_: Slice, type_: Type | None = None) -> None:
        type_ = type_ or source.type_as(TensorType).replace(shape=static_part(slice_.sizes))
        super().__init__(source=source, result=type_, **slice_.fields)

    @property
    def tile(self) -> Value:
        return self.result


class SliceInsertion(TensorSliceOp, _SourceAndDest):
    """Puts `source` in the place of a slice of `dest`."""

    @property
    def tile(self) -> Value:
        return self.source

    @property
    def sliced_type(self) -> ShapedType:
        return self.dest.type_as(TensorType)


class InsertSliceOp(SliceInsertion, DestinationStyle, NoEffect, name="tensor.insert_slice"):
    """A tensor with a slice replaced."""

    result = Result(TENSOR)

    def __init__(self, source: Value, dest: Value, slice_: Slice) -> None:
        super().__init__(source=source, dest=dest, result=dest.type, **slice_.fields)

    @property
    def destination_indices(self) -> Sequence[int]:
        return (1,)

    def verify(self) -> None:
        if self.result.type is not self.dest.type:
            raise self.error("failed to verify that expected result type to match dest type")


class ParallelInsertSliceOp(SliceInsertion, HasParent, name="tensor.parallel_insert_slice"):
    """Replaces a slice of a shared output of `scf.forall`."""

    parents = ("scf.forall.in_parallel",)

    def __init__(self, source: Value, dest: Value, slice_: Slice) -> None:
        super().__init__(source=source, dest=dest, **slice_.fields)


class CollapseShapeOp(CollapsingOp, name="tensor.collapse_shape"):
    """The same elements, with runs of dimensions merged."""

    src = Operand(TENSOR)
    result = Result(TENSOR)

    def __init__(self, src: Value, groups: Reassociation) -> None:
        source = src.type_as(TensorType)
        type_ = source.replace(shape=collapsed_shape(source.shape, groups))
        super().__init__(src=src, reassociation=groups, result=type_)


class ExpandShapeOp(ExpandingOp, name="tensor.expand_shape"):
    """The same elements, with dimensions split."""

    src = Operand(TENSOR)
    result = Result(TENSOR)

    def __init__(
        self, src: Value, groups: Reassociation, sizes: Iterable[Mixed], type_: Type | None = None
    ) -> None:
        sizes = list(sizes)
        type_ = type_ or src.type_as(TensorType).replace(shape=static_part(sizes))
        super().__init__(src=src, reassociation=groups, result=type_, **output_shape_fields(sizes))

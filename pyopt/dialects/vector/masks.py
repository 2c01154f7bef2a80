"""Vectors that are computed from positions alone."""

from __future__ import annotations

from collections.abc import Iterable

from pyopt.dialects.vector.base import (
    BOOL_VECTOR,
    INDEX_ROW,
    Dim,
    dims_of,
    shape_of,
)
from pyopt.ir import I64_ARRAY, INDEX, Attr, Operands, Pure, Result, Type, Value


class StepOp(Pure, name="vector.step"):
    """The indices 0, 1, 2 and so on."""

    result = Result(INDEX_ROW)

    def __init__(self, type_: Type) -> None:
        super().__init__(result=type_)


class CreateMaskOp(Pure, name="vector.create_mask"):
    """True where every index is below the bound of its dimension."""

    bounds = Operands(INDEX)
    result = Result(BOOL_VECTOR)

    def __init__(self, type_: Type, bounds: Iterable[Value]) -> None:
        super().__init__(bounds=bounds, result=type_)

    def verify(self) -> None:
        if len(self.bounds) != max(len(shape_of(self.result)), 1):
            raise self.error("must specify an operand for each result vector dimension")


class ConstantMaskOp(Pure, name="vector.constant_mask"):
    """True where every index is below the constant bound of its dimension."""

    mask_dim_sizes = Attr(I64_ARRAY)
    result = Result(BOOL_VECTOR)

    def __init__(self, type_: Type, sizes: Iterable[int]) -> None:
        super().__init__(mask_dim_sizes=sizes, result=type_)

    def verify(self) -> None:
        sizes, dims = self.mask_dim_sizes, dims_of(self.result.type) or [Dim(1)]
        if len(sizes) != len(dims):
            raise self.error("must specify array attr of size equal vector result rank")
        for size, dim in zip(sizes, dims, strict=True):
            if not 0 <= size <= dim.size:
                raise self.error("array attr of size out of bounds of vector result dimension size")
            if dim.is_scalable and size not in (0, dim.size):
                raise self.error("only supports 'none set' or 'all set' scalable dimensions")
        if any(sizes) and not all(sizes):
            raise self.error("expected all mask dim sizes to be zeros, as one of them is")

"""Ops that give the same elements another shape."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects.vector.base import (
    NONZERO_RANK,
    Dim,
    check_result_type,
    check_same_element,
    dims_of,
    shape_of,
    type_of,
    vector_of,
)
from pyopt.ir import (
    I64_ARRAY,
    VECTOR,
    Attr,
    Operand,
    Pure,
    Result,
    Type,
    Value,
    VectorType,
    bit_width,
    element_type,
)


class Conversion(Pure):
    source = Operand(VECTOR)
    result = Result(VECTOR)

    def __init__(self, source: Value, type_: Type) -> None:
        super().__init__(source=source, result=type_)


def is_broadcastable(source: Type, target: Type) -> bool:
    """Whether the dimensions of `source` match the trailing ones of `target`, or are 1."""
    own, wanted = dims_of(source), dims_of(target)
    pairs = zip(reversed(own), reversed(wanted), strict=False)
    return len(own) <= len(wanted) and all(dim in (Dim(1), full) for dim, full in pairs)


class BroadcastOp(Conversion, name="vector.broadcast"):
    """Repeats a scalar or a vector along new leading dimensions and those of size 1."""

    source = Operand()

    def verify(self) -> None:
        check_same_element(self, self.source, self.result)
        if len(shape_of(self.source)) > len(shape_of(self.result)):
            raise self.error("source rank higher than destination rank")
        if not is_broadcastable(self.source.type, self.result.type):
            raise self.error(f"dimension mismatch ('{self.source.type}' vs. '{self.result.type}')")


class ShapeCastOp(Conversion, name="vector.shape_cast"):
    """The same elements, in row-major order, in another shape."""

    def verify(self) -> None:
        source, target = type_of(self.source), type_of(self.result)
        check_same_element(self, self.source, self.result)
        if source.num_elements != target.num_elements:
            raise self.error(
                f"has different number of elements at source ({source.num_elements}) "
                f"and result ({target.num_elements})"
            )
        if len(source.scalable_dims) != len(target.scalable_dims):
            raise self.error("has different number of scalable dims at source and result")


class BitCastOp(Conversion, name="vector.bitcast"):
    """The bits of each row, cut into elements of another type."""

    def verify(self) -> None:
        source, target = type_of(self.source), type_of(self.result)
        if source.rank != target.rank:
            raise self.error("failed to verify that all of {source, result} have same rank")
        if source.shape[:-1] != target.shape[:-1]:
            raise self.error("dimension size mismatch")
        if len({t.num_elements * bit_width(t.element) for t in (source, target)}) > 1:
            raise self.error("source/result bitwidth of the minor 1-D vectors must be equal")


class TransposeOp(Pure, name="vector.transpose"):
    """Reorders dimensions: dimension i of the result is dimension `permutation[i]`."""

    vector = Operand(VECTOR)
    permutation = Attr(I64_ARRAY)
    result = Result(VECTOR)

    def __init__(self, vector: Value, permutation: Sequence[int]) -> None:
        dims = dims_of(vector.type)
        result = vector_of([dims[dim] for dim in permutation], element_type(vector.type))
        super().__init__(vector=vector, permutation=permutation, result=result)

    def verify(self) -> None:
        shape = shape_of(self.vector)
        check_same_element(self, self.vector, self.result)
        if sorted(self.permutation) != list(range(len(shape))):
            raise self.error(f"expects a permutation of the {len(shape)} dimensions")
        if shape_of(self.result) != tuple(shape[dim] for dim in self.permutation):
            raise self.error("dimension size mismatch")


def _with_doubled_rows(type_: Type) -> VectorType:
    *outer, last = dims_of(type_) or [Dim(1)]
    return vector_of([*outer, last._replace(size=2 * last.size)], element_type(type_))


class InterleaveOp(Pure, name="vector.interleave"):
    """Rows twice as long, whose lanes come from two vectors in turn."""

    lhs = Operand(VECTOR)
    rhs = Operand(VECTOR)
    result = Result(VECTOR)

    def verify(self) -> None:
        if self.lhs.type is not self.rhs.type:
            raise self.error("failed to verify that all of {lhs, rhs} have same type")
        check_result_type(self, _with_doubled_rows(self.lhs.type))


class DeinterleaveOp(Pure, name="vector.deinterleave"):
    """The even lanes of each row, and the odd ones."""

    source = Operand(VECTOR)
    res1 = Result(NONZERO_RANK)
    res2 = Result(NONZERO_RANK)

    def verify(self) -> None:
        if self.res1.type is not self.res2.type:
            raise self.error("failed to verify that all of {res1, res2} have same type")
        if self.source.type is not _with_doubled_rows(self.res1.type):
            raise self.error("expected the rows of each result to be half those of the source")

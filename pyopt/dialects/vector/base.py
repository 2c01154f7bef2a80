"""Type constraints and shape arithmetic that the vector ops share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from pyopt.ir import FLOAT, I1, INDEX, Operation, Type, TypeConstraint, Value, VectorType

# As a position, it makes the element there poison.
POISON_INDEX = -1


def _vector_where(description: str, accepts: Callable[[VectorType], object]) -> TypeConstraint:
    return TypeConstraint(description, lambda t: isinstance(t, VectorType) and bool(accepts(t)))


NONZERO_RANK = _vector_where("vector of non-zero rank", lambda t: t.rank)
FIXED_LENGTH = _vector_where("fixed-length vector", lambda t: not t.scalable_dims)
FLOAT_VECTOR = _vector_where("vector of floating-point", lambda t: FLOAT.accepts(t.element))
BOOL_VECTOR = _vector_where("vector of i1", lambda t: t.element is I1)
MASK = _vector_where("vector of i1 of non-zero rank", lambda t: t.rank and t.element is I1)
INDEX_ROW = _vector_where("1-D vector of index", lambda t: t.rank == 1 and t.element is INDEX)
OFFSET_VECTOR = _vector_where(
    "vector of integer or index of non-zero rank", lambda t: t.rank and not FLOAT.accepts(t.element)
)


class Dim(NamedTuple):
    size: int
    is_scalable: bool = False


def dims_of(type_: Type) -> list[Dim]:
    """None for a scalar."""
    if not isinstance(type_, VectorType):
        return []
    return [Dim(size, dim in type_.scalable_dims) for dim, size in enumerate(type_.shape)]


def vector_of(dims: Sequence[Dim], element: Type) -> VectorType:
    scalable = tuple(position for position, dim in enumerate(dims) if dim.is_scalable)
    return VectorType(tuple(dim.size for dim in dims), element, scalable)


def vector_or_scalar(dims: Sequence[Dim], element: Type) -> Type:
    return vector_of(dims, element) if dims else element


def type_of(value: Value) -> VectorType:
    return value.type_as(VectorType)


def shape_of(value: Value) -> tuple[int, ...]:
    """Empty for a scalar."""
    return value.type.shape if isinstance(value.type, VectorType) else ()


def check_same_element(op: Operation, *values: Value) -> None:
    """Each of `values` must be a scalar or a vector, and all of one element type."""
    types = (value.type for value in values)
    if len({t.element if isinstance(t, VectorType) else t for t in types}) > 1:
        raise op.error("failed to verify that operand and result have same element type")


def check_result_type(op: Operation, expected: Type) -> None:
    if op.result.type is not expected:
        raise op.error(f"expected result type to be '{expected}', not '{op.result.type}'")

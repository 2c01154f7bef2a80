"""What patterns and passes do alike to a tensor and to a memref."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import arith
from pyopt.ir import (
    ANY_TENSOR,
    INDEX,
    Builder,
    Mixed,
    Operation,
    ShapedType,
    Type,
    Value,
    as_static,
    find_op_class,
)


def _op_for(array: Value, mnemonic: str) -> type[Operation]:
    """By name, so that only the dialect in use is loaded."""
    dialect = "tensor" if isinstance(array.type, ANY_TENSOR) else "memref"
    cls = find_op_class(f"{dialect}.{mnemonic}")
    assert cls is not None
    return cls


def size_of(b: Builder, array: Value, dim: int) -> Mixed:
    """The size of a dimension: a number if that is known."""
    if (size := array.type_as(ShapedType).shape[dim]) is not None:
        return size
    query = _op_for(array, "dim").create([array, arith.index_value(b, dim)], [INDEX])
    return as_static(b.folded(query))


def sizes_of(b: Builder, array: Value) -> list[Mixed]:
    return [size_of(b, array, dim) for dim in range(array.type_as(ShapedType).rank)]


def sizes_for(b: Builder, type_: ShapedType, sizes: Sequence[Mixed]) -> list[Mixed]:
    """`sizes`, as numbers where `type_` has them and as values elsewhere."""
    pairs = zip(type_.shape, sizes, strict=True)
    return [arith.index_value(b, size) if known is None else known for known, size in pairs]


def cast_to(b: Builder, array: Value, type_: Type) -> Value:
    if array.type is type_:
        return array
    return b.value(_op_for(array, "cast").create([array], [type_]))

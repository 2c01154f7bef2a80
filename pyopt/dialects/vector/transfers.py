"""Reads and writes that may permute, broadcast, mask and run out of bounds."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import prod
from typing import Any

from pyopt.dialects.vector.base import (
    MASK,
    Dim,
    dims_of,
    type_of,
    vector_of,
)
from pyopt.dialects.vector.memory import MEMREF_OR_TENSOR, MemoryOp, Reading, WritingDestination
from pyopt.ir import (
    BOOL_ATTR,
    I1,
    INDEX,
    READ,
    VECTOR,
    WRITE,
    AffineConstant,
    AffineDim,
    AffineMap,
    Attr,
    FloatType,
    IndexType,
    IntegerType,
    Operand,
    Operands,
    OptionalOperand,
    Result,
    ShapedType,
    TensorType,
    Type,
    Value,
    VectorType,
    array_of,
    bit_width,
    instance_of,
)


def minor_identity(rank: int, count: int) -> AffineMap:
    """The last `count` of `rank` dimensions."""
    return AffineMap.projection(rank, range(max(rank - count, 0), rank))


def default_permutation(base: ShapedType, vector: VectorType) -> AffineMap:
    if not base.rank and vector.shape == (1,):
        return AffineMap.constant(0)
    return minor_identity(base.rank, max(vector.rank - len(dims_of(base.element)), 0))


def transfer_mask_type(vector: VectorType, permutation: AffineMap) -> VectorType:
    """A mask has the dimensions that are not broadcast, in the order that the base has them."""
    pairs = zip(permutation.results, dims_of(vector), strict=False)
    along = {result.position: dim for result, dim in pairs if isinstance(result, AffineDim)}
    return vector_of([along[position] for position in sorted(along)] or [Dim(1)], I1)


def _row_bits(type_: Type) -> int:
    if isinstance(type_, VectorType):
        return prod(type_.shape[-1:]) * bit_width(type_.element)
    return bit_width(type_)


class TransferOp(MemoryOp):
    indices: Operands
    mask: OptionalOperand
    permutation_map = Attr(instance_of(AffineMap))
    in_bounds = Attr(array_of(BOOL_ATTR))

    @property
    def base_dims(self) -> list[int | None]:
        """The base's dimension that each of the vector's runs along; None if it is broadcast."""
        return [
            e.position if isinstance(e, AffineDim) else None for e in self.permutation_map.results
        ]

    @property
    def is_minor_identity(self) -> bool:
        map_ = self.permutation_map
        return map_ is minor_identity(map_.num_dims, len(map_.results))

    def verify(self) -> None:
        base, vector, map_ = self.base_type, self.vector_type, self.permutation_map
        self.check_rank(self.indices)
        if not isinstance(base.element, VectorType | IntegerType | IndexType | FloatType):
            raise self.error("requires a base of numbers or of vectors")
        if not _row_bits(base.element) or _row_bits(vector) % _row_bits(base.element):
            raise self.error(
                "requires the bitwidth of the minor 1-D vector to be an integral multiple of "
                "that of the base's element"
            )
        if len(map_.results) != vector.rank - len(dims_of(base.element)):
            raise self.error(
                "requires a permutation_map with result dims of the same rank as the vector type"
            )
        if map_.num_symbols or map_.num_dims != base.rank:
            raise self.error(
                "requires a permutation_map with input dims of the same rank as the source type"
            )
        moving = [result for result in map_.results if result is not AffineConstant(0)]
        if map_.with_results(moving).dim_positions is None:
            raise self.error(
                "requires a projected permutation_map "
                "(at most one dim or the zero constant can appear in each result)"
            )
        if len(self.in_bounds) != len(map_.results):
            raise self.error("expects the in_bounds attr of same rank as permutation_map results")
        if self.mask is not None:
            if isinstance(base.element, VectorType):
                raise self.error("does not support masks with vector element type")
            if self.mask.type is not (inferred := transfer_mask_type(vector, map_)):
                raise self.error(
                    f"inferred mask type ('{inferred}') and mask operand type "
                    f"('{self.mask.type}') don't match"
                )


def _transfer_fields(
    base: Value,
    vector: VectorType,
    permutation_map: AffineMap | None,
    in_bounds: Sequence[bool] | None,
) -> dict[str, Any]:
    map_ = permutation_map or default_permutation(base.type_as(ShapedType), vector)
    return {
        "base": base,
        "permutation_map": map_,
        "in_bounds": in_bounds or [False] * len(map_.results),
    }


class TransferReadOp(TransferOp, Reading, name="vector.transfer_read"):
    """Reads a window of a memref or tensor, padded where it is masked off or out of bounds."""

    base = Operand(MEMREF_OR_TENSOR, READ)
    indices = Operands(INDEX)
    padding = Operand()
    mask = OptionalOperand(MASK)
    result = Result(VECTOR)

    def __init__(
        self,
        type_: VectorType,
        base: Value,
        indices: Iterable[Value],
        padding: Value,
        mask: Value | None = None,
        permutation_map: AffineMap | None = None,
        in_bounds: Sequence[bool] | None = None,
    ) -> None:
        fields = _transfer_fields(base, type_, permutation_map, in_bounds)
        super().__init__(indices=indices, padding=padding, mask=mask, result=type_, **fields)

    def verify(self) -> None:
        if self.padding.type is not self.base_type.element:
            raise self.error("requires formal padding and source of the same elemental type")


class TransferWriteOp(TransferOp, WritingDestination, name="vector.transfer_write"):
    """Writes a window of a memref or tensor, except where it is masked off or out of bounds."""

    value_to_store = Operand(VECTOR)
    base = Operand(MEMREF_OR_TENSOR, WRITE)
    indices = Operands(INDEX)
    mask = OptionalOperand(MASK)

    def __init__(
        self,
        value: Value,
        base: Value,
        indices: Iterable[Value],
        mask: Value | None = None,
        permutation_map: AffineMap | None = None,
        in_bounds: Sequence[bool] | None = None,
    ) -> None:
        fields = _transfer_fields(base, type_of(value), permutation_map, in_bounds)
        updated = base.type if isinstance(base.type, TensorType) else None
        super().__init__(
            value_to_store=value, indices=indices, mask=mask, updated=updated, **fields
        )

    def verify(self) -> None:
        if None in self.base_dims:
            raise self.error("should not have broadcast dimensions")

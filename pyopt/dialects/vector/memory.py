"""Loads and stores of vectors."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from pyopt.dialects.vector.base import (
    MASK,
    NONZERO_RANK,
    OFFSET_VECTOR,
    check_result_type,
    shape_of,
    type_of,
)
from pyopt.ir import (
    ALIGNMENT,
    BOOL_ATTR,
    INDEX,
    MEMREF,
    READ,
    TENSOR,
    VECTOR,
    WRITE,
    AffineMap,
    Attr,
    DestinationStyle,
    Effect,
    IndexedAccess,
    LoadLike,
    MemRefType,
    Operand,
    Operands,
    Operation,
    OptionalAttr,
    OptionalResult,
    Result,
    ShapedType,
    StoreLike,
    TensorType,
    Type,
    Value,
    VectorType,
    of_class,
)

MEMREF_OR_TENSOR = of_class("memref or ranked tensor", MemRefType, TensorType)


class MemoryOp(Operation):
    """Moves a vector from or to `base`, which may be a tensor for some ops."""

    base: Operand

    @property
    def base_type(self) -> ShapedType:
        return self.base.type_as(ShapedType)

    @property
    def vector_type(self) -> VectorType:
        """Of the vector that is read or written."""
        raise NotImplementedError

    def effects(self) -> Sequence[Effect]:
        return () if isinstance(self.base.type, TensorType) else super().effects()

    def check_rank(self, indices: Sequence[Value]) -> None:
        if len(indices) != self.base_type.rank:
            raise self.error(f"requires {self.base_type.rank} indices")

    def check_element(self) -> None:
        if self.base_type.element is not self.vector_type.element:
            raise self.error("base and vector element types should match")

    def check_shape(self, what: str, value: Value) -> None:
        if shape_of(value) != self.vector_type.shape:
            raise self.error(f"expected {what} shape to match that of the vector")


class Reading(MemoryOp):
    @property
    def vector_type(self) -> VectorType:
        return type_of(self.result)


class Writing(MemoryOp):
    value_to_store: Operand

    @property
    def vector_type(self) -> VectorType:
        return type_of(self.value_to_store)


class WritingDestination(Writing, DestinationStyle):
    """Gives the updated tensor, if `base` is one."""

    updated = OptionalResult(TENSOR)

    @property
    def destination_indices(self) -> Sequence[int]:
        return [self.operands.index(self.base)]

    def verify_signature(self) -> None:
        base = self.base.type
        if self.result_types != ((base,) if isinstance(base, TensorType) else ()):
            raise self.error(
                "must give a result of the type of its base if, and only if, that is a tensor"
            )


class ContiguousAccess(MemoryOp, IndexedAccess):
    """The vector's dimensions run along the trailing ones of a memref, from `indices` on."""

    indices: Operands
    alignment = OptionalAttr(ALIGNMENT)

    @property
    def accessed_memref(self) -> Value:
        return self.base

    @property
    def access(self) -> tuple[AffineMap, Sequence[Value]]:
        return AffineMap.identity(len(self.indices)), self.indices

    def verify_signature(self) -> None:
        self.check_rank(self.indices)


def has_contiguous_rows(type_: MemRefType) -> bool:
    layout = type_.strided_layout
    return layout is not None and layout.strides[-1:] in ((), (1,))


class _Unmasked(ContiguousAccess):
    nontemporal = Attr(BOOL_ATTR, default=False, stored=False)

    def verify_signature(self) -> None:
        memref, vector = self.base.type_as(MemRefType), self.vector_type
        if (vector.num_elements > 1 or vector.scalable_dims) and not has_contiguous_rows(memref):
            raise self.error("most minor memref dim must have unit stride")
        if memref.rank < vector.rank:
            raise self.error("memref has lower rank than the vector")
        if memref.element is not vector:
            self.check_element()


class LoadOp(_Unmasked, Reading, LoadLike, name="vector.load"):
    """Reads a vector from a memref whose rows are contiguous."""

    base = Operand(MEMREF, READ)
    indices = Operands(INDEX)
    result = Result(VECTOR)

    def __init__(
        self, type_: Type, base: Value, indices: Iterable[Value], **attributes: Any
    ) -> None:
        super().__init__(base=base, indices=indices, result=type_, **attributes)


class StoreOp(_Unmasked, Writing, StoreLike, name="vector.store"):
    """Writes a vector to a memref whose rows are contiguous."""

    value_to_store = Operand(VECTOR)
    base = Operand(MEMREF, WRITE)
    indices = Operands(INDEX)

    def __init__(
        self, value: Value, base: Value, indices: Iterable[Value], **attributes: Any
    ) -> None:
        super().__init__(value_to_store=value, base=base, indices=indices, **attributes)


class Masked(MemoryOp):
    """Touches only the elements where `mask` is true."""

    mask: Operand

    def verify(self) -> None:
        self.check_element()
        self.check_shape("mask", self.mask)


class MaskedLoadOp(ContiguousAccess, Masked, Reading, name="vector.maskedload"):
    """Reads the elements that a mask selects, and takes the others from a second vector."""

    base = Operand(MEMREF, READ)
    indices = Operands(INDEX)
    mask = Operand(MASK)
    pass_thru = Operand(NONZERO_RANK)
    result = Result(NONZERO_RANK)

    def __init__(
        self, base: Value, indices: Iterable[Value], mask: Value, pass_thru: Value
    ) -> None:
        super().__init__(
            base=base, indices=indices, mask=mask, pass_thru=pass_thru, result=pass_thru.type
        )

    def verify(self) -> None:
        check_result_type(self, self.pass_thru.type)


class MaskedStoreOp(ContiguousAccess, Masked, Writing, name="vector.maskedstore"):
    """Writes the elements that a mask selects."""

    base = Operand(MEMREF, WRITE)
    indices = Operands(INDEX)
    mask = Operand(MASK)
    value_to_store = Operand(NONZERO_RANK)

    def __init__(self, base: Value, indices: Iterable[Value], mask: Value, value: Value) -> None:
        super().__init__(base=base, indices=indices, mask=mask, value_to_store=value)


class PackedAccess(Masked):
    """The lanes that the mask selects lie side by side in memory, from `indices` on."""

    indices: Operands
    alignment = OptionalAttr(ALIGNMENT)

    def verify(self) -> None:
        self.check_rank(self.indices)


class ExpandLoadOp(PackedAccess, Reading, name="vector.expandload"):
    """Reads consecutive elements into the lanes that a mask selects."""

    base = Operand(MEMREF, READ)
    indices = Operands(INDEX)
    mask = Operand(MASK)
    pass_thru = Operand(NONZERO_RANK)
    result = Result(NONZERO_RANK)

    def verify(self) -> None:
        check_result_type(self, self.pass_thru.type)


class CompressStoreOp(PackedAccess, Writing, name="vector.compressstore"):
    """Writes the lanes that a mask selects to consecutive elements."""

    base = Operand(MEMREF, WRITE)
    indices = Operands(INDEX)
    mask = Operand(MASK)
    value_to_store = Operand(NONZERO_RANK)


class ScatteredAccess(Masked):
    """Each element lies at `offsets`, moved along the last dimension by its entry of `indices`."""

    offsets: Operands
    indices: Operand
    alignment = OptionalAttr(ALIGNMENT)

    def verify(self) -> None:
        self.check_rank(self.offsets)
        self.check_shape("indices", self.indices)


class GatherOp(ScatteredAccess, Reading, name="vector.gather"):
    """Reads the elements that a mask selects from a position each."""

    base = Operand(MEMREF_OR_TENSOR, READ)
    offsets = Operands(INDEX)
    indices = Operand(OFFSET_VECTOR)
    mask = Operand(MASK)
    pass_thru = Operand(NONZERO_RANK)
    result = Result(NONZERO_RANK)

    def __init__(
        self, base: Value, offsets: Iterable[Value], indices: Value, mask: Value, pass_thru: Value
    ) -> None:
        super().__init__(
            base=base,
            offsets=offsets,
            indices=indices,
            mask=mask,
            pass_thru=pass_thru,
            result=pass_thru.type,
        )

    def verify(self) -> None:
        check_result_type(self, self.pass_thru.type)


class ScatterOp(ScatteredAccess, WritingDestination, name="vector.scatter"):
    """Writes the elements that a mask selects to a position each, in order."""

    base = Operand(MEMREF_OR_TENSOR, WRITE)
    offsets = Operands(INDEX)
    indices = Operand(OFFSET_VECTOR)
    mask = Operand(MASK)
    value_to_store = Operand(NONZERO_RANK)

    def __init__(
        self, base: Value, offsets: Iterable[Value], indices: Value, mask: Value, value: Value
    ) -> None:
        updated = base.type if isinstance(base.type, TensorType) else None
        super().__init__(
            base=base,
            offsets=offsets,
            indices=indices,
            mask=mask,
            value_to_store=value,
            updated=updated,
        )

"""The ops that ask a memref for its sizes, strides and address."""

from __future__ import annotations

from pyopt.dialects.dimensions import DimLike
from pyopt.dialects.memref.layouts import base_type
from pyopt.dialects.memref.views import STRIDED
from pyopt.ir import (
    INDEX,
    MEMREF,
    MEMREF_OF_ANY_RANK,
    MemRefType,
    Operand,
    Pure,
    Result,
    Results,
    Value,
    ViewLike,
)


class DimOp(DimLike, name="memref.dim"):
    """The size of a dimension."""

    source = Operand(MEMREF_OF_ANY_RANK)

    def verify_signature(self) -> None:
        if isinstance(self.source.type, MemRefType) and not self.source.type.rank:
            raise self.error("operand #0 must be an unranked memref or one of rank 1 or more")


class RankOp(Pure, name="memref.rank"):
    """The number of dimensions."""

    memref = Operand(MEMREF_OF_ANY_RANK)
    result = Result(INDEX)

    def __init__(self, memref: Value) -> None:
        super().__init__(memref=memref, result=INDEX)


class ExtractStridedMetadataOp(ViewLike, Pure, name="memref.extract_strided_metadata"):
    """The base of the buffer, and the offset, sizes and strides of the view."""

    source = Operand(STRIDED)
    base_buffer = Result(MEMREF)
    offset = Result(INDEX)
    sizes = Results(INDEX)
    strides = Results(INDEX)

    def __init__(self, source: Value) -> None:
        type_ = source.type_as(MemRefType)
        indices = [INDEX] * type_.rank
        super().__init__(
            source=source,
            base_buffer=base_type(type_),
            offset=INDEX,
            sizes=indices,
            strides=indices,
        )

    def verify(self) -> None:
        type_ = self.source.type_as(MemRefType)
        if self.base_buffer.type is not base_type(type_) or len(self.sizes) != type_.rank:
            raise self.error(
                f"expected the results '{base_type(type_)}' and {1 + 2 * type_.rank} indices"
            )


class ExtractAlignedPointerAsIndexOp(Pure, name="memref.extract_aligned_pointer_as_index"):
    """The address of the base of the buffer."""

    source = Operand(MEMREF_OF_ANY_RANK)
    aligned_pointer = Result(INDEX)

    def __init__(self, source: Value) -> None:
        super().__init__(source=source, aligned_pointer=INDEX)

"""What `memref.dim` and `tensor.dim` share."""

from __future__ import annotations

from pyopt.ir import INDEX, NoEffect, Operand, Result, ShapedType, Value, constant_int


class DimLike(NoEffect):
    source = Operand()
    index = Operand(INDEX)
    result = Result(INDEX)

    def __init__(self, source: Value, index: Value) -> None:
        super().__init__(source=source, index=index, result=INDEX)

    @property
    def dimension(self) -> int | None:
        """The index, if it is a constant within the rank."""
        type_, index = self.source.type, constant_int(self.index)
        return index if isinstance(type_, ShapedType) and index in range(type_.rank) else None

    @property
    def is_speculatable(self) -> bool:
        return self.dimension is not None

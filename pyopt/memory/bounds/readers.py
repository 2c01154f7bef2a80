"""Three ways to read the integers of a test."""

from __future__ import annotations

from pyopt.analysis.index import ZERO, Index, IndexReader, Size, product
from pyopt.dialects import bufferization, memref, tensor
from pyopt.dialects.reshapes import CollapsingOp, ExpandingOp
from pyopt.dialects.tensor.elements import SizedByOperands
from pyopt.ir import (
    Elementwise,
    Mixed,
    Operation,
    ShapedType,
    Value,
    constant_int,
    join_mixed,
)

_SAME_SHAPE = (
    Elementwise,
    bufferization.CloneOp,
    bufferization.ToBufferOp,
    bufferization.ToTensorOp,
    memref.AssumeAlignmentOp,
    memref.CastOp,
)
_MOST_MAKERS = 32  # that one size is followed through at once


class SizeReader(IndexReader):
    """Follows sizes as far back as it can, so that their tests can stand at a function's start."""

    def __init__(self) -> None:
        super().__init__()
        self._sizes: dict[tuple[Value, int], Index] = {}
        self._makers = 0

    def sizes(self, array: Value) -> list[Index]:
        return [self.size(array, dim) for dim in range(array.type_as(ShapedType).rank)]

    def size(self, array: Value, dim: int) -> Index:
        if (array, dim) not in self._sizes:
            size = super().size(array, dim)
            if self._makers < _MOST_MAKERS:
                self._makers += 1
                made = {s: self._made(*s) for s in size.leaves() if isinstance(s, Size)}
                self._makers -= 1
                size = size.substitute({s: new for s, new in made.items() if new is not None})
            self._sizes[array, dim] = size
        return self._sizes[array, dim]

    def _made(self, array: Value, dim: int) -> Index | None:
        match op := array.defining_op:
            case memref.AllocLikeOp() | SizedByOperands():
                return self.read(join_mixed(array.type_as(ShapedType).shape, op.dynamic_sizes)[dim])
            case ExpandingOp():
                return self.read(op.mixed_output_shape[dim])
            case CollapsingOp():
                return product(self.size(op.src, part) for part in op.reassociation[dim])
            case tensor.ConcatOp():
                joined = op.inputs if dim == op.dim else op.inputs[:1]
                return sum((self.size(part, dim) for part in joined), ZERO)
        if isinstance(op, _SAME_SHAPE) and isinstance(op.operands[-1].type, ShapedType):
            return self.size(op.operands[-1], dim)
        return None


class LiteralReader(SizeReader):
    """Takes each value as the program has computed it, for a test that stands at its use."""

    def read(self, value: Mixed) -> Index:
        number = constant_int(value)
        return Index.of(value if number is None else number)


class TrustingReader(SizeReader):
    """Also reads arithmetic that may wrap or be negative, and notes what that assumes."""

    def __init__(self) -> None:
        super().__init__()
        self.assumed: list[Index] = []  # not to be negative

    def is_within(self, index: Index, low: int, high: int, user: Operation) -> bool:
        if not self.proves(index, low, high):
            self.assumed += [index - low, Index(high) - index]
        return True

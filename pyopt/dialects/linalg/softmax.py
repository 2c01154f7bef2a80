"""The softmax op, which is several loop nests and so is not a structured op."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects.linalg.structured import (
    ARRAY,
    element_of,
    shape_of,
    tensor_types,
    verify_results_match_destinations,
)
from pyopt.ir import (
    I64_ATTR,
    READ,
    TENSOR,
    WRITE,
    Attr,
    DestinationStyle,
    Effect,
    MemRefType,
    Operand,
    Results,
    Value,
    shapes_are_compatible,
)


class SoftmaxOp(DestinationStyle, name="linalg.softmax"):
    """Exponentials, scaled to sum to one along a dimension."""

    input = Operand(ARRAY)
    output = Operand(ARRAY)
    dimension = Attr(I64_ATTR)
    result_tensors = Results(TENSOR)

    def __init__(self, input_: Value, output: Value, dimension: int) -> None:
        results = tensor_types([output])
        super().__init__(input=input_, output=output, dimension=dimension, result_tensors=results)

    @property
    def destination_indices(self) -> Sequence[int]:
        return (1,)

    def effects(self) -> Sequence[Effect]:
        accesses = (Effect(READ, self.input), Effect(READ, self.output), Effect(WRITE, self.output))
        return [e for e in accesses if e.value and isinstance(e.value.type, MemRefType)]

    def verify(self) -> None:
        if element_of(self.input) is not element_of(self.output):
            raise self.error("failed to verify that input and output have same element type")
        verify_results_match_destinations(self)
        if not shapes_are_compatible(shape_of(self.input), shape_of(self.output)):
            raise self.error("incompatible output shape")
        if not 0 <= self.dimension < len(shape_of(self.input)):
            raise self.error("incorrect dimension specified")

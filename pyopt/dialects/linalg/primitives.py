"""map, reduce, transpose and broadcast: structured ops whose maps follow from a short list."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyopt.dialects.linalg.structured import (
    ARRAY,
    StructuredOp,
    YieldOp,
    empty_body,
    shape_of,
    tensor_types,
)
from pyopt.ir import I64_ARRAY, AffineMap, Attr, Operand, Operands, Value


def _without(rank: int, dropped: Sequence[int]) -> AffineMap:
    return AffineMap.projection(rank, (dim for dim in range(rank) if dim not in dropped))


def is_permutation(order: Sequence[int]) -> bool:
    return sorted(order) == list(range(len(order)))


def inverse_permutation(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


class MapOp(StructuredOp, name="linalg.map"):
    """Applies its body to each element of inputs of one shape."""

    ins = Operands(ARRAY)
    init = Operand(ARRAY)

    def __init__(self, inputs: Sequence[Value], init: Value) -> None:
        body = empty_body([*inputs, init])
        super().__init__(ins=inputs, init=init, result_tensors=tensor_types([init]), region=body)

    @property
    def indexing_maps(self) -> Sequence[AffineMap]:
        return [AffineMap.identity(len(shape_of(self.init)))] * len(self.operands)

    def verify_own_fields(self) -> None:
        for value in self.ins:
            if shape_of(value) != shape_of(self.init):
                raise self.error(
                    f"expected shape of input ('{value.type}') to match shape of output "
                    f"('{self.init.type}')"
                )


class ReduceOp(StructuredOp, name="linalg.reduce"):
    """Combines the elements along some dimensions."""

    equal_operand_groups = True
    ins = Operands(ARRAY)
    inits = Operands(ARRAY)
    dimensions = Attr(I64_ARRAY)

    def __init__(
        self, inputs: Sequence[Value], inits: Sequence[Value], dimensions: Sequence[int]
    ) -> None:
        super().__init__(
            ins=inputs,
            inits=inits,
            dimensions=dimensions,
            result_tensors=tensor_types(inits),
            region=empty_body([*inputs, *inits]),
        )

    @property
    def num_outputs(self) -> int:
        return len(self.operands) // 2

    @property
    def indexing_maps(self) -> Sequence[AffineMap]:
        rank, count = len(shape_of(self.operands[0])), self.num_outputs
        return [AffineMap.identity(rank)] * count + [_without(rank, self.dimensions)] * count

    def verify_own_fields(self) -> None:
        for what, values in (("inputs", self.ins), ("outputs", self.inits)):
            if len(set(map(shape_of, values))) != 1:
                raise self.error(f"expects all {what} to have the same shapes")
        shape, dimensions = shape_of(self.ins[0]), self.dimensions
        if list(dimensions) != sorted(set(dimensions)):
            raise self.error("attribute 'dimensions' should be in increasing order")
        if not all(0 <= dim < len(shape) for dim in dimensions):
            raise self.error(
                f"dimensions for reduction should be in the range [0, {len(shape) - 1}]."
            )
        kept = tuple(size for dim, size in enumerate(shape) if dim not in dimensions)
        if kept != shape_of(self.inits[0]):
            raise self.error(
                f"init dimensions of '{self.inits[0].type}' don't match those of "
                f"'{self.ins[0].type}' after reduction"
            )


class _Rearrangement(StructuredOp):
    """Moves elements without changing them."""

    input = Operand(ARRAY)
    init = Operand(ARRAY)

    def __init__(self, input_: Value, init: Value, **fields: Any) -> None:
        body = empty_body([input_, init])
        body.entry.insert(YieldOp(body.entry.arguments[:1]))
        results = tensor_types([init])
        super().__init__(input=input_, init=init, result_tensors=results, region=body, **fields)

    def _verify_shapes(self, expected_rank: int, source_dims: Sequence[int]) -> None:
        """`source_dims` are the dimensions of the init that those of the input become."""
        shape, result = shape_of(self.input), shape_of(self.init)
        if len(result) != expected_rank or len(shape) != len(source_dims):
            raise self.error(
                f"input rank {len(shape)} and init rank {len(result)} do not match the attribute"
            )
        for dim, (size, target) in enumerate(zip(shape, source_dims, strict=True)):
            if size != result[target]:
                raise self.error(f"input dim {dim} should match init dim {target}")


class TransposeOp(_Rearrangement, name="linalg.transpose"):
    """Permutes the dimensions: dimension i of the result is `permutation[i]` of the input."""

    permutation = Attr(I64_ARRAY)

    def __init__(self, input_: Value, init: Value, permutation: Sequence[int]) -> None:
        super().__init__(input_, init, permutation=permutation)

    @property
    def indexing_maps(self) -> Sequence[AffineMap]:
        rank = len(self.permutation)
        source = AffineMap.projection(rank, inverse_permutation(self.permutation))
        return [source, AffineMap.identity(rank)]

    def verify_own_fields(self) -> None:
        if not is_permutation(self.permutation):
            raise self.error("permutation is not valid")
        self._verify_shapes(len(self.permutation), inverse_permutation(self.permutation))


class BroadcastOp(_Rearrangement, name="linalg.broadcast"):
    """Repeats the input along new dimensions."""

    dimensions = Attr(I64_ARRAY)

    def __init__(self, input_: Value, init: Value, dimensions: Sequence[int]) -> None:
        super().__init__(input_, init, dimensions=dimensions)

    @property
    def indexing_maps(self) -> Sequence[AffineMap]:
        rank = len(shape_of(self.init))
        return [_without(rank, self.dimensions), AffineMap.identity(rank)]

    def verify_own_fields(self) -> None:
        rank = len(shape_of(self.input)) + len(self.dimensions)
        if not all(0 <= dim < rank for dim in self.dimensions):
            raise self.error(f"dimensions should be in the range [0, {rank - 1}]")
        self._verify_shapes(rank, [dim for dim in range(rank) if dim not in self.dimensions])

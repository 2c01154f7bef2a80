"""The tensor ops that make a tensor from scalars, or take a scalar or a size from one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pyopt.dialects.dimensions import DimLike
from pyopt.ir import (
    INDEX,
    TENSOR,
    TENSOR_OF_ANY_RANK,
    Block,
    DestinationStyle,
    HasParent,
    Mixed,
    NestedRegion,
    NoEffect,
    Operand,
    Operands,
    Operation,
    Pure,
    RecursiveEffects,
    Region,
    Result,
    ReturnLike,
    TensorType,
    Type,
    TypeConstraint,
    UnrankedTensorType,
    Value,
    join_mixed,
    split_mixed,
)

_TENSOR_WITH_DIMENSIONS = TypeConstraint(
    "non-0-ranked or unranked tensor",
    lambda t: isinstance(t, UnrankedTensorType) or (isinstance(t, TensorType) and t.rank > 0),
)
_STATIC_TENSOR = TypeConstraint(
    "statically shaped tensor", lambda t: isinstance(t, TensorType) and t.is_static
)


class SizedByOperands(Operation):
    """Has an operand for each dynamic size of its result."""

    dynamic_sizes = Operands(INDEX)
    result = Result(TENSOR)

    @property
    def result_type(self) -> TensorType:
        return self.result.type_as(TensorType)

    @property
    def mixed_sizes(self) -> list[Mixed]:
        return join_mixed(self.result_type.shape, self.dynamic_sizes)

    def verify_signature(self) -> None:
        found, expected = len(self.dynamic_sizes), len(self.result_type.dynamic_dims)
        if found != expected:
            raise self.error(f"incorrect number of dynamic sizes, has {found}, expected {expected}")


class EmptyOp(SizedByOperands, Pure, name="tensor.empty"):
    """A tensor with a shape and no defined contents."""

    def __init__(self, sizes: Iterable[Mixed], element: Type) -> None:
        shape, dynamic = split_mixed(sizes)
        super().__init__(dynamic_sizes=dynamic, result=TensorType(shape, element))


class _FromScalar(Operation):
    input = Operand()


class SplatOp(SizedByOperands, _FromScalar, Pure, name="tensor.splat"):
    """A tensor whose elements all equal one scalar."""

    def __init__(self, scalar: Value, sizes: Iterable[Mixed]) -> None:
        shape, dynamic = split_mixed(sizes)
        super().__init__(input=scalar, dynamic_sizes=dynamic, result=TensorType(shape, scalar.type))

    def verify(self) -> None:
        _check_element(self, "operand", self.input, self.result)


class IndexedBody(Operation):
    """Its region computes one element of the result from that element's indices."""

    region = NestedRegion("one")

    @property
    def body(self) -> Block:
        return self.region.entry

    def verify(self) -> None:
        result = self.result.type_as(TensorType)
        if self.body.argument_types != (INDEX,) * result.rank:
            raise self.error(f"expected the block to have {result.rank} arguments of type index")
        if not isinstance(self.body.terminator, YieldOp):
            raise self.error("expects regions to end with 'tensor.yield'")
        _check_element(self, "yield", self.body.terminator.value, self.result)


class GenerateOp(SizedByOperands, IndexedBody, RecursiveEffects, name="tensor.generate"):
    """A tensor whose elements a region computes from their indices."""

    def __init__(self, sizes: Iterable[Mixed], element: Type) -> None:
        shape, dynamic = split_mixed(sizes)
        body = Region(Block([INDEX] * len(shape)))
        super().__init__(dynamic_sizes=dynamic, result=TensorType(shape, element), region=body)


class YieldOp(ReturnLike, Pure, HasParent, name="tensor.yield"):
    """Gives an element of `tensor.generate` or `tensor.pad`."""

    parents = ("tensor.generate", "tensor.pad")
    value = Operand()

    def __init__(self, value: Value) -> None:
        super().__init__(value=value)


class FromElementsOp(Pure, name="tensor.from_elements"):
    """A tensor of the given scalars, in row-major order."""

    elements = Operands()
    result = Result(_STATIC_TENSOR)

    def __init__(self, elements: Iterable[Value], type_: Type) -> None:
        super().__init__(elements=elements, result=type_)

    def verify(self) -> None:
        if len(self.elements) != (expected := self.result.type_as(TensorType).num_elements):
            raise self.error(f"has {len(self.elements)} operands, but expected {expected}")
        for element in self.elements:
            _check_element(self, "operand", element, self.result)


class ExtractOp(NoEffect, name="tensor.extract"):
    """One element of a tensor."""

    tensor = Operand(TENSOR)
    indices = Operands(INDEX)
    result = Result()

    def __init__(self, tensor: Value, indices: Iterable[Value]) -> None:
        super().__init__(tensor=tensor, indices=indices, result=tensor.type_as(TensorType).element)

    def verify_signature(self) -> None:
        _check_element(self, "result", self.result, self.tensor)
        _check_indices(self, self.tensor, self.indices)


class InsertOp(DestinationStyle, NoEffect, name="tensor.insert"):
    """A tensor with one element replaced."""

    scalar = Operand()
    dest = Operand(TENSOR)
    indices = Operands(INDEX)
    result = Result(TENSOR)

    def __init__(self, scalar: Value, dest: Value, indices: Iterable[Value]) -> None:
        super().__init__(scalar=scalar, dest=dest, indices=indices, result=dest.type)

    @property
    def destination_indices(self) -> Sequence[int]:
        return (1,)

    def verify_signature(self) -> None:
        if self.result.type is not self.dest.type:
            raise self.error("failed to verify that result type matches type of dest")
        _check_element(self, "scalar", self.scalar, self.dest)
        _check_indices(self, self.dest, self.indices)


class DimOp(DimLike, name="tensor.dim"):
    """The size of one dimension."""

    source = Operand(_TENSOR_WITH_DIMENSIONS)


class RankOp(Pure, name="tensor.rank"):
    """The number of dimensions."""

    tensor = Operand(TENSOR_OF_ANY_RANK)
    result = Result(INDEX)

    def __init__(self, tensor: Value) -> None:
        super().__init__(tensor=tensor, result=INDEX)


def _check_element(op: Operation, what: str, scalar: Value, tensor: Value) -> None:
    if scalar.type is not tensor.type_as(TensorType).element:
        raise op.error(
            f"expected {what} type '{scalar.type}' to match the element type of '{tensor.type}'"
        )


def _check_indices(op: Operation, tensor: Value, indices: Sequence[Value]) -> None:
    if len(indices) != (rank := tensor.type_as(TensorType).rank):
        raise op.error(f"incorrect number of indices: has {len(indices)}, expected {rank}")

"""The tensor ops that change a tensor's type or extend it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pyopt.dialects.tensor.elements import IndexedBody
from pyopt.ir import (
    ANY_TENSOR,
    I64_ATTR,
    INDEX,
    INTEGER_OR_INDEX,
    STATIC_INDICES,
    TENSOR,
    TENSOR_OF_ANY_RANK,
    Attr,
    Block,
    ConstantLike,
    Flag,
    FloatType,
    IntegerType,
    Mixed,
    Operand,
    Operands,
    Pure,
    RecursiveEffects,
    Region,
    Result,
    Shape,
    TensorType,
    Type,
    TypeConstraint,
    Value,
    bit_width,
    element_type,
    join_mixed,
    shapes_are_compatible,
    split_mixed,
)

_NUMBERS = TypeConstraint(
    "tensor of integer or floating-point values",
    lambda t: isinstance(t, ANY_TENSOR) and isinstance(t.element, IntegerType | FloatType),
)
_SHAPE = TypeConstraint(
    "1D tensor of signless integer or index values",
    lambda t: isinstance(t, TensorType) and t.rank == 1 and INTEGER_OR_INDEX.accepts(t.element),
)


def may_have_same_shape(a: Type, b: Type) -> bool:
    if isinstance(a, TensorType) and isinstance(b, TensorType):
        return shapes_are_compatible(a.shape, b.shape)
    return True


def preserves_static_information(source: Type, target: Type) -> bool:
    """Whether `target` is `source` with perhaps more of its sizes known."""
    if not isinstance(source, TensorType) or not isinstance(target, TensorType):
        return False
    if source.rank != target.rank or source.replace(shape=target.shape) is not target:
        return False
    return all(a is None or b is not None for a, b in zip(source.shape, target.shape, strict=True))


class CastOp(Pure, name="tensor.cast"):
    """The same tensor, with more or less of its shape known."""

    source = Operand(TENSOR_OF_ANY_RANK)
    result = Result(TENSOR_OF_ANY_RANK)

    def __init__(self, source: Value, type_: Type) -> None:
        super().__init__(source=source, result=type_)

    def verify(self) -> None:
        a, b = self.source.type, self.result.type
        if element_type(a) is not element_type(b) or not may_have_same_shape(a, b):
            raise self.error(f"operand type '{a}' and result type '{b}' are cast incompatible")


class BitcastOp(Pure, name="tensor.bitcast"):
    """The same bits, as elements of another type of equal width."""

    source = Operand(_NUMBERS)
    result = Result(_NUMBERS)

    def __init__(self, source: Value, type_: Type) -> None:
        super().__init__(source=source, result=type_)

    def verify(self) -> None:
        a, b = self.source.type, self.result.type
        is_as_wide = bit_width(element_type(a)) == bit_width(element_type(b))
        if not is_as_wide or not may_have_same_shape(a, b):
            raise self.error(f"operand type '{a}' and result type '{b}' are cast incompatible")


class ReshapeOp(Pure, name="tensor.reshape"):
    """The same elements in row-major order, in a shape that is given as a tensor."""

    source = Operand(TENSOR_OF_ANY_RANK)
    shape = Operand(_SHAPE)
    result = Result(TENSOR_OF_ANY_RANK)

    def __init__(self, source: Value, shape: Value, type_: Type) -> None:
        super().__init__(source=source, shape=shape, result=type_)

    def verify(self) -> None:
        source, result = self.source.type, self.result.type
        if element_type(source) is not element_type(result):
            raise self.error(
                "element types of source and destination tensor types should be the same"
            )
        if not isinstance(result, TensorType):
            return
        is_static = isinstance(source, TensorType) and source.is_static and result.is_static
        if is_static and self.source.type_as(TensorType).num_elements != result.num_elements:
            raise self.error(
                "source and destination tensor should have the same number of elements"
            )
        if self.shape.type_as(TensorType).shape != (result.rank,):
            raise self.error("length of shape operand differs from the result's tensor rank")


class ConcatOp(Pure, name="tensor.concat"):
    """Tensors joined along one dimension."""

    dim = Attr(I64_ATTR)
    inputs = Operands(TENSOR)
    result = Result(TENSOR)

    def __init__(self, dim: int, inputs: Sequence[Value], type_: Type | None = None) -> None:
        inferred = inputs[0].type_as(TensorType).replace(shape=joined_shape(dim, inputs))
        super().__init__(dim=dim, inputs=inputs, result=type_ or inferred)

    def verify(self) -> None:
        result = self.result.type_as(TensorType)
        types = [value.type_as(TensorType) for value in self.inputs]
        if not types:
            raise self.error("requires at least one input")
        if any(type_.rank != result.rank for type_ in types):
            raise self.error("rank of concatenated inputs must match result rank")
        if any(type_.element is not result.element for type_ in types):
            raise self.error("inputs and result element type must match")
        if not 0 <= self.dim < result.rank:
            raise self.error("concatenation dim must be less than the tensor rank")
        for dim in range(result.rank):
            if dim != self.dim and len({type_.shape[dim] for type_ in types} - {None}) > 1:
                raise self.error(f"static size mismatch along non-concatenated dimension {dim}")
        inferred = result.replace(shape=joined_shape(self.dim, self.inputs))
        if not shapes_are_compatible(inferred.shape, result.shape):
            raise self.error(f"result type '{result}' does not match inferred type '{inferred}'")


class PadOp(IndexedBody, RecursiveEffects, name="tensor.pad"):
    """A tensor with elements added at both ends of each dimension; a region computes them."""

    source = Operand(TENSOR)
    low = Operands(INDEX)
    high = Operands(INDEX)
    static_low = Attr(STATIC_INDICES)
    static_high = Attr(STATIC_INDICES)
    nofold = Flag()
    result = Result(TENSOR)

    def __init__(
        self, source: Value, low: Iterable[Mixed], high: Iterable[Mixed], type_: Type | None = None
    ) -> None:
        source_type = source.type_as(TensorType)
        (static_low, low), (static_high, high) = split_mixed(low), split_mixed(high)
        shape = padded_shape(source_type.shape, static_low, static_high)
        super().__init__(
            source=source,
            low=low,
            high=high,
            static_low=static_low,
            static_high=static_high,
            result=type_ or source_type.replace(shape=shape),
            region=Region(Block([INDEX] * source_type.rank)),
        )

    @property
    def mixed_low(self) -> list[Mixed]:
        return join_mixed(self.static_low, self.low)

    @property
    def mixed_high(self) -> list[Mixed]:
        return join_mixed(self.static_high, self.high)

    @property
    def padding_value(self) -> Value | None:
        """The value of every added element, if it is a constant or is defined outside the op."""
        value = self.body.terminator.operands[0]
        is_constant = isinstance(value.defining_op, ConstantLike)
        return value if is_constant or not self.defines_inside(value) else None

    def verify(self) -> None:
        source, result = self.source.type_as(TensorType), self.result.type_as(TensorType)
        for static, dynamic in ((self.static_low, self.low), (self.static_high, self.high)):
            if len(static) != source.rank or static.count(None) != len(dynamic):
                raise self.error(f"expected {source.rank} low and {source.rank} high paddings")
        if source.element is not result.element:
            raise self.error("requires the same element type for source and result")
        shape = padded_shape(source.shape, self.static_low, self.static_high)
        pairs = zip(shape, result.shape, strict=False)
        if source.rank != result.rank or any(size not in (None, found) for size, found in pairs):
            inferred = source.replace(shape=shape)
            raise self.error(
                f"specified type '{result}' does not match the inferred type '{inferred}'"
            )


def _static_sum(terms: Sequence[int | None]) -> int | None:
    return None if None in terms else sum(term or 0 for term in terms)


def padded_shape(shape: Shape, low: Shape, high: Shape) -> Shape:
    return tuple(map(_static_sum, zip(shape, low, high, strict=True)))


def joined_shape(dim: int, inputs: Sequence[Value]) -> Shape:
    """The shape of the concatenation along `dim`, as static as the inputs allow."""
    columns = zip(*(value.type_as(TensorType).shape for value in inputs), strict=True)
    return tuple(
        _static_sum(sizes) if i == dim else next((n for n in sizes if n is not None), None)
        for i, sizes in enumerate(columns)
    )

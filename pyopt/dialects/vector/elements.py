"""Ops that take vectors apart and put them together."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from pyopt.dialects.vector.base import (
    FIXED_LENGTH,
    NONZERO_RANK,
    POISON_INDEX,
    check_result_type,
    check_same_element,
    dims_of,
    shape_of,
    type_of,
    vector_or_scalar,
)
from pyopt.ir import (
    I64_ARRAY,
    I64_ATTR,
    INDEX,
    STATIC_INDICES,
    VECTOR,
    Attr,
    Mixed,
    Operand,
    Operands,
    Operation,
    Pure,
    Result,
    Results,
    Type,
    Value,
    VectorType,
    array_of,
    element_type,
    join_mixed,
    split_mixed,
)

_INTEGER_LIST = array_of(I64_ATTR)


class Positioned(Pure):
    """Addresses a part of a vector by an index for each of its leading dimensions."""

    dynamic_position: Operands
    static_position = Attr(STATIC_INDICES)

    @property
    def position(self) -> list[Mixed]:
        return join_mixed(self.static_position, self.dynamic_position)

    @position.setter
    def position(self, position: Iterable[Mixed]) -> None:
        self.static_position, self.dynamic_position = split_mixed(position)

    def check_position(self, whole: VectorType) -> None:
        static = self.static_position
        if static.count(None) != len(self.dynamic_position):
            raise self.error("mismatch between dynamic and static positions")
        if len(static) > whole.rank:
            raise self.error("expected position attribute of rank no greater than vector rank")
        for number, (index, size) in enumerate(zip(static, whole.shape, strict=False), 1):
            if index is not None and not POISON_INDEX <= index < size:
                raise self.error(
                    f"expected position attribute #{number} to be a non-negative integer smaller "
                    "than the corresponding vector dimension or poison (-1)"
                )


class ExtractOp(Positioned, name="vector.extract"):
    """An element of a vector, or a vector of its trailing dimensions."""

    source = Operand(VECTOR)
    dynamic_position = Operands(INDEX)
    result = Result()

    def __init__(self, source: Value, position: Iterable[Mixed]) -> None:
        static, dynamic = split_mixed(position)
        part = vector_or_scalar(dims_of(source.type)[len(static) :], element_type(source.type))
        super().__init__(
            source=source, dynamic_position=dynamic, static_position=static, result=part
        )

    def verify(self) -> None:
        whole = type_of(self.source)
        self.check_position(whole)
        dims = dims_of(whole)[len(self.static_position) :]
        if dims or self.result.type is not VectorType((1,), whole.element):
            check_result_type(self, vector_or_scalar(dims, whole.element))


class InsertOp(Positioned, name="vector.insert"):
    """A vector with one element, or one vector of its trailing dimensions, replaced."""

    value_to_store = Operand()
    dest = Operand(VECTOR)
    dynamic_position = Operands(INDEX)
    result = Result(VECTOR)

    def __init__(self, value: Value, dest: Value, position: Iterable[Mixed]) -> None:
        static, dynamic = split_mixed(position)
        super().__init__(
            value_to_store=value,
            dest=dest,
            dynamic_position=dynamic,
            static_position=static,
            result=dest.type,
        )

    def verify(self) -> None:
        part, whole = self.value_to_store, type_of(self.dest)
        check_same_element(self, part, self.dest)
        check_result_type(self, whole)
        self.check_position(whole)
        if isinstance(part.type, VectorType) and not part.type.rank:
            raise self.error("expected a scalar instead of a 0-d vector as the source operand")
        if len(shape_of(part)) + len(self.static_position) != whole.rank:
            raise self.error(
                "expected position attribute rank + source rank to match dest vector rank"
            )


def _check_elements(op: Operation, whole: Value, elements: Sequence[Value]) -> None:
    type_ = type_of(whole)
    if len(elements) != type_.num_elements or any(e.type is not type_.element for e in elements):
        raise op.error(f"expects one '{type_.element}' for each element of '{type_}'")


class FromElementsOp(Pure, name="vector.from_elements"):
    """A vector of the given scalars, in row-major order."""

    elements = Operands()
    result = Result(FIXED_LENGTH)

    def __init__(self, type_: Type, elements: Iterable[Value]) -> None:
        super().__init__(elements=elements, result=type_)

    def verify(self) -> None:
        _check_elements(self, self.result, self.elements)


class ToElementsOp(Pure, name="vector.to_elements"):
    """Every element of a vector, in row-major order."""

    source = Operand(VECTOR)
    elements = Results()

    def __init__(self, source: Value) -> None:
        type_ = type_of(source)
        super().__init__(source=source, elements=[type_.element] * type_.num_elements)

    def verify(self) -> None:
        _check_elements(self, self.source, self.elements)


class ShuffleOp(Pure, name="vector.shuffle"):
    """Picks elements, or rows, from two vectors laid end to end."""

    v1 = Operand(FIXED_LENGTH)
    v2 = Operand(FIXED_LENGTH)
    mask = Attr(I64_ARRAY)
    result = Result(NONZERO_RANK)

    def __init__(self, v1: Value, v2: Value, mask: Iterable[int]) -> None:
        mask, first = tuple(mask), type_of(v1)
        result = VectorType((len(mask), *first.shape[1:]), first.element)
        super().__init__(v1=v1, v2=v2, mask=mask, result=result)

    def verify(self) -> None:
        first, second = type_of(self.v1), type_of(self.v2)
        check_same_element(self, self.v1, self.v2)
        if first.rank != second.rank:
            raise self.error("rank mismatch")
        if first.shape[1:] != second.shape[1:]:
            raise self.error("dimension mismatch")
        if not self.mask:
            raise self.error("invalid mask length")
        check_result_type(self, VectorType((len(self.mask), *first.shape[1:]), first.element))
        count = first.shape[0] + second.shape[0] if first.rank else 2
        for number, index in enumerate(self.mask, 1):
            if not POISON_INDEX <= index < count:
                raise self.error(f"mask index #{number} out of range")


class _StridedSlice(Pure):
    offsets = Attr(_INTEGER_LIST)
    strides = Attr(_INTEGER_LIST)

    def check_window(self, sizes: Sequence[int], whole: VectorType) -> None:
        if any(stride != 1 for stride in self.strides):
            raise self.error("expected strides to be confined to [1, 2)")
        for dim, (offset, size) in enumerate(zip(self.offsets, sizes, strict=True)):
            if not 0 <= offset < offset + size <= whole.shape[dim]:
                raise self.error(
                    f"expected the slice of dimension {dim} to lie within [0, {whole.shape[dim]})"
                )


class ExtractStridedSliceOp(_StridedSlice, name="vector.extract_strided_slice"):
    """A window of a vector, given for its leading dimensions."""

    source = Operand(NONZERO_RANK)
    sizes = Attr(_INTEGER_LIST)
    result = Result(NONZERO_RANK)

    def __init__(self, source: Value, offsets: Sequence[int], sizes: Sequence[int]) -> None:
        whole = type_of(source)
        result = whole.replace(shape=(*sizes, *whole.shape[len(sizes) :]))
        super().__init__(
            source=source, offsets=offsets, sizes=sizes, strides=[1] * len(sizes), result=result
        )

    def verify(self) -> None:
        whole, sizes = type_of(self.source), self.sizes
        if not len(self.offsets) == len(sizes) == len(self.strides):
            raise self.error("expected offsets, sizes and strides attributes of same size")
        if len(sizes) > whole.rank:
            raise self.error("expected offsets attribute of rank no greater than vector rank")
        self.check_window(sizes, whole)
        for dim in whole.scalable_dims:
            if dim < len(sizes) and sizes[dim] != whole.shape[dim]:
                raise self.error(f"expected the slice to span scalable dimension {dim}")
        check_result_type(self, whole.replace(shape=(*sizes, *whole.shape[len(sizes) :])))


class InsertStridedSliceOp(_StridedSlice, name="vector.insert_strided_slice"):
    """A vector with a window replaced by another of equal or lower rank."""

    value_to_store = Operand(NONZERO_RANK)
    dest = Operand(NONZERO_RANK)
    result = Result(NONZERO_RANK)

    def __init__(self, value: Value, dest: Value, offsets: Sequence[int]) -> None:
        strides = [1] * type_of(value).rank
        super().__init__(
            value_to_store=value, dest=dest, offsets=offsets, strides=strides, result=dest.type
        )

    @property
    def sizes(self) -> tuple[int, ...]:
        """The window's extent in each dimension of `dest`."""
        shape = shape_of(self.value_to_store)
        return (1,) * (len(self.offsets) - len(shape)) + shape

    def verify(self) -> None:
        part, whole = type_of(self.value_to_store), type_of(self.dest)
        check_same_element(self, self.value_to_store, self.dest)
        check_result_type(self, whole)
        if len(self.offsets) != whole.rank:
            raise self.error("expected offsets of same size as destination vector rank")
        if len(self.strides) != part.rank:
            raise self.error("expected strides of same size as source vector rank")
        if part.rank > whole.rank:
            raise self.error("expected source rank to be no greater than destination rank")
        self.check_window(self.sizes, whole)
        for dim, (own, full) in enumerate(
            zip(dims_of(part), dims_of(whole)[-part.rank :], strict=True)
        ):
            if (own.is_scalable or full.is_scalable) and own != full:
                raise self.error(f"expected scalable dimension {dim} to match the destination's")

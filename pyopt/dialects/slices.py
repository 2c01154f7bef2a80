"""What the memref and tensor ops with offsets, sizes and strides share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from pyopt.ir import (
    INDEX,
    STATIC_INDICES,
    Attr,
    Mixed,
    Operands,
    Operation,
    Shape,
    ShapedType,
    as_static,
    constant_int,
    join_mixed,
    split_mixed,
)

T = TypeVar("T")


def static_part(entries: Iterable[Mixed]) -> Shape:
    """The numbers among `entries`, with None for each value."""
    return split_mixed(entries)[0]


def with_constants(sizes: Iterable[Mixed]) -> list[Mixed]:
    """With numbers in place of constant operands, except for those that no size can be."""
    known = [(constant_int(size), size) for size in sizes]
    return [size if number is None or number < 0 else number for number, size in known]


def row_major_position(indices: Iterable[int | None], shape: Shape) -> int | None:
    """The number of an element, if it is known and in bounds."""
    position = 0
    for index, size in zip(indices, shape, strict=True):
        if index is None or size is None or not 0 <= index < size:
            return None
        position = position * size + index
    return position


class Slice(NamedTuple):
    """In each dimension, `size` positions that start at `offset` and lie `stride` apart."""

    offsets: Sequence[Mixed]
    sizes: Sequence[Mixed]
    strides: Sequence[Mixed]

    @property
    def fields(self) -> dict[str, Any]:
        """For the constructor of a `SliceOp`."""
        fields: dict[str, Any] = {}
        for name, entries in zip(self._fields, self, strict=True):
            fields[f"static_{name}"], fields[name] = split_mixed(entries)
        return fields

    def with_constants(self) -> Slice:
        """With numbers in place of constant operands, wherever a number would be valid."""

        def known(entries: Sequence[Mixed], is_valid: Callable[[int], bool]) -> list[Mixed]:
            pairs = zip(map(as_static, entries), entries, strict=True)
            return [new if isinstance(new, int) and is_valid(new) else old for new, old in pairs]

        return Slice(
            known(self.offsets, lambda offset: offset >= 0),
            known(self.sizes, lambda size: size >= 0),
            known(self.strides, lambda stride: stride != 0),
        )

    def out_of_bounds(self, shape: Shape) -> str | None:
        """How the slice is known to leave `shape`, if it is."""
        for dim, (extent, offset, size, stride) in enumerate(zip(shape, *self, strict=True)):
            if extent is None or not isinstance(offset, int):
                continue
            if offset >= extent:
                return f"offset {dim} is out-of-bounds: {offset} >= {extent}"
            if isinstance(size, int) and isinstance(stride, int):
                last = offset + (size - 1) * stride
                if last >= extent:
                    return f"slice along dimension {dim} runs out-of-bounds: {last} >= {extent}"
        return None


class SliceOp(Operation):
    """Has offsets, sizes and strides, each of which is a number or an operand.

    The fields of later bases come first, so a subclass takes its leading operands from a base that
    it names after this one.
    """

    offsets = Operands(INDEX)
    sizes = Operands(INDEX)
    strides = Operands(INDEX)
    static_offsets = Attr(STATIC_INDICES)
    static_sizes = Attr(STATIC_INDICES)
    static_strides = Attr(STATIC_INDICES)

    @property
    def sliced_type(self) -> ShapedType:
        """The type whose dimensions the entries stand for."""
        return self.operands[0].type_as(ShapedType)

    @property
    def num_offsets(self) -> int:
        return self.sliced_type.rank

    @property
    def mixed_offsets(self) -> list[Mixed]:
        return join_mixed(self.static_offsets, self.offsets)

    @property
    def mixed_sizes(self) -> list[Mixed]:
        return join_mixed(self.static_sizes, self.sizes)

    @property
    def mixed_strides(self) -> list[Mixed]:
        return join_mixed(self.static_strides, self.strides)

    @property
    def slice(self) -> Slice:
        return Slice(self.mixed_offsets, self.mixed_sizes, self.mixed_strides)

    def verify(self) -> None:
        rank = self.sliced_type.rank
        for what, count, static, dynamic in (
            ("offset", self.num_offsets, self.static_offsets, self.offsets),
            ("size", rank, self.static_sizes, self.sizes),
            ("stride", rank, self.static_strides, self.strides),
        ):
            if len(static) != count:
                raise self.error(f"expected {count} {what} values, got {len(static)}")
            if static.count(None) != len(dynamic):
                raise self.error(f"expected {static.count(None)} dynamic {what} values")
            if what != "stride" and (least := min(filter(None, static), default=0)) < 0:
                raise self.error(f"expected {what}s to be non-negative, but got {least}")

    def check_in_bounds(self) -> None:
        if (fault := self.slice.out_of_bounds(self.sliced_type.shape)) is not None:
            raise self.error(fault)

    def check_rank_reduction(self, reduced: ShapedType) -> None:
        """Demands that `reduced` has the slice's sizes, less some that are 1, and its elements."""
        if reduced.rank > len(self.static_sizes):
            raise self.error("expected result rank to be smaller or equal to the source rank")
        if dropped_dims(self.static_sizes, reduced.shape) is None:
            expected = self.sliced_type.replace(shape=self.static_sizes)
            raise self.error(
                f"expected type to be '{expected}' or a rank-reduced version (size mismatch)"
            )
        if reduced.element is not self.sliced_type.element:
            raise self.error(f"expected element type to be '{self.sliced_type.element}'")


def dropped_dims(full: Shape, reduced: Shape) -> tuple[int, ...] | None:
    """The unit dimensions that `full` loses to become `reduced`; the last ones if in doubt."""
    dropped: list[int] = []
    for dim, size in enumerate(full):
        kept = dim - len(dropped)
        if kept == len(reduced) or size != reduced[kept]:
            if size != 1:
                return None
            dropped.append(dim)
    return tuple(dropped) if len(full) - len(dropped) == len(reduced) else None


def without_dims(entries: Iterable[T], dropped: Sequence[int]) -> tuple[T, ...]:
    return tuple(entry for dim, entry in enumerate(entries) if dim not in dropped)


def with_dims(entries: Iterable[T], dropped: Sequence[int], filler: T) -> list[T]:
    """The inverse of `without_dims`, with `filler` at each of the ascending `dropped`."""
    restored = list(entries)
    for dim in dropped:
        restored.insert(dim, filler)
    return restored

"""What an op answers in order to be tiled and fused. Only the last answer makes any op."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from pyopt.analysis.index import Index, Nonlinear, maximum, minimum, sizes_of
from pyopt.ir import Builder, MemRefType, Operation, OpTable, ShapedType, TensorType, Value


class Refusal(Exception):
    """A transformation is not legal, or cannot be proved so. The message says why."""


class Span(NamedTuple):
    offset: Index
    size: Index


# A box in an iteration space or in an array: a span for each dimension.
Tile = tuple[Span, ...]


class Dimension(NamedTuple):
    """A loop of an iteration space. If it is parallel, its iterations write different elements."""

    size: Index
    is_parallel: bool


class Tiled(NamedTuple):
    """The op that works on one tile, and the tile of each result."""

    op: Operation
    values: Sequence[Value]


class Tiler:
    """An op as an iteration space, with maps from it to the operands and the results.

    A *position* counts the operands and then the results.
    """

    def domain(self) -> Sequence[Dimension]:
        raise NotImplementedError

    def array_tiles(self, iteration: Tile) -> Sequence[Tile]:
        """The tile that `iteration` touches at each position; `()` for a scalar.

        Raises a Refusal if the op cannot be cut in that way.
        """
        raise NotImplementedError

    def iteration_tile(self, position: int, tile: Tile) -> Tile:
        """The least iteration tile that touches all of `tile`; a Refusal if there is none.

        If tiles partition the array, and each is just what its iteration tile touches, then the
        iteration tiles partition the domain.
        """
        raise NotImplementedError

    def tiled(self, b: Builder, iteration: Tile, slices: Sequence[Value]) -> Tiled:
        """Inserts the op for `iteration`, given the tile of each operand."""
        raise NotImplementedError


tilers: OpTable[Callable[[Any], Tiler]] = OpTable("pyopt.tiling.rules.{}")


def is_tileable(op: Operation) -> bool:
    return tilers.get(op) is not None


def tiler_of(op: Operation) -> Tiler:
    if (make := tilers.get(op)) is None:
        raise Refusal(f"'{op.name}' does not implement the tiling interface")
    if any(isinstance(t, ShapedType) and 0 in t.shape for t in op.operand_types):
        raise Refusal("an operand has no elements, and MLIR allows no slice of such an array")
    return make(op)


def from_origin(sizes: Iterable[Index]) -> Tile:
    return tuple(Span(Index(0), size) for size in sizes)


def whole(value: Value) -> Tile:
    """The tile that is all of an array, or all of a scalar."""
    return from_origin(sizes_of(value)) if isinstance(value.type, TensorType | MemRefType) else ()


def whole_domain(tiler: Tiler) -> Tile:
    return from_origin(dimension.size for dimension in tiler.domain())


def may_be_empty(size: Index) -> bool:
    """Whether a size has been kept from going below 0: a spare thread's, or one in padding.

    Such a span may start past the end of its dimension.
    """
    return any(
        term.operator == "max" or any(map(may_be_empty, term.operands))
        for term in size.terms
        if isinstance(term, Nonlinear)
    )


def clipped(span: Span, everything: Span) -> Span:
    """The part of `span` that is before the end of its dimension."""
    start = minimum(span.offset, everything.size)
    return Span(start, maximum(minimum(span.size, everything.size - start), 0))


def partial_dims(tile: Tile, everything: Tile) -> list[int]:
    """The dimensions in which `tile` is not known to be all of `everything`."""
    return [dim for dim, span in enumerate(tile) if span != everything[dim]]

"""Where tensors live: in a buffer, in a part of one, or in one of several."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from pyopt.dialects.tensor.views import TensorSliceOp
from pyopt.ir import INDEX, Mixed, NoEffect, Value, as_static

# Enough to see that two offsets are the same sum, when nothing has merged their ops.
_COMPARED_DEPTH = 3


class Buffer:
    """The memory of one allocation, argument or carried value, with the tensors that are in it."""

    def __init__(self, is_writable: bool = True, is_argument: bool = False) -> None:
        self.is_writable = is_writable
        self.is_argument = is_argument
        self.is_written = False
        self.tensors: list[Value] = []


class Range(NamedTuple):
    """One dimension of a slice. Equal entries are equal at run time."""

    offset: Hashable
    size: Hashable
    stride: Hashable

    def misses(self, other: Range) -> bool:
        a, b = self._bounds(), other._bounds()
        return a is not None and b is not None and (a[1] < b[0] or b[1] < a[0])

    def _bounds(self) -> tuple[int, int] | None:
        offset, size, stride = self
        if not (isinstance(offset, int) and isinstance(size, int) and isinstance(stride, int)):
            return None
        last = offset + (size - 1) * stride
        return min(offset, last), max(offset, last)


class Box(NamedTuple):
    ranges: tuple[Range, ...]


class Place:
    """Two tensors with the same place hold each element at the same address.

    Places form trees. At the top is a whole buffer, or a choice among other places. Each step down
    is a `Box`, or else a view about which nothing more is known.
    """

    def __init__(
        self, buffers: Iterable[Buffer], above: Sequence[Place] = (), step: Hashable = None
    ) -> None:
        self.buffers = dict.fromkeys(buffers)
        self.lineage: tuple[Place, ...] = (*above, self)
        self._step = step
        self._parts: dict[Hashable, Place] = {}

    @staticmethod
    def fresh(is_writable: bool = True) -> Place:
        return Place([Buffer(is_writable)])

    @staticmethod
    def one_of(places: Sequence[Place]) -> Place:
        if all(place is places[0] for place in places):
            return places[0]
        return Place(buffer for place in places for buffer in place.buffers)

    @property
    def is_writable(self) -> bool:
        return all(buffer.is_writable for buffer in self.buffers)

    def view(self, step: Hashable) -> Place:
        if step not in self._parts:
            self._parts[step] = Place(self.buffers, self.lineage, step)
        return self._parts[step]

    def box(self, op: TensorSliceOp) -> Place:
        """The elements in the slice of `op`."""
        dimensions = zip(*op.slice, strict=True)
        return self.view(Box(tuple(Range(*map(_recipe, entries)) for entries in dimensions)))

    def tile(self, op: TensorSliceOp) -> Place:
        """The same elements, without the dimensions that `op` drops."""
        return self.box(op).view(op.dropped_dims) if op.dropped_dims else self.box(op)

    def covers(self, other: Place) -> bool:
        return self in other.lineage

    def overlaps(self, other: Place) -> bool:
        if self.buffers.keys().isdisjoint(other.buffers):
            return False
        for mine, theirs in zip(self.lineage, other.lineage, strict=False):
            if mine is not theirs:
                a, b = mine._step, theirs._step
                if isinstance(a, Box) and isinstance(b, Box):
                    return not any(map(Range.misses, a.ranges, b.ranges))
                break
        return True


def _recipe(index: Mixed, depth: int = _COMPARED_DEPTH) -> Hashable:
    index = as_static(index)
    if isinstance(index, int) or index.type is not INDEX or not depth:
        return index
    op = index.defining_op
    if not isinstance(op, NoEffect) or not op.operands or op.regions or len(op.results) > 1:
        return index
    operands = (_recipe(operand, depth - 1) for operand in op.operands)
    return (op.name, frozenset(op.attributes.items()), *operands)

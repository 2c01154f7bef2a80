"""Where tensors live: in a buffer, in a part of one, or in one of several."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from pyopt.analysis.index import Index, index_of
from pyopt.dialects.tensor.views import TensorSliceOp
from pyopt.ir import Value


class Storage:
    """The memory of one allocation, argument or carried value, with the tensors that are in it."""

    def __init__(self, is_writable: bool = True, is_borrowed: bool = False) -> None:
        self.is_writable = is_writable
        self.is_borrowed = is_borrowed  # from a caller, or from a memref of the program
        self.is_written = False
        self.tensors: list[Value] = []


class SliceDimension(NamedTuple):
    """One dimension of a slice."""

    offset: Index
    size: Index
    stride: Index

    def misses(self, other: SliceDimension) -> bool:
        go_forwards = all((r.stride.static or 0) > 0 for r in (self, other))
        return go_forwards and (self._ends_before(other) or other._ends_before(self))

    def _ends_before(self, other: SliceDimension) -> bool:
        last = self.offset + (self.size - 1) * self.stride
        return ((other.offset - last).static or 0) > 0


class Box(NamedTuple):
    ranges: tuple[SliceDimension, ...]


class Place:
    """Two tensors with the same place hold each element at the same address.

    Places form trees. At the top is a whole buffer, or a choice among other places. Each step down
    is a `Box`, or else a view about which nothing more is known.
    """

    def __init__(
        self, buffers: Iterable[Storage], above: Sequence[Place] = (), step: Hashable = None
    ) -> None:
        self.buffers = dict.fromkeys(buffers)
        self.lineage: tuple[Place, ...] = (*above, self)
        self._step = step
        self._parts: dict[Hashable, Place] = {}

    @staticmethod
    def fresh(is_writable: bool = True) -> Place:
        return Place([Storage(is_writable)])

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
        return self.view(
            Box(tuple(SliceDimension(*map(index_of, entries)) for entries in dimensions))
        )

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
                    return not any(map(SliceDimension.misses, a.ranges, b.ranges))
                break
        return True

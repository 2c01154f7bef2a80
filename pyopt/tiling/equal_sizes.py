"""Run-time sizes that must be equal, since a structured op runs one loop over them all."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import islice

from pyopt.analysis.index import Index, size_of, sizes_of
from pyopt.dialects import linalg
from pyopt.ir import Operation, Value
from pyopt.tiling.interface import Span, Tile

# For each size of a tensor, the other expressions that have its value.
EqualSizes = Mapping[Index, list[Index]]

# How far back in a block to look, so that long functions stay cheap.
_SEARCHED_OPS = 64


def equal_sizes(array: Value, last: Operation) -> EqualSizes:
    """What `last`, and the ops that have run before it, require of the sizes of `array`."""
    groups = [
        [size_of(op.operands[number], dim) for number, dim in extents]
        for op in islice(_going_back(last), _SEARCHED_OPS)
        if isinstance(op, linalg.StructuredOp)
        for extents in op.loop_extents
    ]
    equal = {}
    for size in sizes_of(array):
        found = [size]
        for member in found:
            for group in (group for group in groups if member in group):
                found += [other for other in dict.fromkeys(group) if other not in found]
        equal[size] = found[1:]
    return equal


def _going_back(op: Operation | None) -> Iterator[Operation]:
    while op is not None:
        yield op
        op = op.prev


def naming_whole_spans(tile: Tile, everything: Tile, equal: EqualSizes) -> Tile:
    """`tile`, in which a span that is all of its dimension is spelled as in `everything`."""
    return tuple(
        whole if span in (Span(whole.offset, size) for size in equal[whole.size]) else span
        for span, whole in zip(tile, everything, strict=True)
    )

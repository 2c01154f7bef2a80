"""The run-time test of what the Loop IR takes for granted, such as that arrays are separate."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import reduce
from itertools import combinations
from typing import NamedTuple

from pyopt.analysis.index import ZERO, Index, Variable, maximum, minimum
from pyopt.analysis.memory.aliasing import Aliases
from pyopt.analysis.memory.spans import is_one_to_one, spans_meet
from pyopt.dialects import memref
from pyopt.ir import Builder, Value
from pyopt.loops.codegen.values import Values
from pyopt.loops.ir import Array, Guard


class Doubts(NamedTuple):
    """What cannot be proved at compile time."""

    pairs: list[tuple[Array, Array]]  # that may share memory, of which one is written
    layouts: list[Array]  # written arrays in which two positions may be one element
    assumptions: Sequence[Index] = ()  # made in reading the nest: that these are not negative

    def __bool__(self) -> bool:
        return bool(self.pairs or self.layouts or self.assumptions)


def doubts_about(nest: Guard, aliases: Aliases) -> Doubts:
    return doubts_among(nest.arrays, nest.written, aliases)


def doubts_among(arrays: Iterable[Array], written: Collection[Array], aliases: Aliases) -> Doubts:
    sources = {array: array.source for array in arrays if array.source}
    pairs = [
        (a, b)
        for a, b in combinations(sources, 2)
        if (a in written or b in written)
        and aliases.may_alias(sources[a], sources[b])
        and spans_meet(sources[a], sources[b]) is not False
    ]
    return Doubts(pairs, [a for a in sources if a in written and not is_one_to_one(sources[a])])


def emit_test(builder: Builder, doubts: Doubts) -> Value:
    """Whether all `doubts` are unfounded."""
    values = Values(builder)
    involved = dict.fromkeys([*(array for pair in doubts.pairs for array in pair), *doubts.layouts])
    extents = {array: _extent(builder, array) for array in involved}
    tests = list(doubts.assumptions)
    for a, b in doubts.pairs:
        first, second = extents[a], extents[b]
        tests.append(maximum(second.start - first.end, first.start - second.end))
    for array in doubts.layouts:
        tests += _nesting(extents[array].strides, array.shape)
    return reduce(values.both, map(values.holds, tests))


def _nesting(strides: Sequence[Index], sizes: Sequence[Index]) -> Iterator[Index]:
    """None is negative if, of any two dimensions, one steps over all that the other spans."""
    steps = (maximum(stride, -stride) for stride in strides)
    dims = list(zip(steps, sizes, strict=True))
    for step, size in dims:
        yield maximum(step - 1, -size + 1)
    for (a, size_a), (b, size_b) in combinations(dims, 2):
        yield maximum(a - b * size_b, b - a * size_a, -size_a + 1, -size_b + 1)


class _Extent(NamedTuple):
    start: Index  # in bytes
    end: Index
    strides: list[Index]


def _extent(builder: Builder, array: Array) -> _Extent:
    def symbol(value: Value) -> Index:
        return Index.of(Variable("layout", "symbol", value))

    assert array.source is not None
    layout = builder.insert(memref.ExtractStridedMetadataOp(array.source))
    pointer = symbol(builder.value(memref.ExtractAlignedPointerAsIndexOp(array.source)))
    strides = [symbol(stride) for stride in layout.strides]
    first = last = symbol(layout.offset)
    for stride, size in zip(strides, array.shape, strict=True):
        first += minimum(stride * (size - 1), ZERO)
        last += maximum(stride * (size - 1), ZERO)
    width = array.element_bytes
    return _Extent(pointer + first * width, pointer + (last + 1) * width, strides)

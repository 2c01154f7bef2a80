"""Proves facts about the tiles that the iterations of a loop nest select."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

from pyopt.analysis.index import Index, Leaf, Size, Variable, axes_of
from pyopt.analysis.sets import (
    Formula,
    TooComplexError,
    any_of,
    equal,
    exists,
    is_satisfiable,
    negation,
    precedes,
)
from pyopt.ir import Value
from pyopt.tiling.equal_sizes import EqualSizes
from pyopt.tiling.interface import Refusal, Tile, partial_dims, whole
from pyopt.tiling.nests import Assembly, Loop
from pyopt.tiling.strips import Range, Sweep, with_constant_lengths


class Iterations:
    """The iterations of a nest. A proof holds for all values of what does not change during it."""

    def __init__(
        self, outermost: Loop, ranges: Mapping[Value, Range], sizes: EqualSizes | None = None
    ) -> None:
        self._outermost = outermost
        self._ranges = ranges
        self._facts = [equal(a, b) for a, others in (sizes or {}).items() for b in others]
        if any((step.static or 0) <= 0 for _, _, step in ranges.values()):
            raise Refusal("the step of a loop is not a constant, nor the size of its tiles")

    def _varies(self, leaf: Leaf) -> bool:
        return any(map(self._outermost.defines_inside, Index.of(leaf).values))

    def _checked(self, index: Index) -> Index:
        """`index`, which must be affine. That the sizes in it are natural becomes a fact."""
        leaves = [leaf for leaf in index.leaves() if leaf not in self._ranges]
        if any(map(self._varies, leaves)) or not index.is_affine_in(self._ranges.__contains__):
            raise Refusal("a tile is not an affine function of the loop counters")
        sizes = (Index.of(leaf) for leaf in leaves if isinstance(leaf, Size))
        self._facts += [size for size in sizes if size not in self._facts]
        return index

    def _iteration(self) -> tuple[dict[Value, Index], list[Formula]]:
        """New unknowns for the counters, and what holds of them."""
        counters = dict(zip(self._ranges, _point(len(self._ranges)), strict=True))
        bounds: list[Formula] = []
        for counter, range_ in self._ranges.items():
            lower, upper, step = (self._checked(index).substitute(counters) for index in range_)
            at = counters[counter]
            bounds += [at - lower, upper - at - 1, equal((at - lower) % step, 0)]
        return counters, bounds

    def _within(
        self, point: Sequence[Index], tile: Tile, counters: Mapping[Value, Index]
    ) -> Iterator[Index]:
        for x, span in zip(point, tile, strict=True):
            offset, size = (self._checked(index).substitute(counters) for index in span)
            yield from (x - offset, offset + size - x - 1)

    def _selecting(self, point: Sequence[Index], tile: Tile) -> tuple[list[Index], list[Formula]]:
        """The counters of an iteration, and that its tile has `point`."""
        counters, bounds = self._iteration()
        return list(counters.values()), [*bounds, *self._within(point, tile, counters)]

    def _never(self, formulas: Iterable[Formula]) -> bool:
        try:
            return not is_satisfiable([*formulas, *self._facts])
        except TooComplexError:
            raise Refusal("its tiles are too complex to analyse") from None

    def are_disjoint(self, tile: Tile) -> bool:
        point = _point(len(tile))
        (first, in_first), (second, in_second) = (self._selecting(point, tile) for _ in "ab")
        return self._never([*in_first, *in_second, precedes(first, second)])

    def cover(self, tile: Tile, everything: Tile) -> bool:
        point = _point(len(tile))
        counters, selects = self._selecting(point, tile)
        is_selected = exists((leaf for counter in counters for leaf in counter.leaves()), selects)
        return self._never([*self._within(point, everything, {}), negation(is_selected)])

    def agree(self, a: Tile, b: Tile) -> bool:
        """Whether the two tiles are the same in every iteration."""
        counters, bounds = self._iteration()
        pairs = [pair for s, t in zip(a, b, strict=True) for pair in zip(s, t, strict=True)]
        gaps = [self._checked(x - y).substitute(counters) for x, y in pairs if x != y]
        return not gaps or self._never([*bounds, any_of(negation(equal(gap, 0)) for gap in gaps)])

    def keep_order(self, tile: Tile, is_parallel: Sequence[bool]) -> bool:
        """Whether points that differ only in sequential dimensions come in their own order."""
        x = _point(len(tile))
        y = [a if same else b for a, b, same in zip(x, _point(len(x)), is_parallel, strict=True)]
        (when_x, has_x), (when_y, has_y) = (self._selecting(point, tile) for point in (x, y))
        return self._never([*has_x, *has_y, precedes(x, y), precedes(when_y, when_x)])


def _point(rank: int) -> list[Index]:
    return [Index.of(Variable("x")) for _ in range(rank)]


def _ranges(loops: Sequence[Loop]) -> dict[Value, Range]:
    axes = [axis for loop in loops for axis in axes_of(loop)]
    if not all(axis.is_exact for axis in axes):
        raise Refusal("a loop compares its bounds as unsigned")
    return {axis.counter: (axis.first, axis.end, axis.step) for axis in axes}


def _stand_ins(
    loops: Sequence[Loop], tile: Tile, sizes: EqualSizes | None = None
) -> Iterator[tuple[Iterations, Tile]]:
    for sweep in with_constant_lengths(Sweep(_ranges(loops), tile), loops[0]):
        yield Iterations(loops[0], sweep.ranges, sizes), sweep.tile


def prove_partition(assembly: Assembly, proved: set[Value], sizes: EqualSizes) -> None:
    """Refuses unless the nest writes each element once. `proved` holds results known to be so."""
    if assembly.result in proved:
        return
    everything = whole(assembly.result)
    dims = partial_dims(assembly.tile, everything)
    part, extent = (tuple(box[dim] for dim in dims) for box in (assembly.tile, everything))
    for iterations, tile in _stand_ins(assembly.loops, part, sizes):
        if not iterations.are_disjoint(tile):
            raise Refusal(
                "iterations may write the same element, so a tile may be a partial result"
            )
        if not iterations.cover(tile, extent):
            raise Refusal("the loop may leave elements of the tensor unwritten")
    proved.add(assembly.result)


def always_agree(loops: Sequence[Loop], a: Tile, b: Tile, sizes: EqualSizes) -> bool:
    return a == b or Iterations(loops[0], _ranges(loops), sizes).agree(a, b)


def keeps_order(loops: Sequence[Loop], iteration: Tile, is_parallel: Sequence[bool]) -> bool:
    stand_ins = _stand_ins(loops, iteration)
    return all(iterations.keep_order(tile, is_parallel) for iterations, tile in stand_ins)

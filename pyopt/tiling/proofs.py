"""Proves facts about the tiles that the iterations of a loop nest select, with isl."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from pyopt.analysis.sizes import counter_ranges
from pyopt.analysis.symbolic import Index, Nonlinear, Size, Term
from pyopt.dialects import scf
from pyopt.ir import Value
from pyopt.tiling.equal_sizes import EqualSizes
from pyopt.tiling.interface import Refusal, Tile, partial_dims, whole
from pyopt.tiling.nests import Assembly, Loop
from pyopt.tiling.strips import Range, Sweep, with_constant_lengths

if TYPE_CHECKING:
    import islpy


class Iterations:
    """The iterations of a nest. What does not change during it is a parameter of every proof."""

    def __init__(
        self, outermost: Loop, ranges: Mapping[Value, Range], equal: EqualSizes | None = None
    ) -> None:
        self._outermost = outermost
        self._counters: dict[Term, str] = {iv: f"i{n}" for n, iv in enumerate(ranges)}
        self._parameters: dict[Term, str] = {}
        self._bounds: list[str] = []
        for counter, (lower, upper, step) in ranges.items():
            if step.static is None or step.static <= 0:
                raise Refusal("the step of a loop is not a constant, nor the size of its tiles")
            name, start = self._counters[counter], self._spell(lower)
            self._bounds.append(f"{start} <= {name} < {self._spell(upper)}")
            self._bounds.append(f"({name} - {start}) mod {step.static} = 0")
        self._facts = [
            f"{self._spell(size)} = {self._spell(other)}"
            for size, others in (equal or {}).items()
            for other in others
        ]

    def _varies(self, leaf: Value | Size) -> bool:
        return self._outermost.defines_inside(leaf.array if isinstance(leaf, Size) else leaf)

    def _spell(self, index: Index) -> str:
        terms = [f"{factor} * {self._spell_term(term)}" for term, factor in index.terms.items()]
        return f"({' + '.join([*terms, str(index.constant)])})"

    def _spell_term(self, term: Term) -> str:
        match term:
            case Nonlinear("min" | "max" as kind, operands):
                return f"{kind}({', '.join(map(self._spell, operands))})"
            case Nonlinear("floordiv", (dividend, divisor)) if (divisor.static or 0) > 0:
                return f"floor({self._spell(dividend)} / {divisor.static})"
        if term in self._counters:
            return self._counters[term]
        if any(map(self._varies, Index.of(term).leaves())):
            raise Refusal("a tile is not an affine function of the loop counters")
        return self._parameters.setdefault(term, f"p{len(self._parameters)}")

    def _within(self, tile: Tile) -> list[str]:
        return [
            f"{self._spell(offset)} <= x{dim} < {self._spell(offset + size)}"
            for dim, (offset, size) in enumerate(tile)
        ]

    def _relation(self, rank: int, constraints: Iterable[str]) -> islpy.Map:
        """From the counters to points with `rank` coordinates."""
        import islpy

        sizes = [f"{p} >= 0" for term, p in self._parameters.items() if isinstance(term, Size)]
        parameters, counters = (", ".join(n.values()) for n in (self._parameters, self._counters))
        point = ", ".join(f"x{dim}" for dim in range(rank))
        condition = " and ".join([*constraints, *self._facts, *sizes, "true"])
        return islpy.Map(f"[{parameters}] -> {{ [{counters}] -> [{point}] : {condition} }}")

    def _selection(self, tile: Tile) -> islpy.Map:
        return self._relation(len(tile), [*self._bounds, *self._within(tile)])

    def are_disjoint(self, tile: Tile) -> bool:
        return bool(self._selection(tile).is_injective())

    def cover(self, tile: Tile, everything: Tile) -> bool:
        selected = self._selection(tile).range()
        return bool(self._relation(len(tile), self._within(everything)).range().is_subset(selected))

    def agree(self, a: Tile, b: Tile) -> bool:
        """Whether the two tiles are the same in every iteration."""
        pairs = [pair for s, t in zip(a, b, strict=True) for pair in zip(s, t, strict=True)]
        differences = [f"{self._spell(x - y)} != 0" for x, y in pairs if x != y]
        if not differences:
            return True
        return bool(self._relation(0, [*self._bounds, f"({' or '.join(differences)})"]).is_empty())

    def keep_order(self, tile: Tile, is_parallel: Sequence[bool]) -> bool:
        """Whether points that differ only in sequential dimensions come in their own order."""
        import islpy

        when = self._selection(tile).reverse()
        reversed_pairs = when.lex_gt_map(when)
        left, right = ([f"{name}{dim}" for dim in range(len(tile))] for name in "xy")
        same = [f"x{dim} = y{dim}" for dim, parallel in enumerate(is_parallel) if parallel]
        x, y = ", ".join(left), ", ".join(right)
        dependent = islpy.Map(f"{{ [{x}] -> [{y}] : {' and '.join([*same, f'{x} << {y}'])} }}")
        return bool(reversed_pairs.intersect(dependent).is_empty())


def _ranges(loops: Sequence[Loop]) -> dict[Value, Range]:
    if any(isinstance(loop, scf.ForOp) and loop.unsigned_cmp for loop in loops):
        raise Refusal("a loop compares its bounds as unsigned")
    return {iv: bounds for loop in loops for iv, bounds in counter_ranges(loop).items()}


def _stand_ins(
    loops: Sequence[Loop], tile: Tile, equal: EqualSizes | None = None
) -> Iterator[tuple[Iterations, Tile]]:
    for sweep in with_constant_lengths(Sweep(_ranges(loops), tile), loops[0]):
        yield Iterations(loops[0], sweep.ranges, equal), sweep.tile


def prove_partition(assembly: Assembly, proved: set[Value], equal: EqualSizes) -> None:
    """Refuses unless the nest writes each element once. `proved` holds results known to be so."""
    if assembly.result in proved:
        return
    everything = whole(assembly.result)
    dims = partial_dims(assembly.tile, everything)
    part, extent = (tuple(box[dim] for dim in dims) for box in (assembly.tile, everything))
    for iterations, tile in _stand_ins(assembly.loops, part, equal):
        if not iterations.are_disjoint(tile):
            raise Refusal(
                "iterations may write the same element, so a tile may be a partial result"
            )
        if not iterations.cover(tile, extent):
            raise Refusal("the loop may leave elements of the tensor unwritten")
    proved.add(assembly.result)


def always_agree(loops: Sequence[Loop], a: Tile, b: Tile, equal: EqualSizes) -> bool:
    return a == b or Iterations(loops[0], _ranges(loops), equal).agree(a, b)


def keeps_order(loops: Sequence[Loop], iteration: Tile, is_parallel: Sequence[bool]) -> bool:
    stand_ins = _stand_ins(loops, iteration)
    return all(iterations.keep_order(tile, is_parallel) for iterations, tile in stand_ins)

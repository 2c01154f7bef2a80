"""A choice of order, vector loop and unrolling for a band, and the steps that carry it out."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import inf, prod
from typing import NamedTuple

from pyopt.loops.analysis.legality import check_execution
from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.loops.ir import Access, Loop, Statement, band_of
from pyopt.loops.search.plan import Plan
from pyopt.loops.transforms.tiling import tile_name
from pyopt.target.machines import Target

_SQUARE_TILE = 64
_MOST_DEPTHS_UNCUT = 2.5  # a sum that is known to be so short takes one tile


class Arrangement(NamedTuple):
    """The order of a band, and which loops run in lockstep. It alone decides what is legal."""

    order: tuple[Loop, ...]
    vector: tuple[Loop, ...] = ()  # one of the band, or innermost loops below it
    jam: Loop | None = None

    def __str__(self) -> str:
        parts = [f"reorder({', '.join(loop.index.name for loop in self.order)})"]
        parts += dict.fromkeys(f"vectorize({loop.index})" for loop in self.vector)
        parts += [f"unroll({self.jam.index})"] if self.jam else []
        return ", ".join(parts[len(self.order) == 1 :])


class Choice(NamedTuple):
    cycles: float
    arrangement: Arrangement
    vectors: int  # how often the vector loop is unrolled
    copies: int  # and the jammed one
    packed: tuple[Access, ...]


class Realizer(NamedTuple):
    about: Statement  # the one that takes the most time
    lanes: int
    target: Target

    def plans(self, start: Plan, choice: Choice) -> list[Plan]:
        """The legal ways to carry out `choice`: with packing, in place, and in square tiles."""
        plans: list[Plan] = []
        for build in (self._packed, self._in_place, self._tiled):
            with suppress(ScheduleError):
                plans += [self._marked(plan, choice) for plan in build(start, choice)]
            along = (loop.index for loop in choice.arrangement.vector)
            if plans and any(r.stride(index) != 1 for index in along for r in choice.packed):
                break  # any other way would gather in the innermost loop
        return plans

    def _reordered(self, plan: Plan, names: Sequence[str]) -> Plan:
        current = [loop.index.name for loop in plan.loops_around(self.about)]
        if current[: len(names)] == list(names):
            return plan
        return plan.then(self.about, "reorder", *names)

    def _in_place(self, start: Plan, choice: Choice) -> Iterator[Plan]:
        yield self._reordered(start, [loop.index.name for loop in choice.arrangement.order])

    def _tile(self, plan: Plan, name: str, size: int) -> tuple[Plan, list[str]]:
        """Tiles the loop, unless it is known to be short, and gives the name of the new one."""
        around = plan.loops_around(self.about)
        place = next(place for place, loop in enumerate(around) if loop.index.name == name)
        loop = around[place]
        if loop.most_trips <= size:
            return plan, []
        tiles = tile_name(loop, (*plan.outer, *around[:place]))
        return plan.then(self.about, "tile", name, size), [tiles]

    def _packed(self, start: Plan, choice: Choice) -> Iterator[Plan]:
        """Blocks of the packed operand stay in the second cache, in panels one kernel wide."""
        if not choice.packed:
            return
        order, (vector,), jam = choice.arrangement
        target, read = self.target, choice.packed[0]
        panel, depth = self.lanes * choice.vectors, target.caches[0].size * 3 // 256
        before = [loop for loop in order[: order.index(vector)] if loop is not jam]
        inside = [loop for loop in order[order.index(vector) + 1 :] if loop is not jam]
        fixed = [loop.index.name for loop in before if loop.index in read.variables]
        reusing = [o.index.name for o in (*before, jam) if o and o.index.name not in fixed]
        summed, name = [loop.index.name for loop in inside], vector.index.name
        plan = self._reordered(start, [*fixed, name, *summed, *reusing])
        deep: list[str] = []
        below = start.loops_around(self.about)[len(order) :]  # which no tile can cut
        terms = prod(loop.most_trips for loop in (*inside, *below))
        is_one_sum = len(inside) == 1 and not below
        if terms <= _MOST_DEPTHS_UNCUT * depth or (not is_one_sum and terms < inf):
            depth = max(int(terms), 1)
        elif len(inside) == 1:
            plan, deep = self._tile(plan, summed[0], _even_tile(inside[0], depth, self.lanes))
        width = max(target.level2_bytes * 5 // 8 // (depth * read.array.element_bytes) // panel, 1)
        plan, wide = self._tile(plan, name, _even_tile(vector, width * panel, panel))
        plan, panels = self._tile(plan, name, panel)
        plan = self._reordered(plan, [*fixed, *deep, *wide, *reusing, *panels, name, *summed])
        for array in dict.fromkeys(access.array for access in choice.packed):
            plan = plan.then(self.about, "pack", (reusing or [name])[0], array, name)
        yield plan

    def _tiled(self, start: Plan, choice: Choice) -> Iterator[Plan]:
        """Square tiles, for a nest that walks one array by rows and another by columns."""
        names = [loop.index.name for loop in choice.arrangement.order]
        last = choice.arrangement.order[-1].index
        accesses = (a for s in start.node.statements for a in (s.target, *s.reads))
        is_across = any(last in a.variables and a.stride(last) is None for a in accesses)
        is_perfect = not band_of(choice.arrangement.order[-1])[-1].inner_loops
        is_long = all(loop.most_trips > _SQUARE_TILE for loop in choice.arrangement.order[-2:])
        if (
            len(names) > 1
            and is_across
            and is_perfect
            and is_long
            and last in self.about.target.variables
        ):
            plan, rows = self._tile(self._reordered(start, names), names[-2], _SQUARE_TILE)
            plan, columns = self._tile(plan, names[-1], _SQUARE_TILE)
            yield self._reordered(plan, [*names[:-2], *rows, *columns, *names[-2:]])

    def _marked(self, plan: Plan, choice: Choice) -> Plan:
        order, vector, jam = choice.arrangement
        outermost = plan.loops_around(self.about)[0].index
        promoted = plan.then(self.about, "promote", outermost)
        if len(promoted.node.statements) > len(plan.node.statements):
            plan = promoted
        for loop in vector:
            about = self.about if loop in order else loop.statements[0]
            plan = plan.then(about, "vectorize", loop.index, self.lanes)
            if choice.vectors > 1:
                plan = plan.then(about, "unroll", loop.index, choice.vectors)
        if jam:
            plan = plan.then(self.about, "unroll", jam.index, choice.copies)
        if vector or jam:
            check_execution(plan.node, plan.outer)
        return plan


def _even_tile(loop: Loop, size: int, unit: int) -> int:
    """A multiple of `unit` near `size` that leaves no partial tile, if there is one."""
    smaller = range(size - size % unit, size // 2 - 1, -unit) if loop.most_trips < inf else ()
    return next((each for each in smaller if each and loop.most_trips % each == 0), size)

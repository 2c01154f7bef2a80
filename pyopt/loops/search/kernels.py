"""Schedules a perfect band and its body: order, vector loop, unrolling, tiles and packing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from math import prod
from typing import NamedTuple

from pyopt.ir import INDEX, bit_width
from pyopt.loops.analysis.legality import check_arrangement, check_execution
from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.loops.ir import Access, Loop, Path, Variable, band_of, loops_of
from pyopt.loops.modeling.blocks import Block, blocks_of
from pyopt.loops.modeling.cost import CostModel, Level
from pyopt.loops.search.plan import Plan, Refusal
from pyopt.loops.transforms.marking import check_vectorizable
from pyopt.loops.transforms.tiling import tile_name

_MOST_INSTRUCTIONS = 400  # in an unrolled body
_MOST_ATTEMPTS = 4
_LEAST_REUSE = 12  # reads of each element that pay for packing it
_SQUARE_TILE = 64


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


class KernelSearch:
    def __init__(self, loop: Loop, outer: Path, model: CostModel, explains: bool) -> None:
        self.loop = loop
        self.outer = outer
        self.model = model
        self.explains = explains
        self.band = band_of(loop)
        self.depth = len(loops_of(outer))
        self.blocks = [(b, model.levels(b.loops)) for b in blocks_of(loop, outer)]
        self.main, levels = max(self.blocks, key=lambda pair: model.of_block(*pair))
        self.trips = {level.index: level.trip for level in levels}
        self.statement = max(self.main.statements, key=lambda s: len(s.reads))
        self.leaves = [inner for inner in self.band[-1].inner_loops if not inner.inner_loops]
        self.lanes = self._lanes()

    def _lanes(self) -> int:
        types = {access.type for s in self.loop.statements for access in (s.target, *s.reads)}
        widest = max((bit_width(type_) for type_ in types - {INDEX}), default=64)
        return (
            self.model.target.vector_bytes * 8 // (64 if widest > 32 else 32 if widest > 16 else 16)
        )

    def plans(self) -> list[Plan]:
        """The ways to carry out the best legal choice."""
        choices, refused = [], []
        for arrangement in dict.fromkeys(self._arrangements()):
            try:
                self._check(arrangement)
                choices.append(self._best_factors(arrangement))
            except ScheduleError as error:
                if self.explains:
                    refused.append(
                        (self._best_factors(arrangement).cycles, str(arrangement), str(error))
                    )
        for choice in sorted(choices, key=lambda choice: choice.cycles)[:_MOST_ATTEMPTS]:
            better = sorted(entry for entry in refused if entry[0] < 0.9 * choice.cycles)[:1]
            start = Plan(self.loop, self.outer, refusals=tuple(Refusal(*e[1:]) for e in better))
            plans = []
            for build in (self._in_place, self._packed, self._tiled):
                with suppress(ScheduleError):
                    plans += [self._marked(plan, choice) for plan in build(start, choice)]
            if plans:
                return plans
        return []

    def _arrangements(self) -> Iterator[Arrangement]:
        band, target = self.band, self.statement.target
        touches = [touch for touch in self.main.touches if not touch.access.array.is_register]
        varies = next(t.varies_with for t in self.main.touches if t.access is target)
        roomy = [loop for loop in band if self.trips[loop.index] >= 4]
        along = [
            loop
            for loop in roomy
            if loop is band[-1]
            or loop.index in target.variables
            or any(touch.access.stride(loop.index) in (1, -1) for touch in touches)
        ]
        leaves = tuple(leaf for leaf in self.leaves if self._suits_vectors(leaf))
        for vector in [(), *((loop,) for loop in along), *([leaves] if leaves else [])]:
            for jam in (None, *(loop for loop in roomy if loop not in vector)):
                lockstep = [loop for loop in (jam, *vector) if loop in band]
                rest = [loop for loop in band if loop not in lockstep]
                yield Arrangement(band, vector, jam)
                yield Arrangement((*rest, *lockstep), vector, jam)
                free = [loop for loop in rest if loop.index in varies]
                summed = [loop for loop in rest if loop.index not in varies]
                if summed and not self.leaves:
                    yield Arrangement((*free, *lockstep, *summed), vector, jam)
                    yield Arrangement((*free, *lockstep[::-1], *summed), vector, jam)

    def _suits_vectors(self, leaf: Loop) -> bool:
        """Whether an innermost loop below the band may run in vectors, and gains by it."""
        block, levels = next(pair for pair in self.blocks if pair[0].loops[-1] is leaf)
        try:
            self._check(Arrangement(self.band, (leaf,)))
        except ScheduleError:
            return False
        wide = [*levels[:-1], replace(levels[-1], lanes=self.lanes)]
        return self.model.of_block(block, wide) < self.model.of_block(block, levels)

    def _check(self, arrangement: Arrangement) -> None:
        marked = {loop: replace(loop, lanes=self.lanes) for loop in arrangement.vector}
        if arrangement.jam:
            marked[arrangement.jam] = replace(arrangement.jam, unroll=2)
        headers = [marked.get(loop, loop) for loop in arrangement.order]
        check_arrangement(self.loop, self.outer, headers, marked)
        for loop in arrangement.vector:
            check_vectorizable(loop)

    def _factors(self, arrangement: Arrangement) -> list[tuple[int, int]]:
        """The pairs of unroll factors, for the vector loop and the jammed one, worth a look."""
        is_roomy = self.model.target.registers > 16
        if not arrangement.vector:
            return [(1, 4), (1, 2)] if arrangement.jam else [(1, 1)]
        if not arrangement.jam:
            return [(1, 1), (2, 1), (4, 1), (6, 1), (8, 1)]
        pairs = [(1, 2), (1, 4), (1, 8), (2, 4), (3, 4), (2, 6)]
        return pairs + [(4, 6), (3, 8)] * is_roomy

    def _best_factors(self, arrangement: Arrangement) -> Choice:
        packed = self._packable(arrangement)
        position = {loop.index: place for place, loop in enumerate(arrangement.order)}
        start, stop = self.depth, self.depth + len(self.band)
        blocks = [
            (
                block,
                [
                    *levels[:start],
                    *sorted(levels[start:stop], key=lambda o: position[o.index]),
                    *levels[stop:],
                ],
            )
            for block, levels in self.blocks
        ]
        size = sum(block.size for block, _ in self.blocks)
        choices: list[Choice] = []
        for vectors, copies in self._factors(arrangement):
            if choices and size * vectors * copies > _MOST_INSTRUCTIONS:
                continue
            marks = {loop.index: (self.lanes, vectors) for loop in arrangement.vector}
            marks |= {arrangement.jam.index: (1, copies)} if arrangement.jam else {}
            cycles = sum(self._cycles(*pair, marks, packed) for pair in blocks)
            choices.append(Choice(cycles, arrangement, vectors, copies, packed))
        return min(choices, key=lambda choice: choice.cycles)

    def _cycles(
        self,
        block: Block,
        levels: Sequence[Level],
        marks: dict[Variable, tuple[int, int]],
        packed: Sequence[Access],
    ) -> float:
        levels = [
            Level(o.index, o.trip, o.is_exact, *marks[o.index]) if o.index in marks else o
            for o in levels
        ]
        cycles = self.model.of_block(block, levels, packed)
        for read in packed if block is self.main else ():
            moving = [
                o for i, o in enumerate(levels) if i < self.depth or o.index in read.variables
            ]
            is_in_order = any(level.lanes > 1 and read.stride(level.index) == 1 for level in levels)
            cycles += prod(level.trip for level in moving) * (0.5 if is_in_order else 1.5)
        return cycles

    def _packable(self, arrangement: Arrangement) -> tuple[Access, ...]:
        """The reads along the vector loop that the band repeats often enough to copy them first."""
        if len(arrangement.vector) != 1 or (vector := arrangement.vector[0]) not in self.band:
            return ()
        inside = arrangement.order[arrangement.order.index(vector) + 1 :]
        if not self.leaves and not any(loop is not arrangement.jam for loop in inside):
            return ()
        return tuple(
            read
            for read in self.statement.reads
            if read is not self.statement.target
            and vector.index in read.variables
            and None not in read.indices
            and read.array not in self.loop.all_locals
            and all(sum(v.kind == "index" for v in i.variables) <= 1 for i in read.indices if i)
            and prod(self.trips[o.index] for o in self.band if o.index not in read.variables)
            >= _LEAST_REUSE
        )

    def _reordered(self, plan: Plan, names: Sequence[str]) -> Plan:
        current = [loop.index.name for loop in plan.loops_around(self.statement)]
        if current[: len(names)] == list(names):
            return plan
        return plan.then(self.statement, "reorder", *names)

    def _in_place(self, start: Plan, choice: Choice) -> Iterator[Plan]:
        yield self._reordered(start, [loop.index.name for loop in choice.arrangement.order])

    def _tile(self, plan: Plan, name: str, size: int) -> tuple[Plan, list[str]]:
        """Tiles the loop, unless it is known to be short, and gives the name of the new one."""
        around = plan.loops_around(self.statement)
        place = next(place for place, loop in enumerate(around) if loop.index.name == name)
        loop = around[place]
        spans = ((upper - lower).as_int for lower in loop.lowers for upper in loop.uppers)
        if any(span is not None and span <= size for span in spans):
            return plan, []
        tiles = tile_name(loop, (*self.outer, *around[:place]))
        return plan.then(self.statement, "tile", name, size), [tiles]

    def _packed(self, start: Plan, choice: Choice) -> Iterator[Plan]:
        """Blocks of the packed operand stay in the second cache, in panels one kernel wide."""
        if not choice.packed:
            return
        order, (vector,), jam = choice.arrangement
        target, read = self.model.target, choice.packed[0]
        panel, depth = self.lanes * choice.vectors, target.caches[0].size // 80
        before = [loop for loop in order[: order.index(vector)] if loop is not jam]
        inside = [loop for loop in order[order.index(vector) + 1 :] if loop is not jam]
        fixed = [loop.index.name for loop in before if loop.index in read.variables]
        reusing = [o.index.name for o in (*before, jam) if o and o.index.name not in fixed]
        summed, name = [loop.index.name for loop in inside], vector.index.name
        plan = self._reordered(start, [*fixed, name, *summed, *reusing])
        deep: list[str] = []
        if len(inside) == 1:
            plan, deep = self._tile(plan, summed[0], depth)
        width = max(target.level2_bytes * 5 // 8 // (depth * read.array.element_bytes) // panel, 1)
        plan, wide = self._tile(plan, name, width * panel)
        plan, panels = self._tile(plan, name, panel)
        plan = self._reordered(plan, [*fixed, *deep, *wide, *reusing, *panels, name, *summed])
        for array in dict.fromkeys(access.array for access in choice.packed):
            plan = plan.then(self.statement, "pack", (reusing or [name])[0], array, name)
        yield plan

    def _tiled(self, start: Plan, choice: Choice) -> Iterator[Plan]:
        """Square tiles, for a nest that walks one array by rows and another by columns."""
        names = [loop.index.name for loop in choice.arrangement.order]
        last = choice.arrangement.order[-1].index
        touches = (touch.access for touch in self.main.touches if last in touch.access.variables)
        if len(names) > 1 and not self.leaves and any(a.stride(last) is None for a in touches):
            plan, rows = self._tile(self._reordered(start, names), names[-2], _SQUARE_TILE)
            plan, columns = self._tile(plan, names[-1], _SQUARE_TILE)
            yield self._reordered(plan, [*names[:-2], *rows, *columns, *names[-2:]])

    def _marked(self, plan: Plan, choice: Choice) -> Plan:
        _, vector, jam = choice.arrangement
        outermost = plan.loops_around(self.statement)[0].index
        promoted = plan.then(self.statement, "promote", outermost)
        if len(promoted.node.statements) > len(plan.node.statements):
            plan = promoted
        for loop in vector:
            about = self.statement if loop in self.band else loop.statements[0]
            plan = plan.then(about, "vectorize", loop.index, self.lanes)
            if choice.vectors > 1:
                plan = plan.then(about, "unroll", loop.index, choice.vectors)
        if jam:
            plan = plan.then(self.statement, "unroll", jam.index, choice.copies)
        if vector or jam:
            check_execution(plan.node, self.outer)
        return plan

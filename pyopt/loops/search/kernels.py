"""Schedules a perfect band and its body: order, vector loop, unrolling, tiles and packing."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice
from math import prod
from typing import NamedTuple

from pyopt.ir import INDEX, bit_width
from pyopt.loops.analysis.dependences import dependences
from pyopt.loops.analysis.legality import check_arrangement, check_execution
from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.loops.codegen.remainders import can_mask
from pyopt.loops.ir import Access, Loop, Path, band_of, constraints_of, loops_of
from pyopt.loops.modeling.blocks import blocks_of
from pyopt.loops.modeling.cost import CostModel
from pyopt.loops.search.plan import Budget, Plan, Refusal
from pyopt.loops.transforms.marking import check_vectorizable
from pyopt.loops.transforms.tiling import tile_name

_MOST_INSTRUCTIONS = 1000  # in an unrolled body
_MOST_ATTEMPTS = 4
_UNITS_TO_BUILD = 100  # of the budget, to build and check the best plans
_LEAST_REUSE = 12  # reads of each element that pay for packing it
_SQUARE_TILE = 64
_PENALTY_FOR_SCATTERING = 1.3  # its cost is large wherever the sums turn out to be short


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
    def __init__(
        self, loop: Loop, outer: Path, model: CostModel, budget: Budget, explains: bool
    ) -> None:
        self.loop = loop
        self.outer = outer
        self.model = model
        self.budget = budget
        self.explains = explains
        self.band = band_of(loop)
        self.depth = len(loops_of(outer))
        self.blocks = [(b, model.levels(b.loops)) for b in blocks_of(loop, outer)]
        self.main, levels = max(self.blocks, key=lambda pair: model.of_block(*pair))
        self.trips = {level.index: level.trip for level in levels}
        self.statement = max(self.main.statements, key=lambda s: len(s.reads))
        self.leaves = [inner for inner in self.band[-1].inner_loops if not inner.inner_loops]
        self._fed = {d.sink.access for d in dependences(loop, constraints_of(outer))}
        self.lanes = self._lanes()
        self._can_mask = cache(can_mask)

    def _lanes(self) -> int:
        types = {access.type for s in self.loop.statements for access in (s.target, *s.reads)}
        widest = max((bit_width(type_) for type_ in types - {INDEX}), default=64)
        return (
            self.model.target.vector_bytes * 8 // (64 if widest > 32 else 32 if widest > 16 else 16)
        )

    def plans(self) -> list[Plan]:
        """The ways to carry out the best legal choice."""
        legal, reasons = [], {}
        for arrangement in dict.fromkeys(self._arrangements()):
            if arrangement.jam is arrangement.order[-1] and not (arrangement.vector or self.leaves):
                continue  # plain unrolling is LLVM's to decide
            try:
                self._check(arrangement)
                legal.append(arrangement)
            except ScheduleError as error:
                reasons[arrangement] = str(error)
        if not self.budget.spend(_UNITS_TO_BUILD + len(legal) * len(self.blocks) * 5):
            return []
        if any(self._is_dense(arrangement) for arrangement in legal):
            # Gathers pay only around inner loops, where they are rare.
            legal = [
                a
                for a in legal
                if (a.vector if self.leaves else self._is_dense(a, self._packable(a)))
            ]
        for choice in islice(self._ranked(legal), _MOST_ATTEMPTS):
            start = Plan(self.loop, self.outer)
            for better in islice(self._ranked(reasons), int(self.explains)):
                if better.cycles < 0.9 * choice.cycles:
                    refusal = Refusal(str(better.arrangement), reasons[better.arrangement])
                    start = start._replace(refusals=(refusal,))
            plans = []
            for build in (self._in_place, self._packed, self._tiled):
                with suppress(ScheduleError):
                    plans += [self._marked(plan, choice) for plan in build(start, choice)]
            if plans:
                return plans
        return []

    def _is_dense(self, arrangement: Arrangement, packed: tuple[Access, ...] = ()) -> bool:
        """Whether it moves only whole vectors, so that no scalar code can compete."""
        return bool(arrangement.vector) and all(
            self._can_mask(o, packed) for o in arrangement.vector
        )

    def _ranked(self, arrangements: Iterable[Arrangement]) -> Iterator[Choice]:
        """The best choice for each, fastest first. The caches, slow to model, only ever add."""
        choices = [
            self._weighed(Choice(0, arrangement, *factors, packed), with_caches=False)
            for arrangement in arrangements
            for packed in [self._packable(arrangement)]
            for factors in self._factors(arrangement)
        ]
        queue = [(choice.cycles, number, False) for number, choice in enumerate(choices)]
        heapq.heapify(queue)
        given = set()
        while queue:
            _, number, is_final = heapq.heappop(queue)
            choice = choices[number]
            if not is_final:
                choices[number] = choice = self._weighed(choice, with_caches=True)
                heapq.heappush(queue, (choice.cycles, number, True))
            elif choice.arrangement not in given:
                given.add(choice.arrangement)
                yield choice

    def _arrangements(self) -> Iterator[Arrangement]:
        band, target = self.band, self.statement.target
        touches = [touch for touch in self.main.touches if not touch.access.array.is_register]
        varies = next(t.varies_with for t in self.main.touches if t.access is target)
        roomy = [loop for loop in band if self.trips[loop.index] >= 4]
        along = [
            loop
            for loop in roomy
            if loop is band[-1]
            or (loop.index in target.variables and bool(self.leaves or self.main.recurrences))
            or any(touch.access.stride(loop.index) in (1, -1) for touch in touches)
        ]
        leaves = tuple(leaf for leaf in self.leaves if self._suits_vectors(leaf))
        # Jamming pays where the copies share an operand, or fill each other's waits.
        sharing = [
            loop
            for loop in roomy
            if any(loop.index in chain.varies_with for chain in self.main.recurrences)
            or any(t.varies_with and t.access.stride(loop.index) == 0 for t in touches)
            or any(t.access.stride(loop.index) == 1 for t in touches)
        ]
        for vector in [(), *((loop,) for loop in along), *([leaves] if leaves else [])]:
            for jam in (None, *(loop for loop in sharing if loop not in vector)):
                lockstep = [loop for loop in (jam, *vector) if loop in band]
                rest = [loop for loop in band if loop not in lockstep]
                yield Arrangement(band, vector, jam)
                yield Arrangement((*rest, *lockstep), vector, jam)
                free = [loop for loop in rest if loop.index in varies]
                summed = [loop for loop in rest if loop.index not in varies]
                if summed and not self.leaves:
                    yield Arrangement((*free, *lockstep, *summed), vector, jam)
                    if len(summed) > 2:
                        order = (*summed[:-2], *free, *lockstep, *summed[-2:])
                        yield Arrangement(order, vector, jam)
                    if len(band) <= 3:
                        yield Arrangement((*free, *lockstep[::-1], *summed), vector, jam)

    def _suits_vectors(self, leaf: Loop) -> bool:
        """Whether an innermost loop below the band may run in vectors, and gains by it."""
        block, levels = next(pair for pair in self.blocks if pair[0].loops[-1] is leaf)
        try:
            self._check(Arrangement(self.band, (leaf,)))
        except ScheduleError:
            return False
        wide = [*levels[:-1], levels[-1].marked(self.lanes, 1)]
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
        if not arrangement.vector:
            pairs = [(1, 4)] if arrangement.jam else [(1, 1)]
        elif not arrangement.jam:
            pairs = [(1, 1), (2, 1), (4, 1), (6, 1), (8, 1)]
        else:
            pairs = [(1, 4), (1, 8), (2, 4), (3, 4), (2, 6)]
            pairs += [(4, 6), (3, 8)] if self.model.target.registers > 16 else []
        size = sum(block.size for block, _ in self.blocks)
        return [(a, b) for a, b in pairs if a * b == 1 or a * b * size <= _MOST_INSTRUCTIONS]

    def _weighed(self, choice: Choice, with_caches: bool) -> Choice:
        order, vector, jam = choice.arrangement
        marks = {
            o.index: (self.lanes, choice.vectors, self._can_mask(o, choice.packed)) for o in vector
        }
        marks |= {jam.index: (1, choice.copies, True)} if jam else {}
        start, stop = self.depth, self.depth + len(order)
        places = [start + self.band.index(loop) for loop in order]
        cycles = 0.0
        for block, plain in self.blocks:
            levels = [*plain[:start], *(plain[place] for place in places), *plain[stop:]]
            levels = [o.marked(*marks[o.index]) if o.index in marks else o for o in levels]
            cycles += self.model.of_block(block, levels, choice.packed, with_caches)
        for read in choice.packed:
            repeats = prod(level.trip for level in self.blocks[0][1][:start])
            elements = prod(
                self.trips[o.index] for o in self.main.loops[start:] if o.index in read.variables
            )
            cycles += repeats * elements * (0.5 if read.stride(vector[0].index) == 1 else 1.5)
        target = self.statement.target
        if target.array.shape and any(target.stride(loop.index) is None for loop in vector):
            cycles *= _PENALTY_FOR_SCATTERING
        return choice._replace(cycles=cycles)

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
            and read not in self._fed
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
        if loop.most_trips <= size:
            return plan, []
        tiles = tile_name(loop, (*self.outer, *around[:place]))
        return plan.then(self.statement, "tile", name, size), [tiles]

    def _packed(self, start: Plan, choice: Choice) -> Iterator[Plan]:
        """Blocks of the packed operand stay in the second cache, in panels one kernel wide."""
        if not choice.packed:
            return
        order, (vector,), jam = choice.arrangement
        target, read = self.model.target, choice.packed[0]
        panel, depth = self.lanes * choice.vectors, target.caches[0].size * 3 // 256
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
        is_across = any(access.stride(last) is None for access in touches)
        if (
            len(names) > 1
            and is_across
            and not self.leaves
            and last in self.statement.target.variables
        ):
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

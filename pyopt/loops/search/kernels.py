"""Searches the orders, vector loops and unroll factors of a perfect band for the fastest."""

from __future__ import annotations

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import islice, takewhile
from math import inf, prod

from pyopt.analysis.index import Index
from pyopt.loops.analysis.dependences import dependences
from pyopt.loops.analysis.legality import check_arrangement
from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.loops.codegen.regrouping import square_widths
from pyopt.loops.codegen.remainders import can_mask
from pyopt.loops.ir import Access, Loop, Path, band_of, constraints_of, loops_of
from pyopt.loops.modeling.cost import CostModel
from pyopt.loops.modeling.groups import groups_of
from pyopt.loops.search.choices import Arrangement, Choice, Realizer
from pyopt.loops.search.plan import Budget, Forgone, Plan
from pyopt.loops.transforms.marking import check_vectorizable, widest_element
from pyopt.target.machines import Target

_MOST_INSTRUCTIONS = 1000  # in an unrolled body
_MOST_ATTEMPTS = 4
_UNITS_TO_BUILD = 100  # of the budget, to build and check the best plans
_LEAST_REUSE = 12  # reads of each element that pay for packing it
_VECTORS_IN_A_PANEL = 2
_LEAST_TERMS_IN_REGISTERS = 48  # of a sum, between loading it and storing it
_LEAST_TERMS_TO_SCATTER = 24
_PENALTY_FOR_SCATTERING = 1.3  # its cost is large wherever the sums turn out to be short


def lanes_for(loop: Loop, target: Target) -> int:
    return target.vector_bytes * 8 // max(1 << (widest_element(loop) - 1).bit_length(), 16)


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
        self.blocks = [(b, model.levels(b.loops)) for b in groups_of(loop, outer)]
        self.main, levels = max(self.blocks, key=lambda pair: model.of_block(*pair))
        self.trips = {level.index: level.trip for level in levels}
        batch = self.depth + (len(self.band) > 3)  # only that of a convolution may be unknown
        is_static = all(level.is_exact for level in levels[batch:])
        self.statement = max(self.main.statements, key=lambda s: len(s.reads))
        self.leaves = [inner for inner in self.band[-1].inner_loops if not inner.inner_loops]
        self._is_contraction = (
            is_static
            and len(loop.statements) == 1
            and not self.leaves
            and not self.main.is_one_pass
            and any(chain.is_reduction for chain in self.main.recurrences)
        )
        self._fed = {d.sink.access for d in dependences(loop, constraints_of(outer))}
        self.lanes = lanes_for(loop, model.target)
        self._can_mask = cache(can_mask)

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
                if (a.vector if self.leaves else self._is_dense(a, self._moved_outside(a)))
            ]
        for choice in islice(self._ranked(legal), _MOST_ATTEMPTS):
            start = Plan(self.loop, self.outer)
            for better in islice(self._ranked(reasons), int(self.explains)):
                if better.cycles < 0.9 * choice.cycles:
                    refusal = Forgone(str(better.arrangement), reasons[better.arrangement])
                    start = start._replace(refusals=(refusal,))
            if plans := Realizer(self.statement, self.lanes, self.model.target).plans(
                start, choice
            ):
                return plans
        return []

    def _is_dense(self, arrangement: Arrangement, packed: tuple[Access, ...] = ()) -> bool:
        """Whether it moves only whole vectors, so that no scalar code can compete."""
        return bool(arrangement.vector) and all(
            self._can_mask(o, packed) for o in arrangement.vector
        )

    def _moved_outside(self, arrangement: Arrangement) -> tuple[Access, ...]:
        """The accesses whose order in memory hardly matters, as the innermost loops have none."""
        scattered = [self.statement.target] if self._may_scatter(arrangement) else []
        return (*self._packable(arrangement), *scattered)

    def _may_scatter(self, arrangement: Arrangement) -> bool:
        """Whether the lanes are whole vectors of sums, long enough to be stored one by one."""
        order, vector, jam = arrangement
        if not self._is_contraction or len(vector) != 1 or vector[0].most_trips % self.lanes != 0:
            return False
        if any(map(self._fills_vectors, self.band)):
            return False
        kept = self.statement.target.variables
        summed = takewhile(lambda loop: loop.index not in kept, reversed(order))
        terms = prod(self.trips[loop.index] for loop in summed)
        # Rows that are far apart evict one another, so a short sum had better fill a part of each.
        is_along_rows = jam is not None and self.statement.target.stride(jam.index) == 1
        least = _LEAST_TERMS_TO_SCATTER * (1 if is_along_rows else 8)
        return vector[0].index in kept and terms >= least

    def _fills_vectors(self, loop: Loop) -> bool:
        """Whether it runs along rows of the target and of what it reads, in whole blocks."""
        is_whole = any(loop.most_trips % (vectors * self.lanes) == 0 for vectors in (2, 3))
        is_dense = all(read.stride(loop.index) in (0, 1) for read in self.statement.reads)
        return is_whole and is_dense and self.statement.target.stride(loop.index) == 1

    def _scatters_by_rows(self, arrangement: Arrangement) -> bool:
        jam, target = arrangement.jam, self.statement.target
        return jam is not None and target.stride(jam.index) == 1 and self._may_scatter(arrangement)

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
            if loop.index.kind != "tile"  # whose copies would each keep their own inner loops
            if any(loop.index in chain.varies_with for chain in self.main.recurrences)
            or any(t.varies_with and t.access.stride(loop.index) == 0 for t in touches)
            or any(t.access.stride(loop.index) == 1 for t in touches)
        ]
        for vector in [(), *((loop,) for loop in along), *([leaves] if leaves else [])]:
            for jam in self._to_jam(vector, sharing):
                lockstep = [loop for loop in (jam, *vector) if loop in band]
                rest = [loop for loop in band if loop not in lockstep]
                free = [loop for loop in rest if loop.index in varies]
                summed = [loop for loop in rest if loop.index not in varies]
                is_deep = self._is_contraction and len(band) > 3 and bool(summed)
                if not is_deep:  # which has orders enough that keep its sums in registers
                    yield Arrangement(band, vector, jam)
                    yield Arrangement((*rest, *lockstep), vector, jam)
                elif jam and vector and vector[0].index in varies:
                    yield Arrangement((jam, *free, *vector, *summed), vector, jam)
                if summed and not self.leaves:
                    yield Arrangement((*free, *lockstep, *summed), vector, jam)
                    terms = prod(self.trips[loop.index] for loop in summed[-2:])
                    if len(summed) > 2 and (not is_deep or terms >= _LEAST_TERMS_IN_REGISTERS):
                        order = (*summed[:-2], *free, *lockstep, *summed[-2:])
                        yield Arrangement(order, vector, jam)
                    if len(band) <= 3:
                        yield Arrangement((*free, *lockstep[::-1], *summed), vector, jam)

    def _to_jam(self, vector: tuple[Loop, ...], sharing: list[Loop]) -> list[Loop | None]:
        """A convolution does best with copies that share the vectors which they load."""
        others = [loop for loop in sharing if loop not in vector]
        if not self._is_contraction or len(self.band) <= 3 or len(vector) != 1:
            return [None, *others]
        reads = (read for read in self.statement.reads if read is not self.statement.target)
        loaded = {v for read in reads if vector[0].index in read.variables for v in read.variables}
        best = [o for o in others if o.index in self.statement.target.variables - loaded]
        return [None, *(best or others)]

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
            pairs = [(1, 1), (2, 1), (4, 1)]
            pairs += [] if self.main.has_long_chains else [(6, 1), (8, 1)]
        else:
            pairs = [(1, 4), (1, 8), (2, 4), (2, 6)]
            # An unknown length is more often a multiple of two vectors than of three.
            pairs += [(3, 4)] if all(loop.most_trips < inf for loop in arrangement.vector) else []
            pairs += [(4, 6), (3, 8)] if self.model.target.registers > 16 else []
        if self._scatters_by_rows(arrangement):  # in whole squares, which also take less code
            width = square_widths(self.lanes)[-1]
            pairs = [pair for pair in pairs if pair[1] % width == 0] or pairs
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

    def _is_panel(self, read: Access, vector: Loop, innermost: Loop) -> bool:
        """Whether it lies as a packed copy would: in short rows, one for each innermost trip."""
        is_short = (read.array.shape[-1].static or inf) <= _VECTORS_IN_A_PANEL * self.lanes
        return is_short and read.indices[-2:] == (Index.of(innermost.index), Index.of(vector.index))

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
            and not self._is_panel(read, vector, arrangement.order[-1])
            and not self._has_window(read)
            and prod(self.trips[o.index] for o in self.band if o.index not in read.variables)
            >= _LEAST_REUSE
        )

    def _has_window(self, read: Access) -> bool:
        """Whether indices add up in a subscript, so that a copy may be larger than the array."""
        if all(sum(v.kind == "index" for v in i.variables) <= 1 for i in read.indices if i):
            return False
        copied = prod(o.most_trips for o in self.main.loops if o.index in read.variables)
        return copied > prod(size.static or 0 for size in read.array.shape)

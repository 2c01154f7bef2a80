"""Decides the structure of a nest: which loops stay, which are distributed and which blocked."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from math import prod

from pyopt.analysis.index import Variable
from pyopt.loops.analysis.dependences import references
from pyopt.loops.analysis.legality import carried_by
from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.loops.codegen.remainders import moves_with
from pyopt.loops.ir import Array, Guard, Loop, Node, Path, Statement, band_of, loops_of, walk
from pyopt.loops.modeling.cost import CostModel
from pyopt.loops.modeling.groups import groups_of
from pyopt.loops.search.kernels import KernelSearch, lanes_for
from pyopt.loops.search.plan import Budget, Plan, deepest
from pyopt.loops.search.recurrences import in_lines, isolated, with_carries
from pyopt.loops.search.sweeps import fused_sweeps, merged_sweeps
from pyopt.loops.transforms.tiling import tile_range
from pyopt.passes import CompileOptions

_LEAST_GAIN = 0.97  # a more involved plan must be at least this much faster
_LEAST_CYCLES = 200  # a nest that takes fewer is best left to LLVM
_LEAST_TRIPS = 4
_SOLVER_TILE = 24
_SOLVER_TILE_FOR_THREADS = 32  # which then have enough jammed rows to share
_TILE_UNIT = 48  # a multiple of every unroll factor and vector length
_MOST_TILE_UNITS = 40
_FEWEST_SLICES = 8


class Planner:
    def __init__(self, model: CostModel, budget: Budget, options: CompileOptions) -> None:
        self.model = model
        self.budget = budget
        self.explains = options.print_schedule
        self.is_threaded = options.threads != 1
        self._options = options
        self._isolated = frozenset[Variable]()

    def cycles(self, plan: Plan) -> float:
        return self.model.cycles(plan.node, plan.outer)

    def plan(self, node: Node, outer: Path = (), may_distribute: bool = True) -> Plan:
        """The best plan for `node`. `may_distribute` is about its outermost band only."""
        if isinstance(node, Statement):
            return Plan(node, outer)
        if isinstance(node, Guard):
            return self._within(node, outer, lambda n, path: self.plan(n, path, may_distribute))
        best = Plan(node, outer)
        least = self.cycles(best)
        is_border = not node.inner_loops and node.most_trips < _LEAST_TRIPS
        if is_border or least < _LEAST_CYCLES or not self.budget.spend(_units_to_analyze(node)):
            return best
        if self.is_threaded and node.inner_loops:
            # Threads can share out the rows of a gather, but not those of a scatter.
            with suppress(ScheduleError):
                gathered = best.then(deepest(node), "gather", node.index)
                return self._pieces(gathered, may_distribute)
        for plan in self._kernels(node, outer):
            if (cycles := self.cycles(plan)) < least:
                best, least = plan, cycles
            best = best._replace(refusals=plan.refusals)
        if self.model.is_negligible(least) and (best.steps or node.most_trips < _LEAST_TRIPS):
            return best
        for plan in self._restructured(node, outer, may_distribute):
            if (cycles := self.cycles(plan)) < _LEAST_GAIN * least:
                is_scalar = all(step.action != "vectorize" for step in plan.steps)
                kept = best.refusals if is_scalar else ()
                best, least = plan._replace(refusals=(*kept, *plan.refusals)), cycles
        return best

    def _within(self, node: Loop | Guard, outer: Path, plan: Callable[[Node, Path], Plan]) -> Plan:
        """Keeps `node` as it is, and plans each part of its body."""
        parts = [plan(child, (*outer, node)) for child in node.body]
        steps = tuple(step for part in parts for step in part.steps)
        refusals = tuple(refusal for part in parts for refusal in part.refusals)
        return Plan(node.with_body(part.node for part in parts), outer, steps, refusals)

    def _kernels(self, loop: Loop, outer: Path) -> Iterator[Plan]:
        search = KernelSearch(loop, outer, self.model, self.budget, self.explains)
        for plan in search.plans():
            if any(step.action == "pack" for step in plan.steps):
                names = {statement.name for statement in loop.statements}
                plan = plan.followed_by(self._copies(plan.node, outer, names))
            yield plan

    def _copies(self, node: Node, outer: Path, names: set[str]) -> Plan:
        """Plans the nests that packing has added, which have none of the statements `names`."""
        if isinstance(node, Statement) or (isinstance(node, Loop) and node.block_size > 1):
            return Plan(node, outer)
        if isinstance(node, Loop) and names.isdisjoint(s.name for s in node.statements):
            with suppress(ScheduleError):
                return self._row_by_row(node, outer)
            return self.plan(node, outer)
        return self._within(node, outer, lambda child, path: self._copies(child, path, names))

    def _row_by_row(self, copy: Loop, outer: Path) -> Plan:
        """A copy that transposes nothing is fastest in the order of its source."""
        about, (*around, row) = deepest(copy), band_of(copy)
        if any(read.stride(row.index) != 1 for read in about.reads):
            raise ScheduleError("it transposes")
        order = [loop.index for loop in sorted(around, key=lambda loop: loop.index.kind == "tile")]
        plan = Plan(copy, outer)
        if order != [loop.index for loop in around]:
            plan = plan.then(about, "reorder", *order)
        return plan.followed_by(self._inside(plan.node, outer, order))

    def _restructured(self, loop: Loop, outer: Path, may_distribute: bool) -> Iterator[Plan]:
        distributed = list(self._distributed(loop, outer)) if may_distribute else []
        yield from distributed
        yield from self._recurrent(Plan(loop, outer))
        if may_distribute:
            with suppress(ScheduleError):
                yield self._blocked(loop, outer)
        with suppress(ScheduleError):
            yield self._blocked_for_all_rows(loop, outer)
        if len(band_of(loop)) > 1:
            inner = loop.body[0]
            assert isinstance(inner, Loop)
            again = may_distribute and not (distributed and inner.inner_loops)
            for plan in self._restructured(inner, (*outer, loop), again):
                yield plan._replace(node=loop.with_body([plan.node]), outer=outer)
        elif loop.inner_loops:
            yield self._within(loop, outer, self.plan)
            fused = partial(fused_sweeps, model=self.model, is_threaded=self.is_threaded)
            for join in (merged_sweeps, fused):
                with suppress(ScheduleError):
                    joined = join(Plan(loop, outer))
                    yield joined.followed_by(self._inside(joined.node, outer, [loop.index]))
        elif any(block.stalls for block in groups_of(loop, outer)):
            with suppress(ScheduleError):
                yield self._pieces(Plan(loop, outer).then(deepest(loop), "gather", loop.index))

    def _recurrent(self, start: Plan) -> Iterator[Plan]:
        assert isinstance(start.node, Loop)
        if start.node.inner_loops:
            yield from in_lines(start, lanes_for(start.node, self.model.target))
            return
        with suppress(ScheduleError):
            yield with_carries(start)
            if start.node.index not in self._isolated:
                # Its pieces have the same index, and could be cut again without end.
                inner = Planner(self.model, self.budget, self._options)
                inner._isolated = self._isolated | {start.node.index}
                yield inner._pieces(isolated(start))

    def _distributed(self, loop: Loop, outer: Path) -> Iterator[Plan]:
        about, start = deepest(loop), Plan(loop, outer)
        is_one_block = not band_of(loop)[-1].inner_loops
        if len(loop.statements) == 1 or (is_one_block and not self._is_at_odds(loop, outer)):
            return
        if _holds_whole_contractions(loop):
            return
        try:
            plan = start.then(about, "distribute", loop.index)
            expanded = self._expanded(plan, loop)
            if not all(self._is_affordable(array, loop) for array in expanded):
                return
            slices = self._slices_in_cache(expanded)
            if slices < _FEWEST_SLICES and len(band_of(loop)) > 1:
                return  # the next loop of the band makes smaller ones
            size = _TILE_UNIT * min(max(slices // _TILE_UNIT, 1), _MOST_TILE_UNITS)
            if self.is_threaded and not loops_of(outer) and _is_parallel(loop, outer):
                size = _TILE_UNIT  # so that there are enough tiles to share out
            if expanded and loop.most_trips > size:
                start = start.then(about, "tile", loop.index, size)
                plan = start.then(about, "distribute", loop.index)
        except ScheduleError:
            return
        yield self._pieces(plan)
        if any(len(array.shape) > 2 for array in expanded) and _is_triangular(loop):
            with suppress(ScheduleError):
                yield self._pieces(start.then(about, "distribute", loop.index, "columns"))

    def _is_at_odds(self, loop: Loop, outer: Path) -> bool:
        """Whether the statements of a perfect nest may do better apart."""
        carried = carried_by(band_of(loop)[-1], (*outer, *band_of(loop)[:-1]))
        return (
            bool(carried) or loop.inner_loops != () or any(b.stalls for b in groups_of(loop, outer))
        )

    def _pieces(self, plan: Plan, may_distribute: bool = False) -> Plan:
        """Goes on with each of the nests that the last step has made."""
        assert not isinstance(plan.node, Statement)
        pieces = self._within(
            plan.node, plan.outer, partial(self.plan, may_distribute=may_distribute)
        )
        return plan.followed_by(pieces)

    def _expanded(self, plan: Plan, loop: Loop) -> list[Array]:
        assert not isinstance(plan.node, Statement)
        return [array for array in plan.node.locals if array not in loop.all_locals]

    def _is_affordable(self, array: Array, loop: Loop) -> bool:
        """Whether one slice of a new array is no larger in kind than what the nest has already."""
        ranks = (sum(bool(size.terms) for size in other.shape) for other in loop.arrays)
        return sum(bool(size.terms) for size in array.shape[1:]) <= max(ranks)

    def _slices_in_cache(self, expanded: list[Array]) -> int:
        """For how many iterations of the distributed loop the new arrays stay in cache."""
        size = sum(
            array.element_bytes
            * prod(max(self.model.sizes.of(size), 1) for size in array.shape[1:])
            for array in expanded
        )
        return int(self.model.target.level2_bytes / 2 / max(size, 1))

    def _inside(self, node: Node, outer: Path, kept: Collection[Variable]) -> Plan:
        """Plans the loops within those over `kept` and those over tiles, which stay."""
        if isinstance(node, Statement):
            return Plan(node, outer)
        if isinstance(node, Loop) and node.index not in kept and node.index.kind != "tile":
            return self.plan(node, outer, may_distribute=bool(node.inner_loops))
        return self._within(node, outer, lambda child, path: self._inside(child, path, kept))

    def _blocked(self, loop: Loop, outer: Path) -> Plan:
        """Tiles a loop that carries a dependence, and parts what lies beyond the tile's edge."""
        is_deep = any(len(loops_of(path)) > 2 for _, path in walk(loop))
        if not is_deep or not _has_moving_range(loop):
            raise ScheduleError("no range moves with the loop")
        if _is_parallel(loop, outer):
            raise ScheduleError("the loop is parallel")
        about, size = deepest(loop), _SOLVER_TILE_FOR_THREADS if self.is_threaded else _SOLVER_TILE
        plan = Plan(loop, outer).then(about, "tile", loop.index, size)
        plan = plan.then(about, "split", loop.index)
        return self._pieces(plan.then(deepest(plan.node), "distribute", loop.index))

    def _blocked_for_all_rows(self, rows: Loop, outer: Path) -> Plan:
        """Blocks a solver that runs once for each row, and takes all rows through each tile."""
        (*around, loop), about = band_of(rows), deepest(rows)
        if around != [rows] or not _has_moving_range(loop) or _is_parallel(loop, (*outer, rows)):
            raise ScheduleError("it holds no solver")
        if all(inner.index not in about.target.variables for inner in loop.inner_loops):
            raise ScheduleError("its sums stay in registers as they are")
        plan = Plan(rows, outer).then(about, "tile", loop.index, _SOLVER_TILE)
        tiles = plan.loops_around(about)[1].index
        plan = plan.then(about, "reorder", tiles, rows.index).then(about, "split", loop.index)
        return self._pieces(plan.then(deepest(plan.node), "distribute", rows.index))


def _is_parallel(loop: Loop, outer: Path) -> bool:
    return all(dependence.is_reduction for dependence in carried_by(loop, outer))


def _has_moving_range(loop: Loop) -> bool:
    """Whether a loop inside has one, by more than a tile."""
    return not tile_range(loop) and any(moves_with(o, loop.index) for o in loop.inner_loops)


def _holds_whole_contractions(loop: Loop) -> bool:
    """Whether its deepest statements reuse each operand already, within three loops of their own.

    Distribution could then add nothing but the time to search them all again.
    """
    paths = {statement: loops_of(path)[len(band_of(loop)) :] for statement, path in walk(loop)}
    depth = max(map(len, paths.values()))
    return depth >= 3 and all(
        any(inner.index not in access.variables for inner in loops[-3:])
        for statement, loops in paths.items()
        if len(loops) == depth
        for access in (statement.target, *statement.reads)
    )


def _is_triangular(loop: Loop) -> bool:
    indices = {inner.index for inner in (loop, *loop.inner_loops)}
    return any(len(indices & c.variables) > 1 for o in loop.inner_loops for c in o.constraints)


def _units_to_analyze(loop: Loop) -> int:
    """Each pair of references is a question for isl, which conditions around them make harder."""
    found = references(loop)
    guards = (node for reference in found for node in reference.path if isinstance(node, Guard))
    terms = sum(len(condition.terms) for guard in guards for condition in guard.conditions)
    return (len(found) + terms) ** 2 // 8

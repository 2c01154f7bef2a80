"""Tells which loops the scheduler hands over: it is the better where it finds vectors and reuse."""

from __future__ import annotations

from contextlib import suppress
from itertools import takewhile

from pyopt.analysis.index import Index, IndexReader
from pyopt.analysis.memory.aliasing import Aliases
from pyopt.analysis.memory.flows import Flows
from pyopt.analysis.sets import TooComplexError
from pyopt.dialects import arith, cf, memref, scf
from pyopt.ir import LoadLike, LoopLike, Operation, StoreLike, constant_value
from pyopt.loops.items.independence import FOR_LOOPS, items_of
from pyopt.loops.items.plan import Frequencies, trip_limit
from pyopt.loops.items.sums import sum_between
from pyopt.loops.modeling.cost import CostModel
from pyopt.loops.reading.outside import UnsupportedError
from pyopt.loops.reading.reader import read_nest
from pyopt.loops.scheduler import pinned_in, plans_of
from pyopt.passes import CompileOptions
from pyopt.target.costs import cost_of
from pyopt.target.selection import target_of

_MANY_STATEMENTS = 24
_LONG_BODY = 150  # in additions
_FEWEST_TRIPS_FOR_VECTORS = 9  # of an innermost loop
_GAIN_OF_VECTORS = 2  # a schedule that promises as much has found them


def must_be_short(loop: LoopLike, aliases: Aliases) -> list[Index] | None:
    """The trip counts that must be small for lanes to beat the scheduler, if they ever may."""
    ops = loop.walk()[1:]
    leaves = [op for op in ops if isinstance(op, LoopLike) and not loops_in(op)]
    if all(leaf.constant_trip_count for leaf in leaves) and not may_defeat_scheduler(loop):
        return None  # the usual case, found before the dear questions
    if open_ := [leaf for leaf in leaves if _suits_vectors(leaf, loop)]:
        frequencies = Frequencies(loop)
        in_vectors = frequencies.work(op for leaf in open_ for op in leaf.walk())
        if 2 * in_vectors > frequencies.work(ops):
            limits = dict.fromkeys(trip_limit(leaf, loop) for leaf in open_)
            is_batch = _may_be_tiny_matrices(loop, open_, frequencies, aliases)
            return list(filter(None, limits)) if is_batch else None
    return [] if may_defeat_scheduler(loop) else None


def _may_be_tiny_matrices(
    loop: LoopLike, leaves: list[LoopLike], frequencies: Frequencies, aliases: Aliases
) -> bool:
    """Whether each item works on matrices of its own, whose size only the run will tell.

    What items have in common makes a contraction, unless each runs a recurrence around it.
    """
    hottest = max(leaves, key=lambda leaf: frequencies.work(leaf.walk()))
    around = [op for op in hottest.ancestors() if op in frequencies and isinstance(op, LoopLike)]
    if not around or any(leaf.constant_trip_count for leaf in leaves):
        return False
    reader, counters = IndexReader(), {op.induction_var for op in (hottest, *around)}
    written = {store.accessed_memref for store in loop.find(StoreLike)}
    reads = {
        op: {value for s in reader.apply(*op.access) for value in s.values}
        for op in hottest.find(LoadLike)
    }
    if all(counters <= used for used in reads.values()):
        return False
    given = [used for op, used in reads.items() if op.accessed_memref not in written]
    if isinstance(outer := loop.parent_op, FOR_LOOPS):
        is_reused = any(counters <= used and outer.induction_var not in used for used in given)
        if is_reused and not _has_state(loop):
            return False  # the iterations of the outer loop have these matrices in common
    is_shared = any(loop.induction_var not in used for used in given)
    return not is_shared or (len(around) > 1 and items_of(around[-1], aliases) is None)


def _has_state(loop: LoopLike) -> bool:
    """Whether each item computes from elements of its own that it also updates, as in time."""
    reader = IndexReader()
    updated = {
        store.accessed_memref
        for store in loop.find(StoreLike)
        if constant_value(store.stored_value) is None
        and any(loop.induction_var in index.values for index in reader.apply(*store.access))
    }
    loads = (load for load in loop.find(LoadLike) if load.accessed_memref in updated)
    return not all(map(_is_only_added_to, loads))


def _is_only_added_to(load: LoadLike) -> bool:
    return all(
        isinstance(total, arith.AddFOp | arith.SubFOp)
        and all(isinstance(user, StoreLike) for user in total.result.users)
        for total in load.result.users
    )


def loops_in(op: Operation) -> list[Operation]:
    return [inner for inner in op.walk()[1:] if isinstance(inner, LoopLike | scf.WhileOp)]


def _suits_vectors(leaf: LoopLike, loop: LoopLike) -> bool:
    """Whether the scheduler, by the look of it, can run an innermost loop in vectors."""
    trips = leaf.constant_trip_count
    if trips is not None and trips < _FEWEST_TRIPS_FOR_VECTORS:
        return False
    return not _is_recurrence(leaf) and (trips is not None or trip_limit(leaf, loop) is not None)


def _is_recurrence(loop: LoopLike) -> bool:
    flows, end, reader = Flows(), loop.body.terminator, IndexReader()
    if not all(sum_between(v, end, place, flows) for place, v in enumerate(loop.iter_args)):
        return True
    for store in loop.find(StoreLike):
        target = reader.apply(*store.access)
        for load in loop.find(LoadLike):
            if load.accessed_memref is store.accessed_memref:
                pairs = zip(target, reader.apply(*load.access), strict=True)
                gaps = [(a - b, a.coefficient(loop.induction_var)) for a, b in pairs if a != b]
                if gaps and all(gap.static and moves for gap, moves in gaps):
                    return True
    return False


def may_defeat_scheduler(loop: LoopLike) -> bool:
    """Whether the Loop IR cannot describe the body, or may find no way to put it in vectors."""
    return _is_irregular(loop) or _has_shared_stores(loop)


def is_plain_throughout(nest: LoopLike) -> bool:
    """Whether no loop of it `must_be_short`, as one look at the outermost often tells."""
    loops = nest.find(LoopLike)
    if not all(loop.constant_trip_count for loop in loops) or _is_irregular(nest):
        return False
    return not any(map(_has_shared_stores, loops))


def _is_irregular(loop: LoopLike) -> bool:
    ops = loop.walk()[1:]
    inner = [op for op in ops if isinstance(op, LoopLike)]
    if any(isinstance(op, (scf.WhileOp, cf.AssertOp, memref.AllocaScopeOp)) for op in ops):
        return True
    if any(not op.constant_trip_count and trip_limit(op, loop) is None for op in inner):
        return True
    reader = IndexReader()
    for branch in (op for op in ops if isinstance(op, scf.IfOp)):
        if reader.branch_conditions(branch) is None:  # the data decide
            return True
    return sum(map(cost_of, ops)) >= _LONG_BODY or _statements(loop) >= _MANY_STATEMENTS


def _has_shared_stores(loop: LoopLike) -> bool:
    stores = loop.find(StoreLike) if len(loop.find(LoopLike)) > 1 else []
    return any(_is_shared_by_items(store, loop) for store in stores)


def _is_shared_by_items(store: StoreLike, loop: LoopLike) -> bool:
    """Whether it goes to a scratch array, or to a place that the data decide."""
    used = [value for index in IndexReader().apply(*store.access) for value in index.values]
    if not used or any(counter in used for counter in loop.induction_vars):
        return False
    is_local = store.accessed_memref.defined_by(memref.AllocLikeOp) is not None
    is_scratch = is_local and len(loop.find(StoreLike)) > 1  # a lone store makes a total
    return is_scratch or any(value.defining_op and loop.defines_inside(value) for value in used)


def _statements(loop: LoopLike) -> int:
    ops = loop.walk()[1:]
    return sum(len(op.results) if op.regions else isinstance(op, StoreLike) for op in ops)


def suits_scheduler_after_all(loop: LoopLike, options: CompileOptions) -> bool:
    """Plans the nest around `loop`, if it is small and regular. Only that can reorder and pack."""
    around = takewhile(lambda op: isinstance(op, FOR_LOOPS), (loop, *loop.ancestors()))
    for top in reversed([op for op in around if isinstance(op, LoopLike) and loops_in(op)]):
        if _statements(top) >= _MANY_STATEMENTS or pinned_in([top]):
            continue
        with suppress(UnsupportedError, TooComplexError):
            nest = read_nest([top], may_assume=True)
            if any(None in a.indices for s in nest.root.statements for a in (s.target, *s.reads)):
                return False
            model = CostModel(target_of(options), nest.root)
            cycles = sum(model.cycles(plan.node, plan.outer) for plan in plans_of(nest, options))
            return cycles * _GAIN_OF_VECTORS <= model.cycles(nest.root)
    return False

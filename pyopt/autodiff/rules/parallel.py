"""Rules for the parallel loops. The reverse of one is parallel too."""

from __future__ import annotations

from pyopt.analysis.index import Index, axes_of
from pyopt.analysis.memory.aliasing import is_memref
from pyopt.autodiff.analysis.iterations import empty_like, sum_adjoints
from pyopt.autodiff.expansions import expands
from pyopt.autodiff.prepare.loops import serialize
from pyopt.autodiff.sweeps.forward import ForwardSweep, tangent_rules
from pyopt.autodiff.sweeps.reverse import ReverseSweep, adjoint_rules, root_strategies
from pyopt.autodiff.sweeps.strategies import fuse
from pyopt.autodiff.tape import Mirror
from pyopt.autodiff.terms import add
from pyopt.build.accesses import load, store
from pyopt.build.buffers import allocate
from pyopt.build.control import for_each
from pyopt.build.reductions import add_sum, combine, first_total
from pyopt.build.values import is_tensor
from pyopt.dialects import arith, memref, scf
from pyopt.dialects.enzyme import Request, holds_floats
from pyopt.ir import Builder, ParallelLike, Rewriter, Value


def parallel_loop(cls: type[ParallelLike]) -> None:
    expands.add(cls, _reduce_afterwards)
    tangent_rules.add(cls, _tangent)
    adjoint_rules.add(cls, _adjoint)
    root_strategies.add(cls, fuse)


def _tangent(loop: ParallelLike, sweep: ForwardSweep) -> None:
    sweep.run(loop.body)
    flags, end = sweep.context.flags(loop), Builder.before_end(loop.body)
    after = Builder.after(loop)
    for result in filter(sweep.wants, loop.results):
        for lane in sweep.lanes:
            term = lane.of(loop.body.terminator.operands[result.index], end)
            total = add_sum(loop, term, flags)
            if isinstance(loop, scf.ParallelOp):
                total = add(after, lane.of(loop.init_vals[result.index], after), total, flags)
            lane.tangents[result] = total


def _adjoint(loop: ParallelLike, sweep: ReverseSweep) -> None:
    mirror = empty_like(loop, sweep.b)
    counters = dict[Value, Value](zip(loop.induction_vars, mirror.induction_vars, strict=True))
    sweep.mirrors[loop.body] = Mirror(mirror.body, counters, runs_forwards=True)
    sum_adjoints(sweep, loop, mirror, lambda: sweep.reverse_block(loop.body))


def _reduce_afterwards(loop: ParallelLike, r: Rewriter, request: Request) -> bool:
    """The terms of a reduction other than a sum go to an array, which a plain loop reduces."""
    reductions = zip(loop.results, loop.combiners, strict=True)
    others = [
        v for v, by in reductions if v.users and holds_floats(v.type) and by is not arith.AddFOp
    ]
    if any(is_tensor(v) or is_memref(v) for v in loop.results):
        serialize(loop)
        return True
    axes = axes_of(loop)
    for result in others:
        terms = allocate(r, [axis.trips for axis in axes], result.type)
        term, end = loop.body.terminator.operands[result.index], Builder.before_end(loop.body)
        store(end, term, terms, *(axis.ordinal for axis in axes))
        after = Builder.after(loop)
        total = _reduce(after, loop, result.index, terms, [axis.trips for axis in axes])
        after.insert(memref.DeallocOp(terms))
        result.replace_uses_with(total)
    return bool(others)


def _reduce(
    b: Builder, loop: ParallelLike, position: int, terms: Value, sizes: list[Index]
) -> Value:
    box = for_each(b, sizes, [first_total(b, loop, position)])
    term = load(box.b, terms, *box.counters)
    return box.carry_on([combine(box.b, loop, position, box.carried[0], term)])[0]

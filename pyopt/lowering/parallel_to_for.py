"""Turns the parallel loops of scf into nests of sequential ones."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from pyopt.dialects import arith, scf
from pyopt.dialects.scf.iterations import inline_forall_iteration, inline_parallel_iteration
from pyopt.ir import Mixed, Operation, Rewriter, Value
from pyopt.passes.options import CompileOptions
from pyopt.passes.registry import register_pass

# Fills the innermost loop, given the counters and the carried values; gives the next of those.
BodyBuilder = Callable[[Rewriter, Sequence[Value], Sequence[Value]], Sequence[Value]]


@register_pass("scf-forall-to-for")
def scf_forall_to_for(root: Operation, options: CompileOptions) -> None:
    """Replace each scf.forall with a nest of scf.for loops."""
    for op in root.find(scf.ForallOp):
        forall_to_for(op, Rewriter.before(op))


def forall_to_for(op: scf.ForallOp, r: Rewriter) -> None:
    """The shared outputs become carried values."""
    r.replace(op, build_loop_nest(r, op.ranges, op.outputs, partial(inline_forall_iteration, op)))


def parallel_to_for(op: scf.ParallelOp, r: Rewriter) -> None:
    """The reductions become carried values, and so run in the order of the iterations."""
    body = partial(inline_parallel_iteration, op)
    r.replace(op, build_loop_nest(r, op.ranges, op.init_vals, body))


def build_loop_nest(
    r: Rewriter,
    ranges: Sequence[tuple[Mixed, Mixed, Mixed]],
    inits: Sequence[Value],
    body: BodyBuilder,
) -> Sequence[Value]:
    """One `scf.for` for each lower bound, upper bound and step. Gives the last carried values."""
    bounds = [[arith.index_value(r, entry) for entry in range_] for range_ in ranges]
    loops: list[scf.ForOp] = []
    inner, carried = r, inits
    for lower, upper, step in bounds:
        loops.append(loop := inner.insert(scf.ForOp(lower, upper, step, carried)))
        inner, carried = r.at(loop.body), loop.iter_args
    carried = body(inner, [loop.induction_var for loop in loops], carried)
    for loop in reversed(loops):
        r.at(loop.body).insert(scf.YieldOp(carried))
        carried = loop.results
    return carried

"""Turns the parallel loops of scf and affine into nests of sequential ones."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.build.control import ForNest, expand_ranges, parallel_loop
from pyopt.build.reductions import combine, first_total
from pyopt.dialects import scf
from pyopt.dialects.scf.iterations import inline_forall_iteration, inline_parallel_iteration
from pyopt.ir import LoopLike, Operation, ParallelLike, Rewriter
from pyopt.passes.options import CompileOptions
from pyopt.passes.registry import register_pass


@register_pass("scf-forall-to-for")
def scf_forall_to_for(root: Operation, options: CompileOptions) -> None:
    """Replace each scf.forall with a nest of scf.for loops."""
    for op in root.find(scf.ForallOp):
        parallel_to_for(op)


@register_pass("scf-parallel-for-to-nested-fors")
def scf_parallel_to_for(root: Operation, options: CompileOptions) -> None:
    """Replace each scf.parallel with a nest of scf.for loops."""
    for op in reversed(root.find(scf.ParallelOp)):
        parallel_to_for(op)


@register_pass("scf-forall-to-parallel")
def scf_forall_to_parallel(root: Operation, options: CompileOptions) -> None:
    """Replace each scf.forall without shared tensors with an scf.parallel."""
    for op in root.find(scf.ForallOp):
        if op.outputs:
            raise op.error("has shared tensors, which scf.parallel cannot have; bufferize it first")
        r = Rewriter.before(op)
        inside = parallel_loop(r, expand_ranges(r, op))
        inline_forall_iteration(op, inside, inside.block.arguments, ())
        r.erase(op)


def parallel_to_for(op: ParallelLike, flags: frozenset[str] = frozenset()) -> Sequence[LoopLike]:
    """Gives the nest. Shared outputs and reductions, which get `flags`, become carried values."""
    r = Rewriter.before(op)
    inits = op.carried_inits or [first_total(r, op, result.index) for result in op.results]
    nest = ForNest(r, op.ranges, inits)
    if isinstance(op, scf.ForallOp):
        totals = inline_forall_iteration(op, nest.b, nest.counters, nest.carried)
    elif isinstance(op, scf.ParallelOp):
        totals = inline_parallel_iteration(op, nest.b, nest.counters, nest.carried)
    else:
        pairs = zip(nest.carried, nest.b.inline_body(op.body, nest.counters), strict=True)
        totals = [combine(nest.b, op, at, *pair, flags) for at, pair in enumerate(pairs)]
    r.replace(op, nest.carry_on(totals))
    return nest.ops

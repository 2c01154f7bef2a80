"""Turns the parallel loops of scf into nests of sequential ones."""

from __future__ import annotations

from pyopt.build.control import ForNest
from pyopt.dialects import scf
from pyopt.dialects.scf.iterations import inline_forall_iteration, inline_parallel_iteration
from pyopt.ir import Operation, Rewriter
from pyopt.passes.options import CompileOptions
from pyopt.passes.registry import register_pass


@register_pass("scf-forall-to-for")
def scf_forall_to_for(root: Operation, options: CompileOptions) -> None:
    """Replace each scf.forall with a nest of scf.for loops."""
    for op in root.find(scf.ForallOp):
        forall_to_for(op, Rewriter.before(op))


def forall_to_for(op: scf.ForallOp, r: Rewriter) -> None:
    """The shared outputs become carried values."""
    nest = ForNest(r, op.ranges, op.outputs)
    r.replace(op, nest.carry_on(inline_forall_iteration(op, nest.b, nest.counters, nest.carried)))


def parallel_to_for(op: scf.ParallelOp, r: Rewriter) -> None:
    """The reductions become carried values, and so run in the order of the iterations."""
    nest = ForNest(r, op.ranges, op.init_vals)
    r.replace(op, nest.carry_on(inline_parallel_iteration(op, nest.b, nest.counters, nest.carried)))

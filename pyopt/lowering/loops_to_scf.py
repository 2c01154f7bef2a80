"""Spells any loop that tells its ranges in scf, so that a plug-in's needs no rules of its own."""

from __future__ import annotations

from pyopt.build.control import ForNest, expand_ranges
from pyopt.dialects import scf
from pyopt.ir import INDEX, LoopLike, Operation, ParallelLike, Rewriter
from pyopt.ir.declarations.loops import is_plugin_loop
from pyopt.lowering.legalize_affine import legalize_affine
from pyopt.passes import CompileOptions, register_pass


@register_pass("lower-plugin-loops")
def lower_plugin_loops(root: Operation, options: CompileOptions) -> None:
    """Replace each loop of a plug-in that tells its ranges with scf loops."""
    plugin_loops_to_scf(root)


def plugin_loops_to_scf(root: Operation) -> None:
    loops = [op for op in root.find(LoopLike) if is_plugin_loop(op)]
    for loop in loops:
        loop_to_scf(loop)
    if loops:
        legalize_affine(root)  # such a loop may have been an affine scope


def loop_to_scf(loop: LoopLike) -> None:
    """The outermost new loop takes the discardable attributes."""
    r = Rewriter.before(loop)
    counters, ranges = loop.induction_vars, expand_ranges(r, loop)
    fits_parallel = not (loop.results or loop.is_unsigned) and {c.type for c in counters} == {INDEX}
    if isinstance(loop, ParallelLike) and fits_parallel:
        parallel = r.insert(scf.ParallelOp(*zip(*ranges, strict=True)))
        parallel.attributes |= loop.discardable_attributes
        r.at(parallel.body).inline_body(loop.body, parallel.induction_vars)
        r.at(parallel.body).insert(scf.ReduceOp())
        r.erase(loop)
        return
    nest = ForNest(r, ranges, loop.carried_inits, loop.is_unsigned)
    for outermost in nest.ops[:1]:
        outermost.attributes |= loop.discardable_attributes
    r.replace(loop, nest.carry_on(nest.b.inline_body(loop.body, [*nest.counters, *nest.carried])))

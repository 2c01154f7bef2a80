"""`--affine-loop-fusion`."""

from __future__ import annotations

from typing import Annotated, Literal

from pyopt.analysis.index import Index
from pyopt.dialects import affine, memref
from pyopt.ir import Block, NoEffect, Operation, Rewriter
from pyopt.loops.affine_passes.legality import Analysis, NoOverlap, attempt, memory_dependences
from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.loops.ir import Loop, Rewrite
from pyopt.passes import CompileOptions, register_pass

Mode = Literal["greedy", "producer", "sibling"]


@register_pass("affine-loop-fusion")
def fuse_loops(
    root: Operation,
    options: CompileOptions,
    *,
    mode: Annotated[Mode, "fuse a writer with its reader, two readers, or either"] = "greedy",
    maximal: Annotated[bool, "also fuse loops that share no memref"] = False,
    compute_tolerance: Annotated[float, "always met, since nothing is computed twice"] = 0.3,
    assume_no_overlap: NoOverlap = False,
) -> None:
    """Fuse successive affine loops of one range, as deep as dependences allow."""

    def fused(first: affine.ForOp, second: affine.ForOp) -> affine.ForOp | None:
        with attempt("fused with the loop before it", second, options):
            if any(second.contains(user) for result in first.results for user in result.users):
                raise ScheduleError("it uses a result of that loop")
            analysis = Analysis([first, second])
            loops = analysis.loop_of(first), analysis.loop_of(second)
            if not _have_one_range(first, second, *loops):
                raise ScheduleError("their ranges differ")
            if not (maximal or _share_data(*loops, mode)):
                raise ScheduleError("neither would reuse the other's data")
            _check_dependences(*loops)
            analysis.check_no_overlap(assume_no_overlap)
            return _fuse(first, second)
        return None

    def visit(block: Block) -> None:
        last: affine.ForOp | None = None
        for op in block.ops:
            if isinstance(op, affine.ForOp):
                last = (last and fused(last, op)) or op
            elif last and not _may_precede(op, last):
                last = None
        for op in block.ops:
            visit_inside(op)

    def visit_inside(op: Operation) -> None:
        for region in op.regions:
            for block in region.blocks:
                visit(block)

    visit_inside(root)


def _may_precede(op: Operation, loop: affine.ForOp) -> bool:
    is_free = isinstance(op, NoEffect | memref.AllocLikeOp) and not op.regions
    return is_free and all(operand.defining_op is not loop for operand in op.operands)


def _have_one_range(first: affine.ForOp, second: affine.ForOp, a: Loop, b: Loop) -> bool:
    """The Loop IR counts a loop with a longer step from 0, and so forgets its start."""
    starts = [affine.compose_map(*loop.lower_bound) for loop in (first, second)]
    is_aligned = first.step == 1 or (starts[0].map, *starts[0].operands) == (
        starts[1].map,
        *starts[1].operands,
    )
    return first.step == second.step and is_aligned and (a.lower, a.upper) == (b.lower, b.upper)


def _share_data(first: Loop, second: Loop, mode: Mode) -> bool:
    earlier, later = (
        {read.array for s in o.statements for read in s.reads} for o in (first, second)
    )
    has_producer, has_sibling = not later.isdisjoint(first.written), not later.isdisjoint(earlier)
    return (has_producer and mode != "sibling") or (has_sibling and mode != "producer")


def _check_dependences(first: Loop, second: Loop) -> None:
    second = second.rewritten(Rewrite({second.index: Index.of(first.index)}))
    both = first.with_body((*first.body, *second.body), (*first.locals, *second.locals))
    for dependence in memory_dependences(both):
        if dependence.sink.position < len(first.statements) <= dependence.source.position:
            raise ScheduleError(f"it would create {dependence}")


def _fuse(first: affine.ForOp, second: affine.ForOp) -> affine.ForOp:
    """The new loop stands where `second` did, after whatever lay between the two."""
    rewriter, count = Rewriter.before(second), len(first.results)
    inits = [*first.inits, *second.inits]
    loop = rewriter.insert(affine.ForOp(first.lower_bound, first.upper_bound, first.step, inits))
    index, body = loop.induction_var, rewriter.at(loop.body)
    index.name = first.induction_var.name
    yielded = body.inline_body(first.body, [index, *loop.iter_args[:count]])
    yielded += body.inline_body(second.body, [index, *loop.iter_args[count:]])
    body.insert(affine.YieldOp(yielded))
    rewriter.replace(first, loop.results[:count])
    rewriter.replace(second, loop.results[count:])
    return loop

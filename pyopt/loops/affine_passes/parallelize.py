"""`--affine-parallelize`."""

from __future__ import annotations

from typing import Annotated, NamedTuple

from pyopt.dialects import affine, arith
from pyopt.ir import FloatType, IntegerType, Operation, Rewriter, Value
from pyopt.loops.affine_passes.legality import Analysis, NoOverlap, attempt, memory_dependences
from pyopt.loops.analysis.ranges import ScheduleError
from pyopt.passes import CompileOptions, register_pass

# The kinds of `affine.parallel` that take floats or signless integers.
_KINDS = ("addf", "mulf", "maximumf", "minimumf", "addi", "muli", "andi", "ori")
_KIND_OF: dict[type[Operation] | None, str] = {arith.RMW_OPS[kind]: kind for kind in _KINDS}


class _Reduction(NamedTuple):
    combiner: Operation
    contribution: Value


@register_pass("affine-parallelize")
def parallelize_loops(
    root: Operation,
    options: CompileOptions,
    *,
    max_nested: Annotated[int | None, "how many parallel loops may nest"] = None,
    parallel_reductions: Annotated[bool, "also loops that carry only reductions"] = False,
    assume_no_overlap: NoOverlap = False,
) -> None:
    """Turn each affine.for whose iterations are independent into an affine.parallel."""
    for loop in root.find(affine.ForOp):
        depth = sum(isinstance(around, affine.ParallelOp) for around in loop.ancestors())
        if max_nested is not None and depth >= max_nested:
            continue
        with attempt("parallelized", loop, options):
            if loop.results and not parallel_reductions:
                raise ScheduleError("it carries values, and parallel-reductions is not set")
            yielded = loop.body.terminator.operands
            reductions = list(map(_reduction, loop.iter_args, yielded))
            analysis = Analysis([loop])
            header = analysis.loop_of(loop)
            for dependence in memory_dependences(header):
                if dependence.carrier is header:
                    raise ScheduleError(f"it carries {dependence}")
            analysis.check_no_overlap(assume_no_overlap)
            _parallelize(loop, reductions)


def _reduction(carried: Value, updated: Value) -> _Reduction:
    combiner = updated.defining_op
    is_chain = carried.has_one_use and updated.has_one_use and combiner in carried.users
    is_number = isinstance(carried.type, FloatType | IntegerType)
    if not (combiner and is_chain and is_number and type(combiner) in _KIND_OF):
        raise ScheduleError("it carries a value that is not a reduction")
    if (
        isinstance(combiner, arith.AddFOp | arith.MulFOp)
        and "reassoc" not in combiner.fastmath.flags
    ):
        raise ScheduleError(f"reordering its '{combiner.name}' needs --fast-math")
    return _Reduction(combiner, next(value for value in combiner.operands if value is not carried))


def _parallelize(loop: affine.ForOp, reductions: list[_Reduction]) -> None:
    rewriter = Rewriter.before(loop)
    kinds = [_KIND_OF[type(reduction.combiner)] for reduction in reductions]
    bounds = [loop.lower_bound], [loop.upper_bound], [loop.step]
    parallel = rewriter.insert(affine.ParallelOp(*bounds, kinds, loop.result_types))
    index = parallel.body.arguments[0]
    index.name = loop.induction_var.name
    loop.body.terminator.set_operands(reduction.contribution for reduction in reductions)
    results = []
    for (combiner, _), init, total in zip(reductions, loop.inits, parallel.results, strict=True):
        rewriter.move(combiner, loop.block, loop)
        combiner.set_operands([init, total])
        if isinstance(combiner, arith.HasOverflowFlags):  # they held for the old order only
            combiner.overflow = arith.OverflowAttr()
        results.append(combiner.result)
    rewriter.at(parallel.body).splice(loop.body, [index, *loop.inits])
    rewriter.replace(loop, results)

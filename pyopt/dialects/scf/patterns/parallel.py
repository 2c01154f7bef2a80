"""Simplifies `scf.parallel` and `scf.forall`."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import arith, scf
from pyopt.dialects.scf.iterations import inline_forall_iteration, inline_parallel_iteration
from pyopt.ir import Mixed, Rewriter, as_static, canonicalizes, split_mixed
from pyopt.ir.bounds import trip_count
from pyopt.ir.carried import drop_carried, without

ParallelLoop = scf.ParallelOp | scf.ForallOp


@canonicalizes(scf.ForallOp)
def make_bounds_static(op: scf.ForallOp, r: Rewriter) -> bool:
    ranges = [tuple(map(as_static, range_)) for range_ in op.ranges]
    if ranges == op.ranges:
        return False
    _set_ranges(op, ranges, r)
    return True


def _set_ranges(op: ParallelLoop, ranges: Sequence[Sequence[Mixed]], r: Rewriter) -> None:
    lower, upper, step = ([range_[part] for range_ in ranges] for part in range(3))
    with r.modifying(op):
        if isinstance(op, scf.ParallelOp):
            op.lower_bound, op.upper_bound, op.step = (
                [arith.index_value(r, entry) for entry in part] for part in (lower, upper, step)
            )
        else:
            op.static_lower_bound, op.dynamic_lower_bound = split_mixed(lower)
            op.static_upper_bound, op.dynamic_upper_bound = split_mixed(upper)
            op.static_step, op.dynamic_step = split_mixed(step)


@canonicalizes(scf.ParallelOp, scf.ForallOp)
def drop_trivial_dimensions(op: ParallelLoop, r: Rewriter) -> bool:
    ranges, counters = op.ranges, op.induction_vars
    trips = [trip_count(*range_) for range_ in ranges]
    single = [dim for dim, count in enumerate(trips) if count == 1]
    used = [dim for dim in single if counters[dim].users]
    for dim in used:
        r.replace_uses(counters[dim], arith.index_value(r, ranges[dim][0]))
    if isinstance(op, scf.ForallOp) and op.mapping:  # its dimensions stand for processors
        return bool(used)
    inits = op.outputs if isinstance(op, scf.ForallOp) else op.init_vals
    if 0 in trips:
        r.replace(op, inits)
    elif len(single) == len(trips):
        op.body.erase_arguments(single)
        if isinstance(op, scf.ForallOp):
            r.replace(op, inline_forall_iteration(op, r, (), inits))
        else:
            r.replace(op, inline_parallel_iteration(op, r, (), inits))
    elif single:
        op.body.erase_arguments(single)
        _set_ranges(op, without(ranges, single), r)
    else:
        return False
    return True


@canonicalizes(scf.ParallelOp)
def merge_with_nested(op: scf.ParallelOp, r: Rewriter) -> bool:
    inner = op.body.first
    if not isinstance(inner, scf.ParallelOp) or inner.next is not op.body.last:
        return False
    if op.results or inner.results or any(value.block is op.body for value in inner.operands):
        return False
    if op.discardable_attributes or inner.discardable_attributes:  # they may describe dimensions
        return False
    counters = [op.body.add_argument(counter.type) for counter in inner.induction_vars]
    _set_ranges(op, op.ranges + inner.ranges, r)
    r.replace(inner, r.at_op(inner).inline_body(inner.body, counters))
    return True


@canonicalizes(scf.ForallOp)
def drop_needless_outputs(op: scf.ForallOp, r: Rewriter) -> bool:
    """Stops sharing a tensor that no iteration writes, or whose final value is unused."""
    dropped = []
    for output, argument, result in zip(op.outputs, op.iter_args, op.results, strict=True):
        writes = [each for each in op.in_parallel.body.ops if each.operands[1] is argument]
        if not writes or not result.users:
            for write in writes:
                r.erase(write)
            r.replace_uses(argument, output)
            r.replace_uses(result, output)
            dropped.append(result.index)
    if not dropped:
        return False
    with r.modifying(op):
        drop_carried(op, dropped)
    return True

"""Spells out one iteration of a parallel loop as sequential code. Both consume the loop's body."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.dialects import tensor
from pyopt.dialects.scf.parallel import ForallOp, ParallelOp
from pyopt.ir import Rewriter, Value


def inline_forall_iteration(
    op: ForallOp, r: Rewriter, counters: Sequence[Value], shared: Sequence[Value]
) -> list[Value]:
    """Gives the shared tensors with this iteration's slices inserted."""
    end, current = op.in_parallel, list(shared)
    inserts = end.find(tensor.ParallelInsertSliceOp)
    targets = [op.iter_args.index(insert.dest) for insert in inserts]
    r.splice(op.body, [*counters, *shared])
    for insert, target in zip(inserts, targets, strict=True):
        operands = [insert.source, current[target], *insert.operands[2:]]
        new = tensor.InsertSliceOp.create(operands, [insert.dest.type], insert.attributes)
        current[target] = r.value(new)
    r.erase(end)
    return current


def inline_parallel_iteration(
    op: ParallelOp, r: Rewriter, counters: Sequence[Value], totals: Sequence[Value]
) -> list[Value]:
    """Gives `totals` combined with this iteration's values."""
    end = op.reduce_op
    r.splice(op.body, counters)
    rows = zip(end.regions, totals, end.values, strict=True)
    combined = [r.inline_body(region.entry, pair)[0] for region, *pair in rows]
    r.erase(end)
    return combined

"""Runs a parallel loop whose neighboring iterations add to the same elements, without a race."""

from __future__ import annotations

from pyopt.analysis.index import Index, axes_of, maximum, minimum
from pyopt.autodiff import building
from pyopt.autodiff.analysis.induction_variables import ParallelLoop
from pyopt.autodiff.marks import SERIAL, copy_user_attributes
from pyopt.autodiff.prepare.loops import run_iteration, serialize
from pyopt.autodiff.terms import add
from pyopt.build.reductions import add_sum
from pyopt.dialects import affine
from pyopt.ir import AffineMap, IntegerAttr, Rewriter

_MOST_BLOCKS_IN_A_ROUND = 64


def separate_iterations(loop: ParallelLoop, flags: frozenset[str]) -> None:
    """Makes the loop sequential; or, if its mark is a distance, parallel over blocks no shorter.

    The even blocks of the first axis run in one round, and the odd ones in another.
    """
    mark, nest = loop.attributes[SERIAL], serialize(loop, flags)
    if not isinstance(mark, IntegerAttr):
        return
    outermost, r = nest[0], Rewriter.before(nest[0])
    (axis,) = axes_of(outermost)
    share = axis.trips.ceildiv(2 * _MOST_BLOCKS_IN_A_ROUND)
    length = Index.of(building.index(r, maximum(share, mark.value)))
    count = building.index(r, axis.trips.ceildiv(length * 2))
    rounds = building.counted_loop(r, 2, outermost.carried_inits)
    b = building.before_end(rounds.body)
    blocks = b.insert(affine.ParallelOp([0], [affine.Bound(AffineMap.identity(1), [count])]))
    copy_user_attributes(outermost, blocks)
    b.at(blocks.body).insert(affine.YieldOp())
    inner = building.before_end(blocks.body)
    first = (Index.of(blocks.induction_vars[0]) * 2 + Index.of(rounds.induction_var)) * length
    zeros = [building.zeros_like(inner, total) for total in rounds.iter_args]
    block = building.counted_loop(inner, minimum(axis.trips - first, length), zeros)
    ordinal, end = first + Index.of(block.induction_var), building.before_end(block.body)
    block.body.terminator.set_operands(run_iteration(end, outermost, ordinal, block.iter_args)[1])
    sums = [add_sum(blocks, term, flags) for term in block.results]
    pairs = zip(rounds.iter_args, sums, strict=True)
    rounds.body.terminator.set_operands([add(b, old, new, flags) for old, new in pairs])
    r.replace(outermost, rounds.results)

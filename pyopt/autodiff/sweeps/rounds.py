"""Runs a parallel loop whose neighboring iterations add to the same elements, without a race."""

from __future__ import annotations

from pyopt.analysis.index import Index, axes_of, maximum, minimum
from pyopt.autodiff.marks import SERIAL, copy_user_attributes
from pyopt.autodiff.prepare.loops import run_iteration, serialize
from pyopt.autodiff.terms import add
from pyopt.build.control import for_each
from pyopt.build.indices import emit_value
from pyopt.build.reductions import add_sum
from pyopt.build.values import zeros_like
from pyopt.dialects import affine
from pyopt.ir import AffineMap, Bound, IntegerAttr, ParallelLike, Rewriter

_MOST_BLOCKS_IN_A_ROUND = 64


def separate_iterations(loop: ParallelLike, flags: frozenset[str]) -> None:
    """Makes the loop sequential; or, if its mark is a distance, parallel over blocks no shorter.

    The even blocks of the first axis run in one round, and the odd ones in another.
    """
    mark, nest = loop.attributes[SERIAL], serialize(loop, flags)
    if not isinstance(mark, IntegerAttr):
        return
    outermost, r = nest[0], Rewriter.before(nest[0])
    (axis,) = axes_of(outermost)
    share = axis.trips.ceildiv(2 * _MOST_BLOCKS_IN_A_ROUND)
    length = Index.of(emit_value(r, maximum(share, mark.value)))
    count = emit_value(r, axis.trips.ceildiv(length * 2))
    rounds = for_each(r, [2], outermost.carried_inits)
    blocks = rounds.b.insert(affine.ParallelOp([0], [Bound(AffineMap.identity(1), [count])]))
    copy_user_attributes(outermost, blocks)
    inner = r.at_op(r.at(blocks.body).insert(affine.YieldOp()))
    first = (Index.of(blocks.induction_var) * 2 + Index.of(rounds.counter)) * length
    zeros = [zeros_like(inner, total) for total in rounds.carried]
    block = for_each(inner, [minimum(axis.trips - first, length)], zeros)
    ordinal = first + Index.of(block.counter)
    terms = block.carry_on(run_iteration(block.b, outermost, ordinal, block.carried)[1])
    sums = [add_sum(blocks, term, flags) for term in terms]
    pairs = zip(rounds.carried, sums, strict=True)
    r.replace(outermost, rounds.carry_on([add(rounds.b, old, new, flags) for old, new in pairs]))

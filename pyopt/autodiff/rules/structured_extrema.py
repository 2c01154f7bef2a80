"""Gives a structured maximum or minimum a form whose adjoint is structured too."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pyopt.autodiff.marks import mark_inactive
from pyopt.autodiff.prepare.kinks import EXTREMA
from pyopt.autodiff.sweeps.extrema import NOBODY, is_attained
from pyopt.build.indices import emit_value
from pyopt.build.values import typed_sizes
from pyopt.dialects import arith, linalg, tensor
from pyopt.ir import INDEX, AffineMap, Builder, Rewriter, Type, Value

_RANK_OF_INIT = -1  # it comes before every term


def select_winners(op: linalg.GenericOp, r: Rewriter) -> bool:
    """Finds the extremum and its position without a derivative, and then sums that one term."""
    best, step = op.body.arguments[-1], op.body.terminator.operands[0].defining_op
    if len(op.results) != 1 or not isinstance(step, EXTREMA) or best not in step.operands:
        return False
    if not best.has_one_use or op.indexing_maps[-1].dim_positions is None:
        return False
    term, init, at = step.rhs if step.lhs is best else step.lhs, op.outs[0], op.indexing_maps[-1]
    extremum = r.clone(op)
    mark_inactive(extremum)
    extents = [typed_sizes(op.operands[n])[dim] for (n, dim), *_ in op.loop_extents]

    def over_terms(extra: Value, output: Value, body: Callable[..., Value]) -> Value:
        """`body` gets the term, its rank among those that tie, and the other two elements."""
        maps = [*op.indexing_maps, at]
        twin = r.insert(linalg.GenericOp([*op.ins, extra], [output], maps, op.iterator_types))
        b, (*inputs, given, old) = r.at(twin.body), twin.body.arguments
        mapping = dict[Value, Value](zip(op.body.arguments, inputs, strict=False))
        for inner in op.body.ops[:-1]:
            if inner is not step:
                b.clone(inner, mapping)
        rank = emit_value(b, 0)
        for loop, extent in enumerate(extents):
            if op.iterator_types[loop] == linalg.REDUCTION:
                rank = b.value(arith.MulIOp(rank, arith.index_value(b, extent)))
                rank = b.value(arith.AddIOp(rank, b.value(linalg.IndexOp(loop))))
        b.insert(linalg.YieldOp([body(b, mapping.get(term, term), rank, given, old)]))
        return twin.result

    def pointwise(inputs: Sequence[Value], element: Type, body: Callable[..., Value]) -> Value:
        empty = r.value(tensor.EmptyOp(typed_sizes(init), element))
        rank = len(at.results)
        maps = [AffineMap.identity(rank)] * (len(inputs) + 1)
        twin = r.insert(linalg.GenericOp(inputs, [empty], maps, [linalg.PARALLEL] * rank))
        b = r.at(twin.body)
        b.insert(linalg.YieldOp([body(b, *twin.body.arguments[:-1])]))
        return twin.result

    def offer(b: Builder, value: Value, goal: Value, rank: Value) -> Value:
        attained = is_attained(b, step, value, goal)
        return b.value(arith.SelectOp(attained, rank, emit_value(b, NOBODY)))

    def if_winner(b: Builder, value: Value, rank: Value, winner: Value) -> Value:
        has_won = b.value(arith.CmpIOp("eq", rank, winner))
        return b.value(arith.SelectOp(has_won, value, arith.constant(b, value.type, -0.0)))

    def offer_init(b: Builder, value: Value, goal: Value) -> Value:
        return offer(b, value, goal, emit_value(b, _RANK_OF_INIT))

    winners = over_terms(
        extremum.result,
        pointwise([init, extremum.result], INDEX, offer_init),
        lambda b, x, rank, goal, old: b.value(arith.MinSIOp(old, offer(b, x, goal, rank))),
    )
    total = over_terms(
        winners,
        pointwise(
            [init, winners],
            best.type,
            lambda b, x, w: if_winner(b, x, emit_value(b, _RANK_OF_INIT), w),
        ),
        lambda b, x, rank, winner, old: b.value(arith.AddFOp(old, if_winner(b, x, rank, winner))),
    )
    r.replace(op, total)
    return True

"""Rewrites of loops that keep their meaning."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.analysis.index import Index, axes_of
from pyopt.autodiff.marks import copy_user_attributes
from pyopt.build.indices import emit_value
from pyopt.dialects import arith, scf
from pyopt.ir import INDEX, Builder, LoopLike, ParallelLike, Value, constant_int
from pyopt.lowering.parallel_to_for import parallel_to_for


def serialize(loop: ParallelLike, flags: frozenset[str] = frozenset()) -> Sequence[LoopLike]:
    """Replaces a parallel loop by the nest that it gives. `flags` are for its reductions."""
    nest = parallel_to_for(loop, flags)
    for outermost in nest[:1]:
        copy_user_attributes(loop, outermost)
    return nest


def normalize_counters(loop: LoopLike) -> None:
    """Makes an scf loop count indices by a constant step."""
    if not isinstance(loop, scf.ForOp | scf.ParallelOp):
        return
    ranges, is_unsigned = loop.ranges, loop.is_unsigned
    b, inner, count = (
        Builder.before(loop),
        Builder(loop.body, loop.body.first, loop.loc),
        len(ranges),
    )
    for number, (lower, upper, step) in enumerate(ranges):
        counter = loop.body.arguments[number]
        if counter.type is INDEX and constant_int(step) is not None and not is_unsigned:
            continue
        # The span is taken as unsigned, since it may exceed the signed range of its type.
        span = b.value(arith.CeilDivUIOp(b.value(arith.SubIOp(upper, lower)), step))
        runs = b.value(arith.CmpIOp("ult" if is_unsigned else "slt", lower, upper))
        trips = b.value(arith.SelectOp(runs, span, arith.constant(b, span.type, 0)))
        users, type_, counter.type = list(counter.users), counter.type, INDEX
        ordinal: Value = counter
        if type_ is not INDEX:
            trips = b.value(arith.IndexCastUIOp(trips, INDEX))
            ordinal = inner.value(arith.IndexCastUIOp(counter, type_))
        value = inner.value(arith.AddIOp(lower, inner.value(arith.MulIOp(ordinal, step))))
        for user in users:
            user.replace_operand(counter, value)
        for side, bound in enumerate((emit_value(b, 0), trips, emit_value(b, 1))):
            loop.set_operand(side * count + number, bound)
    if isinstance(loop, scf.ForOp):
        loop.unsigned_cmp = False


def run_iteration(
    b: Builder, loop: LoopLike, ordinal: Index, carried: Sequence[Value]
) -> tuple[dict[Value, Value], list[Value]]:
    """Copies the body for one iteration. Gives the copies of its values, and what it yields."""
    (axis,) = axes_of(loop)
    arguments = (emit_value(b, axis.at(ordinal)), *carried)
    mapping = dict[Value, Value](zip(loop.body.arguments, arguments, strict=True))
    return mapping, b.clone_body(loop.body, mapping)

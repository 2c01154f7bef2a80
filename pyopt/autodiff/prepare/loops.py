"""Rewrites of loops that keep their meaning."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.analysis.index import Index, axes_of
from pyopt.analysis.index.operations import arith_class
from pyopt.analysis.index.reader import LARGEST_COUNT, IndexReader, is_readable
from pyopt.autodiff.marks import copy_user_attributes
from pyopt.build.indices import emit_value
from pyopt.dialects import arith, memref, scf
from pyopt.dialects.enzyme import holds_floats
from pyopt.ir import INDEX, Builder, LoopLike, Operation, ParallelLike, Rewriter, Value, bit_width
from pyopt.lowering.parallel_to_for import parallel_to_for


def serialize(loop: ParallelLike, flags: frozenset[str] = frozenset()) -> Sequence[LoopLike]:
    """Replaces a parallel loop by the nest that it gives. `flags` are for its reductions."""
    nest = parallel_to_for(loop, flags)
    for outermost in nest[:1]:
        copy_user_attributes(loop, outermost)
    return nest


def is_ordered_update(op: Operation) -> bool:
    """Any atomic update of floats but a plain sum has a derivative that depends on their order."""
    if not isinstance(op, memref.AtomicRMWOp | memref.GenericAtomicRMWOp):
        return False
    is_sum = isinstance(op, memref.AtomicRMWOp) and op.kind == "addf" and op.is_unused
    return not is_sum and holds_floats(op.result.type)


def serialize_around(op: Operation) -> None:
    for loop in [parent for parent in op.ancestors() if isinstance(parent, ParallelLike)]:
        serialize(loop)


def normalize_counters(loop: LoopLike) -> None:
    """Makes an scf loop count signed indices by a constant step."""
    if not isinstance(loop, scf.ForOp | scf.ParallelOp):
        return
    ranges, before = loop.ranges, Builder.before(loop)
    for number, (counter, range_) in enumerate(zip(loop.induction_vars, ranges, strict=True)):
        change = _widen if _can_keep_range(loop, number) else _count_trips
        for side, bound in enumerate(change(before, counter, range_, loop.is_unsigned)):
            loop.set_operand(side * len(ranges) + number, bound)
    if isinstance(loop, scf.ForOp):
        loop.unsigned_cmp = False


def _can_keep_range(loop: LoopLike, number: int) -> bool:
    """Whether it has a constant step, and bounds that mean the same as signed indices."""
    reader = IndexReader()
    axis = reader.axes(loop)[number]
    if axis.step.static is None or (loop.is_unsigned and axis.step.constant <= 0):
        return False
    if axis.is_exact or (is_readable(axis.counter.type) and bit_width(axis.counter.type) < 64):
        return True
    # From a small start, the way to an end that looks negative is longer than any loop can go.
    is_slow = axis.step.constant <= 2**62 // LARGEST_COUNT
    return is_readable(axis.counter.type) and is_slow and reader.proves(axis.first, 0, 2**62)


def _widen(
    b: Builder, counter: Value, range_: Sequence[Value], is_unsigned: bool
) -> Sequence[Value]:
    """Keeps the values of the counter, so that subscripts stay affine in it."""
    if counter.type is INDEX:
        return range_
    cast = arith.IndexCastUIOp if is_unsigned else arith.IndexCastOp
    users, type_, counter.type = list(counter.users), counter.type, INDEX
    narrow = Builder.after_definition(counter).value(cast(counter, type_))
    for user in users:
        if arith_class(user) is cast:
            Rewriter.before(user).replace(user, counter)
        else:
            user.replace_operand(counter, narrow)
    return [b.folded(cast(bound, INDEX)) for bound in range_]


def _count_trips(
    b: Builder, counter: Value, range_: Sequence[Value], is_unsigned: bool
) -> Sequence[Value]:
    lower, upper, step = range_
    # The span is taken as unsigned, since it may exceed the signed range of its type.
    span = b.value(arith.CeilDivUIOp(b.value(arith.SubIOp(upper, lower)), step))
    runs = b.value(arith.CmpIOp("ult" if is_unsigned else "slt", lower, upper))
    trips = b.value(arith.SelectOp(runs, span, arith.constant(b, span.type, 0)))
    users, type_, counter.type = list(counter.users), counter.type, INDEX
    inner, ordinal = Builder.after_definition(counter), counter
    if type_ is not INDEX:
        trips = b.value(arith.IndexCastUIOp(trips, INDEX))
        ordinal = inner.value(arith.IndexCastUIOp(counter, type_))
    value = inner.value(arith.AddIOp(lower, inner.value(arith.MulIOp(ordinal, step))))
    for user in users:
        user.replace_operand(counter, value)
    return [arith.index_value(b, 0), trips, arith.index_value(b, 1)]


def run_iteration(
    b: Builder, loop: LoopLike, ordinal: Index, carried: Sequence[Value]
) -> tuple[dict[Value, Value], list[Value]]:
    """Copies the body for one iteration. Gives the copies of its values, and what it yields."""
    (axis,) = axes_of(loop)
    arguments = (emit_value(b, axis.at(ordinal)), *carried)
    mapping = dict[Value, Value](zip(loop.body.arguments, arguments, strict=True))
    return mapping, b.clone_body(loop.body, mapping)

"""Rewrites of loops that keep their meaning."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.analysis.index import Index, axes_of
from pyopt.autodiff import building
from pyopt.autodiff.analysis.induction_variables import CountedLoop, ParallelLoop, SequentialLoop
from pyopt.autodiff.marks import copy_user_attributes
from pyopt.dialects import affine, arith, scf
from pyopt.ir import INDEX, Builder, Rewriter, Value, constant_int


def reduction_init(b: Builder, loop: ParallelLoop, position: int) -> Value:
    if isinstance(loop, scf.ParallelOp):
        return loop.init_vals[position]
    combiner, type_ = arith.RMW_OPS[loop.reductions[position]], loop.results[position].type
    identity = (
        arith.identity_of(combiner, type_) if combiner and combiner is not arith.AddFOp else None
    )
    return b.value(arith.ConstantOp(identity)) if identity else building.placeholder(b, type_)


def is_sum(loop: ParallelLoop, position: int) -> bool:
    if isinstance(loop, affine.ParallelOp):
        return loop.reductions[position] == "addf"
    block = loop.reduce_op.regions[position].entry
    sum_ = block.terminator.operands[0].defined_by(arith.AddFOp)
    return sum_ is not None and set(sum_.operands) == set(block.arguments)


def combine(
    b: Builder, loop: ParallelLoop, position: int, total: Value, term: Value, flags: frozenset[str]
) -> Value:
    """One step of a reduction of `loop`."""
    if isinstance(loop, scf.ParallelOp):
        block = loop.reduce_op.regions[position].entry
        return b.clone_body(block, dict(zip(block.arguments, (total, term), strict=True)))[0]
    if (combiner := arith.RMW_OPS[loop.reductions[position]]) is None:
        return term
    op = combiner(total, term)
    if isinstance(op, arith.HasFastMath):
        op.fastmath = arith.FastMathAttr(flags)
    return b.value(op)


def serialize(loop: ParallelLoop, flags: frozenset[str] = frozenset()) -> Sequence[SequentialLoop]:
    """Replaces a parallel loop by the nest that it gives. `flags` are for its reductions."""
    outside = r = Rewriter.before(loop)
    totals: Sequence[Value] = [reduction_init(r, loop, v.index) for v in loop.results]
    nest: list[affine.ForOp | scf.ForOp] = []
    for number in range(len(loop.induction_vars)):
        if isinstance(loop, scf.ParallelOp):
            nest.append(r.insert(scf.ForOp(*loop.ranges[number], totals)))
        else:
            nest.append(r.insert(affine.ForOp(*loop.ranges[number], totals)))
        r, totals = r.at(nest[-1].body), nest[-1].iter_args
    for counter, inner in zip(loop.induction_vars, nest, strict=True):
        counter.replace_uses_with(inner.induction_var)
    for op in loop.body.ops[:-1]:
        r.move(op, r.block, r.anchor)
    pairs = enumerate(zip(totals, loop.body.terminator.operands, strict=True))
    totals = [combine(r, loop, at, total, term, flags) for at, (total, term) in pairs]
    for inner in reversed(nest):
        end = scf.YieldOp if isinstance(inner, scf.ForOp) else affine.YieldOp
        r.at(inner.body).insert(end(totals))
        totals = inner.results
    for outermost in nest[:1]:
        copy_user_attributes(loop, outermost)
    outside.replace(loop, totals)
    return nest


def normalize_counters(loop: CountedLoop) -> None:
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
        for side, bound in enumerate((building.index(b, 0), trips, building.index(b, 1))):
            loop.set_operand(side * count + number, bound)
    if isinstance(loop, scf.ForOp):
        loop.unsigned_cmp = False


def run_iteration(
    b: Builder, loop: affine.ForOp | scf.ForOp, ordinal: Index, carried: Sequence[Value]
) -> tuple[dict[Value, Value], list[Value]]:
    """Copies the body for one iteration. Gives the copies of its values, and what it yields."""
    (axis,) = axes_of(loop)
    arguments = (building.index(b, axis.at(ordinal)), *carried)
    mapping = dict[Value, Value](zip(loop.body.arguments, arguments, strict=True))
    return mapping, b.clone_body(loop.body, mapping)

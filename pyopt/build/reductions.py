"""Writes the reductions of `scf.parallel` and `affine.parallel`."""

from __future__ import annotations

from pyopt.build.scalars import Scalar
from pyopt.dialects import affine, arith, scf
from pyopt.ir import Block, Builder, ComplexType, ParallelLike, Region, Value
from pyopt.ir.carried import append_operands


def first_total(b: Builder, loop: ParallelLike, position: int) -> Value:
    """The result of this number if the loop never runs."""
    if isinstance(loop, scf.ParallelOp):
        return loop.init_vals[position]
    assert isinstance(loop, affine.ParallelOp)
    if (start := loop.initial_values[position]) is not None:
        return b.value(arith.ConstantOp(start))
    from pyopt.build.values import placeholder  # it loads linalg

    return placeholder(b, loop.result_types[position])


def combine(
    b: Builder,
    loop: ParallelLike,
    position: int,
    total: Value,
    term: Value,
    flags: frozenset[str] = frozenset(),
) -> Value:
    """One step of a reduction. `flags` are for one that has no op of its own to state them."""
    if isinstance(loop, scf.ParallelOp):
        block = loop.reduce_op.regions[position].entry
        return b.clone_body(block, dict(zip(block.arguments, (total, term), strict=True)))[0]
    assert isinstance(loop, affine.ParallelOp)
    if (combiner := loop.combiners[position]) is None:
        return term
    op = combiner(total, term)
    if isinstance(op, arith.HasFastMath):
        op.fastmath = arith.FastMathAttr(flags)
    return b.value(op)


def add_sum(loop: ParallelLike, term: Value, flags: frozenset[str]) -> Value:
    """Adds a result that is the sum of `term` over the iterations."""
    end = loop.body.terminator
    if isinstance(term.type, ComplexType):
        number = Scalar(Builder.before(end), term)
        real, imaginary = (add_sum(loop, part.value, flags) for part in (number.real, number.imag))
        return Scalar(Builder.after(loop), real).with_imag(imaginary).value
    append_operands(end, [term])
    if isinstance(loop, affine.ParallelOp):
        loop.reductions = (*loop.reductions, "addf")
    else:
        append_operands(loop, [arith.constant(Builder.before(loop), term.type, 0)])
        region = Region(Block([term.type] * 2))
        region.parent, end.regions = end, (*end.regions, region)
        b = Builder(region.entry, loc=loop.loc)
        sum_ = arith.AddFOp(*region.entry.arguments, fastmath=arith.FastMathAttr(flags))
        b.insert(scf.ReduceReturnOp(b.value(sum_)))
    return loop.add_result(term.type)

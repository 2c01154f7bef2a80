"""Simplifies affine loops and branches."""

from __future__ import annotations

from pyopt.dialects import affine, arith
from pyopt.dialects.affine import Bound
from pyopt.dialects.affine.maps import operand_ranges, simplify_in_context
from pyopt.dialects.affine.patterns.maps import is_same, simplify_extremum
from pyopt.dialects.region_patterns import (
    drop_empty_else,
    drop_needless_carried,
    drop_needless_results,
    forward_outer_yields,
    take_branch,
)
from pyopt.ir import AffineExpr, AffineMap, IntegerSet, Rewriter, canonicalizes
from pyopt.ir.affine_simplify import Multiples, range_of, simplify_expr
from pyopt.ir.bounds import join_bounds


@canonicalizes(affine.ForOp)
def simplify_bounds(op: affine.ForOp, r: Rewriter) -> bool:
    lower = simplify_extremum(op.lower_bound, is_min=False)
    upper = simplify_extremum(op.upper_bound, is_min=True)
    if is_same(lower, op.lower_bound) and is_same(upper, op.upper_bound):
        return False
    with r.modifying(op):
        op.lower_bound, op.upper_bound = lower, upper
    return True


@canonicalizes(affine.ForOp)
def unroll_trivial_loop(op: affine.ForOp, r: Rewriter) -> bool:
    shortest, longest, _ = _extent(op.lower_bound, op.upper_bound)
    if longest <= 0:
        r.replace(op, op.inits)
    elif shortest > 0 and longest <= op.step and len(op.lower_bound_map.results) == 1:
        counter = arith.index_value(r, affine.composed_apply(r, *op.lower_bound))
        r.replace(op, r.inline_body(op.body, [counter, *op.inits]))
    else:
        return shortest > 0 and forward_outer_yields(op, r)
    return True


def _extent(lower: Bound, upper: Bound) -> Multiples:
    """A range that holds the upper bound less the lower one."""
    if (first := lower.constant) is not None and (last := upper.constant) is not None:
        return Multiples(last - first, last - first)
    map_, operands = affine.canonicalize_map(*join_bounds([lower, upper]))
    known, count = operand_ranges(map_, operands), len(lower.map.results)
    starts, ends = map_.results[:count], map_.results[count:]
    gaps = [range_of(simplify_expr(end - start), known) for start in starts for end in ends]
    return Multiples(min(gap.low for gap in gaps), min(gap.high for gap in gaps))


canonicalizes(affine.ForOp)(drop_needless_carried)


@canonicalizes(affine.ParallelOp)
def simplify_parallel_bounds(op: affine.ParallelOp, r: Rewriter) -> bool:
    lowers = [simplify_extremum(bound, is_min=False) for bound in op.lower_bounds]
    uppers = [simplify_extremum(bound, is_min=True) for bound in op.upper_bounds]
    old = (op.lower_bounds, op.upper_bounds)
    if all(map(is_same, map(join_bounds, old), map(join_bounds, (lowers, uppers)))):
        return False
    with r.modifying(op):
        op.set_bounds(lowers, uppers)
    return True


@canonicalizes(affine.IfOp)
def simplify_condition(op: affine.IfOp, r: Rewriter) -> bool:
    """Drops the constraints that always hold, and decides the branch if it can."""
    old = op.condition
    rows = AffineMap(old.num_dims, old.num_symbols, old.constraints)
    rows, operands = simplify_in_context(rows, op.operands)
    known = operand_ranges(rows, operands)
    open_rows: dict[AffineExpr, bool] = {}
    for row, is_equality in zip(rows.results, old.is_equality, strict=True):
        low, high, _ = range_of(row, known)
        if high < 0 or (is_equality and low > 0):
            take_branch(op, op.else_block, r)
            return True
        if low < 0 or (is_equality and high > 0):
            open_rows[row] = is_equality or open_rows.get(row, False)
    if not open_rows:
        take_branch(op, op.then_block, r)
        return True
    rows, operands = affine.canonicalize_map(rows.with_results(open_rows), operands)
    new = IntegerSet(rows.num_dims, rows.num_symbols, rows.results, tuple(open_rows.values()))
    if new is old and tuple(operands) == op.operands:
        return False
    with r.modifying(op):
        op.condition, op.inputs = new, operands
    return True


canonicalizes(affine.IfOp)(drop_needless_results)
canonicalizes(affine.IfOp)(drop_empty_else)

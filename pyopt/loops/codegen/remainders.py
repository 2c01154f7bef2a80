"""Decides how a loop in lockstep runs the iterations that fill no whole block."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from math import inf

from pyopt.analysis.index import Index, Variable
from pyopt.loops.analysis.dependences import references
from pyopt.loops.ir import Access, Apply, Expr, Guard, Loop, loops_of, subexpressions, walk
from pyopt.target.costs import INLINE_FUNCTION

_MOST_SCALAR_LANES = 8
_OPERATIONS_IN_A_MASKED_STORE = 80
_LEAST_TRIPS_TO_ALIGN = 64
_WIDEST_BORDER = 16


def _expressions(loop: Loop) -> list[Expr]:
    return subexpressions(e for s in loop.statements for e in (s.target, s.value))


def moves_with(node: Loop | Guard, index: Variable) -> bool:
    return any(index in constraint.variables for constraint in node.constraints)


def can_mask(loop: Loop, packed: Collection[Access] = ()) -> bool:
    """Whether a partial vector takes only masked loads and stores, none lane by lane."""
    return all(
        access.stride(loop.index) in (0, 1) or access.array in loop.all_locals or access in packed
        for access in (reference.access for reference in references(loop))
    )


def is_cheap_in_scalars(loop: Loop) -> bool:
    """Whether a few scalar iterations beat one with masked stores, which are slow on some cores."""
    if loop.inner_loops or loop.lanes > _MOST_SCALAR_LANES:
        return False
    exprs = [expr for expr in _expressions(loop) if isinstance(expr, Apply | Access)]
    if any(isinstance(e, Apply) and e.operator.op.name.startswith("math.") for e in exprs):
        return False
    stores = len({s.target for s in loop.statements if s.target.array.shape})
    return len(exprs) * (loop.lanes - 1) <= stores * _OPERATIONS_IN_A_MASKED_STORE


def is_one_wide_vector(loop: Loop) -> bool:
    """Whether a block of vectors does best as one, which LLVM cuts up instruction by instruction.

    The long chains of operations in inline math functions then run side by side.
    """
    if loop.body != loop.statements:
        return False
    operators = (expr.operator for expr in _expressions(loop) if isinstance(expr, Apply))
    return any(operator.work is INLINE_FUNCTION for operator in operators) and can_mask(loop)


def can_repeat(loop: Loop) -> bool:
    """Whether an iteration may run twice: each stores its own elements, and none reads them."""
    targets = {s.target for s in loop.statements if s.target.array not in loop.all_locals}
    arrays = {target.array for target in targets}
    return len(arrays) == len(targets) and not any(
        reference.access.array in arrays
        and (reference.is_read or reference.access.stride(loop.index) != 1)
        for reference in references(loop)
    )


def interior_of(loop: Loop) -> Loop:
    """An innermost loop, less the few iterations at its ends in which some guard fails."""
    if loop.inner_loops:
        return loop
    lowers, uppers, body = list(loop.lowers), list(loop.uppers), list(loop.body)
    for place, guard in enumerate(body):
        if isinstance(guard, Guard):
            kept = []
            for condition in guard.conditions:
                if _is_near(condition, -loop.lower + loop.index):
                    lowers.append(-condition + loop.index)
                elif _is_near(condition, loop.upper - loop.index):
                    uppers.append(condition + loop.index + 1)
                else:
                    kept.append(condition)
            body[place] = replace(guard, conditions=tuple(kept))
    if len(lowers) + len(uppers) == len(loop.lowers) + len(loop.uppers):
        return loop
    return loop.between(lowers, uppers).with_body(body)


def _is_near(first: Index, second: Index) -> bool:
    return first.terms == second.terms and abs(first.constant - second.constant) <= _WIDEST_BORDER


def iterations_to_align(loop: Loop) -> int:
    """After how many the most stores start at a multiple of the vector length in their rows."""
    is_long = loop.most_trips >= _LEAST_TRIPS_TO_ALIGN
    if loop.lanes == 1 or loop.lower.static is None or not is_long or not is_cheap_in_scalars(loop):
        return 0
    gaps: Counter[int] = Counter()
    for target in (statement.target for statement in loop.statements):
        if target.stride(loop.index) == 1 and (column := target.indices[-1]):
            first = column.substitute({loop.index: loop.lower}).static
            is_ragged = (
                len(target.indices) > 1 and (target.array.shape[-1].static or 0) % loop.lanes
            )
            gaps[0 if first is None or is_ragged else -first % loop.lanes] += 1
    return max(gaps, key=lambda gap: (gaps[gap], -gap), default=0)


def can_pad(loop: Loop) -> bool:
    """Whether a jammed loop may fill its last block with repeats of its last iteration.

    They must be harmless whatever they compute. Their stores are skipped, which is cheap only
    outside the innermost loops.
    """
    if loop.lanes > 1 or not loop.inner_loops:
        return False
    for statement, path in walk(loop):
        is_innermost = not loops_of(path)[-1].inner_loops
        if is_innermost and statement.target.array not in loop.all_locals:
            return False
        if any(around.own_reads or moves_with(around, loop.index) for around in path[1:]):
            return False
    return not any(
        (isinstance(expr, Apply) and expr.operator.may_trap)
        or (isinstance(expr, Access) and None in expr.indices)
        for expr in _expressions(loop)
    )


def is_slowed_by_padding(loop: Loop) -> bool:
    """Whether whole blocks are worth code of their own: those of sums along rows of any length.

    Such a row may be over in less time than it takes to clamp its index and to guard its store.
    """
    are_sums = all(o.lanes > 1 and not o.inner_loops for o in loop.inner_loops)
    return are_sums and loop.most_trips == inf

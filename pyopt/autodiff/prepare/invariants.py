"""Computes before a loop the costly floats that are the same in each iteration.

They then need no tape, and their adjoints are found once, from a sum.
"""

from __future__ import annotations

from pyopt.analysis.memory.aliasing import Aliases
from pyopt.autodiff.marks import is_inactive
from pyopt.build.control import expand_ranges, if_else
from pyopt.build.values import placeholder
from pyopt.dialects import arith, func
from pyopt.ir import (
    Builder,
    FloatType,
    LoadLike,
    LoopLike,
    Operation,
    Rewriter,
    Value,
    is_speculatable,
)
from pyopt.ir.declarations.loops import is_counted


def hoist_costly_invariants(function: func.FuncOp) -> None:
    """Only out of outermost loops, since a branch within a nest would hinder its schedule."""
    aliases = Aliases()
    for loop in function.body.entry.ops:
        if isinstance(loop, LoopLike) and is_counted(loop) and len(loop.induction_vars) == 1:
            ops = _invariants(loop, aliases)
            if not is_inactive(loop) and any(map(_is_costly, ops)):
                _hoist(loop, ops)


def _invariants(loop: LoopLike, aliases: Aliases) -> list[Operation]:
    found: dict[Operation | None, Operation] = {}
    is_reached = True  # in each iteration, whatever the ops before it do
    for op in loop.body.ops[:-1]:
        is_fed = all(v.block is not loop.body or v.defining_op in found for v in op.operands)
        is_float = len(op.results) == 1 and isinstance(op.result.type, FloatType)
        if is_fed and is_float and not op.regions and not is_inactive(op):
            is_read = isinstance(op, LoadLike) and not aliases.may_write(loop, op.accessed_memref)
            if is_speculatable(op) or (is_read and is_reached):
                found[op] = op
        is_reached &= not op.regions and all(value is not None for _, value in op.effects())
    return list(found.values())


def _is_costly(op: Operation) -> bool:
    return op.dialect == "math" or isinstance(op, arith.DivFOp)


def _hoist(loop: LoopLike, ops: list[Operation]) -> None:
    """Into a branch: if the loop never runs, a load may be out of range or a slope infinite."""
    b, moved = Rewriter.before(loop), set(ops)
    used = [op.result for op in ops if not moved.issuperset(op.result.users)]

    def compute(then: Builder) -> list[Value]:
        copies: dict[Value, Value] = {}
        for op in ops:
            then.clone(op, copies)
        return [copies[value] for value in used]

    ((lower, upper, _),) = expand_ranges(b, loop)
    runs = b.folded(arith.CmpIOp("ult" if loop.is_unsigned else "slt", lower, upper))
    results = if_else(b, runs, compute, lambda other: [placeholder(other, v.type) for v in used])
    for old, new in zip(used, results, strict=True):
        new.name = old.name
        b.replace_uses(old, new)
    for op in reversed(ops):
        op.erase()

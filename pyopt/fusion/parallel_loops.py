"""The scf-parallel-loop-fusion pass."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import product

from pyopt.analysis.memory.aliasing import Aliases
from pyopt.analysis.memory.footprints import Footprints, MemoryEffect
from pyopt.build.control import parallel_loop
from pyopt.dialects import scf
from pyopt.ir import ALLOCATE, READ, Builder, Operation, Rewriter, as_static, is_speculatable
from pyopt.passes import CompileOptions, register_pass


@register_pass("scf-parallel-loop-fusion")
def fuse_parallel_loops(root: Operation, options: CompileOptions) -> None:
    """Fuse successive scf.parallel loops of one range without reductions, where it is legal."""
    for second in root.find(scf.ParallelOp):
        first = second.prev
        while first is not None and is_speculatable(first) and not first.regions:
            first = first.prev
        if isinstance(first, scf.ParallelOp) and _can_fuse(first, second):
            Rewriter.before(second.body.ops[0]).inline_body(first.body, second.body.arguments)
            first.erase()


def _can_fuse(first: scf.ParallelOp, second: scf.ParallelOp) -> bool:
    """Tried on a copy, in which the two bodies have the same counters."""
    ranges = [[as_static(bound) for bound in loop.operands] for loop in (first, second)]
    if first.results or second.results or ranges[0] != ranges[1]:
        return False
    bounds = zip(first.lower_bound, first.upper_bound, first.step, strict=True)
    b = parallel_loop(Builder.before(second), list(bounds))
    both, count = b.block.parent_op, len(first.body.ops) - 1
    assert both is not None
    for loop in (first, second):
        b.clone_body(loop.body, dict(zip(loop.body.arguments, b.block.arguments, strict=True)))
    aliases, footprints, ops = Aliases(), Footprints(both.block), b.block.ops

    def conflict(one: MemoryEffect, other: MemoryEffect) -> bool:
        if one.kind is READ and other.kind is READ:
            return False
        if one.memref is None or other.memref is None:
            return True
        may_alias = aliases.may_alias(one.memref, other.memref)
        return may_alias and footprints.may_meet_across(one, other, both)

    pairs = product(_accesses(ops[:count]), _accesses(ops[count:]))
    is_legal = not any(conflict(*pair) for pair in pairs)
    both.erase()
    return is_legal


def _accesses(ops: Iterable[Operation]) -> list[MemoryEffect]:
    return [
        MemoryEffect(nested, kind, buffer, 0)
        for op in ops
        for nested in op.walk()
        for kind, buffer in nested.effects()
        if kind is not ALLOCATE
    ]

"""Inserts the deallocations of one function.

At any time a buffer has exactly one owner: a memref whose flag is set. A new buffer owns itself.
Where a memref leaves a block, an `i1` goes with it and takes over the ownership; whatever the block
still owns then, it frees. Ownership never enters a region, so the op around it needs no flag.
"""

from __future__ import annotations

import operator
from bisect import bisect_right
from collections.abc import Collection, Sequence
from itertools import accumulate

from pyopt.analysis.memory.aliasing import underlying
from pyopt.dialects import func, scf
from pyopt.ir import (
    I1,
    Block,
    BranchLike,
    Builder,
    LoopLike,
    Operation,
    Region,
    ReturnLike,
    Value,
    predecessors,
    reverse_postorder,
)
from pyopt.ir.carried import append_operands
from pyopt.ir.declarations.structured import yields_of
from pyopt.memory.control_flow import RUNS_ONCE, split_edge
from pyopt.memory.deallocate import flags
from pyopt.memory.deallocate.flags import Flag
from pyopt.memory.deallocate.origins import Origins

Owners = dict[Value, Flag]


class Deallocator:
    """`handed_over` are the numbers of the function's results that its callers will free."""

    def __init__(
        self, function: func.FuncOp, origins: Origins, handed_over: Collection[int]
    ) -> None:
        self._function, self._origins, self._handed_over = function, origins, handed_over
        self._owners: dict[Block, Owners] = {}
        # For the ops that end regions, the numbers of the operands that need a flag.
        self._flagged: dict[Operation, list[int]] = {}

    def run(self) -> None:
        self._visit_region(self._function.body)

    def _visit_region(self, region: Region) -> None:
        blocks = reverse_postorder(region)
        incoming = self._incoming_memrefs(region) if len(blocks) > 1 else {}
        for block, values in incoming.items():
            self._owners[block] = {
                value: value in self._origins.sources or block.add_argument(I1) for value in values
            }
        for block in blocks:
            owners = self._owners.setdefault(block, {})
            for op in block.ops:
                self._visit(op, owners)
            if block.successors:
                self._end_with_branch(block, owners, incoming)
            elif block.last is not None:
                self._end_region(block.last, owners)

    def _visit(self, op: Operation, owners: Owners) -> None:
        owners.update((result, True) for result in op.results if result in self._origins.sources)
        if not op.regions:
            return
        leaving = self._made_inside(op, op.results)
        if isinstance(op, scf.WhileOp):
            self._flag_arguments(op, op.before_body, op.yield_op)
            self._flag_arguments(op, op.after_body, op.condition_op, 1)
        elif leaving and isinstance(op, LoopLike) and isinstance(op.body.terminator, ReturnLike):
            self._flag_arguments(op, op.body, op.body.terminator, -len(op.induction_vars))
        elif isinstance(op, RUNS_ONCE):
            self._flagged.update((end, leaving) for end in yields_of(op))
        elif leaving:
            raise op.error("gives a buffer that is allocated inside it, which cannot be freed")
        owners.update((op.results[index], op.add_result(I1)) for index in leaving)
        for region in op.regions:
            self._visit_region(region)

    def _made_inside(self, op: Operation, values: Sequence[Value]) -> list[int]:
        """The numbers of those `values` that may refer to a buffer from the regions of `op`."""
        inside = self._origins.of(values) and self._origins.made_in(op)
        return [index for index, value in enumerate(values) if self._origins[value] & inside]

    def _flag_arguments(self, op: Operation, block: Block, end: Operation, shift: int = 0) -> None:
        """`end` passes argument n of `block` as its operand n + `shift`."""
        numbers = self._made_inside(op, block.arguments)
        self._flagged[end] = [number + shift for number in numbers]
        self._owners[block] = {block.arguments[n]: block.add_argument(I1) for n in numbers}
        if numbers and block is op.regions[0].entry:
            unowned = [flags.flag_value(Builder.before(op), False)] * len(numbers)
            append_operands(op, unowned)

    def _incoming_memrefs(self, region: Region) -> dict[Block, list[Value]]:
        """For each block but the first, what may own a buffer on entry. New buffers come first."""
        blocks, sources = reverse_postorder(region), predecessors(region)
        live: dict[Block, dict[Value, None]] = {block: {} for block in blocks}
        for block in blocks:
            for value in self._memrefs_used(block.ops):
                pending = [block] if value.block.parent is region else []
                while pending:
                    reached = pending.pop()
                    if reached is not value.block and value not in live.get(reached, {value}):
                        live[reached][value] = None
                        pending += sources[reached]
        return {
            block: sorted(
                [*live[block], *filter(self._origins.__getitem__, block.arguments)],
                key=lambda value: value not in self._origins.sources,
            )
            for block in blocks[1:]
        }

    def _memrefs_used(self, ops: Sequence[Operation]) -> list[Value]:
        """What the ops use that may refer to a managed buffer; a view counts as what it shows."""
        operands = (value for op in ops for nested in op.walk() for value in nested.operands)
        return [underlying(value) for value in operands if self._origins[value]]

    def _end_with_branch(
        self, block: Block, owners: Owners, incoming: dict[Block, list[Value]]
    ) -> None:
        branch = block.terminator
        if not isinstance(branch, BranchLike):
            if owners:
                raise branch.error("is not a known branch, so buffers cannot be freed across it")
            return
        edges = []
        for index, successor in enumerate(branch.successors):
            operands = branch.successor_operands(index)
            passed: dict[Value, Value] = dict(zip(successor.arguments, operands, strict=False))
            edges.append([passed.get(value, value) for value in incoming[successor]])
        owners = self._free_early(block, owners, [value for edge in edges for value in edge])
        for index, (successor, kept) in enumerate(zip(branch.successors, edges, strict=True)):
            if owners or kept:
                jump = split_edge(branch, index)
                builder = Builder.before(jump)
                passed_flags = zip(
                    incoming[successor], self._settle(builder, owners, kept), strict=True
                )
                added = [
                    flags.flag_value(builder, flag)
                    for value, flag in passed_flags
                    if value not in self._origins.sources
                ]
                jump.set_successor_operands(0, [*jump.successor_operands(0), *added])

    def _end_region(self, end: Operation, owners: Owners) -> None:
        builder = Builder.before(end)
        if isinstance(end, func.ReturnOp):
            # Those that the caller will free have the first claim.
            numbers = sorted(range(len(end.operands)), key=lambda n: n not in self._handed_over)
        else:
            numbers = self._flagged.get(end, [])
        kept = [end.operands[number] for number in numbers]
        owners = self._free_early(end.block, owners, kept)
        settled, operands = self._settle(builder, owners, kept), list(end.operands)
        for number, flag in zip(numbers, settled, strict=True):
            if not isinstance(end, func.ReturnOp):
                operands.append(flags.flag_value(builder, flag))
            elif number in self._handed_over:
                operands[number] = flags.copy_unless(builder, flag, operands[number])
        end.set_operands(operands)

    def _free_early(self, block: Block, owners: Owners, kept: Sequence[Value]) -> Owners:
        """Frees after their last use the buffers that cannot be among `kept`; gives the rest."""
        ops, rest = block.ops if owners else [], {}
        named = ([*op.results, *self._memrefs_used([op])] for op in reversed(ops))
        # What the last op uses, what the last two use, and so on.
        still_used = list(accumulate(map(self._origins.of, named), operator.or_))
        roots = set(map(underlying, kept))
        of_kept = self._origins.of(roots)
        for owner, flag in owners.items():
            origins = self._origins[owner]
            may_be_kept = owner in roots or (
                origins & of_kept and any(self._may_own(owner, root) for root in roots)
            )
            if origins & self._origins.lent or may_be_kept:
                rest[owner] = flag
            else:
                idle = bisect_right(still_used, 0, key=origins.__and__)
                flags.free_if(Builder(block, ops[-max(idle, 1)], owner.loc), flag, owner)
        return rest

    def _may_own(self, owner: Value, value: Value) -> bool:
        """Whether `owner` may be the owner of the buffer of `value`, which is no view."""
        if owner is value:
            return True
        if value in self._origins.sources or value.block.parent is not owner.block.parent:
            return False
        if owner in self._origins.sources and _is_defined_before(value, owner):
            return False
        return bool(self._origins[owner] & self._origins[value])

    def _settle(self, builder: Builder, owners: Owners, kept: Sequence[Value]) -> list[Flag]:
        """Makes one of `kept` the owner of each buffer that it refers to, and frees the others."""
        bases = list(map(underlying, kept))
        inherited: list[Flag] = [False] * len(kept)
        for owner, flag in owners.items():
            if owner in bases:
                heir = bases.index(owner)
                inherited[heir] = flags.either(builder, inherited[heir], flag)
                continue
            for heir, base in enumerate(bases):
                if self._may_own(owner, base):
                    is_same = flags.share_a_buffer(builder, owner, base)
                    passes = flags.both(builder, flag, is_same)
                    inherited[heir] = flags.either(builder, inherited[heir], passes)
                    flag = flags.both(builder, flag, flags.negated(builder, is_same))
            flags.free_if(builder, flag, owner)
        return inherited


def _is_defined_before(value: Value, new: Value) -> bool:
    first, second = value.defining_op, new.defining_op
    assert second is not None
    return value.block is new.block and (first is None or first.is_before(second))

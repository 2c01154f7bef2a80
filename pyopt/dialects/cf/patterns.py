"""Canonicalization patterns of the cf dialect."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from pyopt.dialects import arith, cf
from pyopt.ir import (
    I1,
    Block,
    BranchLike,
    Operation,
    Region,
    Rewriter,
    Terminator,
    UnregisteredOp,
    Value,
    canonicalizes,
    constant_int,
    reverse_postorder,
)


@canonicalizes(cf.AssertOp)
def drop_true_assertion(op: cf.AssertOp, rewriter: Rewriter) -> bool:
    if not constant_int(op.arg):
        return False
    rewriter.erase(op)
    return True


def _take_edge(op: BranchLike, index: int, rewriter: Rewriter) -> None:
    rewriter.replace(op, cf.BranchOp(op.successors[index], op.successor_operands(index)))


def _edge_for(op: cf.CondBranchOp | cf.SwitchOp, number: int) -> int:
    if isinstance(op, cf.CondBranchOp):
        return 0 if number else 1
    return next((index for index, case in enumerate(op.cases, 1) if case.value == number), 0)


@canonicalizes(cf.CondBranchOp, cf.SwitchOp)
def take_known_edge(op: cf.CondBranchOp | cf.SwitchOp, rewriter: Rewriter) -> bool:
    if (number := constant_int(op.operands[0])) is None:
        return False
    _take_edge(op, _edge_for(op, number), rewriter)
    return True


def _keep_cases(op: cf.SwitchOp, cases: Sequence[cf.Case], rewriter: Rewriter) -> bool:
    if not cases:
        _take_edge(op, 0, rewriter)
    elif len(cases) < len(op.successors) - 1:
        rewriter.replace(op, cf.SwitchOp(op.flag, op.default_dest, op.default_operands, cases))
    else:
        return False
    return True


@canonicalizes(cf.SwitchOp)
def drop_cases_like_default(op: cf.SwitchOp, rewriter: Rewriter) -> bool:
    first_for_value = {case.value: case for case in reversed(op.cases)}
    default = op.default_dest, op.default_operands
    kept = [case for case in op.cases if first_for_value[case.value][1:] != default]
    return _keep_cases(op, kept, rewriter)


@canonicalizes(cf.CondBranchOp)
def join_identical_edges(op: cf.CondBranchOp, rewriter: Rewriter) -> bool:
    if op.true_dest is not op.false_dest or op.true_dest_operands != op.false_dest_operands:
        return False
    _take_edge(op, 0, rewriter)
    return True


@canonicalizes(Terminator, UnregisteredOp)
def simplify_edges(op: Operation, rewriter: Rewriter) -> bool:
    """The rewrites that need a walk of the region. Its last op, visited last, does them for all."""
    region = op.block.parent
    if region is None or len(region.blocks) == 1 or op is not region.blocks[-1].last:
        return False
    changed = _exploit_sole_predecessors(region, rewriter)
    for block in reversed(reverse_postorder(region)):  # so each edge has one block to skip
        if isinstance(branch := block.last, BranchLike):
            changed |= _skip_empty_blocks(branch, rewriter)
    return changed


def _exploit_sole_predecessors(region: Region, rewriter: Rewriter) -> bool:
    """Simplifies blocks that only one block jumps to."""
    # Rewrites only remove edges, so these counts err on the safe side.
    incoming = Counter(target for block in region.blocks for target in block.successors)
    merged: set[Block] = set()
    changed = False
    for block in reverse_postorder(region):
        while block not in merged and isinstance(branch := block.last, BranchLike):
            at_branch = rewriter.at_op(branch)
            if isinstance(branch, cf.BranchOp) and incoming[branch.dest] == 1:
                merged.add(branch.dest)
                at_branch.splice(branch.dest, branch.operands)
                at_branch.erase(branch)
            elif not _exploit_edges(branch, incoming, at_branch):
                break
            changed = True
    region.blocks[:] = [block for block in region.blocks if block not in merged]
    return changed


def _exploit_edges(op: BranchLike, incoming: Counter[Block], rewriter: Rewriter) -> bool:
    if not isinstance(op, cf.CondBranchOp | cf.SwitchOp):
        return False
    if isinstance(op, cf.CondBranchOp) and op.true_dest is op.false_dest:
        return incoming[op.true_dest] == 2 and _select_operands(op, incoming, rewriter)
    sole = [index for index, target in enumerate(op.successors) if incoming[target] == 1]
    return sum(_propagate_outcome(op, index, rewriter) for index in sole) > 0


def _select_operands(op: cf.CondBranchOp, incoming: Counter[Block], rewriter: Rewriter) -> bool:
    """Turns two edges to one block into one edge."""
    pairs = zip(op.true_dest_operands, op.false_dest_operands, strict=True)
    chosen = [rewriter.folded(arith.SelectOp(op.condition, *pair)) for pair in pairs]
    incoming[op.true_dest] = 1
    rewriter.replace(op, cf.BranchOp(op.true_dest, chosen))
    return True


def _propagate_outcome(op: cf.CondBranchOp | cf.SwitchOp, index: int, rewriter: Rewriter) -> bool:
    """Tells the block that only edge `index` enters what the tested value was."""
    tested, target = op.operands[0], op.successors[index]
    users = [user for user in target.ops if user in tested.users]
    if not users or constant_int(tested) is not None:
        return False
    if isinstance(op, cf.CondBranchOp):
        known = arith.constant(rewriter, I1, index == 0)
        for user in users:
            with rewriter.modifying(user):
                user.replace_operand(tested, known)
        return True
    again = target.last
    if not isinstance(again, cf.SwitchOp) or again.flag is not tested:
        return False
    if index:
        _take_edge(again, _edge_for(again, op.cases[index - 1].value), rewriter)
        return True
    excluded = {case.value for case in op.cases}
    return _keep_cases(
        again, [case for case in again.cases if case.value not in excluded], rewriter
    )


def _only_jump(block: Block) -> cf.BranchOp | None:
    """The branch that is all of `block`, if the block's arguments serve nothing else."""
    jump = block.first
    if not isinstance(jump, cf.BranchOp):
        return None
    return jump if all(user is jump for a in block.arguments for user in a.users) else None


def _final_target(block: Block, operands: Sequence[Value]) -> tuple[Block, Sequence[Value]] | None:
    """Where an edge leads past blocks that only jump on; None if they form a cycle."""
    passed = set()
    while (jump := _only_jump(block)) is not None:
        if block in passed:
            return None
        passed.add(block)
        given: dict[Value, Value] = dict(zip(block.arguments, operands, strict=True))
        block, operands = jump.dest, [given.get(value, value) for value in jump.operands]
    return block, operands


def _skip_empty_blocks(op: BranchLike, rewriter: Rewriter) -> bool:
    changed = False
    for index, successor in enumerate(op.successors):
        if _only_jump(successor) is None:
            continue
        if (target := _final_target(successor, op.successor_operands(index))) is not None:
            with rewriter.modifying(op):
                op.successors = (*op.successors[:index], target[0], *op.successors[index + 1 :])
                op.set_successor_operands(index, target[1])
            changed = True
    return changed

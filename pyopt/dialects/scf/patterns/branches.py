"""Simplifies `scf.if`, `scf.index_switch` and `scf.execute_region`."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from pyopt.dialects import arith, cf, scf
from pyopt.dialects.arith.folds.integers import complemented
from pyopt.dialects.region_patterns import (
    drop_empty_else,
    drop_needless_results,
    is_only_terminator,
    take_branch,
)
from pyopt.ir import (
    I1,
    Block,
    FunctionLike,
    Operation,
    Rewriter,
    Value,
    canonicalizes,
    constant_int,
)


@canonicalizes(scf.IfOp)
def take_known_branch(op: scf.IfOp, r: Rewriter) -> bool:
    if (known := constant_int(op.condition)) is None:
        return False
    take_branch(op, op.then_block if known else op.else_block, r)
    return True


@canonicalizes(scf.IndexSwitchOp)
def take_known_case(op: scf.IndexSwitchOp, r: Rewriter) -> bool:
    if (known := constant_int(op.arg)) is None:
        return False
    region = op.case_regions[op.cases.index(known)] if known in op.cases else op.default_region
    take_branch(op, region.entry, r)
    return True


@canonicalizes(scf.ExecuteRegionOp)
def inline_region(op: scf.ExecuteRegionOp, r: Rewriter) -> bool:
    if op.no_inline:
        return False
    if len(op.region.blocks) == 1 and op.yields:
        take_branch(op, op.body, r)
        return True
    region = op.block.parent
    if region is None or not isinstance(region.parent, FunctionLike | scf.ExecuteRegionOp):
        return False
    assert op.next is not None
    following = r.split_block(op.next)
    for end in op.yields:
        r.replace(end, cf.BranchOp(following, end.operands))
    r.insert(cf.BranchOp(op.body))
    for position, block in enumerate(op.region.take().blocks, region.blocks.index(following)):
        region.add(block, position)
    r.replace(op, [following.add_argument(type_, op.loc) for type_ in op.result_types])
    return True


canonicalizes(scf.IfOp, scf.IndexSwitchOp, scf.ExecuteRegionOp)(drop_needless_results)
canonicalizes(scf.IfOp)(drop_empty_else)


@canonicalizes(scf.IfOp)
def swap_negated_branches(op: scf.IfOp, r: Rewriter) -> bool:
    if op.else_block is None or (condition := complemented(op.condition)) is None:
        return False
    with r.modifying(op):
        op.condition = condition
        op.regions = op.regions[::-1]
    return True


@canonicalizes(scf.IfOp)
def propagate_condition(op: scf.IfOp, r: Rewriter) -> bool:
    """Inside a branch the condition is known."""
    changed = False
    for block, truth in ((op.then_block, 1), (op.else_block, 0)):
        if users := _users_in(block, op.condition):
            r.replace_uses(op.condition, arith.constant(r, I1, truth), users.__contains__)
            changed = True
    return changed


@canonicalizes(scf.IfOp)
def select_outer_values(op: scf.IfOp, r: Rewriter) -> bool:
    """A choice between two values that exist before the op needs no branch."""
    changed = False
    for result, *choices in zip(op.results, *(end.operands for end in op.yields), strict=True):
        if not result.users:
            continue
        known = [constant_int(choice) for choice in choices] if result.type is I1 else None
        if known == [1, 0]:
            chosen = op.condition
        elif known == [0, 1]:
            chosen = r.value(arith.XOrIOp(op.condition, arith.constant(r, I1, 1)))
        elif not any(map(op.defines_inside, choices)):
            chosen = r.value(arith.SelectOp(op.condition, *choices))
        else:
            continue
        r.replace_uses(result, chosen)
        changed = True
    return changed


@canonicalizes(scf.IfOp)
def merge_with_previous(op: scf.IfOp, r: Rewriter) -> bool:
    """Joins two adjacent ops that test the same condition, or opposite ones."""
    if not isinstance(first := op.prev, scf.IfOp):
        return False
    second_blocks = [op.then_block, op.else_block]
    if first.condition is complemented(op.condition) or op.condition is complemented(
        first.condition
    ):
        second_blocks.reverse()
    elif first.condition is not op.condition:
        return False
    if first.else_block is None and second_blocks[1] is not None:
        r.at(first.else_region.add(Block())).insert(scf.YieldOp())
    for end, later in zip(first.yields, second_blocks, strict=False):
        if later is not None:
            for result, value in zip(first.results, end.operands, strict=True):
                r.replace_uses(result, value, _users_in(later, result).__contains__)
            yielded = r.at_op(end).inline_body(later)
            if yielded:
                with r.modifying(end):
                    end.set_operands([*end.operands, *yielded])
    with r.modifying(first):
        r.replace(op, [first.add_result(type_) for type_ in op.result_types])
    return True


def _users_in(block: Block | None, value: Value) -> set[Operation]:
    if block is None:
        return set()
    # Either the block or the users may be many, so the search takes the shorter way.
    inside = list(islice(_ops_in(block), len(value.users) + 1))
    if len(inside) <= len(value.users):
        return {op for op in inside if op in value.users}
    return {user for user in value.users if block.ancestor_of(user)}


def _ops_in(block: Block) -> Iterator[Operation]:
    op = block.first
    while op is not None:
        yield op
        for region in op.regions:
            for nested in region.blocks:
                yield from _ops_in(nested)
        op = op.next


@canonicalizes(scf.IfOp)
def merge_with_nested(op: scf.IfOp, r: Rewriter) -> bool:
    """`if a { if b { X } }` becomes `if a and b { X }`."""
    inner, end = op.then_block.first, op.then_block.terminator
    if not isinstance(inner, scf.IfOp) or inner.next is not end:
        return False
    if not is_only_terminator(op.else_block) or not is_only_terminator(inner.else_block):
        return False
    fallbacks = op.yields[-1].operands
    inner_fallbacks = dict[Value, Value](zip(inner.results, inner.yields[-1].operands, strict=True))
    rows = list(zip(op.results, end.operands, fallbacks, strict=True))
    if any(inner_fallbacks.get(value) is not fallback for _, value, fallback in rows):
        return False  # where the value is from outside, `select_outer_values` comes first
    both = r.value(arith.AndIOp(op.condition, inner.condition))
    take_branch(inner, inner.then_block, r.at_op(inner))
    with r.modifying(op):
        op.condition = both
    return True

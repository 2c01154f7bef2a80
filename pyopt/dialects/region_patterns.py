"""The simplifications of loops and branches that scf and affine share."""

from __future__ import annotations

from collections.abc import Collection

from pyopt.ir import Block, LoopLike, Operation, Rewriter, Value, is_removable
from pyopt.ir.carried import drop_carried, without
from pyopt.ir.declarations.structured import IfLike, SelectsRegion


def drop_operands(op: Operation, dropped: Collection[int], r: Rewriter) -> None:
    with r.modifying(op):
        op.set_operands(without(op.operands, dropped))


def take_branch(op: Operation, block: Block | None, r: Rewriter) -> None:
    """Replaces `op` with the one block of it that runs, if any does."""
    r.replace(op, () if block is None else r.inline_body(block))


def is_only_terminator(block: Block | None) -> bool:
    return block is None or block.first is block.last


def drop_empty_else(op: IfLike, r: Rewriter) -> bool:
    if op.results or op.else_block is None or not is_only_terminator(op.else_block):
        return False
    with r.modifying(op):
        op.else_region.take()
    return True


def drop_needless_results(op: SelectsRegion, r: Rewriter) -> bool:
    """Drops a result that is unused, repeats another, or is one outer value on every path."""
    if not op.results or not (yields := op.yields):
        return False
    first_with: dict[tuple[Value, ...], Value] = {}
    for result in op.results:
        sources = tuple(end.operands[result.index] for end in yields)
        if len(set(sources)) == 1 and not op.defines_inside(sources[0]):
            r.replace_uses(result, sources[0])
        elif (first := first_with.setdefault(sources, result)) is not result:
            r.replace_uses(result, first)
    if not (dropped := {result.index for result in op.results if not result.users}):
        return False
    for end in yields:
        drop_operands(end, dropped, r)
    with r.modifying(op):
        op.erase_results(dropped)
    return True


def drop_needless_carried(op: LoopLike, r: Rewriter) -> bool:
    """Stops carrying a value that never changes, that repeats another, or that nothing needs."""
    if not op.results:
        return False
    end = op.body.terminator
    first_with: dict[tuple[Value, Value], tuple[Value, Value]] = {}
    for init, argument, result in zip(op.carried_inits, op.iter_args, op.results, strict=True):
        yielded = end.operands[result.index]
        if yielded in (init, argument):
            inside = outside = init
        else:
            inside, outside = first_with.setdefault((init, yielded), (argument, result))
        if inside is not argument:
            r.replace_uses(argument, inside)
            r.replace_uses(result, outside)
    if all(result.users for result in op.results):
        return False
    needed_ops, dropped = _liveness(op)
    if not dropped:
        return False
    with r.modifying(op), r.modifying(end):
        drop_carried(op, dropped)
    for unneeded in reversed([each for each in op.body.ops if each not in needed_ops]):
        r.erase(unneeded)
    return True


def _liveness(loop: LoopLike) -> tuple[set[Operation], set[int]]:
    """The ops of the body that effects or used results need, and the carried values they don't."""
    body, end = loop.body, loop.body.terminator
    next_values = dict[Value, Value](zip(loop.iter_args, end.operands, strict=True))
    needed = {end}
    pending: list[Value] = [loop.iter_args[each.index] for each in loop.results if each.users]

    def need(op: Operation) -> None:
        if op not in needed:
            needed.add(op)
            pending.extend(value for nested in op.walk() for value in nested.operands)

    for op in body.ops:
        if not is_removable(op):
            need(op)
    while pending:
        value = pending.pop()
        if value in next_values:
            pending.append(next_values.pop(value))
        elif value.defining_op is not None and value.defining_op.parent is body:
            need(value.defining_op)
    return needed, {i for i, argument in enumerate(loop.iter_args) if argument in next_values}


def forward_outer_yields(op: LoopLike, r: Rewriter) -> bool:
    """Replaces the results of a loop that runs at least once by the outer values it yields."""
    pairs = [
        (result, yielded)
        for result, yielded in zip(op.results, op.body.terminator.operands, strict=True)
        if result.users and yielded.block is not op.body
    ]
    for result, yielded in pairs:
        r.replace_uses(result, yielded)
    return bool(pairs)

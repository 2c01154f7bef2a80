"""Takes what varies out of a loop into a copy, which the loop over the lanes can go around.

The copy repeats the uniform work that it needs. In return it is the nest of width 1, whose accesses
are contiguous.
"""

from __future__ import annotations

from collections.abc import Container

from pyopt.analysis.memory.flows import Flows
from pyopt.autodiff.tape.costs import Costs, op_cost
from pyopt.autodiff.width.lane_loops import can_hand_on_lanes
from pyopt.autodiff.width.variance import Structured, Variance
from pyopt.build.values import placeholder
from pyopt.dialects.enzyme import holds_floats
from pyopt.ir import READ, Block, Builder, Operation, Terminator, Value
from pyopt.ir.nesting import nested_ops

# How many times the varying work it may cost to repeat the uniform work.
_MOST_REPEATED = 1.5


def split_mixed_ops(block: Block, variance: Variance, costs: Costs) -> None:
    for op in filter(variance.is_mixed, block.ops):
        varying = {n: None for top in op.walk() if top in variance.ops for n in top.walk()}
        needed = _needed(op, varying, variance)
        repeated = [inner for inner in needed if inner not in varying]
        work, own = (
            sum(costs.runs(o.block) * op_cost(o) for o in ops) for ops in (repeated, varying)
        )
        pays = work <= own * _MOST_REPEATED or not can_hand_on_lanes(op, variance)
        if pays and _can_repeat(op, list(needed), variance):
            _split(op, needed, varying, variance)
        else:
            for inner in (inner for region in op.regions for inner in region.blocks):
                split_mixed_ops(inner, variance, costs)


def _needed(
    op: Operation, varying: dict[Operation, None], variance: Variance
) -> dict[Operation, None]:
    """The ops in `op` that the varying ones cannot do without, and those themselves."""
    flows, seen, needed = Flows(), set[Value](), dict[Operation, None]()
    pending: list[Operation | Value] = [op, *varying, *variance.values.intersection(op.results)]
    while pending:
        item = pending.pop()
        if isinstance(item, Value):
            owner = item.defining_op or item.block.parent_op
            if item not in seen and owner is not None and op.contains(owner):
                seen.add(item)
                sources = flows.sources(item)
                is_total = sources is None and item.defining_op and isinstance(owner, Structured)
                terms = owner.regions[0].entry.terminator.operands if is_total else ()
                pending += [owner, *(sources or terms)]
        elif item not in needed and op.contains(item):
            needed[item] = None
            pending += filter(None, [item.parent_op])
            if isinstance(item, Structured):
                ends = (inner for inner in nested_ops(item) if isinstance(inner, Terminator))
                operands = (value for user in (item, *ends) for value in user.operands)
                pending += (value for value in operands if not holds_floats(value.type))
            else:
                pending += [*item.operands, *nested_ops(item)]
    return needed


def _can_repeat(op: Operation, needed: list[Operation], variance: Variance) -> bool:
    """Whether they change no uniform memory, and read none that `op` changes."""
    leaves = (inner for inner in needed if not isinstance(inner, Structured))
    own = {e for inner in leaves for e in variance.effects(inner) if e.value not in variance.values}
    changed = {m for kind, m in variance.effects(op) if kind is not READ} - variance.values
    return all(kind is READ for kind, _ in own) and not any(
        variance.aliases.may_share(read, written) for _, read in own for written in changed
    )


def _split(
    op: Operation, needed: Container[Operation], varying: Container[Operation], variance: Variance
) -> None:
    mapping: dict[Value, Value] = {}
    twin = Builder.after(op).clone(op, mapping)
    for result in filter(variance.values.__contains__, op.results):
        result.replace_uses_with(mapping[result])
    variance.ops.add(twin)
    pairs = list(zip(op.walk(), twin.walk(), strict=True))[:0:-1]
    for old, new in pairs:
        if not isinstance(old, Terminator) and not isinstance(old.parent_op, Terminator):
            if old not in needed and isinstance(old.parent_op, Structured):
                _erase(new)
            elif old in varying and old.parent_op not in varying:
                _erase(old)
    for user in op.walk():
        for value in [value for value in user.operands if value in variance.values]:
            user.replace_operand(value, placeholder(Builder.before(op), value.type))


def _erase(op: Operation) -> None:
    """What is still handed on from it goes to results that nobody uses."""
    for result in op.results:
        if result.users:
            result.replace_uses_with(placeholder(Builder.before(op), result.type))
    op.erase()

"""The control-flow-sink pass."""

from __future__ import annotations

from pyopt.ir import Block, Operation, is_speculatable
from pyopt.ir.declarations.structured import SelectsRegion
from pyopt.passes.options import CompileOptions
from pyopt.passes.registry import register_pass


@register_pass("control-flow-sink")
def sink_into_branches(root: Operation, options: CompileOptions) -> None:
    """Move each pure op into the one arm of a branch that uses it."""
    for op in reversed(root.walk()[1:]):  # users first, so that a whole chain follows
        while is_speculatable(op) and not op.regions and (arm := _only_arm(op)):
            op.move_before(arm.ops[0])


def _only_arm(op: Operation) -> Block | None:
    arms = {_arm_around(user, op.block) for result in op.results for user in result.users}
    return arms.pop() if len(arms) == 1 else None


def _arm_around(user: Operation, block: Block) -> Block | None:
    """That of a branch in `block`."""
    for op in (user, *user.ancestors()):
        if isinstance(branch := op.parent_op, SelectsRegion) and branch.block is block:
            return op.block
    return None

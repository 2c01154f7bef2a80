"""Loop-invariant code motion."""

from __future__ import annotations

from pyopt.dialects import scf
from pyopt.ir import LoopLike, Operation, is_speculatable
from pyopt.passes.options import CompileOptions
from pyopt.passes.registry import register_pass


@register_pass("loop-invariant-code-motion")
def loop_invariant_code_motion(root: Operation, options: CompileOptions) -> None:
    """Move pure ops out of the loops on which they do not depend."""
    for op in reversed(root.walk()):  # inner loops first, so that an op can leave a whole nest
        if isinstance(op, LoopLike | scf.WhileOp):
            hoist_invariants(op)


def hoist_invariants(loop: Operation) -> None:
    for region in loop.regions:
        for op in region.entry.ops[:-1]:
            if not _depends_on(op, loop) and is_speculatable(op):
                op.move_before(loop)


def _depends_on(op: Operation, loop: Operation) -> bool:
    # A value that `op` can see is in the loop only if the loop's own block defines it.
    users = op.walk() if op.regions else (op,)
    return any(value.block.parent_op is loop for user in users for value in user.operands)

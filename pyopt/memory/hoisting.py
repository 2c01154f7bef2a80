"""The buffer-loop-hoisting pass."""

from __future__ import annotations

from collections.abc import Iterable

from pyopt.analysis.memory.aliasing import Aliases
from pyopt.dialects import memref
from pyopt.ir import FREE, ConstantLike, Effect, Operation, Value
from pyopt.ir.declarations.loops import is_sequential
from pyopt.passes import CompileOptions, register_pass


@register_pass("buffer-loop-hoisting")
def buffer_loop_hoisting(root: Operation, options: CompileOptions) -> None:
    """Allocate a buffer before a sequential loop, if each trip has it to itself."""
    hoist_allocations(root.find(memref.AllocOp))


def hoist_allocations(allocations: Iterable[memref.AllocOp]) -> None:
    aliases = Aliases()
    for op in allocations:
        if not is_sequential(op.parent_op) or aliases.escapes(op.result):
            continue
        views = aliases.views(op.result)
        if any(Effect(FREE, view) in user.effects() for view in views for user in view.users):
            continue
        while is_sequential(loop := op.parent_op):
            stays_inside = all(map(loop.defines_inside, views))
            if not stays_inside or not all(_is_invariant(size, loop) for size in op.operands):
                break
            for size in filter(loop.defines_inside, op.operands):
                assert size.defining_op is not None
                size.defining_op.move_before(loop)
            op.move_before(loop)


def _is_invariant(size: Value, loop: Operation) -> bool:
    return not loop.defines_inside(size) or isinstance(size.defining_op, ConstantLike)

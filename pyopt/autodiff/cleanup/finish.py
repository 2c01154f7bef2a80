"""Turns a derivative, as the rules have left it, into valid and tidy code."""

from __future__ import annotations

from pyopt.analysis.memory.aliasing import Aliases
from pyopt.analysis.memory.footprints import TOO_COMPLEX
from pyopt.autodiff.cleanup.dead_code import remove_dead_code
from pyopt.autodiff.cleanup.reciprocals import share_reciprocals
from pyopt.autodiff.context import Context
from pyopt.autodiff.marks import ATOMIC, RACY, RUNNING, SERIAL, TRIPS, UNORDERED, ZEROED
from pyopt.autodiff.prepare.halves import restore_rounding
from pyopt.autodiff.shadows import fill_with_zeros
from pyopt.autodiff.sweeps.rounds import separate_iterations
from pyopt.autodiff.tape.remarks import report_unanalysed
from pyopt.dialects import func, memref
from pyopt.dialects.enzyme.checkpointing import CHECKPOINT_KEYS
from pyopt.ir import Builder, LoopLike, Operation, ParallelLike, Value, ViewLike, is_speculatable
from pyopt.ir.declarations.loops import is_sequential
from pyopt.lowering.legalize_affine import legalize_affine
from pyopt.memory.hoisting import clamp_sizes
from pyopt.passes import CompileOptions, run_pipeline


def finish(function: func.FuncOp, context: Context) -> None:
    restore_rounding(function)
    if context.library.options.remarks:
        report_unanalysed(function)
    remove_dead_code(function, context.expendable)
    for op in reversed(function.walk()):
        if isinstance(op, ParallelLike) and SERIAL in op.attributes:
            separate_iterations(op, context.flags(op))
    aliases = Aliases()
    for allocation in function.find(memref.AllocLikeOp):
        if allocation.attributes.pop(ZEROED, None):
            _finish_shadow(allocation, aliases)
    is_reverse = context.request.mode == "reverse"
    spent = (
        ATOMIC,
        RACY,
        RUNNING,
        TOO_COMPLEX,
        TRIPS,
        UNORDERED,
        *(CHECKPOINT_KEYS if is_reverse else ()),
    )
    for op in function.walk():
        for key in spent:
            op.attributes.pop(key, None)
    share_reciprocals(function)
    tidy(function, context.library.options)


def tidy(function: func.FuncOp, options: CompileOptions) -> None:
    for allocation in function.find(memref.AllocOp):
        _hoist(allocation, Aliases())
    legalize_affine(function)
    run_pipeline(function, "canonicalize,cse", options)


def _frees(allocation: Operation, aliases: Aliases) -> list[memref.DeallocOp] | None:
    """None unless the buffer is seen only through views, which end with its block."""
    views = aliases.views(allocation.result)
    if aliases.escapes(allocation.result) or not all(v.defined_by(ViewLike) for v in views[1:]):
        return None
    return [user for view in views for user in view.users if isinstance(user, memref.DeallocOp)]


def _finish_shadow(allocation: memref.AllocLikeOp, aliases: Aliases) -> None:
    """Moves it to its first use, fills it, and frees it even if the primal buffer never is."""
    block, buffer = allocation.block, allocation.result
    if isinstance(allocation, memref.AllocOp) and _frees(allocation, aliases) == []:
        Builder.before_end(block).insert(memref.DeallocOp(buffer))
    users = {block.ancestor_of(user) for user in buffer.users}
    first = allocation.next
    while first is not None and first.next is not None and first not in users:
        first = first.next
    if first is not None:
        allocation.move_before(first)
    fill_with_zeros(Builder.after(allocation), buffer)


def _hoist(allocation: memref.AllocOp, aliases: Aliases) -> None:
    """One buffer serves all iterations of a loop that allocates and frees it each time."""
    match _frees(allocation, aliases):
        case [free] if free.block is allocation.block and free.memref is allocation.result:
            left = list[LoopLike]()
            while is_sequential(loop := allocation.parent_op):
                if not all(_hoist_operand(value, loop) for value in allocation.operands):
                    break
                allocation.move_before(loop)
                free.move_after(loop)
                left.append(loop)
            clamp_sizes(allocation, left)


def _hoist_operand(size: Value, loop: Operation, depth: int = 4) -> bool:
    if not loop.defines_inside(size):
        return True
    op = size.defining_op
    if op is None or not depth or op.regions or not is_speculatable(op):
        return False
    if not all(_hoist_operand(operand, loop, depth - 1) for operand in op.operands):
        return False
    op.move_before(loop)
    return True

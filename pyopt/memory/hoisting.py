"""Moves allocations out of loops, and from the heap to the stack."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import inf
from typing import Annotated

from pyopt.analysis.index import Index, IndexReader, maximum
from pyopt.analysis.index.limits import is_at_most
from pyopt.analysis.memory.aliasing import Aliases
from pyopt.build.indices import emit_value
from pyopt.dialects import memref
from pyopt.ir import (
    FREE,
    Builder,
    ConstantLike,
    Effect,
    FunctionLike,
    LoopLike,
    MemRefType,
    Operation,
    Rewriter,
    Value,
)
from pyopt.ir.declarations.loops import is_sequential
from pyopt.passes import CompileOptions, register_pass
from pyopt.target.costs import element_bytes


@register_pass("buffer-loop-hoisting")
def buffer_loop_hoisting(root: Operation, options: CompileOptions) -> None:
    """Allocate a buffer before a sequential loop, if each trip has it to itself."""
    hoist_allocations(root.find(memref.AllocOp))


@register_pass("promote-buffers-to-stack")
def promote_to_stack(
    root: Operation,
    options: CompileOptions,
    *,
    max_alloc_size_in_bytes: Annotated[int, "of one buffer"] = 1024,
) -> None:
    """Allocate on the stack each small buffer of a function's first block that stays inside it."""
    aliases = Aliases()
    for op in root.find(memref.AllocOp):
        type_, function = op.result.type_as(MemRefType), op.parent_op
        size = type_.num_elements * element_bytes(type_.element) if type_.is_static else inf
        if not isinstance(function, FunctionLike) or op.block is not function.body.entry:
            continue
        if size > max_alloc_size_in_bytes or type_.layout or aliases.escapes(op.result):
            continue
        views = aliases.views(op.result)
        frees = [
            user for view in views for user in view.users if Effect(FREE, view) in user.effects()
        ]
        if all(isinstance(free, memref.DeallocOp) and free.memref is op.result for free in frees):
            for free in frees:
                free.erase()
            Rewriter.before(op).replace(op, memref.AllocaOp(type_, alignment=op.alignment))


def hoist_allocations(allocations: Iterable[memref.AllocOp]) -> None:
    aliases = Aliases()
    for op in allocations:
        if not is_sequential(op.parent_op) or aliases.escapes(op.result):
            continue
        views = aliases.views(op.result)
        if any(Effect(FREE, view) in user.effects() for view in views for user in view.users):
            continue
        left = list[LoopLike]()
        while is_sequential(loop := op.parent_op):
            stays_inside = all(map(loop.defines_inside, views))
            if not stays_inside or not all(_is_invariant(size, loop) for size in op.operands):
                break
            for size in filter(loop.defines_inside, op.operands):
                assert size.defining_op is not None
                size.defining_op.move_before(loop)
            op.move_before(loop)
            left.append(loop)
        clamp_sizes(op, left)


def clamp_sizes(op: memref.AllocOp, left: Sequence[LoopLike]) -> None:
    """For one that has left these loops: if they never run, a size may be negative."""
    if all(loop.constant_trip_count for loop in left):
        return
    reader = IndexReader()
    for position, size in enumerate(op.dynamic_sizes):
        if not is_at_most(-reader.read(size), 0, reader.range):
            op.set_operand(position, emit_value(Builder.before(op), maximum(Index.of(size), 0)))


def _is_invariant(size: Value, loop: Operation) -> bool:
    return not loop.defines_inside(size) or isinstance(size.defining_op, ConstantLike)

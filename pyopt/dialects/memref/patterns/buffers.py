"""Patterns for allocations and copies."""

from __future__ import annotations

from pyopt.dialects import memref
from pyopt.dialects.slices import with_constants
from pyopt.ir import (
    AllocationScope,
    MemRefType,
    Operation,
    RecursiveEffects,
    Rewriter,
    Terminator,
    canonicalizes,
    join_mixed,
    split_mixed,
)
from pyopt.ir.declarations.structured import SelectsRegion
from pyopt.ir.nesting import nested_ops


@canonicalizes(memref.AllocLikeOp, memref.ViewOp)
def move_constant_sizes_into_type(op: memref.AllocLikeOp | memref.ViewOp, b: Rewriter) -> bool:
    type_ = op.result.type_as(MemRefType)
    given = op.sizes if isinstance(op, memref.ViewOp) else op.dynamic_sizes
    shape, dynamic = split_mixed(with_constants(join_mixed(type_.shape, given)))
    if shape == type_.shape:
        return False
    new = op.recreate(op.operands, [type_.replace(shape=shape)])
    if isinstance(new, memref.ViewOp):
        new.sizes = dynamic
    else:
        new.dynamic_sizes = dynamic
    b.replace(op, memref.CastOp(b.value(new), type_))
    return True


@canonicalizes(memref.AllocLikeOp, memref.ReallocOp)
def erase_unread_buffer(op: Operation, b: Rewriter) -> bool:
    def only_writes(user: Operation) -> bool:
        is_store = isinstance(user, memref.StoreOp) and user.value is not op.result
        return is_store or isinstance(user, memref.DeallocOp)

    if not all(map(only_writes, op.result.users)):
        return False
    users = list(op.result.users)
    if isinstance(op, memref.ReallocOp) and any(isinstance(u, memref.DeallocOp) for u in users):
        b.insert(memref.DeallocOp(op.source))
    for user in users:
        b.erase(user)
    b.erase(op)
    return True


@canonicalizes(memref.CopyOp)
def erase_idle_copy(op: memref.CopyOp, b: Rewriter) -> bool:
    is_empty = any(isinstance(t, MemRefType) and 0 in t.shape for t in op.operand_types)
    if not is_empty and op.source is not op.target:
        return False
    b.erase(op)
    return True


def _stack_users(scope: Operation) -> list[Operation]:
    """The ops that may put something on the stack which lasts until `scope` ends."""
    found = []
    for op in nested_ops(scope):
        if isinstance(op, memref.AllocaOp) or any(e.value is None for e in op.effects()):
            found.append(op)
        elif isinstance(op, RecursiveEffects) and not isinstance(op, AllocationScope):
            found += _stack_users(op)
    return found


def _ends_its_region(op: Operation) -> bool:
    region = op.block.parent
    return isinstance(op.next, Terminator) and region is not None and len(region.blocks) == 1


@canonicalizes(memref.AllocaScopeOp)
def inline_needless_scope(op: memref.AllocaScopeOp, b: Rewriter) -> bool:
    ends_with_outer_scope = isinstance(op.parent_op, AllocationScope) and _ends_its_region(op)
    if not ends_with_outer_scope and _stack_users(op):
        return False
    b.replace(op, b.inline_body(op.body))
    return True


@canonicalizes(memref.AllocaScopeOp)
def hoist_to_outer_scope(op: memref.AllocaScopeOp, b: Rewriter) -> bool:
    """Moves allocations out to a scope that ends when this one does anyway."""
    outermost: Operation = op
    while _ends_its_region(outermost) and not isinstance(outermost.parent_op, AllocationScope):
        parent = outermost.parent_op
        if not isinstance(parent, SelectsRegion):
            return False
        outermost = parent
    if outermost is op or not _ends_its_region(outermost):
        return False
    # A dynamic size might be valid only on the path that leads here.
    hoisted = [u for u in _stack_users(op) if isinstance(u, memref.AllocaOp) and not u.operands]
    for alloca in hoisted:
        b.move(alloca, outermost.block, outermost)
        b.listener.modified(op)
    return bool(hoisted)

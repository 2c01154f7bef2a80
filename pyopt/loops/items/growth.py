"""Recognizes the buffers that a `while` carries and enlarges when they are full, such as its tapes.

Enlarging one keeps all that it holds. So a vector of items can share the enlargements, and an item
that has finished still finds its elements in the last buffer.
"""

from __future__ import annotations

from typing import NamedTuple

from pyopt.analysis.index import Index, IndexReader
from pyopt.dialects import cf, memref, scf
from pyopt.ir import (
    BlockArgument,
    IndexedAccess,
    LoadLike,
    LoopLike,
    MemRefType,
    NoEffect,
    Operation,
    StoreLike,
    Value,
)


class Growing(NamedTuple):
    first: memref.AllocOp
    branch: scf.IfOp  # which enlarges it


def growing_buffers(root: Operation) -> dict[Value, Growing]:
    """By each value that stands for one."""
    found: dict[Value, Growing] = {}
    for loop in root.find(scf.WhileOp):
        for init, old in zip(loop.inits, loop.before_body.arguments, strict=True):
            if isinstance(init.type, MemRefType) and init.type.shape == (None,):
                found |= _carried_by(loop, init, old)
    return found


def _carried_by(loop: scf.WhileOp, init: Value, old: BlockArgument) -> dict[Value, Growing]:
    start = cast.source if (cast := init.defined_by(memref.CastOp)) else init
    first, current = start.defined_by(memref.AllocOp), loop.yield_op.operands[old.index]
    if first is None or first.block is not loop.block or current not in loop.after_body.arguments:
        return {}
    place = loop.after_body.arguments.index(current)
    roomy, final = loop.condition_op.args[place], loop.results[place]
    branch, type_ = roomy.defined_by(scf.IfOp), start.type_as(MemRefType)
    if (
        branch is None
        or (larger := _enlarged(branch, old)) is None
        or type_.layout
        or type_.memory_space
    ):
        return {}
    family = (start, init, old, larger, roomy, current, final)
    # Each but the last is handed on exactly once, along the way that was followed here.
    for value in family:
        others = [use for use in value.uses() if not _is_plain_use(*use)]
        if len(others) != (value is not final):
            return {}
    sizes = [user.result for user in final.users if isinstance(user, memref.DimOp)]
    if not all(_only_tests_bounds(size) for size in sizes):
        return {}
    return dict.fromkeys(family, Growing(first, branch))


def _is_plain_use(user: Operation, position: int) -> bool:
    is_stored = isinstance(user, StoreLike) and position == 0
    return isinstance(user, IndexedAccess | memref.DimOp | memref.DeallocOp) and not is_stored


def _only_tests_bounds(value: Value, depth: int = 3) -> bool:
    """The last buffer may be larger than that of an item alone, which nothing else may see."""
    return all(
        cf.OUT_OF_BOUNDS in user.attributes
        or (
            depth > 0
            and isinstance(user, NoEffect)
            and len(user.results) == 1
            and _only_tests_bounds(user.result, depth - 1)
        )
        for user in value.users
    )


def _enlarged(branch: scf.IfOp, old: Value) -> Value | None:
    """The new buffer, if the branch gives `old` or else a copy of all of it."""
    if len(branch.results) != 1 or [op.operands for op in branch.else_region.entry.ops] != [(old,)]:
        return None
    larger, loops = branch.then_block.terminator.operands[0], branch.find(LoopLike)
    accesses, reader = branch.find(IndexedAccess), IndexReader()
    if (
        not larger.defined_by(memref.AllocOp)
        or larger.block is not branch.then_block
        or len(loops) != 1
        or len(accesses) != 2
    ):
        return None
    (load, store), (axis, *_) = accesses, reader.axes(loops[0])
    surplus = axis.end - reader.size(old, 0)
    is_copy = (
        isinstance(load, LoadLike)
        and isinstance(store, StoreLike)
        and (load.accessed_memref, store.accessed_memref, store.stored_value)
        == (old, larger, load.result)
        and all(
            op.parent_op is loops[0] and reader.apply(*op.access) == [Index.of(axis.counter)]
            for op in accesses
        )
    )
    is_whole = (axis.first.static, axis.step.static) == (0, 1) and loops[0].parent_op is branch
    return (
        larger
        if is_copy
        and is_whole
        and set(reader.branch_conditions(branch) or ()) == {surplus, -surplus}
        else None
    )

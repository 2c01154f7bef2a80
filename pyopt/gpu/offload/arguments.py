"""Lets the host's code work on memref arguments that are in device memory."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.analysis.memory.aliasing import Aliases
from pyopt.build.buffers import allocate
from pyopt.dialects import affine, func, gpu, memref
from pyopt.ir import LoadLike, MemRefType, Rewriter, StoreLike, Value


def argument_views(function: func.FuncOp) -> list[Value]:
    """Its memref arguments, with all their views and copies."""
    aliases = Aliases()
    arguments = [a for a in function.arguments if isinstance(a.type, MemRefType)]
    return list(dict.fromkeys(view for argument in arguments for view in aliases.views(argument)))


def access_by_copies(function: func.FuncOp, resident: Sequence[Value]) -> None:
    """Replaces what the CPU would do to `resident` by blocking copies."""
    for op in dict.fromkeys(user for view in resident for user in view.users):
        if op.dialect == "gpu" or op.enclosing(gpu.LaunchOp) or not op.effects():
            continue
        if isinstance(op, memref.CopyOp) and all(
            isinstance(t, MemRefType) for t in op.operand_types
        ):
            Rewriter.before(op).replace(op, gpu.MemcpyOp(op.target, op.source))
        elif isinstance(op, LoadLike | StoreLike) and _moves_one_element(op):
            _access_by_copy(op, Rewriter.before(op))
        else:
            error = op.error("would run on the CPU, but uses a memref that is in device memory")
            raise error.with_note(function.loc, "'device-arguments' applies to this function")


def _moves_one_element(op: LoadLike | StoreLike) -> bool:
    moved = op.stored_value if isinstance(op, StoreLike) else op.result
    type_ = op.accessed_memref.type_as(MemRefType)
    return moved.type is type_.element and type_.strided_layout is not None


def _access_by_copy(op: LoadLike | StoreLike, r: Rewriter) -> None:
    map_, operands = op.access
    position = affine.expand_map(r, map_, operands)
    rank = len(position)
    cell = r.value(memref.SubViewOp(op.accessed_memref, position, [1] * rank, dropped=range(rank)))
    slot, results = allocate(r, [], cell.type_as(MemRefType).element), []
    if isinstance(op, StoreLike):
        r.insert(memref.StoreOp(op.stored_value, slot, []))
        r.insert(gpu.MemcpyOp(cell, slot))
    else:
        r.insert(gpu.MemcpyOp(slot, cell))
        results.append(r.value(memref.LoadOp(slot, [])))
    r.insert(memref.DeallocOp(slot))
    r.replace(op, results)

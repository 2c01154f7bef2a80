"""Finds the buffer to which a view can be held whose sizes a cast has made up."""

from __future__ import annotations

from pyopt.analysis.memory.aliasing import viewed_value
from pyopt.dialects import func, memref
from pyopt.ir import BlockArgument, MemRefType, Value, symbol_references


def reinterpreted_buffer(value: Value) -> Value | None:
    """The whole buffer that `value` views through a `memref.reinterpret_cast`, if it is known."""
    is_reinterpreted = False
    while (source := viewed_value(value)) is not None:
        is_reinterpreted |= isinstance(value.defining_op, memref.ReinterpretCastOp)
        value = source
    return value if is_reinterpreted and _is_whole(value, set()) else None


def _is_whole(value: Value, assumed: set[Value]) -> bool:
    """Whether its sizes span its buffer. A caller outside the module is taken at its word."""
    if cast := value.defined_by(memref.CastOp):
        return _is_whole(cast.source, assumed)
    if not isinstance(value, BlockArgument):
        makers = memref.AllocLikeOp, memref.ReallocOp, memref.GetGlobalOp
        return isinstance(value.defining_op, makers)
    function, type_ = value.block.parent_op, value.type
    if not isinstance(function, func.FuncOp) or value.block is not function.body.entry:
        return False
    # A layout marks a part of something larger, and rank 0 is how a base pointer is passed.
    if not isinstance(type_, MemRefType) or type_.layout is not None or not type_.rank:
        return False
    if value in assumed:
        return True
    assumed.add(value)
    return all(
        isinstance(user, func.CallOp) and _is_whole(user.operands[value.index], assumed)
        for user in (function.parent_op or function).walk()
        if any(reference.root == function.sym_name for reference in symbol_references(user))
    )

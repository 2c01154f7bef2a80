"""Makes each `tensor.empty` as small as its use, or lets it be the slice that it will go into."""

from __future__ import annotations

from pyopt.dialects import arith, bufferization, linalg, tensor
from pyopt.dialects.arrays import sizes_of
from pyopt.dialects.scf.parallel import statement_of
from pyopt.dialects.tensor.sizes import destination_of, empty_of
from pyopt.ir import (
    Builder,
    DestinationStyle,
    LoopLike,
    MemRefType,
    Operation,
    OpResult,
    Rewriter,
    TensorType,
    Value,
    has_no_effect,
    is_speculatable,
)
from pyopt.memory.bufferize.places import Place
from pyopt.memory.bufferize.rules import Use, is_tensor, use_of

# The longest chain of index computations that is moved up to where a slice is needed.
_HOISTED_DEPTH = 4


def eliminate_empty_tensors(root: Operation) -> None:
    pending = root.find(tensor.EmptyOp)
    while pending:
        pending += _give_each_use_its_own(pending.pop())
    # From the last to the first, since a tile may go into a tile.
    for op in reversed(root.walk()):
        if isinstance(op, tensor.SliceInsertion):
            _compute_in_slice(op)
        elif isinstance(op, bufferization.MaterializeInDestinationOp) and op.restrict:
            _compute_in_memref(op)


def repeat_shared_fills(root: Operation) -> None:
    """Gives each op that updates a filled tensor a fill just before it, which spares a copy."""
    for fill in root.find(linalg.FillOp):
        if not fill.output.defined_by(tensor.EmptyOp):
            continue
        for user, index in fill.result.uses():
            if isinstance(user, DestinationStyle) and use_of(user, index) is Use.UPDATE:
                user.set_operand(index, Builder.before(statement_of(user)).clone(fill).result)
        if fill.is_unused:
            fill.erase()


def _give_each_use_its_own(empty: tensor.EmptyOp) -> list[tensor.EmptyOp]:
    """Gives the new ops that stand for slices and other views of `empty`."""
    views: list[tensor.EmptyOp] = []
    for user, index in empty.result.uses():
        if isinstance(user, tensor.DimOp) and user.dimension is not None:
            rewriter = Rewriter.before(user)
            sizes = empty.mixed_sizes
            rewriter.replace(user, arith.index_value(rewriter, sizes[user.dimension]))
        elif isinstance(user, tensor.ExtractSliceOp | tensor.ExpandShapeOp):
            rewriter, type_ = Rewriter.before(user), user.result.type_as(TensorType)
            view = empty_of(rewriter, type_, sizes_of(rewriter, user.result))
            rewriter.replace(user, view)
            views += filter(None, [view.defined_by(tensor.EmptyOp)])
        else:
            user.set_operand(index, Builder.before(statement_of(user)).clone(empty).result)
    empty.erase()
    return views


def _origin(tile: Value, end: Operation) -> tensor.EmptyOp | None:
    """The undefined tensor that ops in the block of `end` update to give `tile`, for it alone."""
    while isinstance(tile, OpResult) and tile.block is end.block:
        if sum(use_of(*use) is not Use.SHAPE for use in tile.uses()) > 1:
            return None
        op = tile.defining_op
        if isinstance(op, tensor.EmptyOp):
            return op
        if isinstance(op, LoopLike) and op.carried_inits:
            tile = op.carried_inits[tile.index]
        elif (previous := destination_of(tile)) is not None:
            tile = previous
        else:
            return None
    return None


def _compute_in_slice(op: tensor.SliceInsertion) -> None:
    empty = _origin(op.source, statement_of(op))
    if empty is None or empty.result is op.source:
        return
    whole, indices, place = op.dest, op.operands[2:], Place.fresh()
    # The slice is the same part of the buffer in each earlier state of the tensor.
    while not _can_hoist(whole, empty) and (earlier := whole.defined_by(tensor.InsertSliceOp)):
        if place.box(earlier).overlaps(place.box(op)):
            return
        whole = earlier.dest
    if all(_can_hoist(value, empty) for value in (whole, *indices)):
        for value in (whole, *indices):
            _hoist(value, empty)
        Rewriter.before(empty).replace(
            empty, tensor.ExtractSliceOp(whole, op.slice, op.source.type)
        )


def _compute_in_memref(op: bufferization.MaterializeInDestinationOp) -> None:
    empty, type_ = _origin(op.source, op), op.dest.type
    if empty is None or not isinstance(type_, MemRefType) or type_.shape != empty.result_type.shape:
        return
    between = empty.next
    while between is not op and between is not None and has_no_effect(between):
        between = between.next
    if between is op and _can_hoist(op.dest, empty):
        _hoist(op.dest, empty)
        loan = bufferization.ToTensorOp(op.dest, empty.result_type, restrict=True)
        loan.writable = True
        Rewriter.before(empty).replace(empty, loan)


def _is_after(value: Value, anchor: Operation) -> bool:
    """`value` is known to be visible somewhere later in the block of `anchor`."""
    op = value.defining_op
    return op is not None and op.block is anchor.block and not op.is_before(anchor)


def _can_hoist(value: Value, anchor: Operation, depth: int = _HOISTED_DEPTH) -> bool:
    if not _is_after(value, anchor):
        return True
    op = value.defining_op
    if op is None or op is anchor or not depth or op.regions or not is_speculatable(op):
        return False
    is_free = isinstance(op, tensor.EmptyOp | tensor.ExtractSliceOp) or not is_tensor(value)
    return is_free and all(_can_hoist(operand, anchor, depth - 1) for operand in op.operands)


def _hoist(value: Value, anchor: Operation) -> None:
    if _is_after(value, anchor) and (op := value.defining_op) is not None:
        for operand in op.operands:
            _hoist(operand, anchor)
        op.move_before(anchor)

"""Turns small buffers, such as 3-vectors, into values, after unrolling the loops over them."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import takewhile

from pyopt.analysis.index import IndexReader
from pyopt.analysis.index.limits import upper_limit
from pyopt.dialects import affine, arith, memref, scf
from pyopt.ir import (
    Block,
    FloatType,
    IndexedAccess,
    IntegerType,
    LoopLike,
    MemRefType,
    Operation,
    Rewriter,
    Value,
    static_product,
    stores,
)
from pyopt.ir.declarations.loops import PINNED, counting_loop
from pyopt.ir.nesting import nested_ops
from pyopt.memory.variables import replace_by_values
from pyopt.passes import CompileOptions, register_pass

_MOST_ELEMENTS = 36
_MOST_TRIPS = 6
_MOST_UNROLLED_OPS = 1500  # in one nest
_FOR_LOOPS = (scf.ForOp, affine.ForOp)
_STRUCTURED = (*_FOR_LOOPS, scf.IfOp, affine.IfOp, scf.WhileOp, memref.AllocaScopeOp)
_ACCESSES = (memref.LoadOp, memref.StoreOp, affine.LoadOp, affine.StoreOp)


@register_pass("promote-small-buffers")
def promote_small_buffers(root: Operation, options: CompileOptions) -> None:
    """Keep the elements of small local buffers in values, and unroll the loops over them."""
    while loops := _loops_to_unroll(root):
        for loop in loops:
            _unroll(loop)
    reader = IndexReader()
    by_block: dict[Block, dict[Operation, Hashable]] = {}
    buffers = []
    for op in root.find(memref.AllocLikeOp):
        if is_promotable(op) and (cells := _cells_of(op.result, reader)) is not None:
            by_block.setdefault(op.block, {}).update(cells)
            buffers.append(op)
    for block, cells in by_block.items():
        replace_by_values(cells, block)
    for op in buffers:
        for user in list(op.result.users):
            user.erase()
        op.erase()


def is_promotable(op: Operation) -> bool:
    """Whether `op` makes a small buffer that a long loop uses. Elsewhere, LLVM does as well."""
    if not isinstance(op, memref.AllocLikeOp):
        return False
    type_ = op.result.type_as(MemRefType)
    size = static_product(type_.shape)
    if size is None or size > _MOST_ELEMENTS or type_.layout or type_.memory_space:
        return False
    element = type_.element
    if not (
        isinstance(element, FloatType) or (isinstance(element, IntegerType) and not element.sign)
    ):
        return False
    around: dict[Operation, None] = {}
    for user in op.result.users:
        owners = list(user.ancestors())
        between = takewhile(lambda owner: owner is not op.parent_op, owners)
        if not isinstance(user, (*_ACCESSES, memref.DeallocOp)) or not op.block.ancestor_of(user):
            return False
        if stores(user, op.result) or not all(isinstance(owner, _STRUCTURED) for owner in between):
            return False
        around.update(dict.fromkeys(owners))
    is_hot = any(
        isinstance(o, LoopLike | scf.WhileOp) and _unrolled_size(o) is None for o in around
    )
    return is_hot and not any(PINNED in owner.attributes for owner in around)


def _unrolled_size(op: Operation) -> int | None:
    """Its ops, if all loops in it are short. A triangle counts as a square."""
    trips: int | None = 1
    if isinstance(op, LoopLike | scf.WhileOp):
        trips = _most_trips(op) if isinstance(op, _FOR_LOOPS) and not op.is_unsigned else None
    if trips is None or trips > _MOST_TRIPS or PINNED in op.attributes:
        return None
    sizes = [_unrolled_size(inner) if inner.regions else 1 for inner in nested_ops(op)]
    return None if None in sizes else trips * sum(filter(None, sizes))


def _most_trips(loop: LoopLike) -> int | None:
    reader = IndexReader()
    (axis,) = reader.axes(loop)
    limit = upper_limit(axis.end - axis.first, reader.range)
    if limit is None or limit.terms or (axis.step.static or 0) <= 0:
        return None
    return max(-(-limit.constant // axis.step.constant), 0)


def _counting_loops(buffer: Value, reader: IndexReader) -> list[LoopLike] | None:
    """The short loops on which the subscripts depend, if they depend on nothing else."""
    accesses = (user for user in buffer.users if isinstance(user, IndexedAccess))
    pending = [index for op in accesses for index in reader.apply(*op.access)]
    loops: dict[LoopLike, None] = {}
    for index in pending:  # grows by the bounds of each loop
        for leaf in index.leaves():
            if not isinstance(leaf, Value) or (loop := counting_loop(leaf)) is None:
                return None
            if loop not in loops:
                size = _unrolled_size(loop)
                if size is None or size > _MOST_UNROLLED_OPS:
                    return None
                loops[loop] = None
                pending += reader.axes(loop)[0][1:3]
    return list(loops)


def _loops_to_unroll(root: Operation) -> list[LoopLike]:
    """The outermost ones. Those in them have constant bounds in the next round."""
    reader = IndexReader()
    buffers = (op.result for op in root.find(memref.AllocLikeOp) if is_promotable(op))
    found = {loop: None for buffer in buffers for loop in _counting_loops(buffer, reader) or ()}
    return [
        loop
        for loop in found
        if found.keys().isdisjoint(loop.ancestors())
        and not any(bound.terms for bound in reader.axes(loop)[0][1:3])
    ]


def _unroll(loop: LoopLike) -> None:
    r, (axis,) = Rewriter.before(loop), IndexReader().axes(loop)
    carried: Sequence[Value] = loop.carried_inits
    for number in range(axis.first.constant, axis.end.constant, axis.step.constant):
        arguments = [arith.constant(r, axis.counter.type, number), *carried]
        carried = r.clone_body(loop.body, dict(zip(loop.body.arguments, arguments, strict=True)))
    r.replace(loop, carried)


def _cells_of(buffer: Value, reader: IndexReader) -> dict[Operation, Hashable] | None:
    """The element that each access names, if all are constant and in bounds."""
    cells: dict[Operation, Hashable] = {}
    shape = buffer.type_as(MemRefType).static_shape
    for op in (user for user in buffer.users if isinstance(user, IndexedAccess)):
        position = tuple(index.static for index in reader.apply(*op.access))
        if not all(at in range(size) for at, size in zip(position, shape, strict=True)):
            return None
        cells[op] = buffer, position
    return cells

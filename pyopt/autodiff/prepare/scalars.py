"""Turns a scalar that lives in a private buffer into values that loops carry.

Sums and extrema are then recognized, and need neither a shadow nor a tape.
"""

from __future__ import annotations

from pyopt.autodiff.marks import is_inactive
from pyopt.dialects import affine, arith, func, memref
from pyopt.ir import (
    Block,
    Builder,
    ComplexType,
    FloatType,
    MemRefType,
    Operation,
    Value,
)
from pyopt.ir.carried import append_operands, carry
from pyopt.ir.declarations.loops import is_sequential
from pyopt.ir.nesting import path_to

_Load = affine.LoadOp | memref.LoadOp
_Store = affine.StoreOp | memref.StoreOp


def promote_scalars(function: func.FuncOp) -> None:
    for allocation in function.find(memref.AllocLikeOp):
        type_ = allocation.result.type_as(MemRefType)
        if type_.rank == 0 and isinstance(type_.element, FloatType | ComplexType):
            _promote(allocation, arith.constant_op(type_.element, 0))


def _promote(allocation: Operation, start: Operation) -> None:
    users = list(allocation.result.users)
    around: dict[Operation, bool] = {}  # the ops that hold users, and whether one is a store
    for user in users:
        is_store = isinstance(user, _Store) and user.value is not allocation.result
        if not (is_store or isinstance(user, _Load | memref.DeallocOp)):
            return
        for op in path_to(user.block, allocation.block):
            around[op] = around.get(op, False) or is_store
    if any(map(is_inactive, (allocation, *users, *around))):
        return
    if any(stores and not is_sequential(op) for op, stores in around.items()):
        return

    def forward(block: Block, value: Value) -> Value:
        for op in list(block.ops):
            if is_sequential(op) and around.get(op):
                argument, value = carry(op, value)
                append_operands(op.body.terminator, [forward(op.body, argument)])
            elif op in around:
                for inner in (inner for region in op.regions for inner in region.blocks):
                    forward(inner, value)
            elif op in users:
                if isinstance(op, _Load):
                    op.result.replace_uses_with(value)
                value = op.value if isinstance(op, _Store) else value
                op.erase()
        return value

    forward(allocation.block, Builder.before(allocation).value(start))
    allocation.erase()

"""Moves an op on tensors to buffers, where it can be lowered to loads and stores."""

from __future__ import annotations

from pyopt.autodiff.boxes import box
from pyopt.build.values import tensor_of
from pyopt.dialects import memref
from pyopt.ir import DestinationStyle, Operation, Rewriter


def run_on_buffers(op: Operation, r: Rewriter) -> None:
    operands = [box(r, value) for value in op.operands]
    copies = [new for new, old in zip(operands, op.operands, strict=True) if new is not old]
    regions = [region.take() for region in op.regions]
    if isinstance(op, DestinationStyle):
        r.insert(op.recreate(operands, (), regions))
        results = [tensor_of(r, operands[at]) for at in op.destination_indices]
    else:
        results = list(r.insert(op.recreate(operands, regions=regions)).results)
    for copy in copies:
        r.insert(memref.DeallocOp(copy))
    r.replace(op, results)

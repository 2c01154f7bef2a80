"""Derivatives of the ops that go between tensors and memrefs."""

from __future__ import annotations

from pyopt.analysis.memory.aliasing import Aliases
from pyopt.autodiff.boxes import buffer_of, unbox
from pyopt.autodiff.expansions import expands
from pyopt.autodiff.marks import ATOMIC
from pyopt.autodiff.rules.accesses import add_number_atomically
from pyopt.autodiff.shadows import cast_like, fill_with_zeros
from pyopt.autodiff.sweeps.forward import linear_tangent, tangent_rule
from pyopt.autodiff.sweeps.reverse import AdjointLane, adjoint_rule, transpose_rule
from pyopt.autodiff.terms import add
from pyopt.build.accesses import load, store
from pyopt.build.control import for_each
from pyopt.build.values import typed_sizes
from pyopt.dialects import bufferization, memref, tensor
from pyopt.dialects.enzyme import Request
from pyopt.ir import Builder, Rewriter, Value

tangent_rule(
    bufferization.AllocTensorOp, bufferization.ToTensorOp, bufferization.MaterializeInDestinationOp
)(linear_tangent)


@transpose_rule(bufferization.AllocTensorOp)
def _copy(op: bufferization.AllocTensorOp, lane: AdjointLane, d: Value) -> None:
    assert op.copy is not None
    lane.add(op.copy, d)


@adjoint_rule(bufferization.MaterializeInDestinationOp)
def _materialize(op: bufferization.MaterializeInDestinationOp, lane: AdjointLane) -> None:
    if op.output is not None:
        lane.add(op.source, lane.take(op.output))
        return
    copy = buffer_of(lane.b, lane.shadows[op.dest])
    fill_with_zeros(lane.b, lane.shadows[op.dest])
    adjoint = unbox(lane.b, copy, op.source.type)
    if adjoint.type is not op.source.type:
        adjoint = lane.b.value(tensor.CastOp(adjoint, op.source.type))
    lane.add(op.source, adjoint)


@transpose_rule(bufferization.ToTensorOp)
def _to_tensor(op: bufferization.ToTensorOp, lane: AdjointLane, d: Value) -> None:
    shadow = lane.shadows[op.buffer]
    box = for_each(lane.b, typed_sizes(op.buffer))
    b, at = box.b, box.counters
    term = b.value(tensor.ExtractOp(d, at))
    if ATOMIC in op.attributes:
        add_number_atomically(b, term, shadow, at)
    else:
        store(b, add(b, load(b, shadow, *at), term, lane.sweep.flags), shadow, *at)


@expands(bufferization.ToBufferOp)
def _to_buffer(op: bufferization.ToBufferOp, r: Rewriter, request: Request) -> bool:
    users = [user for view in Aliases().views(op.result) for user in view.users]
    for user in users:
        if isinstance(user, bufferization.ToTensorOp):
            user.restrict = user.writable = False  # its tensor may outlive the buffer
    if Aliases().escapes(op.result) or not all(map(op.block.ancestor_of, users)):
        raise op.error(
            "cannot be differentiated, as its buffer outlives the block; copy it instead"
        )
    copy = buffer_of(r, op.tensor)
    Builder.before_end(op.block).insert(memref.DeallocOp(copy))
    r.replace(op, cast_like(r, copy, op.result))
    return True


@expands(bufferization.CloneOp)
def _clone(op: bufferization.CloneOp, r: Rewriter, request: Request) -> bool:
    r.replace(op, cast_like(r, buffer_of(r, op.input), op.result))
    return True

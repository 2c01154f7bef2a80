"""Derivatives of the memref dialect."""

from __future__ import annotations

from pyopt.analysis.memory.aliasing import Aliases
from pyopt.autodiff.expansions import expands
from pyopt.autodiff.marks import TAKES_ADJOINT
from pyopt.autodiff.prepare.loops import is_ordered_update, serialize_around
from pyopt.autodiff.rules.accesses import load_and_store
from pyopt.autodiff.rules.branches import branch
from pyopt.autodiff.shadows import fill_with_zeros, mark_zeroed
from pyopt.autodiff.sweeps.forward import TangentLane, linear_tangent, tangent_rule
from pyopt.autodiff.sweeps.reverse import AdjointLane, adjoint_rule
from pyopt.build.accesses import copy_elements
from pyopt.build.values import typed_sizes, zeros_like
from pyopt.dialects import arith, memref
from pyopt.dialects.enzyme import Request, holds_floats
from pyopt.ir import MemRefType, Operation, Rewriter, ViewLike
from pyopt.lowering.expansions import expand_realloc

_VIEWS = (
    memref.AssumeAlignmentOp,
    memref.CastOp,
    memref.CollapseShapeOp,
    memref.ExpandShapeOp,
    memref.ExtractStridedMetadataOp,
    memref.MemorySpaceCastOp,
    memref.ReinterpretCastOp,
    memref.ReshapeOp,
    memref.SubViewOp,
    memref.TransposeOp,
    memref.ViewOp,
)

load_and_store(memref.LoadOp, memref.StoreOp)
branch(memref.AllocaScopeOp)
tangent_rule(memref.DeallocOp)(linear_tangent)


@tangent_rule(*_VIEWS)
def _view_shadow(op: ViewLike, lane: TangentLane) -> None:
    shadow = lane.tangents[op.view_source]
    if isinstance(op, memref.AssumeAlignmentOp):  # nobody has promised that of the shadow
        lane.tangents[op.result] = shadow
    else:
        lane.tangents[op.result] = lane.b.value(op.recreate([shadow, *op.operands[1:]]))


@tangent_rule(memref.DistinctObjectsOp)
def _distinct_shadows(op: memref.DistinctObjectsOp, lane: TangentLane) -> None:
    active = [(a, b) for a, b in zip(op.inputs, op.outputs, strict=True) if a in lane.tangents]
    twin = lane.b.insert(memref.DistinctObjectsOp([lane.tangents[a] for a, _ in active]))
    lane.tangents.update(zip((result for _, result in active), twin.results, strict=True))


@tangent_rule(memref.GetGlobalOp)
def _global_shadow(op: memref.GetGlobalOp, lane: TangentLane) -> None:
    primal = lane.context.callees.global_named(op.global_name)
    name = lane.context.library.shadow_global(primal, lane.number, lane.context.request.mode)
    lane.tangents[op.result] = lane.b.value(memref.GetGlobalOp(name, op.result.type))


@adjoint_rule(*_VIEWS, memref.DistinctObjectsOp, memref.GetGlobalOp, memref.DeallocOp)
def _nothing(op: Operation, lane: AdjointLane) -> None:
    """The shadows of these are made in the forward sweep."""


@tangent_rule(memref.AllocLikeOp)
def _allocate_shadow(op: memref.AllocLikeOp, lane: TangentLane) -> None:
    # In reverse mode the shadow outlives the scope of a stack allocation.
    cls = memref.AllocOp if lane.sweep.shadows_only else type(op)
    shadow = lane.b.value(cls.create(op.operands, op.result_types, op.attributes))
    lane.tangents[op.result] = mark_zeroed(shadow)


@adjoint_rule(memref.AllocLikeOp)
def _free_shadow(op: memref.AllocLikeOp, lane: AdjointLane) -> None:
    lane.b.insert(memref.DeallocOp(lane.shadows[op.result]))


@tangent_rule(memref.CopyOp)
def _copy_tangent(op: memref.CopyOp, lane: TangentLane) -> None:
    if op.source in lane.tangents:
        lane.b.insert(memref.CopyOp(lane.tangents[op.source], lane.tangents[op.target]))
    else:
        fill_with_zeros(lane.b, lane.tangents[op.target])


@expands(memref.CopyOp)
def _copy_by_loops(op: memref.CopyOp, r: Rewriter, request: Request) -> bool:
    if not all(isinstance(type_, MemRefType) for type_ in op.operand_types):
        raise op.error("cannot be differentiated on unranked memrefs; cast them first")
    if request.mode == "forward":
        return False
    if not holds_floats(op.source.type):
        raise op.error("cannot be differentiated: it copies floats as bytes; copy a view of them")
    copy_elements(r, typed_sizes(op.source), (op.source,), (op.target,))
    r.erase(op)
    return True


@expands(memref.ReallocOp)
def _allocate_and_copy(op: memref.ReallocOp, r: Rewriter, request: Request) -> bool:
    expand_realloc(op, r)
    return True


@tangent_rule(memref.AtomicRMWOp)
def _atomic_tangent(op: memref.AtomicRMWOp, lane: TangentLane) -> None:
    if op.value in lane.tangents or TAKES_ADJOINT in op.attributes:
        linear_tangent(op, lane)


@adjoint_rule(memref.AtomicRMWOp)
def _atomic_adjoint(op: memref.AtomicRMWOp, lane: AdjointLane) -> None:
    b, shadow = lane.b, lane.shadows[op.memref]
    if TAKES_ADJOINT in op.attributes:  # all threads that meet here have the same to store
        b.insert(
            memref.StoreOp(lane.take(op.result) or zeros_like(b, op.result), shadow, op.indices)
        )
    else:
        lane.add(op.value, b.value(memref.LoadOp(shadow, op.indices)))


@expands(memref.AtomicRMWOp, memref.GenericAtomicRMWOp)
def _update_in_order(
    op: memref.AtomicRMWOp | memref.GenericAtomicRMWOp, r: Rewriter, request: Request
) -> bool:
    if TAKES_ADJOINT in op.attributes or (
        holds_floats(op.result.type) and not is_ordered_update(op)
    ):
        return False
    if request.in_kernel or any(parent.dialect == "gpu" for parent in op.ancestors()):
        raise op.error("can be differentiated in a kernel only as a sum whose result is not used")
    if request.atomic_add and not Aliases().is_local(op.memref):
        raise op.error(
            "can be differentiated with 'atomic_add' only as a sum whose result is not used"
        )
    serialize_around(op)
    r = Rewriter.before(op)
    old = r.value(memref.LoadOp(op.memref, op.indices))
    if isinstance(op, memref.GenericAtomicRMWOp):
        (new,) = r.inline_body(op.body, [old])
    else:
        combiner = arith.RMW_OPS[op.kind]
        new = op.value if combiner is None else r.value(combiner(old, op.value))
    r.insert(memref.StoreOp(new, op.memref, op.indices))
    r.replace(op, old)
    return True

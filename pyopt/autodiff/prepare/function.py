"""Inlines, simplifies and structures the function, and expands the ops that have no rule."""

from __future__ import annotations

from collections.abc import Callable

from pyopt.analysis.memory.aliasing import is_memref
from pyopt.autodiff.analysis.activity import Activity
from pyopt.autodiff.analysis.bits import check_bits
from pyopt.autodiff.analysis.dropped import check_raw_loads, check_shadowless_stores
from pyopt.autodiff.analysis.raw_memory import is_raw_access
from pyopt.autodiff.checkpoints.loops import prepare_checkpoints
from pyopt.autodiff.context import Derivatives
from pyopt.autodiff.expansions import expands
from pyopt.autodiff.marks import is_inactive
from pyopt.autodiff.prepare.calls import flatten
from pyopt.autodiff.prepare.halves import is_half, widen_halves
from pyopt.autodiff.prepare.invariants import hoist_costly_invariants
from pyopt.autodiff.prepare.kinks import (
    mark_running_extrema,
    sign_magnitudes,
    square_without_magnitudes,
)
from pyopt.autodiff.prepare.long_sums import spare_long_sums
from pyopt.autodiff.prepare.loops import is_ordered_update, normalize_counters, serialize_around
from pyopt.autodiff.prepare.overwrites import expose_overwrites
from pyopt.autodiff.prepare.scalars import promote_scalars
from pyopt.autodiff.prepare.softplus import smooth_softplus
from pyopt.autodiff.prepare.staging import stage_half_buffers
from pyopt.dialects import func, linalg, memref, tensor
from pyopt.dialects.enzyme import Request, holds_floats
from pyopt.fusion.generics import is_transpose
from pyopt.ir import (
    I1,
    CallLike,
    Operation,
    ParallelLike,
    Rewriter,
    UnrankedTensorType,
    is_speculatable,
)
from pyopt.ir.declarations.loops import is_counted
from pyopt.lowering.legalize_affine import legalize_affine
from pyopt.passes import run_pipeline
from pyopt.passes.marks.inactivity import INACTIVE


def prepare(
    function: func.FuncOp,
    request: Request,
    library: Derivatives,
    analyse: Callable[[], Activity],
    is_callee: bool,
) -> Activity:
    """Gives the activity of the function as it is afterwards."""
    callees, options = library.callees, library.options
    flatten(function, request, callees)
    if any(op.dialect == "gpu" for op in function.walk()):
        from pyopt.autodiff.prepare.kernels import expose_kernels

        expose_kernels(function, callees)
        flatten(function, request, callees)
    legalize_affine(function)
    if options.opt_level > 1:
        promote_scalars(function)
    run_pipeline(function, "canonicalize,convert-elementwise-to-linalg,cse", options)
    sign_magnitudes(function)
    smooth_softplus(function)
    square_without_magnitudes(function)
    flatten(function, request, callees)  # simplifying may have revealed callees
    if request.mode == "reverse":
        library.borrowers.lend_tensors(function)
        run_pipeline(function, "delinearize-memrefs", options)
        if options.opt_level > 1:
            hoist_costly_invariants(function)
    if request.mode == "reverse" and options.threads != 1:
        _expose_shared_reads(function)
    for call in function.find(func.CallOp):  # whose derivative will make those updates plainly
        if callees.is_differentiated(call, request.mode) and callees.runs(call, is_ordered_update):
            serialize_around(call)
    while True:
        check_shadowless_stores(function, activity := analyse())
        if expose_overwrites(function, activity, callees):
            legalize_affine(function)
        elif not _expand_active_ops(function, request, activity):
            break
    check_raw_loads(activity)
    check_bits(function, activity, callees)
    _check_pointers(function, activity)
    mark_running_extrema(function, activity)
    if any(is_half(value) and value in activity for value in activity.graph.values):
        if request.mode == "reverse" and not is_callee:
            stage_half_buffers(function, activity, library, is_shared=request.atomic_add)
        if request.mode == "reverse":
            spare_long_sums(function, analyse, callees)
            legalize_affine(function)
        widen_halves(function, analyse(), library.wide_versions)
        while _expand_active_ops(function, request, activity := analyse()):
            pass
    if request.mode == "forward":
        return activity
    if all(isinstance(op, linalg.StructuredOp) for op in function.walk()[1:] if op.regions):
        prepare_checkpoints(function, activity, callees)  # it can only refuse requests
        return activity
    for op in function.walk():
        if is_counted(op):
            normalize_counters(op)
    _hoist_invariants(function)  # a snapshot needs its buffer to be known outside the loop
    prepare_checkpoints(function, analyse(), callees)
    _hoist_invariants(function)
    return analyse()


def _expose_shared_reads(function: func.FuncOp) -> None:
    """In a parallel loop, the adjoint of a structured op could not add to a shadow atomically."""
    from pyopt.lowering.linalg_to_loops import lower_to_loops

    for op in function.find(linalg.StructuredOp):
        is_in_parallel = any(isinstance(o, ParallelLike) for o in op.ancestors())
        if is_in_parallel and not op.is_on_tensors and not is_inactive(op):
            lower_to_loops(op, prefer_affine=True)


def _expand_active_ops(function: func.FuncOp, request: Request, activity: Activity) -> bool:
    changed = False
    for op in reversed(function.walk()[1:]):
        rules = expands.all(op)
        for value in (*op.operands, *op.results):
            if isinstance(value.type, UnrankedTensorType) and value in activity:
                raise op.error(
                    "cannot be differentiated on unranked tensors; pass ranked ones to the function"
                )
        if rules and op.parent is not None and _is_live(op, activity):
            changed |= any(rule(op, Rewriter.before(op), request) for rule in rules)
    return changed


def _check_pointers(function: func.FuncOp, activity: Activity) -> None:
    """A callee that gets active memory by its address would escape the analysis."""
    for op in function.find(memref.ExtractAlignedPointerAsIndexOp):
        derived = dict.fromkeys(op.results if op.source in activity else ())
        for value in (pending := list(derived)):  # grows as it goes
            for user in value.users:
                if (isinstance(user, CallLike) or is_raw_access(user)) and not is_inactive(user):
                    raise user.error(
                        "cannot be differentiated: it gets the address of active memory. Move it "
                        f"to a function with a derivative of its own, or mark it '{INACTIVE}'"
                    ).with_note(op.loc, "address taken here")
                addresses = [r for r in user.results if r not in derived and r.type is not I1]
                pending += addresses
                derived |= dict.fromkeys(addresses)


def _is_live(op: Operation, activity: Activity) -> bool:
    return activity.is_active(op) and not any(map(is_inactive, op.ancestors()))


def _hoist_invariants(function: func.FuncOp) -> None:
    for op in function.walk():
        _hoist_if_invariant(op)


def _hoist_if_invariant(op: Operation) -> None:
    """So that sizes and views are known outside the loops that they do not depend on.

    Floats stay: out of a loop that never runs, an infinite slope would meet a zero adjoint.
    A transpose has no such slope.
    """
    is_number = any(holds_floats(v.type) and not is_memref(v) for v in op.results)
    is_layout = is_transpose(op) or (isinstance(op, tensor.EmptyOp) and not op.operands)
    if not is_layout and (op.regions or not op.results or is_number or not is_speculatable(op)):
        return
    outermost = None
    for parent in op.ancestors():
        if parent.dialect not in ("affine", "scf") or any(map(parent.defines_inside, op.operands)):
            break
        outermost = parent
    if outermost is not None:
        op.move_before(outermost)

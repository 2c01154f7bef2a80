"""Inlines the calls that need no derivative of their own."""

from __future__ import annotations

from pyopt.autodiff.analysis.callees import Callees
from pyopt.autodiff.marks import inherit_undone_request, is_inactive, mark_inactive
from pyopt.autodiff.prepare.branches import structure
from pyopt.autodiff.prepare.libm import call_to_op
from pyopt.dialects import func, scf
from pyopt.dialects.enzyme import Request
from pyopt.ir import MAX_REGION_NESTING, Operation, Rewriter
from pyopt.lowering.loops_to_scf import plugin_loops_to_scf

# In ops. Past it a callee gets a derivative of its own, lest a chain of calls grow exponentially.
_LARGEST_FUNCTION = 20_000


def flatten(function: func.FuncOp, request: Request, callees: Callees) -> None:
    """Leaves one block in each region, and only the calls that have to stay."""
    _structure_all(function)
    pending, size = function.find(func.CallOp), len(function.walk())
    for call in pending:  # grows as it goes
        callee = callees.callee(call)
        if is_inactive(callee):
            mark_inactive(call)
        is_deep = len(list(call.ancestors())) > MAX_REGION_NESTING // 4
        if call_to_op(call) or is_inactive(call) or is_deep or size > _LARGEST_FUNCTION:
            continue
        if not callees.is_opaque(call, request.mode):
            inherit_undone_request(callee, function)
            ops = inline(call, callee)
            pending += (op for op in ops if isinstance(op, func.CallOp))
            size += len(ops)


def inline(call: func.CallOp, callee: func.FuncOp) -> list[Operation]:
    """Gives the new ops, and those in them."""
    body = callee.clone()
    _structure_all(body)
    ops, r = body.body.walk()[:-1], Rewriter.before(call)
    r.replace(call, r.inline_body(body.body.entry, call.arguments))
    return ops


def _structure_all(function: func.FuncOp) -> None:
    plugin_loops_to_scf(function)
    for op in reversed(function.walk()):
        if isinstance(op, func.FuncOp | scf.ExecuteRegionOp) and len(op.regions[0].blocks) > 1:
            structure(op.regions[0])

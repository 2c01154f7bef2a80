"""Warns where the rules lose a derivative that the user probably wanted."""

from __future__ import annotations

from pyopt.analysis.aliasing import Aliases
from pyopt.autodiff.activity import Activity
from pyopt.autodiff.callees import Callees
from pyopt.autodiff.marks import is_inactive
from pyopt.dialects import func, memref
from pyopt.dialects.enzyme import Mode
from pyopt.ir import WRITE, Effect, Operation, Value, ViewLike, warn


def warn_of_dropped_derivatives(
    function: func.FuncOp, activity: Activity, callees: Callees, mode: Mode
) -> None:
    for op in dict.fromkeys(activity.lost_stores):
        warn(
            op.loc,
            "an active value is stored in enzyme_const memory and read back, which "
            "drops its derivative; make that argument enzyme_dup",
        )
    aliases = Aliases()
    for op in filter(is_inactive, function.walk()):
        if any(buffer in activity for buffer in _overwritten_by(op, callees, aliases)):
            warn(
                op.loc,
                "active memory is overwritten through this inactive op, and keeps the derivative "
                "of its old contents; store to it in code that is differentiated",
            )
    uses = (use for use in function.find(memref.GetGlobalOp) if use.result in activity)
    written = {use.global_name for use in uses if _is_written(use.result, aliases)}
    for call in function.find(func.CallOp) if written else ():
        has_rule = not is_inactive(call) and callees.custom_rule(callees.callee(call), mode)
        for definition in callees.mutable_globals(call) if has_rule else ():
            if definition.sym_name in written:
                warn(
                    call.loc,
                    f"a custom rule gives no derivative to @{definition.sym_name}, which this "
                    "call uses; pass it as an argument",
                )


def _overwritten_by(op: Operation, callees: Callees, aliases: Aliases) -> list[Value]:
    """The operands that are seen to be written by the callee of `op`, or through its view."""
    if isinstance(op, ViewLike):
        return [op.view_source] if _is_written(op.result, aliases) else []
    if not isinstance(op, func.CallOp) or (callee := callees.callee(op)).is_declaration:
        return []
    pairs = zip(op.arguments, callee.arguments, strict=True)
    return [given for given, taken in pairs if _is_written(taken, aliases)]


def _is_written(buffer: Value, aliases: Aliases) -> bool:
    views = aliases.views(buffer)
    return any(Effect(WRITE, view) in user.effects() for view in views for user in view.users)

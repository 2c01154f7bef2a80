"""Warns where the rules lose a derivative that the user probably wanted."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import combinations
from typing import NamedTuple

from pyopt.analysis.aliasing import Aliases, is_memref, must_alias, underlying
from pyopt.analysis.arguments import Writes
from pyopt.autodiff.analysis.activity import Activity, Node
from pyopt.autodiff.analysis.callees import Callees, is_hint, is_output
from pyopt.autodiff.building import is_table
from pyopt.autodiff.marks import is_inactive, is_undone
from pyopt.dialects import func, memref
from pyopt.dialects.enzyme import CONSTANT, DUPLICATED, DifferentiateOp, Mode, holds_floats
from pyopt.ir import Operation, StoreLike, Value, warn

_OVERWRITTEN = (
    "active memory may be overwritten through this inactive op, and then keeps the derivative of "
    "its old contents; store to it in code that is differentiated"
)


def warn_of_dropped_derivatives(
    function: func.FuncOp, activity: Activity, callees: Callees
) -> None:
    aliases, writes = Aliases(), _Writes(callees)
    lost = activity.lost_stores
    for op in dict.fromkeys(op for op, buffer in lost if _may_store(op, buffer, writes)):
        warn(
            op.loc,
            "an active value is stored in enzyme_const memory and read back, which drops its "
            "derivative; make the buffer an enzyme_dup argument, or allocate it in active code",
        )
    if not any(map(is_inactive, function.walk())):
        return
    hiding = (
        hider
        for op in function.body.walk()
        for buffer in writes.by(op)
        for hider in _hiders(op, buffer, activity, aliases)
    )
    for op in dict.fromkeys(hiding):
        is_external = isinstance(op, func.CallOp) and callees.callee(op).is_declaration
        hint = ", or mark the callee's argument 'llvm.readonly'" if is_external else ""
        warn(op.loc, _OVERWRITTEN + hint)


class _Writes:
    def __init__(self, callees: Callees) -> None:
        self._callees, self._writes = callees, Writes()

    def by(self, op: Operation) -> list[Value]:
        """The memrefs that `op` may change, or puts where other code may change them."""
        if is_hint(op) or is_output(op) or isinstance(op, memref.DeallocOp):
            return []
        found = list(self._writes.by(op))
        if isinstance(op, StoreLike) and is_memref(op.stored_value):
            found.append(op.stored_value)
        if isinstance(op, func.CallOp) and any(map(is_table, op.arguments)):
            found += filter(is_table, op.arguments if self._callees.may_write(op) else ())
        return found


def _may_store(op: Operation, buffer: Node, writes: _Writes) -> bool:
    return not isinstance(op, func.CallOp) or buffer not in op.operands or buffer in writes.by(op)


def _hiders(op: Operation, buffer: Value, activity: Activity, aliases: Aliases) -> list[Operation]:
    """The inactive ops by which a write of `op` to `buffer` leaves a shadow as it was."""
    around = [parent for parent in (op, *op.ancestors()) if is_inactive(parent)]
    roots = aliases.roots(buffer)
    if around:
        is_active = any(root in activity for root in (buffer, *roots))
        return around[-1:] if is_active and not is_undone(around[-1]) else []
    return [
        maker
        for root in roots
        for view in aliases.views(root)
        if (maker := view.defining_op) is not None
        and is_inactive(maker)
        and activity.reaches_memory(maker)
        and buffer in aliases.views(view)
    ]


class _GlobalUses(NamedTuple):
    named: set[str]
    written: set[str]


def _global_uses(ops: Iterable[Operation], callees: Callees) -> _GlobalUses:
    uses, aliases, writes = _GlobalUses(set(), set()), Aliases(), _Writes(callees)
    for op in ops:
        uses.named.update(_global_names(op.results))
        uses.written.update(_global_names(r for v in writes.by(op) for r in aliases.roots(v)))
    return uses


def _global_names(values: Iterable[Value]) -> list[str]:
    uses = (value.defined_by(memref.GetGlobalOp) for value in values if holds_floats(value.type))
    return [use.global_name for use in uses if use is not None]


def warn_of_hidden_globals(function: func.FuncOp, callees: Callees, mode: Mode) -> None:
    """Of those that pass values into or out of a call whose body is not differentiated."""
    if not callees.mutable_globals(function):
        return
    differentiated: list[Operation] = []
    hidden: dict[func.CallOp, _GlobalUses] = {}
    for caller in (functions := [function]):  # grows as it goes
        differentiated += caller.body.walk()
        for call in caller.find(func.CallOp):
            callee = callees.callee(call)
            if any(map(is_undone, call.ancestors())):
                continue
            if is_inactive(call) or callees.has_own_rule(callee, mode):
                hidden[call] = _global_uses(callees.ops_run_by(call)[1:], callees)
            elif callee not in functions:
                functions.append(callee)
    seen = _global_uses(differentiated, callees)
    ruled = [c for c in hidden if not is_inactive(c) and not is_inactive(callees.callee(c))]
    for call, uses in hidden.items():
        if call not in ruled:
            if uses.written & seen.written:
                warn(call.loc, _OVERWRITTEN)
            continue
        others = (hidden[other].named for other in ruled if other.callee != call.callee)
        for name in sorted(uses.named & seen.written | uses.written & seen.named.union(*others)):
            warn(
                call.loc,
                f"a custom rule gives no derivative to @{name}, which this call uses; "
                "pass it as an argument",
            )


def warn_of_second_names(op: DifferentiateOp, primal: func.FuncOp, callees: Callees) -> None:
    """Of buffers that go by two names with different shadows."""
    operands, given = iter(op.operands), []
    for number, kind in enumerate(op.request.activity):
        value, shadow = next(operands), next(operands) if kind in DUPLICATED else None
        if is_memref(value) and holds_floats(value.type) and (shadow or kind in CONSTANT):
            given.append((number, value, shadow))
    for (i, a, d_a), (j, b, d_b) in combinations(given, 2):
        has_one_shadow = must_alias(d_a, d_b) if d_a and d_b else d_a is d_b
        if must_alias(a, b) and not has_one_shadow and {i, j} & Writes().arguments(primal):
            warn(
                op.loc,
                f"arguments #{i} and #{j} are one buffer, which @{op.fn} may write, so a "
                "derivative is lost between them; make both enzyme_dup, with one shadow",
            )
    for number, value, shadow in given:
        for name in _global_names([underlying(value)] if shadow else []):
            code = (inner for f in (primal, *callees.reachable(primal)) for inner in f.body.walk())
            if name in _global_uses(code, callees).named:
                warn(
                    op.loc,
                    f"argument #{number} is @{name}, and what @{op.fn} does with it by that name "
                    "does not reach the argument's shadow; use it through the argument alone",
                )

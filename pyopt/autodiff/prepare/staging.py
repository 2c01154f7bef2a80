"""Copies 16-bit arguments and globals to private buffers, whose shadows can then be f32."""

from __future__ import annotations

from pyopt.analysis.memory.aliasing import Aliases
from pyopt.analysis.memory.spans import is_strided
from pyopt.autodiff.analysis.activity import Activity
from pyopt.autodiff.analysis.callees import Callees
from pyopt.autodiff.analysis.flow_graph import touched
from pyopt.autodiff.boxes import buffer_of
from pyopt.autodiff.context import Derivatives
from pyopt.autodiff.prepare.halves import ADVICE, SUMS_IN_16_BITS, can_widen, is_half
from pyopt.autodiff.prepare.long_sums import long_sums
from pyopt.autodiff.shadows import cast_like
from pyopt.autodiff.shared_bytes import are_apart
from pyopt.build.accesses import copy_elements
from pyopt.build.control import in_two_versions
from pyopt.build.values import allocate_like, typed_sizes
from pyopt.dialects import cf, func, memref
from pyopt.dialects.memref.layouts import are_cast_compatible
from pyopt.ir import (
    READ,
    Builder,
    CallLike,
    MemRefType,
    Operation,
    Rewriter,
    Value,
    element_type,
)


def stage_half_buffers(
    function: func.FuncOp, activity: Activity, library: Derivatives, is_shared: bool
) -> None:
    """Where one may overlap memory of its type, a test keeps the plain code for that case; or
    fails, if that code would make a long sum in 16 bits.

    If other threads may use the arguments, as `is_shared` says, none is written back.
    """
    callees = library.callees
    named = _gather_globals(function, activity, callees)
    outside = [*function.arguments, *named]
    aliases, ops = Aliases(), function.walk()[1:]
    read, written, summed = (
        dict.fromkeys(root for buffer in buffers for root in aliases.roots(buffer))
        for buffers in (
            (buffer for op in ops for buffer in touched(op, READ)),
            (buffer for op in ops for buffer in activity.graph.changes.by(op)),
            (found.buffer for found in long_sums(function, activity, callees)),
        )
    )
    staged: dict[Value, list[tuple[Value, Value]]] = {}
    for argument in outside:
        if argument not in activity or argument not in read or not _can_stage(argument, callees):
            continue
        rivals = [
            other
            for other in (read | written if argument in written else written)
            if other is not argument
            and element_type(other.type) is element_type(argument.type)
            and aliases.may_alias(other, argument)
        ]
        is_testable = all(v in outside and is_strided(v) for v in (argument, *rivals))
        if (is_testable or not rivals) and not (is_shared and argument in written):
            staged[argument] = [(argument, rival) for rival in rivals]
    body = function.body.entry.ops[len(named) : -1]
    needed, wanted = ([a for a in staged if (a in summed) is is_long] for is_long in (True, False))
    vital, optional = ([pair for a in group for pair in staged[a]] for group in (needed, wanted))
    b = Builder.before(body[0]) if staged else Builder(function.body.entry)
    if vital:
        message = f"buffers overlap, so the derivative {SUMS_IN_16_BITS}; pass a copy, or {ADVICE}"
        b.insert(cf.AssertOp(are_apart(b, vital, library), message))
    condition = are_apart(b, optional, library) if optional else None
    on_device = callees.uses_device(function)
    for argument in needed:
        _stage(argument, body[0], argument in written, on_device)
    if condition:
        in_two_versions(body, condition)
    for argument in wanted:
        _stage(argument, body[0], argument in written, on_device)


def _gather_globals(function: func.FuncOp, activity: Activity, callees: Callees) -> list[Value]:
    """Gives each active one that no other code sees meanwhile a single name, ahead of all ops."""
    ops, entry = function.walk(), function.body.entry
    if any(op.dialect == "gpu" for op in ops):
        return []
    calls_out = any(callees.runs(op, callees.is_unknown_code) for op in function.find(CallLike))
    seen_by_callees, named = callees.mutable_globals(function), dict[str, Value]()
    for op in function.find(memref.GetGlobalOp):
        definition = callees.global_named(op.global_name)
        is_seen = definition in seen_by_callees or (calls_out and definition.is_public)
        if is_seen or not is_half(op.result) or op.result not in activity:
            continue
        if (first := named.setdefault(op.global_name, op.result)) is not op.result:
            Rewriter.before(op).replace(op, first)
        elif op is not entry.ops[0]:
            op.move_before(entry.ops[0])
    return list(named.values())


def _can_stage(argument: Value, callees: Callees) -> bool:
    type_ = argument.type
    if not isinstance(type_, MemRefType) or not is_half(argument):
        return False
    fits = are_cast_compatible(MemRefType(type_.shape, type_.element), type_)
    users = (user for view in Aliases().views(argument) for user in view.users)
    is_freed = any(isinstance(user, memref.DeallocOp) for user in users)
    return fits and not is_freed and can_widen(argument, callees)


def _stage(argument: Value, first: Operation, copies_back: bool, on_device: bool) -> None:
    """From `first` to the end of its block."""
    block = first.block
    tops = ((user, block.ancestor_of(user)) for user in argument.users)
    users = [user for user, top in tops if top is not None and not top.is_before(first)]
    start, end = Builder(block, first, argument.loc), Builder.before_end(block)
    sizes, near = typed_sizes(argument, start), argument
    if on_device:  # only a copy by the host's own loops can be widened
        copy_elements(start, sizes, (argument,), (near := allocate_like(start, argument),), True)
    copy = buffer_of(start, near)
    stand_in = cast_like(start, copy, argument)
    for user in users:
        user.replace_operand(argument, stand_in)
    if copies_back:
        copy_elements(end, sizes, (copy,), (near,))
    if copies_back and on_device:
        copy_elements(end, sizes, (near,), (argument,), on_device)
    for buffer in (copy, near) if on_device else (copy,):
        end.insert(memref.DeallocOp(buffer))

"""Derivatives of the calls that are not inlined: by the callee's own, or by a custom rule."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.analysis.memory.aliasing import is_memref
from pyopt.autodiff.context import AugmentedCall, Context
from pyopt.autodiff.marks import ATOMIC, CUSTOM_RULES
from pyopt.autodiff.rules.elementwise import pull_adjoint, push_tangents
from pyopt.autodiff.rules.libm import libm_partials
from pyopt.autodiff.shadows import cast_like, is_table
from pyopt.autodiff.sweeps.forward import ForwardSweep, TangentLane, tangent_rules
from pyopt.autodiff.sweeps.reverse import AdjointLane, ReverseSweep, adjoint_rules
from pyopt.autodiff.sweeps.spares import zeros_laid_out_like
from pyopt.autodiff.tape.stacks import Stack
from pyopt.build.values import zeros_like
from pyopt.dialects import func, memref
from pyopt.dialects.enzyme import Request, holds_floats
from pyopt.ir import Builder, FunctionType, ParallelLike, Value
from pyopt.ir.carried import append_operands
from pyopt.ir.nesting import path_to
from pyopt.passes.marks.inactivity import INACTIVE


def _custom_rule(call: func.CallOp, context: Context) -> func.FuncOp | None:
    """The callee's own rule, checked. An error if it has neither that nor a body."""
    callee, mode = context.callees.callee(call), context.request.mode
    rule = context.callees.custom_rule(callee, mode)
    if rule is None and callee.is_declaration:
        error = call.error(
            f"cannot be differentiated: @{callee.sym_name} has no body. Give it a derivative with "
            f"'{CUSTOM_RULES[mode]} = @rule', or mark it '{INACTIVE}'"
        )
        raise error.with_note(callee.loc, "declared here")
    if rule is not None:
        if any(map(is_memref, call.results)) or any(map(is_table, call.arguments)):
            raise callee.error("cannot have a custom rule, as it hands memrefs around")
        if rule.function_type is not (expected := _rule_type(call, context)):
            error = rule.error(f"must have the type '{expected}' to be the {CUSTOM_RULES[mode]}")
            raise error.with_note(callee.loc, "of this function")
    return rule


def _rule_type(call: func.CallOp, context: Context) -> FunctionType:
    """That of the derivative in which every float is active, and no primal result is needed."""
    mode = context.request.mode
    scalar = "enzyme_dup" if mode == "forward" else "enzyme_active"

    def activity(value: Value) -> str:
        active = "enzyme_dup" if is_memref(value) else scalar
        return active if holds_floats(value.type) else "enzyme_const"

    results = tuple(f"{activity(value)}noneed" for value in call.results)
    request = Request(mode, tuple(map(activity, call.arguments)), results)
    return request.derivative_type(FunctionType(call.operand_types, call.result_types))


def _floats(values: Sequence[Value]) -> list[Value]:
    return [value for value in values if holds_floats(value.type)]


def _spare_shadow(b: Builder, buffer: Value, spare: list[Value]) -> Value:
    """For an inactive buffer that a rule wants a shadow of."""
    shadow, allocation = zeros_laid_out_like(b, buffer)
    spare.append(allocation)
    return shadow


def _free(b: Builder, buffers: Sequence[Value]) -> None:
    for buffer in buffers:
        b.insert(memref.DeallocOp(buffer))


def _request(call: func.CallOp, context: Context) -> Request:
    def activity(value: Value) -> str:
        if value not in context.activity:
            return "enzyme_const"
        is_dup = is_memref(value) or context.request.mode == "forward"
        return "enzyme_dup" if is_dup else "enzyme_active"

    rows = (tuple(map(activity, values)) for values in (call.arguments, call.results))
    request = context.request._replace(activity=next(rows), ret_activity=next(rows))
    return request._replace(atomic_add=True) if ATOMIC in call.attributes else request


def _redirect(call: func.CallOp, callee: str, context: Context) -> None:
    """Calls a derivative that takes tangents after their arguments, and gives them at the end."""
    wants = is_memref if context.request.mode == "reverse" else lambda _: True
    b, operands = Builder.before(call), []
    for value in call.arguments:
        operands.append(value)
        if value in context.activity and wants(value):
            operands += (lane.get(value) or zeros_like(b, value) for lane in context.tangents)
    call.callee, call.arguments, call.arg_attrs, call.res_attrs = callee, operands, None, None
    for result in call.results:
        for lane in context.tangents if result in context.activity and wants(result) else ():
            lane[result] = call.add_result(result.type)


def _augment(call: func.CallOp, context: Context, sweep: ReverseSweep | None) -> AugmentedCall:
    """There is no `sweep` yet for a call that gives shadows."""
    if call not in context.augmented:
        attributes, arguments, results = dict(call.attributes), call.arguments, call.results
        buffers = ((at, value) for at, value in enumerate(arguments) if is_memref(value))
        lasting = frozenset(at for at, m in buffers if sweep and sweep.memory.survives(call, m))
        callee, own_stack = context.callees.callee(call), None
        halves = context.library.split(callee, _request(call, context), lasting)
        _redirect(call, halves.forward, context)
        if halves.takes_stack:
            stack = _shared_stack(call, context, sweep)
            if stack is None:
                stack = own_stack = Stack.allocate(Builder.before(call))
            append_operands(call, stack)
        handed_over = [call.operands[position] for position in halves.repeated]
        handed_over += map(call.add_result, halves.kept)
        context.augmented[call] = AugmentedCall(
            call, halves.reverse, handed_over, own_stack, attributes, arguments, results
        )
    return context.augmented[call]


def _shared_stack(call: func.CallOp, context: Context, sweep: ReverseSweep | None) -> Stack | None:
    """None where threads would share it."""
    root = sweep.root if sweep else context.function.body.entry
    if any(isinstance(op, ParallelLike) for op in path_to(call.block, root)):
        return None
    if sweep is None:
        return context.given_stack() if context.is_callee else None
    return sweep.stack()


@tangent_rules(func.CallOp)
def _tangent(call: func.CallOp, sweep: ForwardSweep) -> None:
    context = sweep.context
    if (partials := libm_partials(call, context.callees)) is not None:
        for lane in sweep.lanes:
            push_tangents(partials, call, lane)
    elif (rule := _custom_rule(call, context)) is not None:
        for lane in sweep.lanes:
            _custom_tangent(call, rule, lane)
    elif not sweep.shadows_only:
        callee = context.library.tangent_of(context.callees.callee(call), _request(call, context))
        _redirect(call, callee, context)
    elif any(map(sweep.wants, call.results)):
        _augment(call, context, None)


def _custom_tangent(call: func.CallOp, rule: func.FuncOp, lane: TangentLane) -> None:
    """It runs before the call, and so sees the memory that the call is given."""
    b, operands, spare = Builder.before(call), [], list[Value]()
    for value in call.arguments:
        operands.append(value)
        if is_memref(value) and holds_floats(value.type):
            operands.append(lane.tangents.get(value) or _spare_shadow(b, value, spare))
        elif holds_floats(value.type):
            operands.append(lane.of(value, b))
    twin = b.insert(func.CallOp(rule.sym_name, operands, rule.function_type.results))
    lane.tangents.update(zip(_floats(call.results), twin.results, strict=True))
    _free(b, spare)


@adjoint_rules(func.CallOp)
def _adjoint(call: func.CallOp, sweep: ReverseSweep) -> None:
    context = sweep.context
    if (partials := libm_partials(call, context.callees)) is not None:
        for lane in sweep.lanes:
            pull_adjoint(partials, call, lane)
        return
    if call not in context.augmented and (rule := _custom_rule(call, context)) is not None:
        for lane in sweep.lanes:
            _custom_adjoint(call, rule, lane)
        return
    augmented = _augment(call, context, sweep)
    seeds = [lane.take_or_zero(value) for lane, value in sweep.slots(augmented.results)]
    inputs = sweep.slots(augmented.arguments)
    types = [value.type for _, value in inputs]
    twin = sweep.b.insert(func.CallOp(augmented.reverse, [*seeds, *augmented.handed_over], types))
    if augmented.own_stack is not None:
        augmented.own_stack.free(sweep.b)
    for (lane, value), gradient in zip(inputs, twin.results, strict=True):
        lane.add(value, gradient)


def _custom_adjoint(call: func.CallOp, rule: func.FuncOp, lane: AdjointLane) -> None:
    b, operands, spare = lane.b, [], list[Value]()
    for value in call.arguments:
        if not is_memref(value):
            operands.append(value)
            continue
        operands.append(cast_like(b, lane.sweep.contents(call, value, spare), value))
        if holds_floats(value.type):
            operands.append(lane.shadows.get(value) or _spare_shadow(b, value, spare))
    operands += map(lane.take_or_zero, _floats(call.results))
    twin = b.insert(func.CallOp(rule.sym_name, operands, rule.function_type.results))
    inputs = [value for value in _floats(call.arguments) if not is_memref(value)]
    for value, gradient in zip(inputs, twin.results, strict=True):
        lane.add(value, gradient)
    _free(b, spare)

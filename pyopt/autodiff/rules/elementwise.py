"""Rules for elementwise ops. Their Jacobian is diagonal, so one formula serves both modes."""

from __future__ import annotations

from collections.abc import Callable

from pyopt.autodiff.sweeps.forward import TangentLane, tangent_rule
from pyopt.autodiff.sweeps.reverse import AdjointLane, transpose_rule
from pyopt.autodiff.terms import Emitter, Term, add
from pyopt.ir import Operation, Value

# Gets a derivative `d`, the result and the operands, and scales `d` by one partial derivative.
Partial = Callable[..., Term]


def _scaled(op: Operation, partial: Partial, derivative: Value, emitter: Emitter) -> Value:
    primals = (Term(emitter, value) for value in (op.result, *op.operands))
    return partial(Term(emitter, derivative, is_linear=True), *primals).value


def elementwise(cls: type[Operation], *partials: Partial | None) -> None:
    """Registers both modes, given a formula for each operand, or None where that is zero."""

    @tangent_rule(cls)
    def tangent(op: Operation, lane: TangentLane) -> None:
        emitter, total = lane.emitter(op), None
        for operand, partial in zip(op.operands, partials, strict=True):
            if partial is not None and operand in lane.tangents:
                term = _scaled(op, partial, lane.tangents[operand], emitter)
                total = add(lane.b, total, term, emitter.flags) if total else term
        if total is not None:
            lane.tangents[op.result] = total

    @transpose_rule(cls)
    def adjoint(op: Operation, lane: AdjointLane, d: Value) -> None:
        emitter = lane.emitter(op)
        for operand, partial in zip(op.operands, partials, strict=True):
            if partial is not None and lane.wants(operand):
                lane.add(operand, _scaled(op, partial, d, emitter))


def same(d: Term, *primals: Term) -> Term:
    return d

"""Rules for elementwise ops. Their Jacobian is diagonal, so one formula serves both modes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from pyopt.autodiff.analysis.finiteness import Finiteness
from pyopt.autodiff.sweeps.forward import TangentLane, tangent_rule
from pyopt.autodiff.sweeps.reverse import AdjointLane, adjoint_rule
from pyopt.autodiff.terms import Emitter, Term, add
from pyopt.dialects import arith
from pyopt.ir import Operation

# Gets a derivative `d`, the result and the operands, and scales `d` by one partial derivative.
Partial = Callable[..., Term]
# One for each operand, or None where it is zero.
Partials = Sequence[Partial | None]


def _primals(op: Operation, emitter: Emitter, finiteness: Finiteness) -> list[Term]:
    return [Term(emitter, v, finiteness.as_factor(v, op)) for v in (op.result, *op.operands)]


def push_tangents(partials: Partials, op: Operation, lane: TangentLane) -> None:
    emitter, finiteness, total = lane.emitter(op), lane.context.finiteness, None
    for operand, formula in zip(op.operands, partials, strict=True):
        if formula is not None and operand in lane.tangents:
            d = Term(emitter, lane.tangents[operand], is_linear=True)
            scaled = formula(d, *_primals(op, emitter, finiteness))
            term = scaled.guarded(d, finiteness.tangent_may_be_infinite(operand, op)).value
            total = add(lane.b, total, term, emitter.flags) if total else term
    if total is not None:
        lane.tangents[op.result] = total


def pull_adjoint(partials: Partials, op: Operation, lane: AdjointLane) -> None:
    if (adjoint := lane.take(op.result)) is None:
        return
    emitter, finiteness = lane.emitter(op), lane.context.finiteness
    d, primals = Term(emitter, adjoint, is_linear=True), _primals(op, emitter, finiteness)
    may_regroup = "reassoc" in emitter.flags and adjoint.defined_by(arith.SameTypeOp)
    if may_regroup and finiteness.may_overflow_if_regrouped(op):
        primals = [Term(emitter, term.value) for term in primals]
    for operand, formula in zip(op.operands, partials, strict=True):
        if formula is not None and lane.wants(operand):
            scaled = formula(d, *primals)
            lane.add(operand, scaled.guarded(d, finiteness.adjoint_may_be_infinite(op)).value)


def elementwise(cls: type[Operation], *partials: Partial | None) -> None:
    """Registers both modes."""
    tangent_rule(cls)(partial(push_tangents, partials))
    adjoint_rule(cls)(partial(pull_adjoint, partials))


def same(d: Term, *primals: Term) -> Term:
    return d

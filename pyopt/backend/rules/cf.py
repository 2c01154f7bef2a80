"""cf: branches and assertions."""

from __future__ import annotations

from pyopt.backend.runtime.faults import NAMED_FAULTS, Fault, require
from pyopt.backend.translation.translator import Translator, translates
from pyopt.dialects import cf
from pyopt.ir import BranchLike, StringAttr


def _follow(t: Translator, op: BranchLike, edge: int) -> None:
    t.jump(t.labels[op.successors[edge]], t.parts(op.successor_operands(edge)))


@translates(cf.BranchOp)
def _branch(t: Translator, op: cf.BranchOp) -> None:
    _follow(t, op, 0)


@translates(cf.CondBranchOp)
def _conditional_branch(t: Translator, op: cf.CondBranchOp) -> None:
    # Each edge gets a block of its own, since both may lead to one successor.
    otherwise = t.fork(t[op.condition])
    _follow(t, op, 0)
    t.start(otherwise)
    _follow(t, op, 1)


@translates(cf.SwitchOp)
def _switch(t: Translator, op: cf.SwitchOp) -> None:
    first_edges: dict[int, int] = {}
    for edge, case in enumerate(op.cases, 1):
        first_edges.setdefault(case.value, edge)
    labels = t.switch(t[op.flag], first_edges)
    for label, edge in zip(labels, [0, *first_edges.values()], strict=True):
        t.start(label)
        _follow(t, op, edge)


@translates(cf.AssertOp)
def _assert(t: Translator, op: cf.AssertOp) -> None:
    fault = Fault.BOUNDS if cf.OUT_OF_BOUNDS in op.attributes else Fault.ASSERTION
    if isinstance(raised := op.attributes.get(cf.RAISES), StringAttr):
        fault = NAMED_FAULTS.get(raised.value, fault)
    require(t, op, t[op.arg], "%s", t.unit.string(op.msg), fault=fault)
